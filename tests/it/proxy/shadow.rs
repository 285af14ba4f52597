//! Shadow mode judges everything and changes nothing.

use http::Method;
use serde_json::json;
use tokio::io::AsyncWriteExt;

use super::PAGE;
use super::scripted::{read_until, send};
use crate::support::{AGENT, Origin, Setup, allow_with, deny, eventually, limit, policy};

#[tokio::test]
async fn it_learns_and_counts_but_refuses_and_changes_nothing() {
    let origin = Origin::serving(&[("/", PAGE)]).await;
    let rules =
        [limit("read_content", "*", 1), deny("read_content", ".paywall"), deny("submit_form", "#pay")];
    let mut proxy = Setup::new(&origin, &policy(&rules)).site("mode = 'shadow'").start().await;
    let names = |response: &reqwest::Response| response.headers().keys().cloned().collect::<Vec<_>>();
    let as_a_person = names(&proxy.person().get("/").await);

    for _ in 0..2 {
        let request = proxy
            .agent()
            .request(Method::GET, "/")
            .header("accept", "text/markdown")
            .header("if-none-match", "\"a\"");
        let response = request.send().await.unwrap();
        assert_eq!(names(&response), as_a_person);
        assert_eq!(response.text().await.unwrap(), PAGE);
        assert_eq!(origin.last().headers["if-none-match"], "\"a\"");
    }
    assert_eq!(proxy.agent().post_form("/pay", &[("card", "4242")]).await.status(), 200);
    assert_eq!(origin.last().body.unwrap(), "card=4242");

    for decision in ["allowed", "rate_limited", "denied"] {
        let labels = ["mode=\"shadow\"", &format!("decision=\"{decision}\"")];
        assert_eq!(proxy.metric("doorward_requests_total", &labels).await, 1.0, "{decision}");
        proxy.process.prints(decision).await;
    }
}

#[tokio::test]
async fn it_passes_bodies_that_it_could_not_judge() {
    let origin = Origin::serving(&[("/", PAGE)]).await;
    let proxy =
        Setup::new(&origin, &policy(&[deny("submit_form", "#pay")])).site("mode = 'shadow'").start().await;
    proxy.agent().get("/").await;
    let padding = "x".repeat(9 << 20);

    assert_eq!(proxy.agent().post_form("/other", &[("pad", &padding)]).await.status(), 200);
    assert_eq!(origin.last().body.unwrap().len(), padding.len() + 4);
}

#[tokio::test]
async fn publishing_is_a_separate_switch() {
    let origin = Origin::serving(&[]).await;
    for (keys, published) in
        [("mode = 'shadow'", true), ("mode = 'shadow'\npublish = false", false), ("publish = false", false)]
    {
        let proxy = Setup::new(&origin, &policy(&[])).site(keys).start().await;
        let served = proxy.agent().text("/.well-known/agent-permissions.json").await;
        assert_eq!(served.contains("resource_rules"), published, "{keys}");
    }
}

#[tokio::test]
async fn it_passes_a_body_that_is_too_slow_to_hold() {
    let origin = Origin::serving(&[]).await;
    let setup = Setup::new(&origin, &policy(&[deny("submit_form", "#pay")])).site("mode = 'shadow'");
    let proxy = setup.top("[timeouts]\nclient = '2s'").start().await;
    let form = "Content-Type: application/x-www-form-urlencoded\r\nTransfer-Encoding: chunked";
    let mut agent =
        send(&proxy, &format!("POST / HTTP/1.1\r\nHost: a\r\nUser-Agent: {AGENT}\r\n{form}\r\n\r\n")).await;
    let mut sent = 0;
    eventually("the origin is asked", async || {
        agent.write_all(b"1\r\nx\r\n").await.unwrap();
        sent += 1;
        !origin.seen().is_empty()
    })
    .await;
    agent.write_all(b"0\r\n\r\n").await.unwrap();
    assert!(read_until(&mut agent, "\r\n").await.contains("200"));
    assert_eq!(origin.last().body.unwrap(), "x".repeat(sent));
}

#[tokio::test]
async fn approvals_treatments_and_ceilings_are_only_counted_too() {
    let origin = Origin::serving(&[]).await;
    let treatments = "[[treatment]]\nname = 'GPTBot'\naction = 'refuse'\n\
        [[treatment]]\nname = 'ClaudeBot'\nceiling = { max_requests = 1, window_seconds = 3600 }";
    let rules = policy(&[allow_with("submit_form", "form", json!({ "human_in_the_loop": true }))]);
    let proxy = Setup::new(&origin, &rules).top(treatments).site("mode = 'shadow'").start().await;

    assert_eq!(proxy.agent().post_form("/pay", &[("card", "1")]).await.status(), 200);
    for name in ["GPTBot", "ClaudeBot", "ClaudeBot"] {
        assert_eq!(proxy.visitor(name).text("/").await, "ok");
    }
    for decision in ["approval_required", "denied", "rate_limited"] {
        assert_eq!(
            proxy.metric("doorward_requests_total", &[&format!("decision=\"{decision}\"")]).await,
            1.0
        );
    }
    assert!(!proxy.operator().text("/").await.contains("approvals/"));
}
