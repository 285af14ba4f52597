//! What `check`, `scan` and `init` say of a site's APIs.

use serde_json::{Value, json};
use tempfile::TempDir;

use super::init::{adopt, read};
use super::{POLICY_PATH, findings, json_of, site};
use crate::support::{Setup, deny, policy, run};

fn openapi(write: &str) -> String {
    let id = json!({ "name": "id", "in": "path", "schema": { "type": "integer" } });
    let body =
        json!({ "content": { "application/json": { "schema": { "$ref": "#/components/schemas/Item" } } } });
    let document = json!({
        "openapi": "3.1.0",
        "servers": [{ "url": "/api" }],
        "paths": {
            "/items/{id}": { "parameters": [id], "get": { "operationId": "getItem", "summary": "One item" } },
            write: { "post": { "requestBody": body } },
        },
        "components": { "schemas": { "Item": { "properties": { "count": { "type": "integer", "minimum": 1 } } } } },
    });
    document.to_string()
}

const CHECKOUT: &str = "<form id=checkout method=post action=/pay><input name=cvv></form>";

#[tokio::test]
async fn check_prints_what_an_api_opens_and_warns_where_that_goes_round_a_rule() {
    let origin = site(&[("/", CHECKOUT), ("/openapi.json", &openapi("/checkout"))]).await;
    let mut policy = policy(&[deny("submit_form", "#checkout")]);
    policy["api"] = json!([{ "type": "openapi", "endpoint": "/openapi.json", "description": "d" }]);
    let setup = Setup::new(&origin, &policy);
    let config = setup.config().display().to_string();

    let alone = run(["check", setup.path("policy.json").to_str().unwrap()]).await.stdout;
    assert!(alone.contains("and whatever is in /openapi.json") && origin.seen().is_empty(), "{alone}");
    let by_socket = Setup::for_policy(&policy).site("upstream = 'unix:app.sock'");
    let unread = run(["check", by_socket.config().to_str().unwrap()]).await.stdout;
    assert!(unread.contains("/openapi.json: only a check of the site's URL"), "{unread}");
    let text = run(["check", &config]).await.stdout;
    for part in
        ["GET /api/items/{id}", "warning: `/openapi.json` opens `POST /api/checkout`, which goes round"]
    {
        assert!(text.contains(part), "{text}");
    }
    let found = findings(&json_of(&["scan", &origin.url(), "--config", &config]).await.1);
    assert!(found.len() == 1 && found[0].starts_with("bypassed-rule"), "{found:?}");

    let routed = setup.site("[[site.route]]\npath = '/api/checkout'\nelement = '<form id=checkout>'");
    assert_eq!(run(["check", routed.config().to_str().unwrap(), "--fail-on", "warning"]).await.code, 0);
}

#[tokio::test]
async fn init_leaves_out_an_api_that_takes_orders() {
    for write in ["/checkout/{step}/confirm", "/orders"] {
        let origin = site(&[("/", CHECKOUT), ("/openapi.json", &openapi(write))]).await;
        let folder = TempDir::new().unwrap();
        let (said, _) = adopt(&origin.url(), folder.path()).await;
        assert!(said.contains(&format!("left out: listing it would open `POST /api{write}`")), "{said}");
        assert_eq!(read(&folder, "agent-permissions.json")["api"], json!([]));
        assert_eq!(read(&folder, "public/agents.json")["tools"], Value::Null);
    }
}

#[tokio::test]
async fn init_makes_tools_of_a_harmless_api() {
    let files = [("/", CHECKOUT), ("/openapi.json", &openapi("/quotes")), ("/api/quotes", "{}")];
    let (origin, folder) = (site(&files).await, TempDir::new().unwrap());
    adopt(&origin.url(), folder.path()).await;
    assert_eq!(
        read(&folder, "public/agents.json")["tools"],
        json!([
            {
                "name": "getItem", "description": "One item", "endpoint": "/api/items/{id}", "method": "GET",
                "parameters": { "id": { "type": "integer" } },
            },
            {
                "name": "post_api_quotes", "endpoint": "/api/quotes", "method": "POST",
                "parameters": { "count": { "type": "integer", "minimum": 1 } },
            },
        ])
    );
}

#[tokio::test]
async fn scan_finds_missing_operations_and_dead_chat_and_login_urls() {
    let action = |id| json!({ "id": id, "sourceId": "shop", "operationId": id });
    let agents = json!({
        "agentsJson": "0.1.0",
        "url": "https://shop.example",
        "info": { "title": "t", "version": "1", "description": "d" },
        "sources": [{ "id": "shop", "path": "/openapi.json" }],
        "flows": [{
            "id": "f", "title": "t", "description": "d", "actions": [action("getItem"), action("getItems")],
            "fields": { "parameters": [], "responses": { "success": {} } },
        }],
    });
    let cap = "Protocol: CAP/1.0\nCAP: https://shop.example/cap\nChat: https://shop.example/chat\nOAuth: https://shop.example\n";
    let origin = site(&[
        ("/", "<p>Hi"),
        (POLICY_PATH, &policy(&[]).to_string()),
        ("/.well-known/agents.json", &agents.to_string()),
        ("/openapi.json", &openapi("/quotes")),
        ("/agent.txt", cap),
        ("/cap/messages", "{}"),
    ])
    .await;
    let (_, scan) = json_of(&["scan", &origin.url(), "--offline"]).await;
    let found = findings(&scan);
    let expected =
        ["dead-endpoint: the chat page", "dead-endpoint: the OAuth", "broken-flow: a flow calls `getItems`"];
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    assert!(found.iter().zip(expected).all(|(found, start)| found.starts_with(start)), "{found:#?}");
    assert_eq!(scan["findings"][2]["help"], "did you mean `getItem`?");
}
