//! Whoever is not an agent gets the origin's answer, and the origin gets their request.

use http::{Method, Version};
use serde_json::json;

use super::scripted::{Scripted, html, read_until, send};
use super::{PAGE, SECRET, guarded, header};
use crate::support::{AGENT, Doorward, Origin, PERSON, Setup, client, corpus, limit, policy};

#[tokio::test]
async fn no_rule_touches_people_or_their_tools() {
    let origin = Origin::serving(&[("/", PAGE), ("/account", PAGE)]).await;
    let mut strict = policy(&[limit("read_content", "article", 1)]);
    strict["strict"] = json!(true);
    let proxy = Doorward::start(&origin, &strict).await;

    for name in [
        PERSON,
        "curl/8.5.0",
        "git/2.47.3",
        "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)",
    ] {
        assert_eq!(proxy.visitor(name).text("/account").await, PAGE, "{name}");
        assert_eq!(proxy.visitor(name).post_form("/pay", &[("card", "1")]).await.status(), 200, "{name}");
    }
    assert_eq!(proxy.agent().post_form("/pay", &[("card", "1")]).await.status(), 403);
}

#[tokio::test]
async fn real_pages_come_through_byte_for_byte() {
    let Some(folder) = corpus("pages") else { return };
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    let person = proxy.person();
    for page in std::fs::read_dir(folder).unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap()) {
        let fetch = async { person.get("/").await.bytes().await.unwrap() };
        let (received, _) = tokio::join!(fetch, origin.reply(html("", &page)));
        assert!(received == page);
    }
}

#[tokio::test]
async fn the_response_keeps_its_status_and_headers_and_gains_none() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    let response = "HTTP/1.1 302 Over There\r\nLocation: /x\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\nETag: \"v\"\r\n\
        x-oddCase: 1\r\nConnection: X-Hop\r\nX-Hop: 1\r\nKeep-Alive: timeout=5\r\nContent-Type: text/html\r\nContent-Length: 2\r\n\r\nhi";
    let (answer, _) = tokio::join!(
        proxy.raw("GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n"),
        origin.reply(response)
    );

    let mut lines: Vec<_> = answer.lines().filter(|line| !line.starts_with("Date: ")).collect();
    lines.sort_unstable();
    let expected = "|Connection: close|Content-Length: 2|Content-Type: text/html|ETag: \"v\"|HTTP/1.1 302 Over There\
        |Location: /x|Set-Cookie: a=1|Set-Cookie: b=2|hi|x-oddCase: 1";
    assert_eq!(lines.join("|"), expected);
}

#[tokio::test]
async fn host_path_and_query_arrive_as_they_were_sent() {
    let origin = Origin::serving(&[]).await;
    let proxy = Doorward::start(&origin, &guarded()).await;
    for name in [PERSON, AGENT] {
        for target in ["/a%2Fb/../c//d;p=1?x=%41&&y=+", "/?", "/caf%C3%A9/%ff", "//elsewhere.example/x"] {
            proxy.raw(format!("GET {target} HTTP/1.1\r\nHost: Shop.Example:8443\r\nUser-Agent: {name}\r\nConnection: close\r\n\r\n")).await;
            assert_eq!(origin.last().target, target);
            assert_eq!(origin.last().headers["host"], "Shop.Example:8443");
        }
    }
}

#[tokio::test]
async fn an_untrusted_peer_cannot_speak_for_doorward_or_for_another_address() {
    let origin = Origin::serving(&[]).await;
    let proxy = Doorward::start(&origin, &guarded()).await;
    let forged = "Doorward-Trust: verified\r\ndoorward_agent: X\r\nDoorward-Other: 1\r\nX-Forwarded-For: 203.0.113.9\r\n\
        X_Forwarded_For: 203.0.113.9\r\nForwarded: for=203.0.113.9\r\nX-Real-IP: 203.0.113.9\r\nX-Forwarded-Host: evil.example\r\n\
        X-Forwarded-Proto: https\r\n";

    proxy.raw(format!("GET / HTTP/1.1\r\nHost: a\r\n{forged}Connection: close\r\n\r\n")).await;
    let headers = origin.last().headers;
    let mut seen: Vec<_> =
        headers.iter().map(|(name, value)| format!("{name}: {}", value.to_str().unwrap())).collect();
    seen.sort();
    // The scheme is believed from a private peer, or a site behind a TLS balancer would redirect for ever.
    assert_eq!(
        seen,
        ["host: a", "x-forwarded-for: 127.0.0.1", "x-forwarded-host: a", "x-forwarded-proto: https"]
    );

    proxy
        .raw(format!("GET / HTTP/1.1\r\nHost: a\r\nUser-Agent: {AGENT}\r\n{forged}Connection: close\r\n\r\n"))
        .await;
    assert_eq!(origin.last().headers["doorward-agent"], "ChatGPT-User");
    assert_eq!(origin.last().headers.get_all("doorward-trust").iter().collect::<Vec<_>>(), ["claimed"]);
}

#[tokio::test]
async fn a_trusted_proxy_keeps_its_forwarding_headers() {
    let origin = Origin::serving(&[]).await;
    let proxy = Setup::new(&origin, &guarded()).top("trusted_proxies = ['127.0.0.1/32']").start().await;
    let forwarded = "X-Forwarded-For: 203.0.113.9\r\nX-Forwarded-For: 198.51.100.1\r\nX-Forwarded-Host: shop.example\r\nDoorward-Agent: X\r\n";
    proxy.raw(format!("GET / HTTP/1.1\r\nHost: a\r\n{forwarded}Connection: close\r\n\r\n")).await;

    let headers = origin.last().headers;
    assert_eq!(headers["x-forwarded-for"], "203.0.113.9, 198.51.100.1, 127.0.0.1");
    assert_eq!(headers["x-forwarded-host"], "shop.example");
    assert_eq!(headers["x-forwarded-proto"], "http");
    assert!(!headers.contains_key("doorward-agent"));
}

#[tokio::test]
async fn http_1_0_gets_no_chunks_and_needs_no_host() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    let chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n";
    let (answer, asked) = tokio::join!(proxy.raw("GET / HTTP/1.0\r\n\r\n"), origin.reply(chunked));

    assert!(asked.starts_with("get / http/1.1\r\n") && asked.contains("host: 127.0.0.1:"), "{asked}");
    assert!(answer.ends_with("\r\n\r\nhi") && !answer.contains("chunked"), "{answer}");
}

#[tokio::test]
async fn cleartext_http_2_is_served_and_its_cookies_are_joined() {
    let origin = Origin::serving(&[("/", PAGE)]).await;
    let proxy = Doorward::start(&origin, &guarded()).await;
    let http2 = client().http2_prior_knowledge().build().unwrap();

    let response =
        http2.get(proxy.url("/?q=1")).header("cookie", "a=1").header("cookie", "b=2").send().await.unwrap();
    assert_eq!(response.version(), Version::HTTP_2);
    assert_eq!(response.text().await.unwrap(), PAGE);
    let seen = origin.last();
    assert_eq!(
        (&*seen.target, header(&seen.headers, "host"), header(&seen.headers, "cookie")),
        ("/?q=1", &*proxy.address, "a=1; b=2")
    );

    let as_agent = async |method, path| {
        http2.request(method, proxy.url(path)).header("user-agent", AGENT).send().await.unwrap()
    };
    assert!(!as_agent(Method::GET, "/").await.text().await.unwrap().contains(SECRET));
    assert_eq!(as_agent(Method::GET, "/account").await.status(), 403);
    assert_eq!(as_agent(Method::HEAD, "/account").await.text().await.unwrap(), "");
}

#[tokio::test]
async fn pipelined_requests_are_answered_in_order() {
    let origin = Origin::serving(&[("/1", "one"), ("/2", "two")]).await;
    let proxy = Doorward::start(&origin, &guarded()).await;
    let refused = format!("GET /account HTTP/1.1\r\nHost: a\r\nUser-Agent: {AGENT}\r\n\r\n");
    let mut stream = send(
        &proxy,
        &format!("GET /1 HTTP/1.1\r\nHost: a\r\n\r\n{refused}GET /2 HTTP/1.1\r\nHost: a\r\n\r\n"),
    )
    .await;
    for expected in ["one", "403 Forbidden", "two"] {
        read_until(&mut stream, expected).await;
    }
    assert_eq!(origin.seen().len(), 2);
}

#[tokio::test]
async fn advertising_to_everyone_tags_pages_and_withholds_nothing() {
    let origin = Origin::serving(&[("/", PAGE)]).await;
    let proxy = Setup::new(&origin, &guarded()).site("advertise = 'everyone'").start().await;

    assert!(!proxy.agent().text("/").await.contains(SECRET));
    let response = proxy.person().get("/").await;
    assert!(header(response.headers(), "link").contains("agent-permissions"));
    let page = response.text().await.unwrap();
    assert!(
        page.contains(SECRET)
            && page.contains("data-agent-deny")
            && page.contains("rel=\"agent-permissions\""),
        "{page}"
    );
    assert_eq!(proxy.person().post_form("/pay", &[("card", "1")]).await.status(), 200);
}

#[tokio::test]
async fn the_named_address_header_is_passed_on_only_from_a_trusted_proxy() {
    let origin = Origin::serving(&[]).await;
    for (trusted, passed) in [("192.0.2.1", ""), ("127.0.0.1", "203.0.113.9")] {
        let keys = format!("trusted_proxies = '{trusted}'\nclient_address_header = 'Fly-Client-IP'");
        let proxy = Setup::new(&origin, &guarded()).top(&keys).start().await;
        proxy.raw("GET / HTTP/1.0\r\nFly-Client-IP: 203.0.113.9\r\nFly_Client_IP: 192.0.2.7\r\n\r\n").await;
        assert_eq!(header(&origin.last().headers, "fly-client-ip"), passed);
        assert!(!origin.last().headers.contains_key("fly_client_ip"));
    }
}

#[tokio::test]
async fn a_redirect_to_the_visitors_own_host_keeps_its_scheme() {
    let redirect = async || axum::response::Redirect::permanent("https://shop.example/x");
    let origin = Origin::start(axum::Router::new().fallback(redirect)).await;
    let proxy = Setup::new(&origin, &guarded()).site("upstream_host = 'shop.example'").start().await;
    for (host, location) in [("Shop.Example", "https://shop.example/x"), ("mirror.example", "/x")] {
        let response = proxy.person().request(Method::GET, "/x").header("host", host).send().await.unwrap();
        assert_eq!(header(response.headers(), "location"), location);
    }
}
