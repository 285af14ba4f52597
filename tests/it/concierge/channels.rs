//! MCP, A2A and the chat page, under a strict policy.

use std::path::Path;
use std::process::Command;

use http::Method;
use serde_json::{Value, json};

use super::site::{CONCIERGE, indexed, rules, shop};
use super::{Database, Reply, Webhook, start};
use crate::browser::{Browser, Options};
use crate::support::{Doorward, Origin, Setup, Visitor, eventually, limit, policy};

fn strict(rules: &[Value]) -> Value {
    let mut policy = policy(rules);
    policy["strict"] = true.into();
    policy["action_guidelines"] = json!([{ "directive": "MUST NOT", "description": "Invent prices." }]);
    policy
}

pub async fn rpc(visitor: &Visitor, path: &str, token: Option<&str>, method: &str, params: Value) -> Reply {
    let request = visitor.request(Method::POST, path).header("accept", "application/json, text/event-stream");
    let request = token.into_iter().fold(request, |request, token| request.bearer_auth(token));
    Reply::to(request.json(&json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))).await
}

/// Whether the tool failed, and its text.
async fn tool(visitor: &Visitor, name: &str, arguments: Value) -> (bool, String) {
    let reply =
        rpc(visitor, "/.doorward/mcp", None, "tools/call", json!({ "name": name, "arguments": arguments }))
            .await;
    let text = reply.json["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{reply:?}"));
    (reply.json["result"]["isError"] == true, text.to_owned())
}

async fn a2a(doorward: &Doorward, method: &str, params: Value) -> Value {
    rpc(&doorward.visitor("node"), "/.doorward/a2a", None, method, params).await.json
}

/// Runs a script of `tests/apps/clients`, which `scripts/test` installs what it needs for.
async fn official_clients_get_answers(program: &str, script: &str) {
    let origin = shop().await;
    let doorward = indexed(&Setup::new(&origin, &strict(&rules())).site(CONCIERGE)).await;
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/apps/clients");
    let mut command = Command::new(if program.contains('/') { folder.join(program) } else { program.into() });
    command
        .arg(folder.join(script))
        .args([&doorward.url(""), "Does the rope hold a knot?", "/rope"])
        .env("no_proxy", "*");
    let output = tokio::task::spawn_blocking(move || command.output())
        .await
        .unwrap()
        .expect("scripts/test has installed the clients");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let got: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(!got.to_string().contains("LOWTIDE"), "{got:#}");
    assert_eq!([&got["mcp"][0]["revision"], &got["mcp"][1]["revision"]], ["2025-11-25", "2026-07-28"]);
    for revision in [&got["mcp"][0], &got["mcp"][1]] {
        assert_eq!(revision["tools"], json!(["search", "read_page", "ask"]));
        assert!(revision["instructions"].to_string().contains("Invent prices."), "{revision:#}");
        for (name, expected) in
            [("search", "holds a knot"), ("read_page", "# Manila rope"), ("ask", "holds a knot")]
        {
            assert!(
                revision[name]["content"][0]["text"].to_string().contains(expected),
                "{name}: {revision:#}"
            );
        }
    }
    assert_eq!(got["a2a"]["task"]["status"]["state"], "TASK_STATE_COMPLETED");
    assert!(
        got["a2a"]["task"]["artifacts"][0]["parts"][0]["text"].to_string().contains("holds a knot"),
        "{got:#}"
    );
}

#[tokio::test]
async fn the_official_clients_from_npm_get_answers() {
    official_clients_get_answers("node", "dist/ask.js").await;
}

#[tokio::test]
async fn the_official_clients_from_pypi_get_answers() {
    official_clients_get_answers(".venv/bin/python", "ask.py").await;
}

#[tokio::test]
async fn read_page_is_judged_and_charged_as_any_read_whoever_calls_it() {
    let origin = shop().await;
    let mut rules = rules();
    rules[0] = limit("read_content", "*", 3);
    rules.push(crate::support::deny("follow_link", "a[href^='/private']"));
    let doorward =
        start(&Database::Sqlite.add_concierge(Setup::new(&origin, &strict(&rules)), "answer = 'echo'")).await;
    let read = async |url: &str| tool(&doorward.person(), "read_page", json!({ "url": url })).await;

    let (failed, page) = read(&doorward.url("/rope")).await;
    assert!(
        !failed && page.contains("KRAKEN") && !page.contains("LOWTIDE") && page.contains("Invent prices."),
        "{page}"
    );
    assert!(!read("/rope").await.1.contains("KRAKEN"), "the meter is spent");
    let (failed, refusal) = read("/private/a").await;
    assert!(failed && refusal.contains("denied") && refusal.contains("Invent prices."), "{refusal}");

    // Another server of this test stands for another host.
    let elsewhere = Origin::serving(&[]).await;
    for url in [&elsewhere.url().replace("127.0.0.1", "localhost"), "file:///rope", "/.doorward/mcp"] {
        assert!(read(url).await.0, "{url}");
    }
    assert!(elsewhere.seen().is_empty());

    assert_eq!(doorward.agent().get("/returns").await.status(), 200);
    let (failed, refusal) = read("/returns").await;
    assert!(failed && refusal.contains("rate_limited"), "{refusal}");
}

#[tokio::test]
async fn mcp_explains_bad_calls_and_takes_none_from_other_sites_or_refused_agents() {
    let origin = shop().await;
    let setup = Database::Sqlite.setup(&origin, "answer = 'echo'");
    let (doorward, path) = (start(&setup).await, "/.doorward/mcp");
    let client = doorward.visitor("node");
    assert!(tool(&client, "read_page", json!({ "path": 1 })).await.1.contains("`url`"));
    assert!(tool(&client, "ask", json!({})).await.0);
    assert_eq!(
        rpc(&client, path, None, "tools/call", json!({ "name": "search" })).await.json["error"]["code"],
        -32602
    );
    let old = json!({ "protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": { "name": "a", "version": "1" } });
    assert_eq!(
        rpc(&client, path, None, "initialize", old).await.json["result"]["protocolVersion"],
        "2025-03-26"
    );
    let from_a_page = client.request(Method::POST, path).header("origin", "https://other.example");
    assert_eq!(from_a_page.send().await.unwrap().status(), 403);

    let closed =
        Setup::new(&origin, &policy(&[])).top("[[treatment]]\ncategory = 'unknown'\naction = 'refuse'");
    let closed = Database::Sqlite.add_concierge(closed, "answer = 'echo'").start().await;
    for path in [path, "/.doorward/a2a"] {
        assert_eq!(closed.person().request(Method::POST, path).send().await.unwrap().status(), 403);
    }
}

#[tokio::test]
async fn each_channel_can_be_left_to_the_origin() {
    let origin = Origin::serving(&[]).await;
    let doorward =
        start(&Database::Sqlite.setup(&origin, "answer = 'echo'\nmcp = false\na2a = false\nchat = false"))
            .await;
    for path in [
        "/.doorward/mcp",
        "/.doorward/a2a",
        "/.doorward/chat",
        "/.well-known/agent-card.json",
        "/.doorward/oauth/token",
    ] {
        assert_eq!(doorward.person().text(path).await, "ok", "{path}");
    }
    assert!(!doorward.person().text("/agent.txt").await.contains("Chat:"));
}

on_both_databases!(an_a2a_context_is_a_thread_and_a_slow_task_is_polled);

async fn an_a2a_context_is_a_thread_and_a_slow_task_is_polled(database: Database) {
    let webhook = Webhook::held().await;
    let doorward = start(&webhook.setup(&database, "")).await;
    let message = |text: &str, context: &Value| json!({ "messageId": "1", "role": "ROLE_USER", "contextId": context, "parts": [{ "text": text }] });

    let hurried = json!({ "message": message("Any rope?", &Value::Null), "configuration": { "returnImmediately": true } });
    let task = a2a(&doorward, "SendMessage", hurried).await["result"]["task"].take();
    assert_eq!(task["status"]["state"], "TASK_STATE_WORKING");
    webhook.release(2);
    let state = async || {
        a2a(&doorward, "GetTask", json!({ "id": task["id"] })).await["result"]["status"]["state"].take()
    };
    eventually("the task is done", async || state().await == "TASK_STATE_COMPLETED").await;

    let next = a2a(&doorward, "SendMessage", json!({ "message": message("Blue?", &task["contextId"]) }))
        .await["result"]["task"]
        .take();
    assert_eq!(next["contextId"], task["contextId"]);
    let got: Value =
        serde_json::from_str(next["artifacts"][0]["parts"][0]["text"].as_str().unwrap()).unwrap();
    assert_eq!(got["history"][0]["message"], "Any rope?");

    for (method, params, code) in [
        ("GetTask", json!({ "id": "msg_\u{0}" }), -32001),
        ("CancelTask", json!({ "id": task["id"] }), -32002),
        ("ListTasks", json!({}), -32004),
        ("message/send", json!({}), -32009),
        ("SendMessage", json!({ "message": message("Hi", &json!("1")) }), -32602),
        ("SendMessage", json!({}), -32602),
        ("Nothing", json!({}), -32601),
    ] {
        assert_eq!(a2a(&doorward, method, params).await["error"]["code"], code, "{method}");
    }
}

#[tokio::test]
async fn a_person_chats_by_keyboard_without_scripts() {
    let origin = shop().await;
    let doorward = indexed(&Setup::new(&origin, &strict(&rules())).site(CONCIERGE)).await;
    let agent_txt = doorward.person().text("/agent.txt").await;
    let browser = Browser::start(Options { no_scripts: true, ..Options::default() }).await;
    browser.visit(agent_txt.lines().find_map(|line| line.strip_prefix("Chat: ")).unwrap()).await;

    browser.fill("#message:focus", "<i>Refunds</i>?\n").await;
    assert_eq!(
        browser.text("#latest blockquote").await,
        "Send it back within 30 days & we refund <b>everything."
    );
    browser.fill("#message", "Kayaks?\n").await;
    assert!(browser.text("article + #latest").await.contains("no answer"));
    assert_eq!(browser.text(".question").await, "<i>Refunds</i>?");
    browser.press("figure a").await;
    assert_eq!(browser.current_url().await.unwrap().as_str(), doorward.url("/returns#refunds"));
}
