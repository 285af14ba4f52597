//! `doorward report` on the logs that people have.

use serde_json::{Value, json};

use super::json_of;
use crate::support::{PERSON, Setup, deny, limit, policy, run};

/// Client, method, target and user agent, a second apart.
const REQUESTS: [[&str; 4]; 7] = [
    ["192.0.2.1", "GET", "/a?x=1", "GPTBot/1.2 (+https://openai.com/gptbot)"],
    ["2001:db8::7", "GET", "/a", "GPTBot/1.2 (+https://openai.com/gptbot)"],
    ["192.0.2.1", "GET", "/private/b", "GPTBot/1.2 (+https://openai.com/gptbot)"],
    ["192.0.2.3", "POST", "/pay", "ChatGPT-User/1.0"],
    ["192.0.2.3", "GET", "/logo.png", "ChatGPT-User/1.0"],
    ["192.0.2.4", "GET", "/a", "python-requests/2.32"],
    ["192.0.2.5", "GET", "/a", PERSON],
];

fn log(line: impl Fn(usize, [&str; 4]) -> String) -> String {
    REQUESTS.into_iter().enumerate().map(|(second, request)| line(second, request) + "\n").collect()
}

fn combined(second: usize, [client, method, target, agent]: [&str; 4]) -> String {
    format!(
        r#"{client} - - [02/Jan/2027:10:00:0{second} +0000] "{method} {target} HTTP/1.1" 200 100 "-" "{agent}" urt="0.25""#
    )
}

async fn report(log: &str, flags: &[&str]) -> Value {
    let rules = [limit("read_content", "*", 1), deny("submit_form", "form[action='/pay']")];
    let setup = Setup::for_policy(&policy(&rules)).file("access.log", log).file("robots.txt", ROBOTS);
    let [log, policy, robots] =
        ["access.log", "policy.json", "robots.txt"].map(|name| setup.path(name).display().to_string());
    json_of(&[&["report", &log, "--policy", &policy, "--robots", &robots], flags].concat()).await.1
}

const ROBOTS: &str = "\u{feff}User-agent: gptbot\r\nDisallow: /private\r\n\r\nUser-agent: *\r\nAllow: /";

#[tokio::test]
async fn it_tells_what_agents_read_and_cost_and_who_ignores_robots_txt() {
    let report = report(&log(combined), &[]).await;
    let fields = |row: &Value, names: &str| Value::from_iter(names.split(' ').map(|name| row[name].clone()));
    let agent = "name requests bytes origin_seconds addresses refused against_robots against_robots_example";
    assert_eq!(fields(&report["agents"][0], agent), json!(["GPTBot", 3, 300, 0.75, 2, 1, 1, "/private/b"]));
    assert_eq!(fields(&report["agents"][1], agent), json!(["ChatGPT-User", 2, 200, 0.5, 1, 1, 0, null]));
    assert_eq!(
        report["pages"],
        json!([{ "path": "/a", "reads": 2, "bytes": 200 }, { "path": "/private/b", "reads": 1, "bytes": 100 }])
    );
    assert_eq!(
        fields(&report["undeclared"][0], "category signal requests"),
        json!(["tool", "http-library", 1])
    );
    assert_eq!(fields(&report, "requests caveats"), json!([7, []]));
}

#[tokio::test]
async fn every_format_gives_the_same_report() {
    let with_port = |client: &str| {
        if client.contains(':') { format!("[{client}]:4711") } else { format!("{client}:4711") }
    };
    let time = |second| format!("2027-01-02T10:00:0{second}.000Z");
    let cloudfront = log(|second, [client, method, target, agent]| {
        let ((path, query), agent) =
            (target.split_once('?').unwrap_or((target, "-")), agent.replace(' ', "%20"));
        format!(
            "2027-01-02\t10:00:0{second}\tFRA2\t100\t{client}\t{method}\td1.cloudfront.net\t{path}\t200\t-\t{agent}\t{query}\t0.25"
        )
    });
    let columns = "date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status cs(Referer) \
        cs(User-Agent) cs-uri-query origin-fbl";
    let logs = [
        log(|second, request| format!("web-1  | {}", combined(second, request))),
        log(|second, request| combined(second, request).replace(" +0000", ".000 +0000")),
        log(|second, request| format!("Jan  2 10:00:00 10.0.0.5 nginx[7]: {}", combined(second, request))),
        log(|second, [client, method, target, agent]| {
            combined(second, [&with_port(client), method, target, agent])
        }),
        log(|second, request| {
            json!({ "log": combined(second, request) + "\n", "time": time(9) }).to_string()
        }),
        log(|second, [client, method, target, agent]| {
            format!(
                r#"h2 {} app/lb/1 {client}:4711 10.0.0.1:80 0.001 0.25 0.000 200 200 34 100 "{method} https://shop.example:443{target} HTTP/2.0" "{agent}" - - arn "Root=1""#,
                time(second)
            )
        }),
        format!("#Version: 1.0\n#Fields: {columns}\n{cloudfront}"),
        log(|second, [client, method, target, agent]| {
            let line = json!({
                "time_iso8601": time(second), "remote_addr": client, "request": format!("{method} {target} HTTP/1.1"),
                "status": "200", "body_bytes_sent": "100", "http_user_agent": agent, "upstream_response_time": "0.25",
            });
            format!("[pod/web-1/nginx] {line}")
        }),
        log(|second, [client, method, target, agent]| {
            let line = json!({
                "StartUTC": time(second), "ClientHost": client, "RequestMethod": method, "RequestPath": target,
                "DownstreamStatus": 200, "DownstreamContentSize": 100.0, "request_User-Agent": agent,
                "OriginDuration": 250_000_000, "Duration": 900_000_000,
            });
            line.to_string()
        }),
    ];
    let clean = report(&log(combined), &[]).await;
    for log in logs {
        assert_eq!(report(&log, &[]).await, clean, "{log}");
    }
}

#[tokio::test]
async fn a_malformed_request_is_not_an_unreadable_line() {
    let line = json!({ "time": "2027-01-02T10:00:09Z", "client": "192.0.2.9", "status": 400, "bytes": 59 });
    let report = report(&format!("{}{line}\n", log(combined)), &[]).await;
    assert_eq!([&report["requests"], &report["unreadable_lines"]], [8, 0]);
}

#[tokio::test]
async fn a_log_that_cannot_answer_says_so() {
    let from = |peer: &'static str, tail: &'static str| {
        log(|second, [client, method, target, agent]| {
            combined(second, [peer, method, target, agent])
                .replace(" urt=\"0.25\"", &tail.replace("CLIENT", client))
        })
    };
    let nameless = report(&from("crawl.example.net", ""), &[]).await;
    assert_eq!(nameless["refused"], 1, "agents without an address share no limit");
    let caveats = nameless["caveats"].to_string();
    assert!(
        caveats.contains("no client address for 5 requests") && caveats.contains("no origin times"),
        "{caveats}"
    );

    for (peer, tail) in [("10.0.0.1", ""), ("198.51.100.9", " \"CLIENT\"")] {
        assert!(
            report(&from(peer, tail), &[]).await["caveats"].to_string().contains("--trusted-proxy"),
            "{peer}"
        );
    }
    let trusted = report(&from("10.0.0.1", " \"CLIENT\" urt=1"), &["--trusted-proxy", "private"]).await;
    assert_eq!((&trusted["caveats"], &trusted["agents"][0]["addresses"]), (&json!([]), &json!(2)));

    assert_eq!(report("", &[]).await["caveats"], json!(["The log is empty."]));
    for (log, cause) in [
        ("hello\n", "access.log:1: no line is in the combined"),
        ("::1 - - [02/Jan/2027:10:00:00 +0000] \"GET / HTTP/1.1\" 200 5\n", "no line has a User-Agent"),
        (
            r#"{"RequestMethod":"GET","RequestPath":"/","StartUTC":"2027-01-02T10:00:00Z"}"#,
            "no line has a User-Agent",
        ),
        (r#"{"method":"GET","path":"/","user_agent":"GPTBot"}"#, "access.log:1: the time is missing"),
    ] {
        let setup = Setup::for_policy(&policy(&[])).file("access.log", log);
        let finished = run(["report", setup.path("access.log").to_str().unwrap()]).await;
        assert!(finished.code == 1 && finished.stderr.contains(cause), "{finished:?}");
    }
}
