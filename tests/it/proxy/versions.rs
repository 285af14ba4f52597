//! What must be the same, or rightly differ, over HTTP/1.0, 1.1 and 2.

use http::{Method, Version};
use tokio::io::AsyncWriteExt;

use super::scripted::{Scripted, http2, send, until_closed};
use super::{guarded, header};
use crate::support::{AGENT, Doorward, Origin, PERSON, Setup, Visitor, client, eventually};

fn on_each_version(proxy: &Doorward, name: &str) -> [(Version, Visitor); 3] {
    [Version::HTTP_10, Version::HTTP_11, Version::HTTP_2].map(|version| {
        let client = if version == Version::HTTP_2 { client().http2_prior_knowledge() } else { client() };
        (version, Visitor { client: client.user_agent(name).build().unwrap(), base: proxy.url("") })
    })
}

#[tokio::test]
async fn a_refusal_is_complete_and_uncached_for_every_method() {
    let origin = Origin::serving(&[]).await;
    let proxy = Doorward::start(&origin, &guarded()).await;
    for (version, agent) in on_each_version(&proxy, AGENT) {
        for line in ["GET /account", "HEAD /account", "POST /pay", "PUT /pay", "PATCH /pay", "DELETE /pay"] {
            let (method, path) = line.split_once(' ').unwrap();
            let body = if path == "/pay" { "card=1" } else { "" };
            let request = agent.request(method.parse().unwrap(), path).version(version).body(body);
            let response = request.send().await.unwrap();
            assert_eq!(response.status(), 403, "{line} {version:?}");
            assert_eq!(header(response.headers(), "cache-control"), "no-store");
            assert_eq!(response.text().await.unwrap().contains("\"denied\""), method != "HEAD");
        }
    }
    assert!(origin.seen().is_empty());
}

#[tokio::test]
async fn every_status_and_framing_is_relayed_and_no_redirect_is_followed() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    let visitors = [on_each_version(&proxy, PERSON), on_each_version(&proxy, AGENT)].concat();
    for (version, visitor) in visitors {
        for (status, framing, body) in [
            (201, "Content-Length: 2\r\n\r\nhi", "hi"),
            (204, "\r\n", ""),
            (301, "Content-Length: 0\r\n\r\n", ""),
            (304, "Content-Length: 9\r\n\r\n", ""),
            (307, "\r\nhi", "hi"),
            (401, "Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nA-Trailer: b\r\n\r\n", "hi"),
            (599, "Content-Length: 2\r\n\r\nhi", "hi"),
        ] {
            let hints = if version == Version::HTTP_11 { "" } else { "HTTP/1.1 103 Early Hints\r\n\r\n" };
            let headers = "Connection: close\r\nContent-Type: text/csv\r\nLocation: http://127.0.0.1:1/x";
            let reply = origin.reply(format!("{hints}HTTP/1.1 {status} X\r\n{headers}\r\n{framing}"));
            let response =
                tokio::join!(visitor.request(Method::GET, "/").version(version).send(), reply).0.unwrap();
            assert_eq!(response.status(), status, "{version:?}");
            assert_eq!(header(response.headers(), "location"), "http://127.0.0.1:1/x");
            assert_eq!(response.text().await.unwrap(), body, "{status} {version:?}");
        }
    }
}

#[tokio::test]
async fn only_doorward_names_the_agent_and_its_address() {
    let origin = Origin::serving(&[]).await;
    let proxy = Doorward::start(&origin, &guarded()).await;
    for (version, agent) in on_each_version(&proxy, AGENT) {
        let mut request = agent.request(Method::GET, "/").version(version);
        if version != Version::HTTP_2 {
            request = request.header("connection", "Doorward-Agent, Doorward-Trust, X-Forwarded-For");
        }
        request
            .header("doorward-trust", "verified")
            .header("x-forwarded-for", "192.0.2.1")
            .send()
            .await
            .unwrap();
        let headers = origin.last().headers;
        let told = ["doorward-agent", "doorward-trust", "x-forwarded-for"].map(|name| header(&headers, name));
        assert_eq!(told, ["ChatGPT-User", "claimed", "127.0.0.1"], "{version:?}");
    }
}

#[tokio::test]
async fn a_connection_is_kept_exactly_when_the_client_asks() {
    let origin = Origin::serving(&[]).await;
    let proxy = Doorward::start(&origin, &guarded()).await;
    for (version, headers, kept) in [
        ("1.0", "", false),
        ("1.0", "Connection: Keep-Alive\r\n", true),
        ("1.1", "", true),
        ("1.1", "Connection: TE, CLOSE\r\n", false),
        ("1.1", "Connection: TE\r\nConnection: close\r\n", false),
    ] {
        let first = format!("GET / HTTP/{version}\r\nHost: a\r\n{headers}\r\n");
        let answers = proxy.raw(first + "GET / HTTP/1.0\r\n\r\n").await;
        assert_eq!(answers.matches("200 OK").count(), if kept { 2 } else { 1 }, "{version} {headers}");
    }
}

#[tokio::test]
async fn a_refusal_does_not_invite_the_body() {
    let origin = Origin::serving(&[]).await;
    let closed = "[[treatment]]\ncategory = 'assistant'\naction = 'refuse'";
    let proxy = Setup::new(&origin, &guarded()).top(closed).start().await;
    let head = format!("Host: a\r\nUser-Agent: {AGENT}\r\nExpect: 100-Continue\r\nContent-Length: 9");
    let answer = proxy.raw(format!("PUT /pay HTTP/1.1\r\n{head}\r\n\r\n")).await;
    assert!(answer.starts_with("HTTP/1.1 403") && answer.contains("Connection: close"), "{answer}");
}

#[tokio::test]
async fn http_2_keeps_its_limits() {
    let origin = Origin::serving(&[]).await;
    let proxy = Doorward::start(&origin, &guarded()).await;
    let mut http2 = http2(&proxy).await;
    eventually("the settings arrive", async || http2.current_max_send_streams() == 100).await;
    let huge = http::Request::get(proxy.url("/")).header("cookie", "x".repeat(70_000)).body(()).unwrap();
    assert_eq!(http2.send_request(huge, true).unwrap().0.await.unwrap().status(), 431);
    assert!(origin.seen().is_empty());
}

#[tokio::test]
async fn sigint_lets_an_http_2_response_finish_and_a_second_signal_ends_the_rest() {
    let (origin, mut proxy) = Scripted::behind(&guarded(), "[timeouts]\ndrain = '1h'").await;
    let mut endless = send(&proxy, "GET / HTTP/1.0\r\n\r\n").await;
    let _silent = origin.accept().await;
    let request = http::Request::get(proxy.url("/")).body(()).unwrap();
    let (response, _upload) = http2(&proxy).await.send_request(request, true).unwrap();
    let (mut slow, _) = origin.accept().await;

    proxy.process.signal("INT");
    proxy.process.prints("finishing the requests").await;
    slow.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await.unwrap();
    assert_eq!(response.await.unwrap().status(), 204);
    proxy.process.signal("INT");
    assert!(proxy.process.exit().await.success());
    assert_eq!(until_closed(&mut endless).await, "");
}
