//! Answers that come from a webhook, however it behaves.

use axum::response::{IntoResponse, Redirect};
use axum::{Json, Router};
use http::{HeaderMap, Method, StatusCode};
use serde_json::{Value, json};

use super::{Caller, Database, Reply, Webhook, start};
use crate::support::{Origin, Setup, eventually, free_port, policy};

on_both_databases!(
    the_webhook_gets_the_question_and_the_threads_history,
    a_slow_answer_is_polled_for_and_asked_once,
    a_broken_webhook_fails_the_message_and_leaks_nothing,
);

async fn the_webhook_gets_the_question_and_the_threads_history(database: Database) {
    let webhook = Webhook::open().await;
    let doorward = start(&webhook.setup(&database, "")).await;
    let caller = Caller::new(&doorward, "a");

    let first = caller.post(json!({ "message": "Any rope?", "context": { "metres": 30 } })).await;
    let expected = json!({
        "message": "Any rope?", "context": { "metres": 30 }, "history": [], "account": null, "scope": null,
    });
    assert_eq!(Webhook::got(&first), expected);

    let second = caller.follow_up(&first, "In blue?").await;
    caller.follow_up(&first, "Another branch").await;
    let history = json!([
        { "message": "Any rope?", "context": { "metres": 30 }, "reply": first.json["reply"] },
        { "message": "In blue?", "context": {}, "reply": second.json["reply"] },
    ]);
    assert_eq!(Webhook::got(&caller.follow_up(&second, "How much?").await)["history"], history);
}

async fn a_slow_answer_is_polled_for_and_asked_once(database: Database) {
    let webhook = Webhook::held().await;
    let setup = Setup::new(&webhook.origin, &policy(&[])).site("public_url = 'https://shop.example/en'");
    let doorward =
        start(&database.add_concierge(setup, &format!("{}\nwait = '10ms'", webhook.answer()))).await;
    let caller = Caller::new(&doorward, "a");
    let retrying = caller.with("idempotency-key", "k");

    let asked = retrying.ask("Any rope?").await;
    assert_eq!((asked.status, &asked.json["status"]), (202, &json!("working")));
    assert_eq!(asked.headers["location"], format!("/en/cap/v1/messages/{}", asked.id()));
    assert!(asked.json["finished_at"].is_null() && asked.json.get("reply").is_none());
    let polled = caller.read(asked.id()).await;
    assert!(polled.status == 200 && polled.headers.contains_key("retry-after"));
    assert_eq!(retrying.ask("Any rope?").await.id(), asked.id());
    assert_eq!(caller.follow_up(&asked, "Well?").await.error(), (409, "conflict"));
    assert_eq!(doorward.person().text("/").await, "ok");

    webhook.release(1);
    assert_eq!(Webhook::got(&caller.finished(asked.id()).await)["message"], "Any rope?");
    assert_eq!(webhook.calls(), 1);

    let by_url =
        Reply::to(doorward.person().request(Method::GET, "/cap/v1/messages?from=agent:a&message=Hi")).await;
    assert_eq!(by_url.headers["location"], format!("/en/cap/v1/messages/{}?from=agent:a", by_url.id()));
}

async fn a_broken_webhook_fails_the_message_and_leaks_nothing(database: Database) {
    let hook = async |headers: HeaderMap, Json(request): Json<Value>| {
        let secret = headers["x-cap-secret"].to_str().unwrap().to_owned();
        match request["message"].as_str().unwrap() {
            "500" => (StatusCode::INTERNAL_SERVER_ERROR, secret).into_response(),
            "html" => format!("<p>{secret}").into_response(),
            "wrong shape" => Json(json!({ "error": secret })).into_response(),
            "huge" => Json(json!({ "reply": "x".repeat(2 << 20) })).into_response(),
            "redirect" => Redirect::temporary("/elsewhere").into_response(),
            "confirm" => Json(json!({ "confirm": { "summary": "Buy" }, "reply": "Sure?" })).into_response(),
            "error" => {
                Json(json!({ "error": { "code": "login_required", "message": secret } })).into_response()
            }
            "quote" => Json(json!({ "reply": format!("You sent {secret}") })).into_response(),
            _ => Json(json!({})).into_response(),
        }
    };
    let origin = Origin::start(Router::new().fallback(hook)).await;
    let setup = database.setup(&origin, &format!("answer = {{ webhook = '{}/?key=hunter2' }}", origin.url()));
    let mut doorward = start(&setup.env("DOORWARD_WEBHOOK_SECRET", "hunter2")).await;
    let caller = Caller::new(&doorward, "a");

    for fault in ["500", "html", "wrong shape", "huge", "redirect", "confirm"] {
        let reply = caller.ask(fault).await;
        assert_eq!((reply.error(), &reply.json["status"]), ((200, "failed"), &json!("failed")), "{fault}");
        assert!(!reply.json.to_string().contains("hunter2") && reply.json.get("reply").is_none());
    }
    assert_eq!(origin.seen().len(), 6);
    assert_eq!(
        caller.ask("error").await.json["error"],
        json!({ "code": "login_required", "message": "[secret]" })
    );
    assert_eq!(caller.ask("quote").await.json["reply"], "You sent [secret]");
    assert_eq!(caller.ask("nothing").await.json["reply"], "");
    assert_eq!(doorward.metric("doorward_concierge_questions_total", &[r#"="unanswered""#]).await, 1.0);
    doorward.process.prints("webhook failed").await;
    assert!(!doorward.process.output().contains("hunter2"));
}

#[tokio::test]
async fn large_questions_fill_the_webhooks_places_sooner_and_free_them_when_answered() {
    let webhook = Webhook::held().await;
    let doorward = start(&webhook.setup(&Database::Sqlite, "wait = '0s'")).await;
    let caller = Caller::new(&doorward, "a");
    let large = json!({ "message": "Hello", "context": { "padding": "x".repeat(130 << 10) } });

    for _ in 0..128 {
        assert_eq!(caller.post(large.clone()).await.status, 202);
    }
    assert_eq!(caller.ask("Hello").await.error(), (503, "unavailable"));
    webhook.release(1);
    eventually("there is a place again", async || caller.ask("Hello").await.status == 202).await;
}

#[tokio::test]
async fn a_webhook_that_hangs_or_is_gone_fails_the_message() {
    let webhook = Webhook::held().await;
    let gone = format!("answer = {{ webhook = 'http://127.0.0.1:{}/?key=hunter2' }}", free_port());
    for setup in [
        webhook.setup(&Database::Sqlite, "webhook_timeout = '100ms'"),
        Database::Sqlite.setup(&webhook.origin, &gone),
    ] {
        let mut doorward = start(&setup).await;
        assert_eq!(Caller::new(&doorward, "a").ask("Hello").await.error(), (200, "failed"));
        doorward.process.prints("webhook failed").await;
        assert!(!doorward.process.output().contains("hunter2"));
    }
}
