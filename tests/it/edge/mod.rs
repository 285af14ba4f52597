//! doorward at the edge: upgrades, pools, certificates, the PROXY protocol, the access log, and scarce resources.

mod access_log;
mod acme;
mod http2;
mod open_files;
mod pools;
mod proxy_protocol;
mod upgrades;

use std::process::Command;

use tokio::net::TcpStream;

use crate::support::{Process, Setup, eventually, policy};

#[tokio::test]
async fn settings_that_cannot_work_are_errors_that_say_why() {
    for (top, site, advice) in [
        ("proxy_protocol = true", "upstream = 'a'", "needs `trusted_proxies`"),
        ("access_log = 'absent/log'", "upstream = 'a'", "cannot open the access_log"),
        ("pid_file = 'absent/pid'", "upstream = 'a'", "cannot write the pid_file"),
        ("", "upstream = []", "needs an `upstream`"),
        ("", "upstream = ['a', 'ftp://b']", "not `ftp:`"),
        ("", "upstream = 'a'\nhealth_check = 'healthz'", "a path such as"),
        ("tls_listen = '127.0.0.1:0'", "upstream = 'a'\ntls = 'auto'", "\"acme\""),
        ("tls_listen = '127.0.0.1:0'", "upstream = 'a'\ntls = { cert = 'a' }", "missing field `key`"),
        ("tls_listen = '127.0.0.1:0'", "upstream = 'a'\ntls = 'acme'", "needs `hosts`"),
        ("tls_listen = '127.0.0.1:0'", "upstream = 'a'\ntls = 'acme'\nhosts = '*.a.test'", "not `*.a.test`"),
        (
            "tls_listen = '127.0.0.1:0'",
            "upstream = 'a'\ntls = 'acme'\nhosts = 'a.test'",
            "`state_dir` or `redis`",
        ),
    ] {
        let nowhere = "[acme]\ndirectory = 'https://127.0.0.1:1/'";
        let setup = Setup::for_policy(&policy(&[])).top(top).top(nowhere).site(site);
        let mut process = Process::spawn(setup.command());
        assert!(!process.exit().await.success());
        eventually(advice, async || process.output().contains(advice)).await;
    }
}

/// `setup`'s command, run by way of another.
fn through(mut launcher: Command, setup: &Setup) -> Command {
    let doorward = setup.command();
    launcher.arg(doorward.get_program()).args(doorward.get_args());
    for (name, value) in doorward.get_envs() {
        match value {
            Some(value) => launcher.env(name, value),
            None => launcher.env_remove(name),
        };
    }
    launcher
}

async fn until_listening(port: u16) {
    eventually("the port is open", async || TcpStream::connect(("127.0.0.1", port)).await.is_ok()).await;
}
