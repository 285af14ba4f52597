//! No header gets an agent the origin's own page, and the copy's headers describe the copy.

use std::io::{Read, Write};
use std::time::Duration;

use http::Method;
use tokio::io::AsyncWriteExt;

use super::scripted::{Scripted, chunk, html, read_until, send, until_closed};
use super::{PAGE, SECRET, guarded, header};
use crate::support::{AGENT, Doorward, Origin, deny, policy};

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[tokio::test]
async fn the_copy_is_private_and_drops_what_described_the_original() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    let headers = "ETag: \"v1\"\r\nLast-Modified: Fri, 01 Jan 2027 00:00:00 GMT\r\nAccept-Ranges: bytes\r\nContent-Digest: sha-256=:AA==:\r\n\
        Cache-Control: public, s-maxage=600\r\nCDN-Cache-Control: max-age=600\r\nSurrogate-Control: max-age=600\r\nX-Accel-Expires: 600\r\n\
        Vary: Cookie\r\nLink: </a.css>; rel=preload\r\nSet-Cookie: a=1\r\n";
    let agent = proxy.agent();
    let (response, _) = tokio::join!(agent.get("/"), origin.reply(html(headers, PAGE)));

    let headers = response.headers().clone();
    for gone in [
        "last-modified",
        "accept-ranges",
        "content-digest",
        "cdn-cache-control",
        "surrogate-control",
        "x-accel-expires",
    ] {
        assert!(!headers.contains_key(gone), "{gone}");
    }
    assert!(!header(&headers, "etag").contains("\"v1\""));
    assert_eq!(headers["cache-control"], "private, no-cache");
    assert_eq!(headers["set-cookie"], "a=1");
    let all = |name| {
        headers.get_all(name).iter().map(|value| value.to_str().unwrap()).collect::<Vec<_>>().join(", ")
    };
    assert_eq!(all("vary"), "Cookie, User-Agent, Accept, Accept-Encoding");
    assert!(all("link").contains("preload") && all("link").contains("agent-permissions"));
    assert_eq!(header(&headers, "content-length"), response.bytes().await.unwrap().len().to_string());
}

#[tokio::test]
async fn ranges_validators_and_unknown_codings_are_not_asked_for() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    let request = proxy
        .agent()
        .request(Method::GET, "/")
        .header("range", "bytes=0-")
        .header("if-none-match", "\"v1\"")
        .header("if-modified-since", "Fri, 01 Jan 2027 00:00:00 GMT")
        .header("accept-encoding", "dcb, compress")
        .header("accept", "text/markdown, text/html;q=0.5");
    let (response, asked) = tokio::join!(request.send(), origin.reply(html("", PAGE)));

    for absent in ["range", "if-none-match", "if-modified-since", "dcb", "compress", "markdown"] {
        assert!(!asked.contains(absent), "{asked}");
    }
    let text = response.unwrap().text().await.unwrap();
    assert!(text.contains("Open to all") && !text.contains(SECRET), "{text}");
}

#[tokio::test]
async fn an_origin_on_this_host_is_asked_to_compress_all_but_pages() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    for (target, kinds, coding) in
        [("/", "*/*", "identity"), ("/app.js", "*/*", "gzip"), ("/api", "application/json, */*", "gzip")]
    {
        let request = proxy.agent().request(Method::GET, target).header("accept", kinds);
        let (_, asked) =
            tokio::join!(request.header("accept-encoding", "gzip").send(), origin.reply(html("", PAGE)));
        assert!(asked.to_lowercase().contains(&format!("accept-encoding: {coding}\r")), "{asked}");
    }
}

#[tokio::test]
async fn files_keep_their_ranges_and_validators() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    let request = proxy.agent().request(Method::GET, "/film.mp4").header("range", "bytes=2-3");
    let part = "HTTP/1.1 206 Partial Content\r\nConnection: close\r\nContent-Type: video/mp4\r\nETag: \"f\"\r\n\
        Content-Range: bytes 2-3/9\r\nContent-Length: 2\r\n\r\ncd";
    let (response, asked) = tokio::join!(request.send(), origin.reply(part));

    assert!(asked.contains("range: bytes=2-3"));
    let response = response.unwrap();
    assert_eq!((response.status().as_u16(), header(response.headers(), "etag")), (206, "\"f\""));
}

#[tokio::test]
async fn a_fragment_of_a_page_is_never_passed_on() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    for (path, kind) in [
        ("/story.mp4", "text/html"),
        ("/story.mp4", "multipart/byteranges; boundary=x"),
        ("/story", "text/plain"),
    ] {
        let request = proxy.agent().request(Method::GET, path).header("range", "bytes=90-");
        let part = format!(
            "HTTP/1.1 206 Partial Content\r\nConnection: close\r\nContent-Type: {kind}\r\n\r\n{SECRET}"
        );
        let (response, _) = tokio::join!(request.send(), origin.reply(part));
        let response = response.unwrap();
        assert_eq!(response.status(), 502);
        assert!(!response.text().await.unwrap().contains(SECRET));
    }
}

#[tokio::test]
async fn the_copy_comes_in_the_coding_that_the_agent_accepts() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    let zipped = html("Content-Encoding: gzip\r\n", gzip(PAGE.as_bytes()));
    for (accepts, response) in
        [("gzip", &zipped), ("gzip", &html("", PAGE)), ("identity", &zipped), ("gzip;q=0", &zipped)]
    {
        let request = proxy.agent().request(Method::GET, "/").header("accept-encoding", accepts);
        let response = tokio::join!(request.send(), origin.reply(response)).0.unwrap();
        assert_eq!(
            header(response.headers(), "content-encoding"),
            if accepts == "gzip" { "gzip" } else { "" }
        );
        let body = response.bytes().await.unwrap();
        let mut page = String::new();
        match accepts {
            "gzip" => flate2::read::GzDecoder::new(&body[..]).read_to_string(&mut page).unwrap(),
            _ => (&body[..]).read_to_string(&mut page).unwrap(),
        };
        assert!(page.contains("Open to all") && !page.contains(SECRET), "{page}");
    }
}

#[tokio::test]
async fn pages_are_rewritten_whatever_their_status_or_label() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    let agent = proxy.agent();
    for head in [
        "404 Not Found\r\nContent-Type: text/html",
        "302 Found\r\nLocation: /login\r\nContent-Type: TEXT/HTML ; charset=UTF-8",
        "200 OK\r\nContent-Type: application/xhtml+xml",
        "200 OK\r\nContent-Type: text/plain\r\nContent-Type: text/html",
        "200 OK\r\nContent-Type: text/html\r\nCache-Control: no-transform",
        "200 OK\r\nX-Unlabelled: 1",
        "200 OK\r\nContent-Type: text/vnd.turbo-stream.html",
        "200 OK\r\nContent-Type: text/html charset=utf-8",
        "200 OK\r\nContent-Type: application/octet-stream",
        "200 OK\r\nContent-Type: text/plain",
        "200 OK\r\nContent-Type: application/json",
        "200 OK\r\nContent-Type: text/xml",
        "200 OK\r\nContent-Type: image/png",
    ] {
        let fetch = async { agent.text("/").await };
        let (page, _) =
            tokio::join!(fetch, origin.reply(format!("HTTP/1.1 {head}\r\nConnection: close\r\n\r\n{PAGE}")));
        assert!(page.contains("Open to all") && !page.contains(SECRET), "{head}: {page}");
    }
}

#[tokio::test]
async fn what_is_not_a_page_is_left_alone() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    let agent = proxy.agent();
    for label in ["Content-Type: application/json", "Content-Type: text/plain", "X-Unlabelled: 1"] {
        let body = "{\"a\": \"<p class=paywall>x</p>\"}";
        let response =
            format!("HTTP/1.1 200 OK\r\n{label}\r\nETag: \"j\"\r\nConnection: close\r\n\r\n{body}");
        let (response, _) = tokio::join!(agent.get("/data"), origin.reply(response));
        assert_eq!(header(response.headers(), "etag"), "\"j\"");
        assert_eq!(response.text().await.unwrap(), body);
    }
}

#[tokio::test]
async fn a_quiet_stream_gets_its_head_and_keep_alives_and_a_late_page_is_cut_off() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    for (rest, is_page) in [("{\"event\": 1}\n", false), (PAGE, true)] {
        let request = format!("GET /changes HTTP/1.1\r\nHost: a\r\nUser-Agent: {AGENT}\r\n\r\n");
        let mut client = send(&proxy, &request).await;
        let (mut server, _) = origin.accept().await;
        let head = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\n";
        server.write_all(head.as_bytes()).await.unwrap();
        read_until(&mut client, "\r\n\r\n").await;
        for _ in 0..2 {
            server.write_all(chunk(" \n").as_bytes()).await.unwrap();
            read_until(&mut client, &chunk(" \n")).await;
        }
        server.write_all(chunk(rest).as_bytes()).await.unwrap();
        if is_page {
            assert_eq!(until_closed(&mut client).await, "");
        } else {
            read_until(&mut client, rest).await;
        }
    }
}

#[tokio::test]
async fn a_page_that_keeps_coming_loses_nothing_that_it_could_have_repeated() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    let (agent, script) = (proxy.agent(), "<script>say('welcome to our little shop')</script>");
    // One is too slow to hold whole, and the other too large for a stream to hold back.
    for (start, pieces) in [(String::new(), 30), ("Words. ".repeat(200_000), 10)] {
        let trickle = async {
            let (mut server, _) = origin.accept().await;
            let head = "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nConnection: close\r\n\r\n";
            server
                .write_all(format!("{head}<html><head></head><body>{script}{start}").as_bytes())
                .await
                .unwrap();
            for _ in 0..pieces {
                server.write_all(b"More. ").await.unwrap();
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        assert!(tokio::join!(agent.text("/"), trickle).0.contains(script), "in {pieces} pieces");
    }
}

#[tokio::test]
async fn a_feed_keeps_its_titles() {
    let (origin, proxy) = Scripted::behind(&policy(&[deny("read_metadata", "*")]), "").await;
    let (agent, feed) = (proxy.agent(), "<?xml version='1.0'?><rss><title>News</title></rss>");
    let response = format!("HTTP/1.1 200 OK\r\nContent-Type: text/xml\r\nConnection: close\r\n\r\n{feed}");
    assert_eq!(tokio::join!(agent.text("/feed"), origin.reply(response)).0, feed);
}

#[tokio::test]
async fn a_page_whose_coding_or_byte_order_mark_is_false_is_not_sent() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    let agent = proxy.agent();
    let mislabelled =
        "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Encoding: gzip\r\nConnection: close";
    for response in
        [html("", [b"\xff\xfe", PAGE.as_bytes()].concat()), format!("{mislabelled}\r\n\r\n{PAGE}").into()]
    {
        assert_eq!(tokio::join!(agent.get("/"), origin.reply(response)).0.status(), 502);
    }
}

#[tokio::test]
async fn head_promises_no_length_that_get_would_not_have() {
    let origin = Origin::serving(&[("/", PAGE)]).await;
    let proxy = Doorward::start(&origin, &guarded()).await;
    let response = proxy.agent().request(Method::HEAD, "/").send().await.unwrap();

    assert_eq!(response.status(), 200);
    assert!(!response.headers().contains_key("content-length"));
    assert!(header(response.headers(), "cache-control").contains("private"));
}

#[tokio::test]
async fn a_repeated_page_comes_from_the_memo_and_a_changed_one_does_not() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    let agent = proxy.agent();
    let fetch =
        async |page: &str| tokio::join!(agent.text("/"), origin.reply(html("ETag: \"same\"\r\n", page))).0;

    let first = fetch(PAGE).await;
    for _ in 0..3 {
        assert_eq!(fetch(PAGE).await, first);
    }
    assert!(proxy.metric("doorward_memo_hits_total", &[]).await >= 2.0);
    assert_eq!(fetch(&PAGE.replace("to all", "to you")).await, first.replace("to all", "to you"));
}

#[tokio::test]
async fn options_never_brings_an_agent_a_body() {
    let (origin, proxy) = Scripted::behind(&guarded(), "").await;
    let request = proxy.agent().request(Method::OPTIONS, "/account");
    let response = tokio::join!(request.send(), origin.reply(html("Allow: GET\r\n", PAGE))).0.unwrap();
    assert_eq!(response.headers()["allow"], "GET");
    assert_eq!(response.text().await.unwrap(), "");
}
