//! `doorward demo`: the commands it prints, and its shop in a real browser.

mod story;

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::{Doorward, command, run};

pub async fn demo() -> Doorward {
    let mut command = command();
    command.args(["demo", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"]);
    // A demo that is killed cannot delete its folder.
    command.env("TMPDIR", env!("CARGO_TARGET_TMPDIR"));
    let mut demo = Doorward::spawn(command).await;
    demo.process.prints("/cap/v1/messages").await;
    demo.process.prints("the concierge has read the site").await;
    demo
}

fn shell(line: &str) -> String {
    let output = Command::new("sh").args(["-c", line]).env("no_proxy", "*").output().unwrap();
    assert!(output.status.success(), "{line}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn each_printed_command_shows_what_it_says() {
    let demo = demo().await;
    let tour = demo.process.output();
    let shown: Vec<_> = tour.lines().filter(|line| line.starts_with("  curl ")).map(shell).collect();
    let [person, tagged, refusal, limit, approval, markdown, concierge] = &shown[..] else {
        panic!("{shown:?}")
    };

    assert!(person.contains("LOWTIDE") && !person.contains("data-agent"), "{person}");
    assert!(tagged.contains(r#"data-agent-deny="read_content""#) && !tagged.contains("LOWTIDE"), "{tagged}");
    assert!(refusal.starts_with("HTTP/1.1 403") && refusal.contains("#checkout"), "{refusal}");
    assert!(refusal.contains("/api/openapi.json"), "a refusal points to the better door: {refusal}");
    assert_eq!(limit, "200\n200\n200\n200\n200\n429\n");
    let approval: Value = serde_json::from_str(approval).unwrap();
    assert!(approval["approval_url"].as_str().unwrap().starts_with(&demo.url("/")), "{approval}");
    assert!(markdown.contains("# Storm lantern") && !markdown.contains("LOWTIDE"), "{markdown}");
    assert!(concierge.contains("$48 A lamp no gale blows out."), "{concierge}");
}

#[tokio::test]
async fn its_files_pass_check_and_are_served() {
    let mut demo = demo().await;
    let policy = demo.process.prints("Policy     ").await;
    let checked = run([Path::new("check"), &Path::new(&policy).with_file_name("doorward.toml")]).await;
    assert_eq!(checked.code, 0, "{checked:?}");
    assert!(!format!("{checked:?}{}", demo.process.output()).contains("warning:"), "{checked:?}");

    for path in [
        "/.well-known/agent-permissions.json",
        "/.well-known/agents.json",
        "/agenticweb.md",
        "/agent.txt",
        "/llms.txt",
        "/api/openapi.json",
        "/api/products?q=rope",
    ] {
        assert_eq!(demo.agent().get(path).await.status(), 200, "{path}");
    }
}

#[tokio::test]
async fn an_agent_may_download_twice_and_never_see_the_account() {
    let demo = demo().await;
    let agent = demo.agent();
    for expected in [200, 200, 429] {
        assert_eq!(agent.get("/prices.csv").await.status(), expected);
    }
    assert_eq!(agent.get("/account").await.status(), 403);
    let deal = agent.text("/deal/today").await;
    assert!(deal.contains("Enamel mug") && !deal.contains("SPRINGTIDE"), "{deal}");
}

#[tokio::test]
async fn ctrl_c_ends_it_and_leaves_no_files() {
    let mut demo = demo().await;
    let policy = demo.process.prints("Policy     ").await;
    assert!(Path::new(&policy).exists());
    demo.process.signal("INT");
    assert!(demo.process.exit().await.success());
    assert!(!Path::new(&policy).parent().unwrap().exists());
}

#[tokio::test]
async fn a_taken_port_is_explained() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    for (flag, other) in [("--listen", "--admin-listen"), ("--admin-listen", "--listen")] {
        let finished = run(["demo", flag, &address, other, "127.0.0.1:0"]).await;
        assert_eq!(finished.code, 1);
        assert!(finished.stderr.contains(&address) && finished.stderr.contains(flag), "{finished:?}");
    }
}
