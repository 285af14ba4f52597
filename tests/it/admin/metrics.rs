//! `/metrics`

use std::collections::BTreeSet;

use super::shop;
use crate::support::{deny, eventually, policy};

#[tokio::test]
async fn every_kind_of_request_is_counted() {
    let (_origin, setup) = shop().await;
    let proxy = setup.start().await;
    for path in ["/", "/", "/account"] {
        proxy.person().text(path).await;
        proxy.agent().text(path).await;
    }
    let agent = [r#"site="shop""#, r#"agent="ChatGPT-User""#, r#"trust="claimed""#, r#"mode="enforce""#];
    eventually("all are counted", async || proxy.metric("doorward_requests_total", &agent).await == 3.0)
        .await;
    for (name, labels, expected) in [
        ("doorward_people_requests_total", &[][..], 3.0),
        ("doorward_requests_total", &[r#"verb="read_content""#, r#"decision="allowed""#], 2.0),
        ("doorward_requests_total", &[r#"verb="follow_link""#, r#"decision="denied""#], 1.0),
        ("doorward_rule_hits_total", &[r#"selector="*""#, r#"result="allowed""#], 2.0),
        ("doorward_rule_hits_total", &["/account", r#"result="refused""#], 1.0),
        ("doorward_rewrite_seconds_count", &[], 1.0),
        ("doorward_memo_hits_total", &[], 1.0),
        ("doorward_origin_seconds_count", &[], 2.0),
        ("doorward_origin_errors_total", &[], 0.0),
    ] {
        assert_eq!(proxy.metric(name, labels).await, expected, "{name} {labels:?}");
    }
}

#[tokio::test]
async fn visitors_cannot_add_series() {
    let (_origin, setup) = shop().await;
    let proxy = setup.start().await;
    for number in 0..20 {
        let request = proxy.person().request(http::Method::GET, &format!("/account/mine{number}"));
        let request =
            request.header("cap-from", format!("agent:mine{number}")).header("host", format!("mine{number}"));
        assert_eq!(request.send().await.unwrap().status(), 403);
    }
    assert!(!proxy.operator().text("/metrics").await.contains("mine"));
    assert_eq!(proxy.metric("doorward_requests_total", &[]).await, 20.0);
}

#[tokio::test]
async fn a_reload_keeps_the_series_of_rules_that_stay() {
    let (_origin, setup) = shop().await;
    let proxy = setup.start().await;
    proxy.agent().get("/account").await;

    setup.write("policy.json", "{");
    eventually("the reload fails", async || {
        proxy.metric("doorward_last_reload_successful", &[]).await == 0.0
    })
    .await;
    assert!(proxy.operator().text("/").await.contains("The files on disk were rejected"));

    setup.write("policy.json", policy(&[deny("follow_link", "a[href^='/account']")]).to_string());
    eventually("the other rules are gone", async || {
        !proxy.operator().text("/metrics").await.contains(".secret")
    })
    .await;
    assert_eq!(proxy.metric("doorward_rule_hits_total", &[]).await, 1.0);
    assert_eq!(proxy.metric("doorward_last_reload_successful", &[]).await, 1.0);
    assert_eq!(proxy.metric("doorward_reloads_total", &[r#"result="ok""#]).await, 1.0);
}

#[tokio::test]
async fn the_manual_lists_exactly_the_metrics_there_are() {
    let feed = crate::support::Origin::start(axum::Router::new().fallback("192.0.2.0/24")).await;
    let (_origin, setup) = shop().await;
    let agent =
        format!("name = 'Fed'\ntokens = ['Fed']\ncategory = 'assistant'\nranges = ['{}/feed']", feed.url());
    let setup = setup
        .top(&format!("redis = 'redis://127.0.0.1:1'\ntrusted_proxies = ['127.0.0.1']\n[[agent]]\n{agent}"));
    let proxy = setup.env("DOORWARD_OFFLINE", "false").start().await;
    let visit =
        proxy.visitor("Fed/1.0").request(http::Method::GET, "/").header("x-forwarded-for", "192.0.2.1");
    visit.send().await.unwrap();
    eventually("the feed is loaded", async || proxy.metric("doorward_feed_up", &[]).await == 1.0).await;

    let exposed = proxy.operator().text("/metrics").await;
    let exposed = exposed.lines().filter_map(|line| line.strip_prefix("# TYPE doorward_")?.split(' ').next());
    let manual = include_str!("../../../docs/observability.md");
    let listed = manual.lines().filter_map(|line| line.strip_prefix("| `doorward_")?.split('`').next());
    assert_eq!(exposed.collect::<BTreeSet<_>>(), listed.collect());
}
