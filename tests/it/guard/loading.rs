//! Who gets the guard, and that it runs under any Content-Security-Policy.

use axum::Router;
use axum::extract::Query;
use axum::response::Html;
use http::Method;
use serde_json::json;

use super::SHELL;
use crate::browser::Browser;
use crate::support::{AGENT, Doorward, Origin, Setup, deny, limit, policy};

#[tokio::test]
async fn only_an_agents_html_loads_it_and_only_if_a_rule_could_matter() {
    let origin = Origin::serving(&[("/", SHELL)]).await;
    let denies = policy(&[deny("click_element", "#buy")]);
    let doorward = Setup::new(&origin, &denies).site("advertise = 'everyone'").start().await;
    assert!(doorward.agent().text("/").await.contains("<head><script src=\"/.doorward/guard.js?"));
    let markdown = doorward.agent().request(Method::GET, "/").header("accept", "text/markdown");
    for page in [doorward.person().text("/").await, markdown.send().await.unwrap().text().await.unwrap()] {
        assert!(!page.contains("guard.js"), "{page}");
    }

    let only_counts = policy(&[limit("read_content", "*", 100), deny("execute_script", "*")]);
    for setup in [
        Setup::new(&origin, &denies).site("guard = false"),
        Setup::new(&origin, &denies).site("mode = 'shadow'"),
        Setup::new(&origin, &only_counts),
    ] {
        assert!(!setup.start().await.agent().text("/").await.contains("guard.js"));
    }
}

#[tokio::test]
async fn all_of_it_is_under_8_kb_and_is_cached() {
    let origin = Origin::serving(&[("/", SHELL)]).await;
    let doorward = Doorward::start(&origin, &policy(&[deny("all", "#everything")])).await;
    let page = doorward.agent().text("/").await;
    let url = page.split_once("<script src=\"").unwrap().1.split('"').next().unwrap();
    let script = doorward
        .agent()
        .request(Method::GET, url)
        .header("accept-encoding", "gzip, br")
        .send()
        .await
        .unwrap();
    assert!(script.headers()["cache-control"].to_str().unwrap().contains("immutable"));
    let size = script.bytes().await.unwrap().len();
    assert!(size < 8 << 10, "{size} bytes");
    assert_eq!(
        doorward.agent().get("/.doorward/guard.js?other").await.headers()["cache-control"],
        "no-store"
    );
}

#[tokio::test]
async fn it_runs_under_any_policy_for_scripts_and_admits_no_other() {
    let origin = Origin::start(Router::new().fallback(async |Query(query): Query<Vec<(String, String)>>| {
        let (place, csp) = query.first().cloned().unwrap_or_default();
        let meta = if place == "meta" { csp.as_str() } else { "" };
        let page = format!(
            "<!doctype html><html><head><meta http-equiv=content-security-policy content=\"{meta}\">
             <script nonce=abc>document.title += 'nonce '</script><script>document.title += 'inline'</script>
             </head><body><button id=buy>Buy</button>"
        );
        ([("content-security-policy", if place == "header" { csp } else { String::new() })], Html(page))
    }))
    .await;
    let policy = policy(&[deny("click_element", "#buy")]);
    let (doorward, agent) = tokio::join!(Doorward::start(&origin, &policy), Browser::agent(AGENT));
    for (csp, ran) in [
        ("default-src 'none'", ""),
        ("default-src 'self'", ""),
        ("script-src 'nonce-abc'; style-src 'none'", "nonce"),
        ("script-src 'self' 'nonce-abc' 'strict-dynamic' 'unsafe-inline'", "nonce"),
        ("script-src 'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='", ""),
        ("default-src cdn.example 'unsafe-inline'", "nonceinline"),
        ("script-src-elem 'nonce-abc'; require-trusted-types-for 'script'; trusted-types 'none'", "nonce"),
        ("script-src 'nonce-abc', default-src 'unsafe-inline'", "nonce"),
    ] {
        for place in ["header", "meta"].into_iter().take(if csp.contains(',') { 1 } else { 2 }) {
            let query = form_urlencoded::Serializer::new(String::new()).append_pair(place, csp).finish();
            agent.visit(&doorward.url(&format!("/?{query}"))).await;
            agent.click("#buy").await;
            agent.notice("#buy").await;
            let state = "return [document.title, getComputedStyle(document.querySelector('[role=alert]')).borderWidth]";
            assert_eq!(agent.run(state).await, json!([ran, "2px"]), "{csp} in a {place}");
        }
    }
}
