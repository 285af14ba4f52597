//! A low limit on open files.

use std::process::Command;

use super::through;
use crate::proxy::scripted::{read_until, send};
use crate::support::{Doorward, Origin, Setup, deny, eventually, policy};

#[tokio::test]
async fn idle_connections_give_way_to_visitors_probes_and_reloads() {
    let release = std::sync::Arc::new(tokio::sync::Notify::new());
    let released = release.clone();
    let slow = axum::routing::get(async move || released.notified().await);
    let origin = Origin::start(axum::Router::new().route("/slow", slow).fallback("ok")).await;
    let setup = Setup::new(&origin, &policy(&[])).top("threads = 2\n[timeouts]\nclient = '1h'");
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -n 256 && exec "$@""#, "sh"]);
    let proxy = Doorward::spawn(through(limited, &setup)).await;
    let mut busy = send(&proxy, "GET /slow HTTP/1.1\r\nHost: a\r\n\r\n").await;
    eventually("it is forwarded", async || !origin.seen().is_empty()).await;

    let mut idle = Vec::new();
    for start in
        ["", "GET / HTTP/1.1\r\n", "GET / HTTP/1.1\r\nHost: a\r\n\r\n", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"]
            .repeat(80)
    {
        idle.push(send(&proxy, start).await);
    }
    assert_eq!(proxy.person().text("/").await, "ok");
    assert_eq!(proxy.operator().get("/healthz").await.status(), 200);
    setup.write("policy.json", policy(&[deny("follow_link", "a[href^='/account']")]).to_string());
    eventually("the policy is reloaded", async || proxy.agent().get("/account").await.status() == 403).await;

    release.notify_one();
    read_until(&mut busy, "200 OK").await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_reload_that_failed_for_want_of_a_file_is_tried_again() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

    let origin = Origin::serving(&[]).await;
    let setup = Setup::new(&origin, &policy(&[])).top("pid_file = 'pid'");
    let mut proxy = setup.start().await;
    let pid = Pid::from_raw(std::fs::read_to_string(setup.path("pid")).unwrap().trim().parse().unwrap());
    let none = Rlimit { current: Some(0), ..getrlimit(Resource::Nofile) };

    let usual = prlimit(pid, Resource::Nofile, none).unwrap();
    setup.write("policy.json", policy(&[deny("follow_link", "a[href^='/account']")]).to_string());
    proxy.process.prints("Too many open files").await;
    prlimit(pid, Resource::Nofile, usual).unwrap();
    eventually("the policy is reloaded", async || proxy.agent().get("/account").await.status() == 403).await;
}
