//! `doorward report` and `doorward agents`.

use std::io::Write;
use std::path::Path;

use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::support::{PERSON, Setup, allow_with, command, deny, limit, policy, run};

fn line(address: &str, time: &str, request: &str, user_agent: &str) -> String {
    format!(
        "{address} - - [02/Jan/2027:{time} +0000] \"{request} HTTP/1.1\" 200 100 \"-\" \"{user_agent}\"\n"
    )
}

fn site(rules: &[Value]) -> Setup {
    Setup::for_policy(&policy(rules)).site("upstream = 'http://127.0.0.1:3000'")
}

async fn report(setup: &Setup, log: &str, flag: &str, file: &Path) -> Value {
    setup.write("access.log", log);
    let log = setup.path("access.log");
    let finished = run([Path::new("report"), &log, flag.as_ref(), file, "--format=json".as_ref()]).await;
    serde_json::from_str(&finished.stdout).expect(&finished.stderr)
}

fn refusals(report: &Value) -> Vec<String> {
    let rows = report["refusals"].as_array().unwrap().iter();
    rows.map(|row| format!("{} {} {}", row["requests"], row["reason"], row["rule"]).replace('"', ""))
        .collect()
}

#[tokio::test]
async fn a_policy_is_replayed_on_the_logs_clock() {
    let night =
        allow_with("submit_form", "form[action='/batch']", json!({ "time_window": "22:00-06:00 UTC" }));
    let setup = site(&[limit("read_content", "*", 2), deny("submit_form", "form[action='/pay']"), night]);
    let mut log = line("192.0.2.9", "09:00:00", "POST /pay", PERSON);
    for (address, time, request) in [
        ("192.0.2.1", "10:00:00", "GET /1"),
        ("192.0.2.1", "10:00:02", "GET /style.css"),
        ("192.0.2.1", "10:00:01", "GET /2"),
        ("192.0.2.1", "10:00:03", "GET /3?token=secret"),
        ("192.0.2.2", "10:00:04", "GET /3"),
        ("192.0.2.1", "10:59:59", "GET /4"),
        ("192.0.2.1", "11:00:01", "GET /5"),
        ("192.0.2.1", "11:00:02", "POST /pay"),
        ("192.0.2.1", "12:00:00", "POST /batch"),
        ("192.0.2.1", "23:00:00", "POST /batch"),
        ("192.0.2.1", "23:00:01", "GET /6"),
        ("192.0.2.1", "23:00:02", "GET /7"),
        ("192.0.2.1", "01:00:00", "GET /from-an-older-file"),
    ] {
        log += &line(address, time, request, "GPTBot/1.2");
    }
    let report = report(&setup, &log, "--policy", &setup.path("policy.json")).await;
    assert_eq!(
        refusals(&report),
        [
            "2 rate_limited allow read_content *",
            "1 denied deny submit_form form[action='/pay']",
            "1 outside_window allow submit_form form[action='/batch']",
        ]
    );
    assert_eq!(report["refusals"][0]["example"], "GET /3");
    assert_eq!([&report["requests"], &report["agent_requests"], &report["refused"]], [14, 13, 4]);
    assert_eq!([&report["agents"][0]["addresses"], &report["agents"][0]["bytes"]], [2, 1300]);
}

#[tokio::test]
async fn a_config_brings_its_ranges_treatments_proxies_and_hosts() {
    let setup = site(&[]).site("hosts = ['shop.example']").top(
        "trusted_proxies = ['private']
        [[agent]]
        name = 'GPTBot'
        ranges = ['192.0.2.0/24']
        [[treatment]]
        trust = 'impostor'
        action = 'refuse'
        [[treatment]]
        name = 'GPTBot'
        ceiling = { max_requests = 1, window_seconds = 60 }",
    );
    let log = [
        line("192.0.2.1", "10:00:00", "GET /", "GPTBot"),
        line("10.0.0.1", "10:00:30", "GET /", "GPTBot\" \"192.0.2.2"),
        line("shop.example:443 192.0.2.3", "10:01:00", "GET /", "GPTBot"),
        line("203.0.113.1", "10:02:00", "GET /", "GPTBot\" \"192.0.2.2"),
        line("203.0.113.1", "10:03:00", "GET /robots.txt", "GPTBot"),
        line("blog.example:443 203.0.113.1", "10:04:00", "GET /", "GPTBot"),
    ];
    let report = report(&setup, &log.concat(), "--config", &setup.config()).await;
    assert_eq!(refusals(&report), ["1 rate_limited ceiling", "1 impostor treatment"]);
    assert_eq!(report["agents"][0]["trust"], json!({ "verified": 3, "impostor": 3 }));
    assert_eq!(report["unjudged"], 1);
}

#[test]
fn gzipped_input_with_damaged_lines_gives_text_that_is_safe_for_a_terminal() {
    let setup = site(&[deny("read_content", "*")]);
    let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let good =
        line("192.0.2.1", "10:00:00", r"GET /\xC2\x9B2J", "ClaudeBot/1.0 \x1b[2J").replace('\n', "\r\n");
    write!(gzip, "\u{feff}{good}\n{}\n{}", "x".repeat(1 << 20), line("::1", "never", "GET /", "CCBot"))
        .unwrap();
    gzip.write_all(&[b"\xff\0\n", good.as_bytes()].concat()).unwrap();
    setup.write("log.gz", gzip.finish().unwrap());

    let mut report = command();
    report.args(["report", "-", "--policy"]).arg(setup.path("policy.json"));
    let output = report.stdin(std::fs::File::open(setup.path("log.gz")).unwrap()).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    for expected in
        ["2 of 2 requests", "ClaudeBot  training-crawler", "refused 2 of", "lines: 3, the first at -:3"]
    {
        assert!(text.contains(expected), "{expected} is not in:\n{text}");
    }
    assert!(!text.replace('\n', "").contains(char::is_control), "{text:?}");
}

#[tokio::test]
async fn agents_lists_each_entry_with_its_proof() {
    let text = run(["agents"]).await.stdout;
    let row =
        |name| text.lines().find(|row| row.starts_with(name)).unwrap().split_whitespace().collect::<Vec<_>>();
    assert_eq!(row("GPTBot "), ["GPTBot", "OpenAI", "training-crawler", "ranges"]);
    assert_eq!(row("ExaUser "), ["ExaUser", "Exa", "assistant", "signature"]);
    assert_eq!(row("Googlebot "), ["Googlebot", "Google", "not-ai", "ranges,", "reverse", "DNS"]);

    let setup =
        site(&[]).top("[[agent]]\nname = 'Ours'\nranges = ['https://me:secret@feeds.example/a?key=secret']");
    let json =
        run([Path::new("agents"), "--format=json".as_ref(), "--config".as_ref(), &setup.config()]).await;
    let entries: Vec<Value> = serde_json::from_str(&json.stdout).unwrap();
    let ours = entries.iter().find(|entry| entry["name"] == "Ours").unwrap();
    assert_eq!([&ours["tokens"], &ours["ranges"]], [&json!(["Ours"]), &json!(["https://feeds.example/a"])]);
}
