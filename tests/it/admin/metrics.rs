//! `/metrics`

use std::collections::BTreeSet;
use std::net::TcpListener;

use axum::Router;
use axum::routing::get;

use super::shop;
use crate::support::{Doorward, Origin, client, deny, eventually, policy};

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
        ("doorward_rule_hits_total", &[r#"selector=".secret""#, r#"result="withheld""#], 2.0),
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
    eventually("the reload is counted", async || {
        proxy.metric("doorward_reloads_total", &["ok"]).await >= 1.0
    })
    .await;
    assert_eq!(proxy.metric("doorward_rule_hits_total", &[]).await, 1.0);
    assert_eq!(proxy.metric("doorward_last_reload_successful", &[]).await, 1.0);
}

#[tokio::test]
async fn feeds_and_a_mute_redis_show_in_the_metrics_and_on_the_dashboard() {
    let (proxy, _servers) = with_feeds_and_redis().await;
    assert_eq!(proxy.metric("doorward_feed_up", &["/gone"]).await, 0.0);
    let metrics = proxy.operator().text("/metrics").await;
    let ages: Vec<_> = metrics.lines().filter(|line| line.starts_with("doorward_feed_age_seconds")).collect();
    assert!(matches!(ages[..], [age] if age.contains("/good\"}")), "{ages:?}");
    assert!(metrics.contains("\ndoorward_redis_up 0\n"));

    let dashboard = proxy.operator().text("/").await;
    for text in ["Redis is not answering", " old</span>", "no copy", "404"] {
        assert!(dashboard.contains(text), "{text}");
    }
    assert!(!dashboard.contains("hunter2") && !metrics.contains("hunter2"));
}

#[tokio::test]
async fn the_manual_lists_exactly_the_metrics_there_are() {
    let (proxy, _servers) = with_feeds_and_redis().await;
    let exposed = proxy.operator().text("/metrics").await;
    let exposed = exposed.lines().filter_map(|line| line.strip_prefix("# TYPE doorward_")?.split(' ').next());
    let manual = include_str!("../../../docs/observability.md");
    let listed = manual.lines().filter_map(|line| line.strip_prefix("| `doorward_")?.split('`').next());
    assert_eq!(exposed.collect::<BTreeSet<_>>(), listed.collect());
}

/// A proxy with TLS and a concierge that has fetched one feed and failed to fetch another, and whose Redis never answers.
async fn with_feeds_and_redis() -> (Doorward, impl Sized) {
    let feeds = Router::new().route("/good", get("192.0.2.0/24")).fallback(http::StatusCode::NOT_FOUND);
    let (feeds, (origin, setup)) = tokio::join!(Origin::start(feeds), shop());
    let (url, redis) = (feeds.url(), TcpListener::bind("127.0.0.1:0").unwrap());
    let certified = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let mut setup = setup
        .file("site.pem", certified.cert.pem() + &certified.signing_key.serialize_pem())
        .site("tls = { cert = 'site.pem', key = 'site.pem' }")
        .site("concierge = { name = 'Shop', answer = 'site' }")
        .top("tls_listen = '127.0.0.1:0'")
        .env("DOORWARD_OFFLINE", "false")
        .top(&format!("redis = 'redis://{}'\ntrusted_proxies = ['127.0.0.1']", redis.local_addr().unwrap()));
    for name in ["good", "gone"] {
        setup = setup
            .top(&format!("[[agent]]\nname = '{name}'\ntokens = ['{name}-bot']\ncategory = 'assistant'"))
            .top(&format!("ranges = ['{url}/{name}?key=hunter2']"));
    }
    let proxy = setup.start().await;
    for name in ["good-bot", "gone-bot"] {
        let visit = proxy.visitor(name).request(http::Method::GET, "/");
        visit.header("x-forwarded-for", "192.0.2.1").send().await.unwrap();
    }
    let asked = async || {
        let question = proxy.visitor("good-bot").request(http::Method::POST, "/cap/v1/messages");
        let question = question.header("cap-version", "1.0").header("cap-from", "agent:a");
        question.json(&serde_json::json!({ "message": "Hello?" })).send().await.unwrap();
        proxy.operator().text("/metrics").await.contains("doorward_concierge_questions_total")
    };
    eventually("a question is counted", asked).await;
    let tried = async || proxy.operator().text("/metrics").await.matches("doorward_feed_up{").count() == 2;
    eventually("both feeds are tried", tried).await;
    (proxy, (feeds, origin, redis))
}

#[tokio::test]
async fn policies_with_one_file_name_have_series_of_their_own() {
    let (_origin, setup) = shop().await;
    let setup = setup.file("partner/policy.json", super::shop_policy().to_string());
    let proxy = setup.top("[[treatment]]\nname = 'GPTBot'\npolicy = 'partner/policy.json'").start().await;
    let text = proxy.operator().text("/metrics").await;
    let series: Vec<_> = text.lines().filter_map(|line| Some(line.rsplit_once("} ")?.0)).collect();
    assert_eq!(series.len(), BTreeSet::from_iter(&series).len(), "{text}");
    assert!(text.contains(r#"policy="policy.json (2)""#), "{text}");
}

#[tokio::test]
async fn a_scraper_may_speak_cleartext_http_2() {
    let origin = Origin::serving(&[]).await;
    let doorward = Doorward::start(&origin, &policy(&[])).await;
    let scraper = client().http2_prior_knowledge().build().unwrap();
    let response = scraper.get(format!("http://{}/metrics", doorward.admin_address)).send().await.unwrap();
    assert_eq!((response.status().as_u16(), response.version()), (200, http::Version::HTTP_2));
}
