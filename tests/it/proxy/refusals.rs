//! Denies and limits that the request alone decides, and how a refusal looks.

use std::time::Duration;

use futures_util::future::join_all;
use http::Method;
use serde_json::{Value, json};

use super::scripted::{Scripted, html, send, until_closed};
use super::{PAGE, guarded, header};
use crate::support::{AGENT, Doorward, Origin, Setup, allow_with, eventually, limit, policy};

#[tokio::test]
async fn a_refusal_explains_itself_and_is_logged_and_counted() {
    let origin = Origin::serving(&[]).await;
    let mut policy = guarded();
    policy["api"] =
        json!([{ "type": "openapi", "endpoint": "https://shop.example/api.json", "description": "Orders" }]);
    let mut proxy = Doorward::start(&origin, &policy).await;

    let response = proxy.agent().get("/account/orders").await;
    assert_eq!(response.status(), 403);
    assert_eq!(header(response.headers(), "content-type"), "application/problem+json");
    assert_eq!(header(response.headers(), "cache-control"), "no-store");
    assert!(header(response.headers(), "link").contains("rel=\"agent-permissions\""));
    let problem: Value = response.json().await.unwrap();
    assert_eq!(
        (&problem["status"], &problem["reason"], &problem["verb"]),
        (&json!(403), &json!("denied"), &json!("follow_link"))
    );
    assert_eq!(problem["selector"], "a[href^='/account']");
    assert_eq!(problem["policy"], "/.well-known/agent-permissions.json");
    assert_eq!(problem["api"], policy["api"]);

    assert!(origin.seen().iter().all(|seen| seen.target == "/api.json"), "only the API's document is read");
    proxy.process.prints(problem["request_id"].as_str().unwrap()).await;
    let labels =
        ["agent=\"ChatGPT-User\"", "trust=\"claimed\"", "verb=\"follow_link\"", "decision=\"denied\""];
    assert_eq!(proxy.metric("doorward_requests_total", &labels).await, 1.0);
}

#[tokio::test]
async fn a_refusal_is_a_page_only_when_html_is_preferred() {
    let origin = Origin::serving(&[]).await;
    let policy = policy(&[crate::support::deny("follow_link", "a[href^='/account'], a[title='<script>']")]);
    let proxy = Doorward::start(&origin, &policy).await;
    for (accept, is_page) in [
        ("text/html,application/xhtml+xml,*/*;q=0.8", true),
        ("application/json;q=0.5, TEXT/HTML", true),
        ("*/*", false),
        ("text/html;q=0.2, application/json", false),
        ("text/html;q=0", false),
    ] {
        let response =
            proxy.agent().request(Method::GET, "/account").header("accept", accept).send().await.unwrap();
        assert_eq!(response.status(), 403);
        assert_eq!(header(response.headers(), "cache-control"), "no-store");
        assert_eq!(header(response.headers(), "content-type").starts_with("text/html"), is_page, "{accept}");
        assert_eq!(response.text().await.unwrap().contains("&lt;script&gt;"), is_page, "{accept}");
    }
}

#[tokio::test]
async fn fifty_at_once_under_a_limit_of_ten_give_ten() {
    let origin = Origin::serving(&[("/", PAGE)]).await;
    let proxy = Doorward::start(&origin, &policy(&[limit("read_content", "*", 10)])).await;
    let agent = proxy.agent();
    let responses = join_all((0..50).map(|_| agent.get("/"))).await;

    assert_eq!(origin.seen().len(), 10);
    assert_eq!(responses.iter().filter(|response| response.status() == 429).count(), 40);
    for response in responses {
        assert!(header(response.headers(), "ratelimit-policy").contains("q=10"));
        assert!(response.headers().contains_key("ratelimit"));
        assert_eq!(response.headers().contains_key("retry-after"), response.status() == 429);
    }
    assert_eq!(proxy.person().get("/").await.status(), 200);
    assert_eq!(agent.get("/.well-known/agent-permissions.json").await.status(), 200);
    assert_eq!(agent.get("/robots.txt").await.status(), 200);
}

#[tokio::test]
async fn assets_are_free_and_pages_are_not_whatever_their_names() {
    let (origin, proxy) = Scripted::behind(&policy(&[limit("read_content", "*", 1)]), "").await;
    let agent = proxy.agent();
    let image =
        b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: image/png\r\nContent-Length: 1\r\n\r\nx"
            .to_vec();
    for (path, response, status) in [
        ("/avatar", &image, 200),
        ("/avatar", &image, 200),
        ("/page.png", &html("", PAGE), 200),
        ("/logo.png", &image, 200),
        ("/page.png", &html("", PAGE), 429),
    ] {
        assert_eq!(tokio::join!(agent.get(path), origin.reply(response)).0.status(), status, "{path}");
    }
    assert_eq!(agent.get("/avatar").await.status(), 429);
}

#[tokio::test]
async fn a_permit_is_released_when_the_agent_hangs_up() {
    let (origin, proxy) =
        Scripted::behind(&policy(&[allow_with("read_content", "*", json!({ "burst": 1 }))]), "").await;
    let first = send(&proxy, &format!("GET / HTTP/1.1\r\nHost: a\r\nUser-Agent: {AGENT}\r\n\r\n")).await;
    let (mut waiting, _) = origin.accept().await;

    let agent = proxy.agent();
    let second = agent.get("/").await;
    assert!(second.status() == 429 && second.headers().contains_key("retry-after"));
    assert_eq!(second.json::<Value>().await.unwrap()["reason"], "too_concurrent");

    drop(first);
    until_closed(&mut waiting).await;
    assert_eq!(tokio::join!(agent.get("/"), origin.reply(html("", PAGE))).0.status(), 200);
}

#[tokio::test]
async fn outside_its_hours_a_rule_says_when_it_opens() {
    let origin = Origin::serving(&[]).await;
    let at = |hours| (jiff::Timestamp::now() + Duration::from_hours(hours)).strftime("%H:%M").to_string();
    let window = json!({ "time_window": format!("{}-{} UTC", at(2), at(3)) });
    let proxy = Doorward::start(&origin, &policy(&[allow_with("read_content", "*", window)])).await;

    let response = proxy.agent().get("/").await;
    assert_eq!(response.status(), 403);
    assert!((6900..=7200).contains(&header(response.headers(), "retry-after").parse::<u32>().unwrap()));
    assert_eq!(response.json::<Value>().await.unwrap()["reason"], "outside_window");
}

#[tokio::test]
async fn open_paths_are_outside_the_policy_but_under_the_ceiling() {
    let origin = Origin::serving(&[("/account/help", PAGE)]).await;
    let ceiling =
        "[[treatment]]\ncategory = 'assistant'\nceiling = { max_requests = 2, window_seconds = 3600 }";
    let proxy = Setup::new(&origin, &guarded()).top(ceiling).site("open = ['/account/help']").start().await;

    assert_eq!(proxy.agent().get("/account/help").await.status(), 200);
    eventually("the ceiling is reached", async || proxy.agent().get("/account/help").await.status() == 429)
        .await;
    assert_eq!(origin.seen().len(), 2);
}

#[tokio::test]
async fn odd_request_targets_are_judged_by_their_path_or_turned_away() {
    let origin = Origin::serving(&[]).await;
    let proxy = Doorward::start(&origin, &guarded()).await;
    for (line, status) in [
        ("GET http://a/account", "403"),
        ("GET /x/../%61ccount", "403"),
        ("GET account/x", "400"),
        ("GET ?x", "400"),
        ("GET *", "400"),
        ("GET a:80", "400"),
        ("CONNECT a:80", "405"),
    ] {
        let host = if line.ends_with(":80") { "a:80" } else { "a" };
        let answer = proxy
            .raw(format!(
                "{line} HTTP/1.1\r\nHost: {host}\r\nUser-Agent: {AGENT}\r\nConnection: close\r\n\r\n"
            ))
            .await;
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{line}: {answer}");
    }
    assert!(origin.seen().is_empty());
}

#[tokio::test]
async fn an_agent_cannot_name_another_path_in_a_header() {
    let origin = Origin::serving(&[]).await;
    let proxy = Doorward::start(&origin, &guarded()).await;
    for name in ["x-original-url", "x-rewrite-url", "x_original_url"] {
        for (visitor, passed) in [(proxy.agent(), false), (proxy.person(), true)] {
            visitor.request(Method::GET, "/").header(name, "/account").send().await.unwrap();
            assert_eq!(origin.last().headers.contains_key(name), passed, "{name}");
        }
    }
}
