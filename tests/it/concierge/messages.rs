//! Asking, reading and every way a request can be wrong.

use futures_util::future::join_all;
use http::Method;
use serde_json::json;

use super::{Caller, Database, Reply, start};
use crate::support::{Origin, Setup, corpus, policy};

on_both_databases!(
    a_message_is_answered_and_only_its_caller_can_read_it,
    faulty_requests_get_the_protocols_errors,
    an_idempotency_key_gives_the_first_message_again,
    a_question_can_be_asked_by_url,
    limits_hold_per_caller_and_per_address_and_stay_private,
);

async fn a_message_is_answered_and_only_its_caller_can_read_it(database: Database) {
    let origin = Origin::serving(&[]).await;
    let doorward = start(&database.setup(&origin, "answer = 'echo'")).await;
    let caller = Caller::new(&doorward, "a");

    let text = "Où est ma commande? \0 '); DROP TABLE concierge_messages; -- 🚢";
    let asked = caller.post(json!({ "message": format!("  {text}\n"), "context": { "k": "\0" } })).await;
    assert_eq!(
        (asked.status, &asked.json["status"], &asked.json["reply"]),
        (200, &json!("done"), &json!(text))
    );
    let members: Vec<_> = asked.json.as_object().unwrap().keys().collect();
    assert_eq!(members, ["status", "reply", "id", "created_at", "finished_at"]);
    assert!(asked.id().starts_with("msg_"));
    assert_eq!(asked.headers["cache-control"], "no-store");
    assert_eq!(asked.headers["access-control-allow-origin"], "*");

    assert_eq!(caller.read(asked.id()).await.json, asked.json);
    let stranger = Caller::new(&doorward, "b");
    assert_eq!(stranger.read(asked.id()).await.error(), (404, "not_found"));
    assert_eq!(stranger.follow_up(&asked, "And?").await.error(), (404, "not_found"));
    assert!(origin.seen().is_empty());
}

async fn faulty_requests_get_the_protocols_errors(database: Database) {
    let origin = Origin::serving(&[]).await;
    let doorward = start(&database.setup(&origin, "answer = { fixed = 'We open at nine.' }")).await;
    let caller = Caller::new(&doorward, "a");
    assert_eq!(caller.ask(&"🚢".repeat(8000)).await.json["reply"], "We open at nine.");

    let invalid = (400, "invalid_request");
    for (faulty, error) in [
        (caller.without("cap-version"), (400, "version_not_supported")),
        (caller.with("cap-version", "2.0").without("cap-from"), (400, "version_not_supported")),
        (caller.without("cap-from"), invalid),
        (caller.with("cap-from", "a"), invalid),
        (caller.with("cap-from", "agent:a b"), invalid),
        (caller.with("idempotency-key", "a/b"), invalid),
        (caller.with("authorization", "Bearer none-were-issued"), (401, "unauthorized")),
    ] {
        assert_eq!(faulty.ask("Hello").await.error(), error, "{:?}", faulty.headers);
    }
    for (body, error) in [
        (json!({}), invalid),
        (json!(["Hello"]), invalid),
        (json!({ "message": " " }), invalid),
        (json!({ "message": 7 }), invalid),
        (json!({ "message": "x".repeat(8001) }), invalid),
        (json!({ "message": "Hello", "context": [] }), invalid),
        (json!({ "message": "Hello", "context": { "padding": "x".repeat(256 << 10) } }), invalid),
        (json!({ "message": "Hello", "previous_message_id": 7 }), invalid),
        (json!({ "message": "Hello", "previous_message_id": "msg_unknown" }), (404, "not_found")),
        (json!({ "message": "Hello", "previous_message_id": "\0" }), (404, "not_found")),
    ] {
        assert_eq!(caller.post(body).await.error(), error);
    }
    assert_eq!(Reply::to(caller.request(Method::POST, "/messages").body("{")).await.error(), invalid);
    assert_eq!(Reply::to(caller.request(Method::GET, "/confirmations/c")).await.error(), (404, "not_found"));
    assert_eq!(Reply::to(caller.request(Method::DELETE, "/messages/m")).await.status, 405);

    let mut last = caller.ask("First").await;
    for _ in 0..20 {
        last = caller.follow_up(&last, "And?").await;
    }
    assert_eq!(caller.follow_up(&last, "And?").await.error(), (409, "conflict"));
}

async fn an_idempotency_key_gives_the_first_message_again(database: Database) {
    let origin = Origin::serving(&[]).await;
    let doorward = start(&database.setup(&origin, "answer = 'echo'")).await;
    let caller = Caller::new(&doorward, "a").with("idempotency-key", "order:7");

    let replies = join_all((0..10).map(|_| caller.ask("First"))).await;
    assert!(replies.iter().all(|reply| reply.id() == replies[0].id()));
    assert_eq!(caller.ask("Second").await.json, replies[0].json);
    assert_eq!(caller.with("cap-from", "agent:b").ask("Second").await.json["reply"], "Second");
}

async fn a_question_can_be_asked_by_url(database: Database) {
    let origin = Origin::serving(&[]).await;
    let doorward = start(&database.setup(&origin, "answer = 'echo'")).await;
    let browser = doorward.person();
    let open =
        async |rest: &str| Reply::to(browser.request(Method::GET, &format!("/cap/v1/messages{rest}"))).await;

    let asked = open("?from=agent:a&message=Open+on+Sunday%3F").await;
    assert_eq!(asked.json["reply"], "Open on Sunday?");
    assert_eq!(open("?from=agent%3Aa&message=Open%20on%20Sunday%3F").await.id(), asked.id());
    assert_ne!(open("?from=agent:a&message=Monday").await.id(), asked.id());
    assert_eq!(open(&format!("/{}?from=agent:a", asked.id())).await.json, asked.json);
    assert_eq!(open(&format!("/{}?from=agent:b", asked.id())).await.error(), (404, "not_found"));
    assert_eq!(open("?message=Who").await.error(), (400, "invalid_request"));
}

async fn limits_hold_per_caller_and_per_address_and_stay_private(database: Database) {
    let origin = Origin::serving(&[]).await;
    let limits = "answer = 'echo'
        per_caller = { max_requests = 3, window_seconds = 9000 }
        per_address = { max_requests = 2, window_seconds = 9000 }";
    let doorward = start(&database.setup(&origin, limits).top("trusted_proxies = ['127.0.0.1']")).await;
    let from = |id: &str, address: &str| Caller::new(&doorward, id).with("x-forwarded-for", address);

    let first = from("a", "2001:db8::1").with("idempotency-key", "k");
    let asked = first.ask("1").await;
    assert_eq!(from("a", "2001:db8::2").ask("2").await.status, 200);
    assert_eq!(from("b", "2001:db8::3").ask("3").await.error(), (429, "rate_limited"));
    assert_eq!(from("a", "192.0.2.1").ask("4").await.status, 200);
    let refused = from("a", "192.0.2.2").ask("5").await;
    assert_eq!(refused.error(), (429, "rate_limited"));
    assert!(refused.headers.contains_key("retry-after") && !refused.headers.contains_key("ratelimit"));
    assert!(!refused.json.to_string().contains(|c: char| c.is_ascii_digit()));

    assert_eq!(first.ask("1").await.id(), asked.id());
    assert_eq!(first.read(asked.id()).await.status, 200);
}

#[tokio::test]
async fn the_concierge_is_announced_and_explains_itself() {
    let origin = Origin::serving(&[("/", "<head></head>Hello")]).await;
    let setup = Setup::new(&origin, &policy(&[])).site("public_url = 'https://shop.example/en/'");
    let settings = "answer = 'echo'\nchat = 'https://shop.example/chat'";
    let doorward = Database::Sqlite.add_concierge(setup, settings).start().await;

    let file = doorward.person().get("/agent.txt").await;
    assert_eq!(file.headers()["content-type"], "text/plain; charset=utf-8");
    let file = file.text().await.unwrap();
    assert!(file.starts_with("Protocol: CAP/1.0\nName: Harbor Goods\nAsk: "));
    assert!(file.contains("\nChat: https://shop.example/chat\nCAP: https://shop.example/en/cap/v1\nSpec: "));
    if let Some(official) = corpus("formats/agent-txt/official-site.txt") {
        assert_eq!(file.lines().nth(2), std::fs::read_to_string(official).unwrap().lines().nth(2));
    }
    let page = doorward.agent().get("/").await;
    assert!(
        page.headers().get_all("link").iter().any(|link| link.to_str().unwrap().contains(r#"rel="agent""#))
    );

    for path in ["/cap/v1", "/cap/v1/", "/cap/v1/messages"] {
        assert!(doorward.person().text(path).await.contains("POST https://shop.example/en/cap/v1/messages"));
    }
    let preflight = doorward.person().request(Method::OPTIONS, "/cap/v1/messages").send().await.unwrap();
    assert_eq!(preflight.status(), 204);
    assert!(preflight.headers()["access-control-allow-headers"].to_str().unwrap().contains("cap-from"));
    assert_eq!(doorward.person().text("/cap/v10").await, "ok");
}

#[tokio::test]
async fn a_refusal_points_to_the_better_doors() {
    let origin = Origin::serving(&[]).await;
    let mut closed = policy(&[crate::support::deny("submit_form", "form")]);
    closed["api"] = json!([{ "type": "mcp", "endpoint": "https://shop.example/mcp", "description": "d" }]);
    let doorward =
        Database::Sqlite.add_concierge(Setup::new(&origin, &closed), "answer = 'echo'").start().await;
    let refusal: serde_json::Value =
        doorward.agent().post_form("/a", &[("b", "c")]).await.json().await.unwrap();
    assert_eq!((&refusal["api"], &refusal["concierge"]), (&closed["api"], &json!("/agent.txt")));
}
