//! Nothing waits in a buffer for bytes that may never come.

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::scripted::{Scripted, chunk, read_until, send, until_closed};
use super::{SECRET, guarded};
use crate::support::{AGENT, PATIENCE, PERSON, deny, policy};

fn get(name: &str, headers: &str) -> String {
    format!("GET /live HTTP/1.1\r\nHost: a\r\nUser-Agent: {name}\r\n{headers}\r\n")
}

const UPGRADE: &str = "Connection: keep-alive, Upgrade\r\nUpgrade: WebSocket\r\n";

#[tokio::test]
async fn each_piece_of_a_response_arrives_before_the_next_is_sent() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    for name in [PERSON, AGENT] {
        for (framing, frame) in [
            ("Transfer-Encoding: chunked", chunk as fn(&str) -> String),
            ("Content-Length: 1000", str::to_owned),
            ("Connection: close", str::to_owned),
        ] {
            let mut client = send(&proxy, &get(name, "")).await;
            let (mut server, _) = origin.accept().await;
            let head = format!("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n{framing}\r\n\r\n");
            server.write_all(head.as_bytes()).await.unwrap();
            read_until(&mut client, "\r\n\r\n").await;
            for event in ["data: one\n\n", "data: two\n\n"] {
                server.write_all(frame(event).as_bytes()).await.unwrap();
                read_until(&mut client, event).await;
            }
            drop(client);
            until_closed(&mut server).await;
        }
    }
}

#[tokio::test]
async fn a_slow_page_is_rewritten_as_it_comes() {
    let (origin, proxy) = Scripted::behind(&policy(&[deny("submit_form", "form")]), "").await;
    let mut client = send(&proxy, &get(AGENT, "")).await;
    let (mut server, _) = origin.accept().await;
    let head =
        "HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\nTransfer-Encoding: chunked\r\n\r\n";
    let start = chunk("<!doctype html><html><head></head><body><form></form><p>early</p>");
    server.write_all(format!("{head}{start}").as_bytes()).await.unwrap();
    assert!(read_until(&mut client, "early").await.contains("data-agent-deny=\"submit_form\""));

    server.write_all(format!("{}0\r\n\r\n", chunk("<p>late</p>")).as_bytes()).await.unwrap();
    assert!(read_until(&mut client, "\r\n0\r\n\r\n").await.contains("late"));
}

#[tokio::test]
async fn websockets_are_tunnelled_and_outlast_the_ordinary_timeouts() {
    let (origin, proxy) = Scripted::behind(&guarded(), "[timeouts]\nclient = '1s'\norigin = '1s'").await;
    for name in [PERSON, AGENT] {
        let mut client = send(&proxy, &get(name, UPGRADE)).await;
        let (mut server, asked) = origin.accept().await;
        assert!(asked.contains("upgrade: websocket") && asked.contains("connection: upgrade"), "{asked}");
        let switch =
            "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\nhello";
        server.write_all(switch.as_bytes()).await.unwrap();
        assert!(read_until(&mut client, "hello").await.contains("Connection: Upgrade"));

        tokio::time::sleep(std::time::Duration::from_millis(1300)).await;
        client.write_all(b"ping").await.unwrap();
        assert_eq!(read_until(&mut server, "ping").await, "ping");
        server.write_all(b"pong").await.unwrap();
        assert_eq!(read_until(&mut client, "pong").await, "pong");
        drop(server);
        assert_eq!(until_closed(&mut client).await, "");
    }
}

#[tokio::test]
async fn asking_for_an_upgrade_gets_an_agent_past_nothing() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    let mut client = send(&proxy, &get(AGENT, UPGRADE)).await;
    origin.reply(super::scripted::html("", super::PAGE)).await;
    assert!(!read_until(&mut client, "</html>").await.contains(SECRET));

    let mut client = send(&proxy, &get(AGENT, UPGRADE).replace("/live", "/account")).await;
    read_until(&mut client, "403 Forbidden").await;

    // A tunnel that carried HTTP/2 would carry requests that nobody judges.
    let mut client = send(
        &proxy,
        &get(AGENT, "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n"),
    )
    .await;
    let asked = origin.reply("HTTP/1.1 101 Switching Protocols\r\nUpgrade: h2c\r\n\r\n").await;
    assert!(!asked.contains("upgrade") && !asked.contains("http2-settings"), "{asked}");
    read_until(&mut client, "502 Bad Gateway").await;
}

#[tokio::test]
async fn interim_responses_are_relayed_and_the_connection_is_kept() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    let mut client =
        send(&proxy, "PUT /x HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n").await;
    let (mut server, _) = origin.accept().await;
    server.write_all(b"HTTP/1.1 100 Continue\r\n\r\n").await.unwrap();
    read_until(&mut client, "100 Continue\r\n\r\n").await;

    client.write_all(b"body").await.unwrap();
    read_until(&mut server, "body").await;
    server
        .write_all(b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n")
        .await
        .unwrap();
    read_until(&mut client, "Link: </a.css>\r\n\r\n").await;
    let last = read_until(&mut client, "\r\n\r\n").await;
    assert!(last.contains("204") && last.contains("keep-alive") && !last.contains("chunked"), "{last}");
}

#[tokio::test]
async fn an_origin_may_answer_before_an_upload_ends() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    let mut client =
        send(&proxy, "POST /x HTTP/1.1\r\nHost: a\r\nContent-Length: 99999999\r\n\r\nstart").await;
    let (mut server, _) = origin.accept().await;
    read_until(&mut server, "start").await;
    server.write_all(b"HTTP/1.1 413 Too Large\r\nContent-Length: 3\r\n\r\nbig").await.unwrap();

    assert!(read_until(&mut client, "big").await.contains("Connection: close"));
    until_closed(&mut server).await;
}

#[tokio::test]
async fn an_origin_that_will_not_read_until_it_is_read_is_not_deadlocked() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    let flood = super::pattern(24 << 20);
    let mut client = send(&proxy, &get(PERSON, UPGRADE)).await;
    let (mut server, _) = origin.accept().await;
    server
        .write_all(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n")
        .await
        .unwrap();
    read_until(&mut client, "\r\n\r\n").await;

    let (mut incoming, mut outgoing) = client.split();
    let (mut at_client, mut at_server) = (Vec::new(), Vec::new());
    let upload = async {
        outgoing.write_all(&flood).await.unwrap();
        outgoing.shutdown().await.unwrap();
    };
    let serve = async {
        server.write_all(&flood).await.unwrap();
        server.read_to_end(&mut at_server).await.unwrap();
        server.write_all(b"last words").await.unwrap();
        drop(server);
    };
    let all = async { tokio::join!(upload, serve, incoming.read_to_end(&mut at_client)).2.unwrap() };
    tokio::time::timeout(PATIENCE, all).await.unwrap();
    assert!(at_server == flood && at_client == [&flood[..], b"last words"].concat());
}
