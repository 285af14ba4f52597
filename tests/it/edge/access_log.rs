//! A line for every request.

use std::process::Command;

use http::Method;
use serde_json::{Value, json};

use crate::proxy::scripted::send;
use crate::support::{AGENT, Origin, PERSON, Setup, client, deny, eventually, policy, run};

fn logging(origin: &Origin, keys: &str) -> Setup {
    let policy = policy(&[deny("follow_link", "a[href^='/account']")]);
    Setup::new(origin, &policy).top("access_log = 'access.log'\nthreads = 1").top(keys)
}

async fn lines(setup: &Setup, file: &str, count: usize) -> Vec<String> {
    let read = || std::fs::read_to_string(setup.path(file)).unwrap_or_default();
    eventually(&format!("{count} lines are logged"), async || read().matches('\n').count() >= count).await;
    assert_eq!(read().lines().count(), count, "{}", read());
    read().lines().map(str::to_owned).collect()
}

/// The one of `lines` for `target`.
fn entry(lines: &[String], target: Value) -> Value {
    let mut entries = lines.iter().map(|line| serde_json::from_str::<Value>(line).unwrap());
    entries.find(|entry| entry["target"] == target).unwrap_or_else(|| panic!("no {target} in {lines:#?}"))
}

fn assert_has(entry: &Value, expected: Value) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&entry[key], value, "{key} in {entry}");
    }
}

#[tokio::test]
async fn every_kind_of_request_gets_its_line() {
    let app = axum::Router::new().route("/never", axum::routing::get(std::future::pending::<()>));
    let origin = Origin::start(app.fallback("hello")).await;
    let setup = logging(&origin, "trusted_proxies = '127.0.0.1'").site("name = 'shop'");
    let proxy = setup.start().await;

    let person = proxy.person().request(Method::GET, "/a?b=1").header("x-forwarded-for", "203.0.113.9");
    person.header("referer", "http://a/.doorward/approve/secret").send().await.unwrap();
    let http2 = client().http2_prior_knowledge().user_agent(AGENT).build().unwrap();
    http2.get(proxy.url("/open")).send().await.unwrap().bytes().await.unwrap();
    let problem: Value = proxy.agent().get("/account").await.json().await.unwrap();
    proxy.raw("nonsense\r\n\r\n").await;
    proxy.raw("GET /hostless HTTP/1.1\r\n\r\n").await;
    let leaving = send(&proxy, "GET /never HTTP/1.1\r\nHost: a\r\n\r\n").await;
    eventually("it is forwarded", async || origin.last().target == "/never").await;
    drop(leaving);

    let lines = lines(&setup, "access.log", 6).await;
    let person = entry(&lines, json!("/a?b=1"));
    assert_has(
        &person,
        json!({ "client": "203.0.113.9", "method": "GET", "protocol": "HTTP/1.1", "host": proxy.address }),
    );
    assert_has(
        &person,
        json!({ "status": 200, "bytes": 5, "user_agent": PERSON, "site": "shop", "agent": null, "verdict": null }),
    );
    assert_has(&person, json!({ "referer": "http://a/.doorward/approve", "upstream": origin.url() }));
    assert!(person["origin_time"].as_f64().unwrap() <= person["duration"].as_f64().unwrap());
    person["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let allowed = json!({ "protocol": "HTTP/2.0", "bytes": 5, "agent": "ChatGPT-User", "trust": "claimed", "verdict": "allowed" });
    assert_has(&entry(&lines, json!("/open")), allowed);
    let refused = json!({ "status": 403, "verdict": "denied", "request_id": problem["request_id"], "origin_time": null });
    assert_has(&entry(&lines, json!("/account")), refused);
    for (target, status) in [(Value::Null, 400), (json!("/hostless"), 400), (json!("/never"), 499)] {
        assert_has(&entry(&lines, target), json!({ "status": status, "client": "127.0.0.1" }));
    }
}

#[tokio::test]
async fn the_combined_format_lets_no_value_end_its_field() {
    let origin = Origin::serving(&[]).await;
    let setup = logging(&origin, "access_log_format = 'combined'").site("mode = 'shadow'\nname = 'my shop'");
    let proxy = setup.start().await;
    proxy.raw(format!("GET /account?a HTTP/1.0\r\nHost: a\r\nUser-Agent: {AGENT} \"é\\\r\n\r\n")).await;

    let line = lines(&setup, "access.log", 1).await.remove(0);
    let (time, rest) = line.strip_prefix("127.0.0.1 - - [").unwrap().split_once("] ").unwrap();
    jiff::Timestamp::strptime("%d/%b/%Y:%H:%M:%S %z", time).unwrap();
    let start = format!(r#""GET /account?a HTTP/1.0" 200 2 "-" "{AGENT} \x22\xC3\xA9\x5C" host=a duration="#);
    assert!(rest.starts_with(&start), "{rest}");
    assert!(
        rest.contains(r#" site="my shop" agent=ChatGPT-User "#)
            && rest.contains(" verdict=denied mode=shadow "),
        "{rest}"
    );
}

#[tokio::test]
async fn sighup_starts_a_new_file_and_the_exit_loses_no_line() {
    let origin = Origin::serving(&[]).await;
    let setup = logging(&origin, "");
    let mut proxy = setup.start().await;
    proxy.person().get("/old").await;
    lines(&setup, "access.log", 1).await;

    std::fs::rename(setup.path("access.log"), setup.path("access.log.1")).unwrap();
    proxy.process.signal("HUP");
    eventually("the file is made anew", async || setup.path("access.log").exists()).await;
    proxy.raw("GET /new HTTP/1.0\r\n\r\n").await;
    proxy.process.signal("TERM");
    proxy.process.exit().await;
    entry(&lines(&setup, "access.log.1", 1).await, json!("/old"));
    entry(&lines(&setup, "access.log", 1).await, json!("/new"));
}

#[tokio::test]
async fn an_output_that_blocks_holds_up_no_request_and_its_losses_are_counted() {
    let origin = Origin::serving(&[]).await;
    let setup = logging(&origin, "");
    assert!(Command::new("mkfifo").arg(setup.path("access.log")).status().unwrap().success());
    let _never_read = std::fs::File::options().read(true).write(true).open(setup.path("access.log")).unwrap();
    let proxy = setup.start().await;

    let wordy = proxy.visitor(&"x".repeat(60_000));
    for _ in 0..300 {
        assert_eq!(wordy.text("/").await, "ok");
    }
    assert!(proxy.metric("doorward_access_log_lines_dropped_total", &[]).await > 0.0);
}

#[tokio::test]
async fn report_finds_the_undeclared_automation_that_a_treatment_refused() {
    let origin = Origin::serving(&[]).await;
    let setup = logging(&origin, "[[treatment]]\ncategory = 'disguised'\naction = 'refuse'");
    let proxy = setup.start().await;
    proxy.person().request(Method::GET, "/").header("sec-fetch-mode", "cors").send().await.unwrap();
    let logged = entry(&lines(&setup, "access.log", 1).await, json!("/"));
    assert_has(&logged, json!({ "agent": "disguised", "signal": "no-fetch-metadata" }));

    let report = run(["report", "--format=json", setup.path("access.log").to_str().unwrap()]).await;
    let report: Value = serde_json::from_str(&report.stdout).unwrap();
    assert_has(&report["undeclared"][0], json!({ "signal": "no-fetch-metadata", "requests": 1 }));
    assert_eq!(report["logged_refusals"], json!({ "denied": 1 }));
}
