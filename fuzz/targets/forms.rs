//! Input: a query, a `Content-Type` and a body. No body gets past a denied form or a denied control.
#![no_main]

use std::sync::LazyLock;

use doorward::gate::Body;
use doorward_fuzz::{Site, head, lines};

static SITE: LazyLock<Site> = LazyLock::new(|| {
    let page = "<form id=pay method=post action=/pay><input name=card><input name=cvc></form>
        <form method=post action=/profile><input name=nick><input name=role value=user class=fixed>
        <input type=file name=photo><button name=save value=1>Save</button></form>";
    Site::new(&[("submit_form", "#pay"), ("set_input_value", ".fixed"), ("upload_file", "input")], page)
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [query, content_type, body] = lines(input);
    let allows = |path: &str, query: &[u8], content_type: &[u8], body: &[u8]| {
        let target = [path.as_bytes(), if query.is_empty() { b"" } else { b"?" }, query].concat();
        let length = body.len().to_string();
        let headers = [(&b"content-type"[..], content_type), (b"content-length", length.as_bytes())];
        head("POST", &target, &headers).is_some_and(|head| SITE.allows(&head, Body::Whole(body)))
    };
    assert!(!allows("/pay", query, content_type, body), "the denied form was submitted");

    const URLENCODED: &[u8] = b"application/x-www-form-urlencoded";
    if form_urlencoded::parse(body).any(|(name, value)| name == "role" && value == "admin") {
        assert!(!allows("/profile", query, URLENCODED, body), "the denied control was set");
    }

    // Whatever text goes into the free control, properly encoded, is only text.
    let nick = form_urlencoded::byte_serialize(body).collect::<String>();
    let honest = format!("nick={nick}&role=user&save=1");
    assert!(allows("/profile", b"", URLENCODED, honest.as_bytes()), "an honest submission was refused");

    // Fields before it, well-formed or not, do not hide a file.
    let file = b"\r\n--edge\r\nContent-Disposition: form-data; name=\"photo\"; filename=\"a\"\r\n\r\nx\r\n--edge--\r\n";
    let start = b"--edge\r\nContent-Disposition: form-data; name=\"nick\"\r\n\r\n";
    if !body.windows(6).any(|window| window == b"edge--") {
        let upload = [start, body, b"\r\n\r\n.", file].concat();
        assert!(
            !allows("/profile", b"", b"multipart/form-data; boundary=edge", &upload),
            "a file got through"
        );
    }
});
