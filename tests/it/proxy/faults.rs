//! Origins and clients that misbehave.

use http::Method;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::copies::gzip;
use super::scripted::{Scripted, chunk, html, read_until, send, until_closed};
use super::{PAGE, SECRET, guarded};
use crate::support::{AGENT, Doorward, Origin, Setup, deny, policy};

#[tokio::test]
async fn an_origin_that_is_down_gives_a_502_that_names_no_address() {
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let port = closed.local_addr().unwrap().port();
    let proxy = Setup::for_policy(&guarded()).site(&format!("upstream = '127.0.0.1:{port}'")).start().await;

    for visitor in [proxy.person(), proxy.agent()] {
        let response = visitor.get("/").await;
        assert_eq!(response.status(), 502);
        let text = response.text().await.unwrap();
        assert!(text.contains("could not connect") && !text.contains("127.0.0.1"), "{text}");
    }
    assert_eq!(proxy.metric("doorward_origin_errors_total", &["kind=\"connect\""]).await, 2.0);
}

#[tokio::test]
async fn an_origin_that_stalls_gives_a_504() {
    let (origin, proxy) = Scripted::behind(&guarded(), "[timeouts]\norigin = '200ms'").await;
    for visitor in [proxy.person(), proxy.agent()] {
        let (response, _silent) = tokio::join!(visitor.get("/"), origin.accept());
        assert_eq!(response.status(), 504);
        assert!(response.text().await.unwrap().contains("timed out"));
    }
}

#[tokio::test]
async fn a_page_that_cannot_be_rewritten_is_a_502_and_leaks_nothing() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    let (whole, zipped) = (html("", PAGE), gzip(PAGE.as_bytes()));
    let agent = proxy.agent();
    for (fault, response) in [
        ("cut short", whole[..whole.len() - 20].to_vec()),
        ("not HTTP", PAGE.into()),
        ("an unknown coding", html("Content-Encoding: compress\r\n", PAGE)),
        ("not the coding it says", html("Content-Encoding: gzip\r\n", PAGE)),
        ("a coding it does not say", html("", &zipped)),
        ("a truncated coding", html("Content-Encoding: gzip\r\n", &zipped[..zipped.len() - 30])),
        ("two codings", html("Content-Encoding: gzip\r\nContent-Encoding: gzip\r\n", gzip(&zipped))),
        ("a transfer coding", "HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n".into()),
    ] {
        let (response, _) = tokio::join!(agent.get("/"), origin.reply(response));
        assert_eq!(response.status(), 502, "{fault}");
        assert!(!response.text().await.unwrap().contains(SECRET));
    }
}

#[tokio::test]
async fn such_a_page_passes_when_the_policy_withholds_nothing() {
    let (origin, proxy) = Scripted::behind(&policy(&[deny("submit_form", "form")]), "").await;
    let agent = proxy.agent();
    let (response, _) =
        tokio::join!(agent.get("/"), origin.reply(html("Content-Encoding: compress\r\n", "bytes")));
    assert_eq!(response.headers()["content-encoding"], "compress");
    assert_eq!(response.text().await.unwrap(), "bytes");
}

#[tokio::test]
async fn a_page_that_inflates_a_thousandfold_leaks_nothing() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    let bomb = [gzip(b"<p>"), gzip(&[b' '; 1 << 20]).repeat(20), gzip(PAGE.as_bytes())].concat();
    let agent = proxy.agent();
    let (mut response, _) =
        tokio::join!(agent.get("/"), origin.reply(html("Content-Encoding: gzip\r\n", bomb)));
    let mut page = Vec::new();
    while let Ok(Some(piece)) = response.chunk().await {
        page.extend(piece);
    }
    assert!(!String::from_utf8_lossy(&page).contains(SECRET));
    assert!(tokio::join!(agent.text("/"), origin.reply(html("", PAGE))).0.contains("Open to all"));
}

#[tokio::test]
async fn a_response_that_breaks_off_is_not_made_to_look_complete() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    let http2 = crate::support::client().http2_prior_knowledge().build().unwrap();
    for request in [
        proxy.person().request(Method::GET, "/"),
        proxy.agent().request(Method::GET, "/"),
        http2.get(proxy.url("/")),
    ] {
        let begin = async {
            let (mut server, _) = origin.accept().await;
            let head =
                "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\n";
            server.write_all(format!("{head}{}", chunk("[1,")).as_bytes()).await.unwrap();
            server
        };
        let (response, server) = tokio::join!(request.send(), begin);
        drop(server);
        assert!(response.unwrap().bytes().await.is_err());
    }
}

#[tokio::test]
async fn a_stale_connection_is_retried_for_a_get_and_never_for_a_post() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    let person = proxy.person();
    for (method, status) in [(Method::GET, 200), (Method::POST, 502)] {
        let serve = async {
            let (mut server, _) = origin.accept().await;
            server.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await.unwrap();
            read_until(&mut server, "\r\n\r\n").await;
            drop(server);
            if method == Method::GET {
                origin.reply(html("", "again")).await;
            }
        };
        let ask = async {
            person.get("/").await;
            person.request(method.clone(), "/").send().await.unwrap().status()
        };
        assert_eq!(tokio::join!(ask, serve).0, status);
    }
}

#[tokio::test]
async fn silent_and_trickling_clients_are_dropped() {
    let origin = Origin::serving(&[]).await;
    let policy = policy(&[deny("submit_form", "#pay")]);
    let proxy = Setup::new(&origin, &policy).top("[timeouts]\nclient = '300ms'").start().await;
    for start in ["", "G", "PRI * HTTP/2.0\r\n", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"] {
        until_closed(&mut send(&proxy, start).await).await;
    }

    let form = "Content-Type: application/x-www-form-urlencoded\r\nContent-Length: 100000";
    for start in [
        "GET / HTTP/1.1\r\nX: ".to_owned(),
        format!("POST / HTTP/1.1\r\nHost: a\r\nUser-Agent: {AGENT}\r\n{form}\r\n\r\n"),
    ] {
        let mut stream = send(&proxy, &start).await;
        crate::support::eventually("the connection is closed", async || {
            stream.write_all(b"x").await.is_err()
        })
        .await;
    }
    assert!(origin.seen().is_empty());
}

#[tokio::test]
async fn malformed_framing_never_reaches_the_origin_as_a_request() {
    let origin = Origin::serving(&[]).await;
    let proxy = Doorward::start(&origin, &guarded()).await;
    let smuggled = "GET /account HTTP/1.1\r\nHost: a\r\n\r\n";
    for (framing, status) in [
        ("Host: a\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n", "400"),
        ("Host: a\r\nContent-Length: +1\r\n\r\n", "400"),
        ("Host: a\r\nTransfer-Encoding: chunked, gzip\r\n\r\n", "400"),
        ("Host: a\r\nTransfer-Encoding: gzip, chunked\r\n\r\n", "501"),
        ("Host: a\r\nTransfer-Encoding : chunked\r\n\r\n", "400"),
        ("Host: a\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n", "400"),
        ("Host: a\r\nHost: b\r\n\r\n", "400"),
        ("Host: a/b\r\nContent-Length: 36\r\nConnection: close\r\n\r\n", "400"),
        ("Content-Length: 36\r\nConnection: close\r\n\r\n", "400"),
    ] {
        let answer = proxy.raw(format!("POST / HTTP/1.1\r\n{framing}{smuggled}")).await;
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{framing}{answer}");
    }
    assert!(origin.seen().iter().all(|seen| seen.body.is_none()));
}

#[tokio::test]
async fn an_http_1_0_client_can_tell_that_a_response_broke_off() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    let mut client = send(&proxy, "GET / HTTP/1.0\r\n\r\n").await;
    origin.reply(format!("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n{}", chunk("start"))).await;
    assert!(client.read_to_end(&mut Vec::new()).await.is_err());
}

#[tokio::test]
async fn a_length_that_is_given_twice_is_passed_on_once() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    let request =
        proxy.raw("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 0, 0\r\nConnection: close\r\n\r\n");
    let (answer, asked) =
        tokio::join!(request, origin.reply("HTTP/1.1 200 OK\r\nContent-Length: 2, 2\r\n\r\nhi"));
    assert!(asked.contains("content-length: 0\r\n"), "{asked}");
    assert!(answer.contains("Content-Length: 2\r\n") && answer.ends_with("hi"), "{answer}");
}

#[tokio::test]
async fn a_head_may_be_large_but_not_huge() {
    let origin = Origin::serving(&[]).await;
    let proxy = Doorward::start(&origin, &guarded()).await;
    let get =
        |length| format!("GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\nCookie: {}", "x".repeat(length));
    assert!(proxy.raw(get(60_000) + "\r\n\r\n").await.starts_with("HTTP/1.1 200"));
    assert!(proxy.raw(get(70_000)).await.starts_with("HTTP/1.1 431"));
}

#[tokio::test]
async fn agents_that_read_large_pages_slowly_hold_up_nobody() {
    let large = format!("<!doctype html><html><head></head><body>{}</body></html>", "x".repeat(12 << 20));
    let origin = Origin::serving(&[("/large", &large), ("/", PAGE)]).await;
    let proxy = Setup::new(&origin, &guarded()).site("advertise = 'everyone'").start().await;
    let mut slow = Vec::new();
    for _ in 0..3 {
        slow.push(
            send(&proxy, &format!("GET /large HTTP/1.1\r\nHost: a\r\nUser-Agent: {AGENT}\r\n\r\n")).await,
        );
        read_until(slow.last_mut().unwrap(), "200 OK").await;
    }
    for visitor in [proxy.agent(), proxy.person()] {
        assert!(visitor.text("/").await.contains("data-agent-deny"));
    }
    assert!(proxy.person().text("/large").await.len() >= large.len());
}

#[tokio::test]
async fn a_redirect_to_the_origins_own_name_is_made_relative() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    for (location, expected) in [
        ("http://127.0.0.1:1/in?a", "/in?a"),
        ("http://127.0.0.1//x", "/.//x"),
        ("https://b.example/", "https://b.example/"),
    ] {
        let redirect = format!("HTTP/1.1 302 Found\r\nConnection: close\r\nLocation: {location}\r\n\r\n");
        let (answer, _) = tokio::join!(proxy.raw("GET / HTTP/1.0\r\n\r\n"), origin.reply(redirect));
        assert!(answer.to_lowercase().contains(&format!("location: {expected}\r\n")), "{answer}");
    }
}
