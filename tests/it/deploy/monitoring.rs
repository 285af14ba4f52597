//! The alert rules and the Grafana dashboard.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{outcome, read, tool};
use crate::support::{Origin, Setup, deny, eventually, free_port, policy};

#[test]
fn alerts_fire_on_faults_and_only_then() {
    for arguments in [
        ["check", "rules", "deploy/monitoring/alerts.yaml"],
        ["test", "rules", "deploy/monitoring/alerts.test.yaml"],
    ] {
        let Some(mut promtool) = tool("promtool") else { return };
        outcome(promtool.args(arguments)).unwrap();
    }
}

#[test]
fn the_dashboards_queries_parse() {
    let Some(mut promtool) = tool("promtool") else { return };
    let rules: Vec<_> = (dashboard_queries().iter().enumerate())
        .map(|(number, query)| json!({ "record": format!("panel:query{number}"), "expr": query }))
        .collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!({ "groups": [{ "name": "panels", "rules": rules }] }).to_string()).unwrap();
    outcome(promtool.args(["check", "rules"]).arg(file.path())).unwrap();
}

#[tokio::test]
async fn every_metric_and_label_that_they_name_is_exported() {
    let metrics = metrics_of_a_busy_doorward().await;
    let exported: BTreeSet<_> =
        metrics.lines().filter(|line| !line.starts_with('#')).flat_map(words).collect();

    let alerts: Value = serde_saphyr::from_str(&read("deploy/monitoring/alerts.yaml")).unwrap();
    let alerts = alerts["groups"][0]["rules"].as_array().unwrap().iter().map(|rule| text(&rule["expr"]));
    let queries: Vec<_> = alerts.chain(dashboard_queries()).collect();
    let named = queries.iter().flat_map(|query| query.split('"').step_by(2)).flat_map(words);
    let unknown: BTreeSet<_> =
        named.filter(|word| !exported.contains(word) && !PROMQL.contains(word)).collect();
    assert!(unknown.is_empty(), "{unknown:?} are not in\n{metrics}");
}

#[tokio::test]
async fn the_metrics_pass_promtool() {
    let Some(mut promtool) = tool("promtool") else { return };
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, metrics_of_a_busy_doorward().await).unwrap();
    outcome(promtool.args(["check", "metrics"]).stdin(file.reopen().unwrap())).unwrap();
}

/// The language's own words, and what Prometheus adds to a scrape.
#[rustfmt::skip]
const PROMQL: [&str; 18] = [
    "and", "by", "histogram_quantile", "increase", "last_over_time", "max", "on", "or", "rate", "sum",
    "min", "time", "topk", "vector", "instance", "job", "up", "le",
];

/// It is online, so its only agent is one whose feed is on loopback: no built-in feed is ever wanted.
async fn metrics_of_a_busy_doorward() -> String {
    let origin = Origin::serving(&[("/", "<a href=/account>Account</a>"), ("/ranges", "192.0.2.0/24")]).await;
    let (closed, feed) = (format!("127.0.0.1:{}", free_port()), origin.url() + "/ranges");
    let certified = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let setup = Setup::new(&origin, &policy(&[deny("follow_link", "a[href^='/account']")]))
        .file("site.pem", certified.cert.pem() + &certified.signing_key.serialize_pem())
        .site("tls = { cert = 'site.pem', key = 'site.pem' }")
        .site("concierge = { name = 'Shop', answer = 'echo' }")
        .top("tls_listen = '127.0.0.1:0'")
        .top(&format!(
            "redis = 'redis://{closed}'\ndns_servers = ['{closed}']\ntrusted_proxies = ['private']"
        ))
        .top(&format!("[[agent]]\nname = 'FeedBot'\nranges = ['{feed}']"))
        .env("DOORWARD_OFFLINE", "false")
        .env("NO_PROXY", "*");
    let doorward = setup.start().await;
    for path in ["/", "/", "/account"] {
        let request = doorward.visitor("FeedBot/1.0").request(http::Method::GET, path);
        request.header("X-Forwarded-For", "192.0.2.1").send().await.unwrap();
        doorward.person().get(path).await;
    }
    let question =
        doorward.person().request(http::Method::POST, "/cap/v1/messages").header("CAP-Version", "1.0");
    question.header("CAP-From", "agent:test").json(&json!({ "message": "Open?" })).send().await.unwrap();
    eventually("the feed is fetched", async || doorward.metric("doorward_feed_up", &[]).await > 0.0).await;
    doorward.operator().text("/metrics").await
}

fn dashboard_queries() -> Vec<String> {
    let dashboard: Value = serde_json::from_str(&read("deploy/monitoring/grafana.json")).unwrap();
    let targets =
        dashboard["panels"].as_array().unwrap().iter().flat_map(|p| p["targets"].as_array().unwrap());
    targets.map(|t| text(&t["expr"]).replace("$__rate_interval", "5m").replace("$__range", "1d")).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter(|word| word.starts_with(|c: char| c.is_ascii_alphabetic()))
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}
