//! A body that was held for judging reaches the origin exactly, or not at all.

use std::fmt::Write;

use bytes::Bytes;
use tokio::io::AsyncWriteExt;

use super::scripted::{http2, read_until, send};
use super::{guarded, pattern};
use crate::support::{AGENT, Doorward, Origin, PERSON, deny, policy};

const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data; boundary=cut";
const MIB: usize = 1 << 20;

/// Every agent's post has to be read, since its fields could make it the denied form.
async fn judging(origin: &Origin) -> Doorward {
    let proxy = Doorward::start(origin, &policy(&[deny("submit_form", "#pay")])).await;
    assert_eq!(proxy.agent().get("/").await.status(), 200);
    proxy
}

const FORMS: &str = "<form id=pay method=post action=/send><input name=card><input name=expiry></form>\
    <form method=post action=/send><input name=note><input type=file name=file></form>";

/// Bodies of the allowed form, at sizes around every buffer on the way.
fn bodies() -> Vec<(&'static str, Vec<u8>)> {
    let form = |length: usize| (FORM, [b"note=", &pattern(length - 5)[..]].concat());
    let upload = |length: usize| {
        let start = "--cut\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a\"\r\n\r\n";
        let end = "\r\n--cut--\r\n";
        (MULTIPART, [start.as_bytes(), &pattern(length - start.len() - end.len()), end.as_bytes()].concat())
    };
    let forms = [5, 65_535, 65_536, 65_537, 300_000, MIB - 1, MIB].map(form);
    forms.into_iter().chain([100, MIB - 1, MIB, MIB + 1, 5_000_000].map(upload)).collect()
}

#[tokio::test]
async fn http_1_bodies_arrive_whole_and_the_connection_lives_on() {
    let origin = Origin::serving(&[("/", FORMS)]).await;
    let proxy = judging(&origin).await;
    let mut stream = send(&proxy, "").await;
    for (kind, body) in bodies() {
        for (name, chunked, expect) in [
            (AGENT, false, false),
            (AGENT, true, false),
            (AGENT, false, true),
            (AGENT, true, true),
            (PERSON, true, true),
        ] {
            let mut head =
                format!("POST /send HTTP/1.1\r\nHost: a\r\nUser-Agent: {name}\r\nContent-Type: {kind}\r\n");
            match chunked {
                true => head += "Transfer-Encoding: chunked\r\n",
                false => write!(head, "Content-Length: {}\r\n", body.len()).unwrap(),
            }
            head += if expect { "Expect: 100-continue\r\n\r\n" } else { "\r\n" };
            stream.write_all(head.as_bytes()).await.unwrap();
            if expect {
                read_until(&mut stream, "100 Continue\r\n\r\n").await;
            }
            stream.write_all(&if chunked { in_chunks(&body) } else { body.clone() }).await.unwrap();

            let answer = read_until(&mut stream, "\r\n\r\n").await;
            assert!(answer.starts_with("HTTP/1.1 200"), "{head}{answer}");
            read_until(&mut stream, "ok").await;
            assert!(origin.last().body.unwrap() == body, "{head}");
        }
    }
}

fn in_chunks(body: &[u8]) -> Vec<u8> {
    let chunks = body.chunks(10_007).chain([&[][..]]);
    chunks.flat_map(|chunk| [format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat()).collect()
}

#[tokio::test]
async fn http_2_bodies_arrive_whole_with_or_without_a_length() {
    let origin = Origin::serving(&[("/", FORMS)]).await;
    let proxy = judging(&origin).await;
    let mut http2 = http2(&proxy).await;
    for (kind, body) in bodies() {
        for sized in [true, false] {
            let mut request = http::Request::post(proxy.url("/send"))
                .header("user-agent", AGENT)
                .header("content-type", kind);
            if sized {
                request = request.header("content-length", body.len());
            }
            http2 = http2.ready().await.unwrap();
            let (response, mut upload) = http2.send_request(request.body(()).unwrap(), false).unwrap();
            upload.send_data(Bytes::from(body.clone()), sized).unwrap();
            if !sized {
                upload.send_data(Bytes::new(), true).unwrap();
            }
            assert_eq!(response.await.unwrap().status(), 200, "{} bytes", body.len());
            assert!(origin.last().body.unwrap() == body, "{} bytes", body.len());
        }
    }
}

#[tokio::test]
async fn a_refused_body_sends_the_origin_nothing_and_keeps_the_connection() {
    let origin = Origin::serving(&[]).await;
    let proxy = Doorward::start(&origin, &guarded()).await;
    let post = format!(
        "POST /pay HTTP/1.1\r\nHost: a\r\nUser-Agent: {AGENT}\r\nContent-Type: {FORM}\r\nContent-Length: 6\r\n\r\ncard=1"
    );
    let mut stream = send(&proxy, &post).await;
    assert!(read_until(&mut stream, "}").await.starts_with("HTTP/1.1 403"));
    stream.write_all(post.as_bytes()).await.unwrap();
    assert!(read_until(&mut stream, "}").await.contains("HTTP/1.1 403"));
    assert!(origin.seen().is_empty());
}

#[tokio::test]
async fn a_form_too_large_to_judge_is_refused_for_agents_only() {
    let origin = Origin::serving(&[("/", FORMS)]).await;
    let proxy = judging(&origin).await;
    let padding = "x".repeat(9 * MIB);
    let fields = [("note", &*padding), ("card", "1"), ("expiry", "2")];

    assert!(proxy.agent().post_form("/send", &fields).await.status().is_client_error());
    assert_eq!(proxy.agent().post_form("/elsewhere", &fields).await.status(), 413);
    assert_eq!(origin.seen().len(), 1);
    assert_eq!(proxy.person().post_form("/send", &fields).await.status(), 200);
}

#[tokio::test]
async fn a_header_that_was_judged_cannot_be_hidden_from_the_origin() {
    let origin = Origin::serving(&[]).await;
    let proxy = Doorward::start(&origin, &guarded()).await;
    for hidden in ["Content-Type", "cookie", "Host", "Content-Length"] {
        let head = format!(
            "POST /x HTTP/1.1\r\nHost: a\r\nUser-Agent: {AGENT}\r\nContent-Type: text/plain\r\nCookie: a=1\r\nContent-Length: 0"
        );
        let answer = proxy.raw(format!("{head}\r\nConnection: close, {hidden}\r\n\r\n")).await;
        assert!(answer.starts_with("HTTP/1.1 400"), "{hidden}: {answer}");
    }
    assert!(origin.seen().is_empty());
}

#[tokio::test]
async fn a_compressed_form_cannot_be_judged_and_so_is_refused() {
    let origin = Origin::serving(&[("/", FORMS)]).await;
    let proxy = judging(&origin).await;
    let post = async |visitor: crate::support::Visitor| {
        let request = visitor.request(http::Method::POST, "/elsewhere").header("content-type", FORM);
        let body = super::copies::gzip(b"card=1&expiry=2");
        request.header("content-encoding", "gzip").body(body).send().await.unwrap().status()
    };
    assert_eq!(post(proxy.agent()).await, 400);
    assert_eq!(origin.seen().len(), 1);
    assert_eq!(post(proxy.person()).await, 200);
}
