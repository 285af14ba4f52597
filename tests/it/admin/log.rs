//! The log.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::Value;

use super::shop;
use crate::support::{AGENT, Visitor, client, eventually};

#[tokio::test]
async fn a_refusal_is_logged_under_its_id_without_its_query_even_at_exit() {
    let (_origin, setup) = shop().await;
    let mut proxy = setup.env("DOORWARD_LOG_FORMAT", "json").start().await;
    let problem: Value = proxy.agent().get("/account/a%0Ab?token=hunter2").await.json().await.unwrap();
    proxy.raw("GET /?token=hunter2 HTTP/1.1\r\nCookie: hunter2\r\nNo colon\r\n\r\n").await;
    proxy.process.signal("TERM");
    proxy.process.exit().await;
    let id = problem["request_id"].as_str().unwrap();
    eventually("the id is logged", async || proxy.process.output().contains(id)).await;

    let log = proxy.process.output();
    assert!(!log.contains("hunter2"), "{log}");
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let line = lines.iter().find(|line| line["request_id"] == id).unwrap();
    for (name, value) in [
        ("message", "refused"),
        ("site", "shop"),
        ("agent", "ChatGPT-User"),
        ("trust", "claimed"),
        ("client", "127.0.0.1"),
        ("path", "/account/a%0Ab"),
        ("decision", "denied"),
        ("selector", "a[href^='/account']"),
    ] {
        assert_eq!(line[name], value);
    }
}

#[tokio::test]
async fn shadow_mode_logs_every_verdict_and_no_person() {
    let (_origin, setup) = shop().await;
    let mut proxy = setup.site("mode = 'shadow'").start().await;
    proxy.person().text("/mine").await;
    proxy.agent().text("/").await;
    proxy.agent().text("/account").await;
    proxy.process.prints("INFO  allowed request_id=").await;
    proxy.process.prints("INFO  would refuse request_id=").await;
    assert!(!proxy.process.output().contains("/mine"));
}

#[tokio::test]
async fn rust_log_silences_verdicts_and_turns_on_pingoras_detail() {
    let (_origin, setup) = shop().await;
    let mut proxy = setup.env("RUST_LOG", "pingora_core=debug, doorward::verdict=off").start().await;
    assert_eq!(proxy.agent().get("/account").await.status(), 403);
    proxy.agent().text("/").await;
    proxy.process.signal("TERM");
    proxy.process.prints("finishing the requests").await;
    let log = proxy.process.output();
    assert!(log.contains("source=pingora_core") && !log.contains("request_id="), "{log}");
}

#[tokio::test]
async fn a_log_that_nobody_reads_stops_neither_requests_nor_the_exit() {
    struct Ended(Child);
    impl Drop for Ended {
        fn drop(&mut self) {
            _ = (self.0.kill(), self.0.wait());
        }
    }
    let (_origin, setup) = shop().await;
    let mut proxy = Ended(setup.command().stderr(Stdio::piped()).spawn().unwrap());
    let mut log = BufReader::new(proxy.0.stderr.take().unwrap()).lines();
    let base =
        log.find_map(|line| Some(line.unwrap().split_once("listening on ")?.1.split(' ').next()?.to_owned()));
    let agent = Visitor { client: client().user_agent(AGENT).build().unwrap(), base: base.unwrap() };

    // Several times what a pipe holds.
    for _ in 0..400 {
        assert_eq!(agent.get(&format!("/account/{}", "x".repeat(500))).await.status(), 403);
    }
    assert_eq!(agent.get("/").await.status(), 200);
    std::process::Command::new("sh").args(["-c", &format!("kill {}", proxy.0.id())]).status().unwrap();
    eventually("the proxy exits", async || {
        proxy.0.try_wait().unwrap().is_some_and(|status| status.success())
    })
    .await;
}

#[tokio::test]
async fn an_approval_link_is_not_logged_even_below_a_base_path() {
    let (_origin, setup) = shop().await;
    let mut proxy = setup.site("mode = 'shadow'\npublic_url = 'https://a.example/shop'").start().await;
    for base in ["", "/shop"] {
        proxy.agent().get(&format!("{base}/.doorward/approve/hunter2")).await;
        assert_eq!(proxy.process.prints(&format!("path={base}/.doorward/")).await, "");
    }
}
