//! Responses and requests that once went round the policy.

use std::io::Write;

use axum::Router;
use axum::response::{Html, Redirect};
use axum::routing::get;
use doorward::discovery::Robots;
use flate2::write::GzEncoder;
use http::{Method, StatusCode};
use serde_json::json;

use crate::support::{AGENT, Doorward, Origin, Setup, allow, allow_with, deny, policy};

#[tokio::test]
async fn a_page_in_place_of_robots_txt_gives_nothing_away() {
    let page = "<!doctype html><p class=paid>zanzibar</p>";
    for (status, label, body) in [
        (StatusCode::OK, "text/html", format!("\u{feff}{page}")),
        (StatusCode::OK, "text/html", format!("{page}{}", "<p>More words.</p>\n".repeat(50_000))),
        (StatusCode::OK, "text/html", format!("Warning: deprecated\n{page}")),
        (StatusCode::OK, "text/plain", page.to_owned()),
        (StatusCode::FORBIDDEN, "text/html", page.to_owned()),
        (StatusCode::INTERNAL_SERVER_ERROR, "text/html", page.to_owned()),
    ] {
        let origin = Origin::start(Router::new().fallback((status, [("content-type", label)], body))).await;
        let setup = Setup::new(&origin, &policy(&[deny("read_content", ".paid")])).site("robots_txt = true");
        let proxy = setup.start().await;
        let response = proxy.agent().get("/robots.txt").await;
        assert_eq!(response.status(), status);
        assert!(!response.text().await.unwrap().contains("zanzibar"), "{status} {label}");
    }
}

#[tokio::test]
async fn a_refused_crawler_is_disallowed_however_the_origin_sends_the_file() {
    let file =
        "User-agent: GPTBot\r\nUser-agent: Googlebot\r\nAllow: /\r\nAllow: /docs\r\nDisallow: /admin\r\n";
    let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(file.as_bytes()).unwrap();
    let utf16: Vec<u8> = format!("\u{feff}{file}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let long = format!("{file}{}", "Disallow: /one/of/many/paths\n".repeat(30_000));
    for (number, (route, keeps_rules)) in [
        (get(file), true),
        (get(Html(file)), true),
        (get(([("content-encoding", "gzip")], gzip.finish().unwrap())), true),
        (get(utf16), true),
        (get(long), true),
        (get(Redirect::to("/elsewhere.txt")), false),
        (get(StatusCode::FORBIDDEN), false),
    ]
    .into_iter()
    .enumerate()
    {
        let origin = Origin::start(Router::new().route("/robots.txt", route)).await;
        let refusal = "robots_txt = true\n[[site.treatment]]\nname = 'GPTBot'\naction = 'refuse'";
        let proxy = Setup::new(&origin, &policy(&[])).site(refusal).start().await;
        let text = proxy.visitor("GPTBot/1.2").text("/robots.txt").await;
        let robots = Robots::parse(&text[..text.len().min(500 << 10)]);
        assert!(!robots.allows("GPTBot", "/") && !robots.allows("GPTBot", "/docs"), "case {number}");
        assert!(robots.allows("Googlebot", "/docs"), "case {number}");
        assert_eq!(robots.allows("Googlebot", "/admin"), !keeps_rules, "case {number}");
    }
}

#[tokio::test]
async fn the_origin_gets_the_headers_that_were_judged() {
    let origin = Origin::serving(&[]).await;
    let route = "[[site.route]]\npath = '/api'\nheaders = { x-op = 'search' }\nelement = '<form id=search>'";
    let rules = policy(&[deny("submit_form", "form"), allow("submit_form", "#search")]);
    let proxy = Setup::new(&origin, &rules).site(route).start().await;
    let request =
        proxy.agent().request(Method::POST, "/api").header("x-op", "search").header("connection", "x-op");
    assert_eq!(request.send().await.unwrap().status(), 200);
    assert_eq!(origin.last().headers["x-op"], "search");
}

#[tokio::test]
async fn a_malformed_body_is_not_counted_as_judged() {
    // Under the first the body is held for its verdict, and under the second it streams.
    for rules in [vec![deny("submit_form", "#checkout")], Vec::new()] {
        let origin = Origin::serving(&[]).await;
        let proxy = Doorward::start(&origin, &policy(&rules)).await;
        let head = format!(
            "POST /a HTTP/1.1\r\nHost: a\r\nUser-Agent: {AGENT}\r\nTransfer-Encoding: chunked\r\n\r\n"
        );
        assert!(proxy.raw(head + "3\r\na=b\r\nzz\r\n").await.starts_with("HTTP/1.1 400"));
        assert_eq!(proxy.metric("doorward_requests_total", &[]).await, 0.0);
    }
}

#[tokio::test]
async fn the_preview_shows_the_refusal_that_an_agent_would_get() {
    let attachment = [("content-disposition", "attachment"), ("content-type", "text/html")];
    let site = Router::new()
        .route("/account", get(Redirect::to("/login")))
        .route("/moved", get(Redirect::to("/account")))
        .route("/report", get((attachment, "<p>Figures")))
        .fallback(Html("<p>A page"));
    let origin = Origin::start(site).await;
    let rules = [
        deny("follow_link", "a[href^='/account']"),
        deny("download_file", "*"),
        allow_with("follow_link", "a[href='/export']", json!({ "human_in_the_loop": true })),
    ];
    let proxy = Doorward::start(&origin, &policy(&rules)).await;
    for (path, reason) in [
        ("/account", "denied"),
        ("/moved", "denied"),
        ("/report", "denied"),
        ("/export", "approval_required"),
    ] {
        let page = proxy.operator().post_form("/preview", &[("path", path)]).await.text().await.unwrap();
        assert!(page.contains(&format!("is refused: <code>{reason}")), "{path}");
    }
}

#[tokio::test]
async fn images_idle_streams_and_prefetches_are_no_refusals() {
    let arrived = std::sync::Arc::new(tokio::sync::Barrier::new(4));
    let image = async move || {
        arrived.wait().await;
        ([("content-type", "image/png")], "png")
    };
    let never = async || {
        let silence = futures_util::stream::pending::<Result<String, std::io::Error>>();
        ([("content-type", "text/event-stream")], axum::body::Body::from_stream(silence))
    };
    let site =
        Router::new().route("/image", get(image)).route("/events", get(never)).fallback(Html("<p>A page"));
    let origin = Origin::start(site).await;
    let modifiers = json!({ "burst": 2, "rate_limit": { "max_requests": 4, "window_seconds": 3600 } });
    let proxy = Doorward::start(&origin, &policy(&[allow_with("read_content", "*", modifiers)])).await;
    let agent = proxy.agent();

    for (target, accept) in
        [("/image?url=%2Fa.jpg&w=640", "*/*"), ("/image?id=5", "image/avif,image/*,*/*;q=0.8")]
    {
        let images = (0..4).map(|_| agent.request(Method::GET, target).header("accept", accept).send());
        let images = futures_util::future::join_all(images).await;
        assert!(images.into_iter().all(|image| image.unwrap().status() == 200), "{target}");
    }
    let streams = [agent.get("/events").await, agent.get("/events").await];
    assert_eq!((streams[1].status().as_u16(), agent.get("/").await.status().as_u16()), (200, 200));

    let prefetch =
        agent.request(Method::GET, "/next").header("sec-purpose", "prefetch").send().await.unwrap();
    assert_eq!(prefetch.status(), 429);
    assert_eq!(proxy.metric("doorward_prefetches_declined_total", &[]).await, 1.0);
    assert_eq!(proxy.metric("doorward_requests_total", &["rate_limited"]).await, 0.0);

    // A page that is asked for as an image is charged all the same.
    let as_image =
        async || agent.request(Method::GET, "/?a.png").header("accept", "image/png").send().await.unwrap();
    assert_eq!((as_image().await.status().as_u16(), as_image().await.status().as_u16()), (200, 429));
}
