//! Clients that close their sending side behind the request, and clients that leave.

use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::scripted::{Scripted, chunk, html, read_until, send, until_closed};
use super::{PAGE, guarded};
use crate::support::{AGENT, Doorward, Origin, PERSON, allow_with, policy};

async fn half_closed(address: &str, request: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(request.as_bytes()).await.unwrap();
    stream.shutdown().await.unwrap();
    stream
}

fn get(name: &str) -> String {
    format!("GET / HTTP/1.1\r\nHost: a\r\nUser-Agent: {name}\r\n\r\n")
}

#[tokio::test]
async fn every_complete_request_is_answered() {
    let origin = Origin::serving(&[("/", PAGE)]).await;
    let proxy = Doorward::start(&origin, &guarded()).await;
    let post = "POST /x HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\nhi";
    for (requests, count, end) in [
        ("GET / HTTP/1.0\r\n\r\n".to_owned(), 1, "</html>"),
        (get(PERSON), 1, "</html>"),
        (get(AGENT), 1, "</html>"),
        (post.to_owned(), 1, "ok"),
        ([&get(AGENT), &get(PERSON), post].concat(), 3, "ok"),
    ] {
        let answers = until_closed(&mut half_closed(&proxy.address, &requests).await).await;
        assert!(answers.starts_with("HTTP/1.1 200 OK") && answers.contains(end), "{requests}{answers}");
        assert_eq!(answers.matches("HTTP/1.1 200 OK").count(), count, "{requests}{answers}");
    }
}

#[tokio::test]
async fn a_slow_answer_arrives_whole_behind_the_byte_that_was_sent_ahead() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    for name in [PERSON, AGENT] {
        let mut client = half_closed(&proxy.address, &get(name)).await;
        let (mut server, _) = origin.accept().await;
        assert_eq!(read_until(&mut client, "H").await, "H");

        let head = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n";
        server.write_all(format!("{head}{}", chunk("data: one\n\n")).as_bytes()).await.unwrap();
        assert!(read_until(&mut client, "one").await.starts_with("TTP/1.1 200 OK\r\n"));
        server.write_all(format!("{}0\r\n\r\n", chunk("data: two\n\n")).as_bytes()).await.unwrap();
        assert!(until_closed(&mut client).await.ends_with("two\n\n\r\n0\r\n\r\n"));
    }
}

#[tokio::test]
async fn an_agent_that_half_closes_keeps_its_permit_until_it_leaves() {
    let one_at_a_time = policy(&[allow_with("read_content", "*", json!({ "burst": 1 }))]);
    let (origin, proxy) = Scripted::behind(&one_at_a_time, "").await;
    let first = half_closed(&proxy.address, &get(AGENT)).await;
    let (mut waiting, _) = origin.accept().await;
    first.peek(&mut [0]).await.unwrap();
    let agent = proxy.agent();
    assert_eq!(agent.get("/").await.status(), 429);

    drop(first);
    until_closed(&mut waiting).await;
    assert_eq!(tokio::join!(agent.get("/"), origin.reply(html("", PAGE))).0.status(), 200);
}

#[tokio::test]
async fn a_person_who_leaves_ends_the_origins_request() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    let client = send(&proxy, &get(PERSON)).await;
    let (mut waiting, _) = origin.accept().await;
    drop(client);
    until_closed(&mut waiting).await;
}

#[tokio::test]
async fn a_request_that_was_cut_short_is_not_completed() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    let post = "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n";
    let mut client = half_closed(&proxy.address, post).await;
    let (mut server, _) = origin.accept().await;
    assert!(!until_closed(&mut server).await.ends_with("0\r\n\r\n"));
    assert!(!until_closed(&mut client).await.contains("200"));
}

#[tokio::test]
async fn the_admin_listener_answers_them_too() {
    let origin = Origin::serving(&[]).await;
    let proxy = Doorward::start(&origin, &guarded()).await;
    for path in ["/healthz", "/readyz", "/metrics"].repeat(5) {
        let mut probe = half_closed(&proxy.admin_address, &format!("GET {path} HTTP/1.0\r\n\r\n")).await;
        assert!(until_closed(&mut probe).await.contains(" 200 OK"), "{path}");
    }
}
