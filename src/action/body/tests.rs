use http::HeaderValue;

use super::*;

fn headers(content_type: &str) -> HeaderMap {
    [(CONTENT_TYPE, HeaderValue::from_str(content_type).unwrap())].into_iter().collect()
}

fn read(content_type: &str, body: &str) -> Result<Vec<String>, BodyError> {
    Body::Whole(body.as_bytes()).fields(&headers(content_type)).map(|fields| shown(&fields))
}

fn shown(fields: &[Field]) -> Vec<String> {
    let show = |field: &Field| match field.kind {
        FieldKind::File { size, .. } => format!("{}: {size} bytes", field.name.escape_ascii()),
        _ => format!("{}={}", field.name.escape_ascii(), field.value.escape_ascii()),
    };
    fields.iter().map(show).collect()
}

const MULTIPART: &str = "multipart/form-data; boundary=B";

fn part(disposition: &str, content: &str) -> String {
    format!("--B\r\nContent-Disposition: form-data; {disposition}\r\n\r\n{content}\r\n")
}

#[test]
fn a_changed_content_type_hides_no_field() {
    for declared in ["application/x-www-form-urlencoded", "text/plain", "", "image/png", "TEXT/html;a=b"] {
        for body in [
            "a=1&do=buy",
            "<\0>&do=buy",
            r#" {"a": 1, "do": "b\u0075y"}"#,
            "\u{feff}[{\"do\": \"buy\"}] trailing",
        ] {
            assert!(read(declared, body).unwrap().contains(&"do=buy".into()), "{declared} {body}");
        }
    }
    assert!(read("text/plain", "a=1\r\ndo=buy\r\n").unwrap().contains(&"do=buy".into()));
}

#[test]
fn json_keeps_repeated_keys_and_names_members_as_forms_do() {
    let fields = read("application/ld+json", r#"{"a": 1, "a": [true, null], "order": {"id": "x"}}"#);
    assert_eq!(fields.unwrap(), ["a=1", "a=true", "a=", "order[id]=x"]);
}

#[test]
fn what_cannot_be_judged_is_an_error() {
    let unreadable = |result| matches!(result, Err(BodyError::Unreadable(_)));
    assert!(unreadable(read("application/json", "{'do': 'buy'}")));
    assert!(unreadable(read("application/json", &"[".repeat(10_000))));
    assert!(unreadable(read("application/x-www-form-urlencoded; charset=ibm037", "a=1")));
    assert!(unreadable(read("application/json; charset=utf-16", "{}")));
    assert_eq!(read("text/plain", &"a=1&".repeat(MAX_FIELDS + 1)), Err(BodyError::TooManyFields));

    for (name, value) in [(CONTENT_ENCODING, "gzip"), (CONTENT_TYPE, "text/plain")] {
        let mut headers = headers("application/json");
        headers.append(name, HeaderValue::from_static(value));
        assert!(matches!(Body::Whole(b"{}").fields(&headers), Err(BodyError::Unreadable(_))));
    }
}

#[test]
fn only_files_may_exceed_what_is_held() {
    let start = |declared, body: &[u8]| Body::Start(body).fields(&headers(declared)).map(|f| f.len());
    assert_eq!(start("", &[b'x'; 5000]), Ok(0));
    assert_eq!(start("image/png", b"\x89PNG\r\n="), Ok(0));
    assert_eq!(start(MULTIPART, part("name=f; filename=f", "0123456789").as_bytes()), Ok(1));
    assert_eq!(start(MULTIPART, part("name=padding", "0123456789").as_bytes()), Err(BodyError::TooLarge));
    for body in ["padding=xxx", "   ", "{\"padding\": \"xxx"] {
        assert_eq!(start("image/png", body.as_bytes()), Err(BodyError::TooLarge), "{body}");
    }
}

#[test]
fn multipart_is_read_alike_at_any_split() {
    let first = part("name=\"first\"; filename=\"a;b.txt\"", &"file\r\n--A".repeat(3));
    let rest = [part("name='do'", "buy"), part("name=e", ""), part("name=none; filename=\"\"", "")].concat();
    let body = format!("preamble\r\n{first}{rest}--B--\r\n");
    let expected = ["first: 27 bytes", "do=buy", "e=", "none: 0 bytes"];
    assert_eq!(read(MULTIPART, &body).unwrap(), expected);

    let (start, tail) = body.as_bytes().split_at(first.len());
    for size in 1..tail.len() {
        let mut parser = Multipart::read(&headers(MULTIPART), start, false).unwrap();
        tail.chunks(size).for_each(|chunk| parser.write(chunk).unwrap());
        parser.finish().unwrap();
        assert_eq!(shown(parser.fields()), expected, "chunks of {size}");
    }
}

#[test]
fn multipart_that_origins_read_differently_is_refused() {
    let hidden = part("name=do", "buy");
    for body in [
        part("name=a", &format!("x\n{hidden}")),
        part("name=a; name=do", "buy"),
        part("name=a; name*=utf-8''do", "buy"),
        part("name=a\r\nContent-Disposition: form-data; name=do", "buy"),
        part("name=do\r\nContent-Transfer-Encoding: base64", "YnV5"),
        part("name=do\r\nContent-Type: text/plain; charset=utf-16", "b\0u\0y\0"),
        part("name=a\r\nContent-Type: multipart/mixed; boundary=C", ""),
        format!("--B--\r\n{hidden}"),
    ] {
        assert!(read(MULTIPART, &format!("{body}--B--")).is_err(), "{body}");
    }
    assert!(read(MULTIPART, &hidden).is_err());
    for declared in ["xboundary=A; boundary=B", "boundary=A; boundary=B", "a=\"boundary=A\"; boundary=B", ""]
    {
        let result = read(&format!("multipart/form-data; {declared}"), &format!("{hidden}--B--"));
        assert!(result.is_err(), "{declared}");
    }
}
