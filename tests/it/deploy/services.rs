//! The systemd unit, the container files and the CI workflow.

use std::collections::BTreeSet;

use super::{outcome, read, substitute, tool};
use crate::support::run;

#[test]
fn systemd_accepts_the_unit_and_rates_it_well_confined() {
    let (Some(mut verify), Some(mut security)) = (tool("systemd-analyze"), tool("systemd-analyze")) else {
        return;
    };
    let folder = tempfile::TempDir::new().unwrap();
    let unit = folder.path().join("doorward.service");
    let binary = [("/usr/local/bin/doorward", env!("CARGO_BIN_EXE_doorward"))];
    std::fs::write(&unit, substitute(&read("deploy/systemd/doorward.service"), &binary)).unwrap();

    let socket = folder.path().join("doorward.socket");
    std::fs::write(&socket, read("deploy/systemd/doorward.socket")).unwrap();

    // An unknown key is only a warning, which leaves the exit status at zero.
    let verified = verify.arg("verify").args([&unit, &socket]).output().unwrap();
    let printed = String::from_utf8_lossy(&verified.stderr);
    assert!(verified.status.success() && !printed.contains("doorward.s"), "{printed}");
    outcome(security.args(["security", "--offline=true", "--threshold=25"]).arg(&unit)).unwrap();
}

#[test]
fn compose_accepts_its_file() {
    let Some(mut compose) = tool("docker-compose") else { return };
    outcome(compose.args(["--file", "deploy/compose.yaml", "config", "--quiet"])).unwrap();
}

#[test]
fn actionlint_accepts_the_workflows() {
    let Some(mut actionlint) = tool("actionlint") else { return };
    outcome(actionlint.args([".github/workflows/test.yml", ".github/workflows/release.yml"])).unwrap();
}

#[tokio::test]
async fn every_variable_that_they_set_is_one_that_serve_reads() {
    let help = run(["serve", "--help"]).await.stdout;
    for file in
        ["Dockerfile", "compose.yaml", "systemd/doorward.service", "helm/doorward/templates/deployment.yaml"]
    {
        let text = read(&format!("deploy/{file}"));
        let (set, known) = (variables(&text), variables(&help));
        assert!(!set.is_empty() && set.is_subset(&known), "{file} sets {set:?}, but serve reads {known:?}");
    }
}

fn variables(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_uppercase() && c != '_');
    words.filter(|word| word.strip_prefix("DOORWARD_").is_some_and(|name| !name.is_empty())).collect()
}
