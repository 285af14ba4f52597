//! Answering another proxy's question about a request.

use http::Method;
use serde_json::{Value, json};

use super::scripted::{read_until, send};
use super::{guarded, header};
use crate::support::{Doorward, Setup, Visitor, allow_with, deny, limit, policy};

const DIALECTS: [&str; 5] = ["nginx", "ingress-nginx", "traefik", "caddy", "envoy"];

/// Asks about `method` and `target` as the dialect's proxy would.
async fn ask(visitor: &Visitor, dialect: &str, method: Method, target: &str) -> reqwest::Response {
    let (method_header, target_header) = match dialect {
        "nginx" => ("x-original-method", "x-original-uri"),
        "ingress-nginx" => ("x-original-method", "x-original-url"),
        _ => ("x-forwarded-method", "x-forwarded-uri"),
    };
    let site = if dialect == "ingress-nginx" { "https://shop.example" } else { "" };
    let request = match dialect {
        "envoy" => visitor.request(method, target),
        _ => visitor
            .request(Method::GET, "/auth")
            .header(method_header, method.as_str())
            .header(target_header, [site, target].concat()),
    };
    request.send().await.unwrap()
}

async fn start(dialect: &str, policy: &Value) -> Doorward {
    Setup::for_policy(policy).site(&format!("forward_auth = '{dialect}'")).start().await
}

#[tokio::test]
async fn every_dialect_judges_the_original_request() {
    for dialect in DIALECTS {
        let proxy = start(dialect, &guarded()).await;
        let allowed = ask(&proxy.agent(), dialect, Method::GET, "/shop").await;
        assert_eq!(
            (allowed.status().as_u16(), header(allowed.headers(), "doorward-agent")),
            (200, "ChatGPT-User")
        );
        assert_eq!(
            ask(&proxy.agent(), dialect, Method::GET, "/account?x=1").await.status(),
            403,
            "{dialect}"
        );
        assert_eq!(ask(&proxy.agent(), dialect, Method::POST, "/pay").await.status(), 403, "{dialect}");

        let person = ask(&proxy.person(), dialect, Method::POST, "/pay").await;
        assert_eq!(person.status(), 200);
        assert_eq!(person.headers()["doorward-agent"], "");
    }
}

#[tokio::test]
async fn nginx_learns_the_real_status_from_a_header() {
    for (dialect, status) in [("nginx", 403), ("traefik", 429)] {
        let proxy = start(dialect, &policy(&[limit("read_content", "*", 1)])).await;
        ask(&proxy.agent(), dialect, Method::GET, "/").await;
        let refused = ask(&proxy.agent(), dialect, Method::GET, "/").await;
        assert_eq!(
            (refused.status().as_u16(), header(refused.headers(), "doorward-status")),
            (status, "429")
        );
        assert!(refused.headers().contains_key("retry-after"));
    }
}

#[tokio::test]
async fn the_headers_of_other_dialects_are_ignored() {
    let proxy = start("traefik", &guarded()).await;
    let request = proxy
        .agent()
        .request(Method::GET, "/")
        .header("x-forwarded-method", "GET")
        .header("x-forwarded-uri", "/account");
    assert_eq!(request.header("x-original-uri", "/shop").send().await.unwrap().status(), 403);

    let unasked =
        proxy.agent().request(Method::GET, "/").header("x-original-uri", "/shop").send().await.unwrap();
    assert_eq!(unasked.status(), 400);
    assert!(unasked.text().await.unwrap().contains("X-Forwarded-Uri"));
}

#[tokio::test]
async fn start_up_names_the_rules_that_cannot_hold_and_they_refuse_nothing() {
    let rules = [
        deny("submit_form", "#pay"),
        deny("read_content", ".paywall"),
        deny("follow_link", "a[href^='/account']"),
    ];
    let mut proxy = start("caddy", &policy(&rules)).await;
    proxy.process.prints("submit_form #pay").await;
    proxy.process.prints("read_content .paywall").await;
    assert!(!proxy.process.output().contains("/account"));

    let post = proxy
        .agent()
        .request(Method::GET, "/")
        .header("x-forwarded-method", "POST")
        .header("x-forwarded-uri", "/search");
    assert_eq!(
        post.header("content-type", "application/x-www-form-urlencoded").send().await.unwrap().status(),
        200
    );
}

#[tokio::test]
async fn what_the_asking_proxy_accepted_is_not_malformed() {
    let proxy = start("nginx", &guarded()).await;
    assert_eq!(ask(&proxy.person(), "nginx", Method::GET, "/a`b?q=<\"x\">").await.status(), 200);
    assert_eq!(ask(&proxy.agent(), "nginx", Method::GET, "/account/<x>").await.status(), 403);
}

#[tokio::test]
async fn a_body_that_nginx_announces_and_never_sends_swallows_no_question() {
    let proxy = start("nginx", &guarded()).await;
    let question = "GET / HTTP/1.1\r\nHost: a\r\nX-Original-Method: POST\r\nX-Original-URI: /x\r\n";
    for (length, connection) in [("30", "Connection: close"), ("0", "Connection: keep-alive")] {
        let mut nginx = send(&proxy, &format!("{question}Content-Length: {length}\r\n\r\n")).await;
        let answer = read_until(&mut nginx, "\r\n\r\n").await;
        assert!(answer.starts_with("HTTP/1.1 200") && answer.contains(connection), "{answer}");
    }
}

#[tokio::test]
async fn a_websocket_question_gets_a_plain_answer() {
    let proxy = start("caddy", &guarded()).await;
    let question = "GET /?q HTTP/1.1\r\nHost: a\r\nX-Forwarded-Method: GET\r\nX-Forwarded-Uri: /live\r\n\
        Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n";
    let mut caddy = send(&proxy, &question.repeat(2)).await;
    for _ in 0..2 {
        assert!(read_until(&mut caddy, "\r\n\r\n").await.starts_with("HTTP/1.1 200"));
    }
}

#[tokio::test]
async fn the_site_and_its_links_come_from_the_dialects_own_headers() {
    let needs_approval = policy(&[allow_with("submit_form", "form", json!({ "human_in_the_loop": true }))]);
    for (dialect, headers) in [
        ("nginx", ["host: shop.example", "x-forwarded-proto: https", "x-original-uri: /pay"]),
        ("envoy", ["host: shop.example", "x-forwarded-proto: https", "x-original-url: http://b.example/"]),
        (
            "ingress-nginx",
            ["host: doorward.svc", "x-forwarded-proto: http", "x-original-url: https://shop.example/pay"],
        ),
    ] {
        let keys = format!("forward_auth = '{dialect}'\nhosts = ['*.example']");
        let proxy =
            Setup::for_policy(&needs_approval).top("trusted_proxies = 'private'").site(&keys).start().await;
        let mut request = proxy.agent().request(Method::POST, "/pay").header("x-original-method", "POST");
        for (name, value) in headers.map(|header| header.split_once(": ").unwrap()) {
            request = request.header(name, value);
        }
        let response = request.header("x-forwarded-host", "visitors.example").send().await.unwrap();
        let problem: Value = response.json().await.unwrap();
        assert!(problem["approval_url"].as_str().unwrap().starts_with("https://shop.example/"), "{problem}");
    }
}

#[tokio::test]
async fn doorwards_own_files_are_served_and_can_be_refused_in_every_dialect() {
    let ceiling =
        "[[treatment]]\ncategory = 'assistant'\nceiling = { max_requests = 1, window_seconds = 3600 }";
    for dialect in DIALECTS {
        let proxy = Setup::for_policy(&guarded())
            .top(ceiling)
            .site(&format!("forward_auth = '{dialect}'"))
            .start()
            .await;
        for status in [200, 429] {
            assert_eq!(
                proxy.agent().get("/.well-known/agent-permissions.json").await.status(),
                status,
                "{dialect}"
            );
        }
        assert_eq!(proxy.metric("doorward_requests_total", &[]).await, 2.0, "{dialect}");
    }
}

#[tokio::test]
async fn shadow_mode_allows_everything() {
    let proxy = Setup::for_policy(&guarded()).site("forward_auth = 'nginx'\nmode = 'shadow'").start().await;
    assert_eq!(ask(&proxy.agent(), "nginx", Method::GET, "/account").await.status(), 200);
    assert_eq!(proxy.metric("doorward_requests_total", &["decision=\"denied\""]).await, 1.0);
}

#[tokio::test]
async fn no_host_that_ingress_nginx_passes_on_hides_the_path() {
    let proxy = start("ingress-nginx", &guarded()).await;
    for (url, status) in [
        ("http://shop.example:80/pay", 403),
        ("http:///pay", 403),
        ("http://shop.example:80#/pay", 400),
        ("http://shop.example?/pay", 400),
        ("http://shop.example\\x/pay", 400),
        ("http://a@shop.example/pay", 400),
        ("http://shop.example/open#/../pay", 400),
    ] {
        let question = proxy.agent().request(Method::GET, "/auth").header("x-original-method", "POST");
        assert_eq!(question.header("x-original-url", url).send().await.unwrap().status(), status, "{url}");
    }
}

#[tokio::test]
async fn envoy_is_told_who_asks_even_for_a_file_that_doorward_serves() {
    let proxy = start("envoy", &guarded()).await;
    for (visitor, trust) in [(proxy.person(), ""), (proxy.agent(), "claimed")] {
        let answer = visitor.get("/.well-known/agent-permissions.json").await;
        assert_eq!(answer.headers()["doorward-trust"], trust);
    }
}
