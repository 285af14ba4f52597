//! What the guard adds to building and laying out a page of 10,000 elements under 50 rules, in Chromium.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use doorward::guard::Guard;
use doorward::policy::Policy;
use serde_json::json;

pub fn run() -> Result<()> {
    let rules = (0..10).flat_map(|n| {
        [
            ("read_content", format!(".paid-{n}")),
            ("click_element", format!("button.buy-{n}")),
            ("follow_link", format!("a[href^='/section-{n}/']")),
            ("submit_form", format!("form#checkout-{n}")),
            ("set_input_value", format!(".panel-{n} > input[type=password]")),
        ]
    });
    let rules: Vec<_> = rules
        .map(|(verb, selector)| json!({ "verb": verb, "selector": selector, "allowed": false }))
        .collect();
    let metadata = json!({ "schema_version": "1.0.0", "last_updated": "2027-01-02T00:00:00Z" });
    let policy = json!({ "metadata": metadata, "strict": false, "resource_rules": rules });
    let policy = Policy::check(&policy.to_string(), &mut Vec::new()).context("the policy is invalid")?;
    let guard = Guard::new(&policy, "").context("the policy needs no guard")?;

    let folder = tempfile::tempdir()?;
    let (page, harness) = (folder.path().join("page.html"), include_str!("guard.js"));
    std::fs::write(
        &page,
        format!("<body><script type=module>{harness};run({})</script>", json!(guard.script())),
    )?;
    let mut chromium = Command::new("chromium");
    chromium.args(["--headless", "--disable-gpu", "--disable-background-networking", "--dump-dom"]);
    chromium.arg("--host-resolver-rules=MAP * ~NOTFOUND");
    // Chromium will not start as root with its sandbox on.
    chromium.args((folder.path().metadata()?.uid() == 0).then_some("--no-sandbox"));
    let output = chromium.arg(format!("--user-data-dir={}", folder.path().display())).arg(page).output();
    let output = String::from_utf8(output.context("cannot start chromium")?.stdout)?;
    let rows: Vec<_> = output.lines().filter(|line| line.starts_with("| ")).collect();
    ensure!(rows.len() == 3, "the page did not finish");
    println!(
        "| Built | Without the guard, ms | With it, ms | Added |\n|---|--:|--:|--:|\n{}",
        rows.join("\n")
    );
    Ok(())
}
