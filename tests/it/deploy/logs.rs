//! `doorward report` on logs that real servers have just written.

use std::path::Path;

use serde_json::{Value, json};

use super::front::Front;
use crate::support::{Origin, Setup, deny, eventually, policy, run};

#[tokio::test]
async fn caddys_log_is_read() {
    let (origin, folder) = (Origin::serving(&[]).await, tempfile::TempDir::new().unwrap());
    let log = folder.path().join("access.log");
    let config = format!(
        "shop.example {{\nlog {{\noutput file {}\n}}\nreverse_proxy {}\n}}",
        log.display(),
        origin.address
    );
    let Some(caddy) = Front::caddy(&config).await else { return };
    caddy.agent().text("/a?b=1").await;
    caddy.person().text("/c").await;
    let report = report_of(&log, 2).await;
    assert_eq!(report["pages"], json!([{ "path": "/a", "reads": 1, "bytes": 2 }]));
    assert!(
        report["agents"][0]["origin_seconds"].as_f64() > Some(0.0) && report["agents"][0]["addresses"] == 1,
        "{report}"
    );
}

#[tokio::test]
async fn doorwards_own_log_names_agents_that_no_user_agent_would() {
    let origin = Origin::serving(&[]).await;
    for format in ["json", "combined"] {
        let setup = Setup::new(&origin, &policy(&[deny("follow_link", "a[href^='/account']")]))
            .top(&format!("access_log = 'access.log'\naccess_log_format = '{format}'"));
        let doorward = setup.start().await;
        doorward.agent().text("/account").await;
        doorward
            .person()
            .request(http::Method::GET, "/a")
            .header("accept", "text/markdown")
            .send()
            .await
            .unwrap();
        doorward.visitor("python-requests/2.32").text("/b").await;
        let report = report_of(&setup.path("access.log"), 3).await;
        assert_eq!(
            [&report["agent_requests"], &report["logged_refusals"]],
            [&json!(2), &json!({ "denied": 1 })],
            "{report}"
        );
        assert_eq!(
            [&report["undeclared"][0]["signal"], &report["has_origin_time"]],
            [&json!("http-library"), &json!(true)]
        );
    }
}

async fn report_of(log: &Path, lines: usize) -> Value {
    let is_written =
        async || std::fs::read_to_string(log).is_ok_and(|text| text.matches('\n').count() >= lines);
    eventually("the log is written", is_written).await;
    let finished = run([Path::new("report"), log, "--format=json".as_ref()]).await;
    let report: Value = serde_json::from_str(&finished.stdout).expect(&finished.stderr);
    assert_eq!([&report["requests"], &report["unreadable_lines"]], [lines, 0]);
    report
}
