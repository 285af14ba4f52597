//! Answering another proxy's question about a request.

use http::Method;

use super::{guarded, header};
use crate::support::{Doorward, Setup, Visitor, deny, limit, policy};

/// Asks about `method` and `target` as the dialect's proxy would.
async fn ask(visitor: &Visitor, dialect: &str, method: Method, target: &str) -> reqwest::Response {
    let (method_header, target_header) = match dialect {
        "nginx" => ("x-original-method", "x-original-uri"),
        _ => ("x-forwarded-method", "x-forwarded-uri"),
    };
    let request = match dialect {
        "envoy" => visitor.request(method, target),
        _ => visitor
            .request(Method::GET, "/auth")
            .header(method_header, method.as_str())
            .header(target_header, target),
    };
    request.send().await.unwrap()
}

async fn start(dialect: &str, policy: &serde_json::Value) -> Doorward {
    Setup::for_policy(policy).site(&format!("forward_auth = '{dialect}'")).start().await
}

#[tokio::test]
async fn every_dialect_judges_the_original_request() {
    for dialect in ["nginx", "traefik", "caddy", "envoy"] {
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
