use serde_json::{Value, json};
use tempfile::TempDir;

use super::{POLICY_PATH, json_of, site};
use crate::discovery::agenticweb;
use crate::support::{Setup, allow, corpus, deny, policy, run};

/// Checks one file, and gives each diagnostic as `line:column severity: message (help)`.
async fn check(name: &str, content: impl AsRef<[u8]>) -> (i32, String) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, content).unwrap();
    let (code, outcome) = json_of(&["check", path.to_str().unwrap()]).await;
    (code, diagnostics(&outcome))
}

fn diagnostics(outcome: &Value) -> String {
    let all =
        outcome["files"].as_array().unwrap().iter().flat_map(|file| file["diagnostics"].as_array().unwrap());
    let line = |found: &Value| {
        let text = |key: &str| found[key].as_str().unwrap_or_default();
        format!(
            "{}:{} {}: {} ({})\n",
            found["line"],
            found["column"],
            text("severity"),
            text("message"),
            text("help")
        )
    };
    all.map(line).collect()
}

#[tokio::test]
async fn every_official_verdict_in_the_corpus_is_shared() {
    let Some(folder) = corpus("formats") else { return };
    let index = std::fs::read_to_string(folder.join("SOURCES.tsv")).unwrap();
    let rows = index.lines().skip(1).map(|row| row.split('\t').collect::<Vec<_>>());
    let mut compared = 0;
    for row in rows.filter(|row| row[3] != "schema") {
        let (file, dialect, verdict) = (row[0], row[3], row[5]);
        let name = match file.split('/').next().unwrap() {
            "agent-permissions" => "agent-permissions.json",
            "agenticweb" => "agenticweb.md",
            "agents-json" => "agents.json",
            _ => "agent.txt",
        };
        let has_no_validator = name == "agents.json" && dialect != "wildcard";
        let (code, found) = check(name, std::fs::read(folder.join(file)).unwrap()).await;
        assert_eq!(code, i32::from(verdict != "valid" && !has_no_validator), "{file}: {found}");
        if name == "agent-permissions.json" {
            assert_eq!(found.contains("some other format"), dialect == "other", "{file}: {found}");
            assert_eq!(
                found.contains("follows an earlier draft"),
                dialect == "las-wg-old-draft",
                "{file}: {found}"
            );
        }
        compared += 1;
    }
    assert!(compared >= 60);
}

#[tokio::test]
async fn text_output_points_into_the_file_and_the_status_tells_misuse_from_invalidity() {
    let setup = Setup::for_policy(&policy(&[deny("click_elment", "a")]));
    let path = setup.path("policy.json").display().to_string();
    let invalid = run(["check", &path]).await;
    assert_eq!(invalid.code, 1);
    for part in
        ["policy.json:1:", "^^^^", "did you mean `click_element`?", "invalid agent-permissions.json, 1 error"]
    {
        assert!(invalid.stdout.contains(part), "{}", invalid.stdout);
    }
    let missing = run(["check", &path, "no-such-file.json"]).await;
    assert!(missing.code == 2 && missing.stderr.contains("no-such-file.json"), "{missing:?}");
    assert_eq!(run(["check"]).await.code, 2);

    setup.write("policy.json", policy(&[allow("read_content", "*"), deny("all", ".paywall")]).to_string());
    assert_eq!(run(["check", &path]).await.code, 0);
    assert_eq!(run(["check", &path, "--fail-on", "warning"]).await.code, 1);
}

#[tokio::test]
async fn what_the_official_validators_pass_over_gets_a_warning() {
    let capability =
        "  - { kind: api, id: a, description: é, url: 'https://a.example', permissions: { trian: false } }";
    let flow = json!({
        "id": "f", "title": "t", "description": "d", "actions": [{ "id": "find", "sourceId": "s", "operationId": "o" }],
        "links": [{ "origin": { "actionId": "f", "fieldPath": "a" }, "target": { "actionId": "fnid", "fieldPath": "b" } }],
        "fields": { "parameters": [], "responses": { "success": {} } },
    });
    let info = json!({ "title": "t", "version": "1", "description": "d" });
    let wildcard = json!({ "agentsJson": "0.1.0", "info": info, "sources": [{ "id": "s", "path": "p" }], "flows": [flow] });
    for (name, text, expected) in [
        (
            "any.md",
            agenticweb(&format!("capabilities:\n{capability}")),
            "5:82 warning: unknown key `trian` (did you mean `train`?)",
        ),
        (
            "any.md",
            agenticweb(&format!("capabilities:\n{capability}\n{capability}")),
            "6:22 warning: duplicate id `a`",
        ),
        ("any.json", wildcard.to_string(), "no action of this flow has the id `fnid` (did you mean `find`?)"),
        (
            "agents.json",
            wildcard.to_string().replace("agentsJson", "version"),
            "warning: the file is missing `agentsJson`",
        ),
        ("agents.json", "[]".to_owned(), "note: this is no known dialect"),
        ("llms.txt", "# A\n## Docs\n- plain".to_owned(), "3:1 warning: this item has no link"),
        ("any", "Protocol: CAP/1.0\nCAP: http://a.example\nname: A".to_owned(), "did you mean `Name`?"),
    ] {
        let (code, found) = check(name, format!("\u{feff}{}", text.replace('\n', "\r\n"))).await;
        assert!(code == 0 && found.contains(expected), "{expected}\n{found}");
    }
}

#[tokio::test]
async fn invalid_files_of_each_format_are_refused_with_the_cause() {
    let link = "links:\n  - { name: a, url: 'https://a.example', permissions: { train: no } }";
    for (name, text, expected) in [
        ("agenticweb.md", agenticweb(link), "5:64 error: `train` must be true or false"),
        ("agenticweb.md", agenticweb("").replace("\"1\"", "1"), "put it in double quotes"),
        ("agenticweb.md", agenticweb("description: again"), "4:1 error: not valid YAML"),
        ("agenticweb.md", agenticweb("capabilities:"), "must be a list, but is empty"),
        ("agenticweb.md", agenticweb("contacts: { sales: a@a.example }"), "write `mailto:a@a.example`"),
        ("agenticweb.md", agenticweb("organization: { address: { postal_code: 01067 } }"), "must be text"),
        ("agenticweb.md", format!("\n{}", agenticweb("")), "nothing may come before it"),
        ("agenticweb.md", "---\nagenticweb: '1'\n".to_owned(), "never closed"),
        ("agenticweb.md", "---\n---\n".to_owned(), "the file must be an object"),
        ("agent-card.json", json!({ "name": "a", "skills": [] }).to_string(), "`skills` is empty"),
        ("agent.txt", "Protocol: CAP/1.0\nCAP: /cap".to_owned(), "must be an http or https URL"),
        ("agenticweb.md", agenticweb("").replace("description: ", "description:\u{a0}"), "no-break"),
        ("agenticweb.md", agenticweb("x_a: \"é\" b"), "4:10 error: not valid YAML"),
        ("agent.txt", "Protocol: CAP/1.0\rCAP: http://a.example".to_owned(), "lone carriage return"),
        ("agents.json", "```json\n{}\n```".to_owned(), "code fence"),
        ("doorward.toml", "listen = “8080”".to_owned(), "curly quotes"),
        ("llms.txt", "<!doctype html>".to_owned(), "looks like HTML"),
        (
            "doorward.toml",
            "lisen = '80'".to_owned(),
            "1:1 error: unknown key `lisen` (did you mean `listen`?)",
        ),
    ] {
        let (code, found) = check(name, text).await;
        assert!(code == 1 && found.contains(expected), "{expected}\n{found}");
    }
}

#[tokio::test]
async fn bombs_and_oversized_files_are_refused() {
    let level = |n: usize| format!("x_{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(", "));
    let laughs = format!("x_0: &a0 lol\n{}", (1..12).map(level).collect::<String>());
    let echoes = format!("x_0: &a {}\nx_1: [{}]", "a".repeat(500_000), ["*a"; 20_000].join(","));
    for (name, content, expected) in [
        ("agenticweb.md", agenticweb(&laughs).into_bytes(), "too large or too deep"),
        ("agenticweb.md", agenticweb(&echoes).into_bytes(), "too large or too deep"),
        (
            "agenticweb.md",
            agenticweb(&format!("x_0:\n{}a", "- ".repeat(100_000))).into_bytes(),
            "too large or too deep",
        ),
        ("agents.json", "[".repeat(1_000_000).into_bytes(), "nesting depth"),
        ("llms.txt", vec![b'#'; 9 << 20], "over the limit of 8 MiB"),
        ("llms.txt", b"# Caf\xe9".to_vec(), "line 1 is not valid UTF-8"),
    ] {
        let (code, found) = check(name, content).await;
        assert!(code == 1 && found.contains(expected), "{expected}\n{found}");
    }
}

fn flows(steps: &[(&str, &str)]) -> String {
    let step = |&(action, what): &(&str, &str)| json!({ "action": action, (if action == "navigate" { "target" } else { "selector" }): what });
    json!({ "flows": [{ "name": "buy", "steps": steps.iter().map(step).collect::<Vec<_>>() }] }).to_string()
}

#[tokio::test]
async fn steps_that_the_policy_forbids_are_found_in_a_folder() {
    let rules = [
        deny("submit_form", "form#pay"),
        deny("set_input_value", ".card"),
        deny("follow_link", "a[href^='/account']"),
    ];
    let setup = Setup::for_policy(&policy(&rules));
    let folder = setup.path("").display().to_string();
    setup.write("README.md", "# Not a discovery file");
    for (step, is_forbidden) in [
        (("click", "#pay > button[type=submit]"), true),
        (("set_input", "main input.card:first-child"), true),
        (("navigate", "/account/orders"), true),
        (("click", "#search button"), false),
        (("set_input", ".card + input"), false),
        (("navigate", "https://other.example/account"), false),
    ] {
        setup.write(".well-known/agents.json", flows(&[step]));
        let (code, outcome) = json_of(&["check", &folder]).await;
        assert_eq!((code, outcome["files"].as_array().unwrap().len()), (0, 2));
        assert_eq!(
            diagnostics(&outcome).contains("flow `buy` is forbidden"),
            is_forbidden,
            "{step:?}: {outcome}"
        );
    }
}

#[tokio::test]
async fn a_config_brings_its_files_coverage_and_route_verdicts() {
    let tool = |name, endpoint| json!({ "name": name, "endpoint": endpoint, "method": "POST" });
    let rules = [deny("submit_form", "#pay"), deny("submit_form", "#login"), deny("scroll_page", "main")];
    let setup = Setup::for_policy(&policy(&rules))
        .site("upstream = 'localhost:3000'\ndiscovery_dir = 'public'")
        .site("[[site.route]]\nmethod = 'POST'\npath = '/pay/{id}'\nelement = '<form id=pay>'")
        .file(
            "public/agents.json",
            json!({ "tools": [tool("pay", "/pay/{order}"), tool("ask", "/ask")] }).to_string(),
        );
    let config = setup.config().display().to_string();
    let (code, outcome) = json_of(&["check", &config]).await;
    let checked = &outcome["files"][1];
    let coverage: Vec<_> =
        checked["rules"].as_array().unwrap().iter().map(|rule| &rule["coverage"]).collect();
    assert_eq!(code, 0);
    assert_eq!(coverage, ["enforced", "guarded", "advisory"]);
    assert!(checked["routes"][0].as_str().unwrap().contains("submit_form is denied"), "{checked}");
    let found = diagnostics(&outcome);
    assert!(
        found.contains("the tool `pay` is forbidden by the rule `deny submit_form #pay`")
            && !found.contains("`ask`"),
        "{found}"
    );

    setup.write("policy.json", "{}");
    let (code, outcome) = json_of(&["check", &config]).await;
    assert!(code == 1 && diagnostics(&outcome).contains("missing `strict`"), "{outcome}");
}

#[tokio::test]
async fn a_url_names_one_file_or_a_whole_site() {
    let origin =
        site(&[("/", "<p>Hi"), (POLICY_PATH, &policy(&[]).to_string()), ("/llms.txt", "no title")]).await;
    let verdicts = async |path: &str| {
        let (code, outcome) = json_of(&["check", &format!("{}{path}", origin.url())]).await;
        (
            code,
            outcome["files"].as_array().unwrap().iter().map(|file| file["valid"] == true).collect::<Vec<_>>(),
        )
    };
    assert_eq!(verdicts(POLICY_PATH).await, (0, vec![true]));
    assert_eq!(verdicts("").await, (1, vec![true, false]));
    assert_eq!(verdicts("/agent.txt").await, (2, vec![]));
}
