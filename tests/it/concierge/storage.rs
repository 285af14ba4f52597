//! Messages across crashes, replicas, reloads, time and outages of the database.

use std::os::unix::fs::MetadataExt;

use serde_json::json;

use super::postgres_server::{PASSWORD, Postgres};
use super::{Caller, Database, Webhook, start};
use crate::support::{Origin, eventually, limit, policy};

on_both_databases!(
    after_a_crash_finished_messages_remain_and_working_ones_fail,
    replicas_serve_each_others_messages,
    a_message_expires_only_after_a_day,
    a_database_of_version_1_opens_with_every_message,
    a_database_of_a_newer_version_is_left_alone,
);

#[tokio::test]
async fn only_its_owner_can_read_a_new_database() {
    let webhook = Webhook::open().await;
    let setup = webhook.setup(&Database::Sqlite, "");
    let _doorward = start(&setup).await;
    for name in ["concierge.db", "concierge.db-wal"] {
        assert_eq!(setup.path(name).metadata().unwrap().mode() & 0o077, 0, "{name}");
    }
}

async fn after_a_crash_finished_messages_remain_and_working_ones_fail(database: Database) {
    let webhook = Webhook::held().await;
    let setup = webhook.setup(&database, "wait = '0s'");
    let mut crashing = start(&setup).await;
    let survivor = start(&setup).await;
    let (before, patient) = (Caller::new(&crashing, "a"), Caller::new(&survivor, "a"));

    webhook.release(1);
    let done = before.finished(before.ask("First").await.id()).await;
    let slow = patient.ask("Slow, but alive").await;
    let interrupted = before.with("idempotency-key", "k").ask("Second").await;
    eventually("the webhook has every message", async || webhook.calls() == 3).await;
    crashing.process.kill();

    let restarted = start(&setup).await;
    let after = Caller::new(&restarted, "a");
    assert_eq!(after.read(done.id()).await.json, done.json);
    assert_eq!(after.finished(interrupted.id()).await.error(), (200, "failed"));
    assert_eq!(after.with("idempotency-key", "k").ask("Second").await.id(), interrupted.id());
    assert_eq!(after.read(slow.id()).await.json["status"], "working");
    assert_eq!(webhook.calls(), 3);
}

async fn replicas_serve_each_others_messages(database: Database) {
    let webhook = Webhook::open().await;
    let setup = webhook.setup(&database, "");
    let (a, b) = tokio::join!(start(&setup), start(&setup));
    let (via_a, via_b) = (Caller::new(&a, "a"), Caller::new(&b, "a"));

    let (keyed_a, keyed_b) = (via_a.with("idempotency-key", "k"), via_b.with("idempotency-key", "k"));
    let (first, again) = tokio::join!(keyed_a.ask("Any rope?"), keyed_b.ask("Any rope?"));
    assert_eq!(first.id(), again.id());
    assert_eq!(via_a.finished(first.id()).await.json, via_b.read(first.id()).await.json);
    assert_eq!(webhook.calls(), 1);
    assert_eq!(Webhook::got(&via_b.follow_up(&first, "Blue?").await)["history"][0]["message"], "Any rope?");
}

async fn a_message_expires_only_after_a_day(database: Database) {
    let origin = Origin::serving(&[]).await;
    let setup = database.setup(&origin, "answer = 'echo'");
    let doorward = start(&setup).await;
    let caller = Caller::new(&doorward, "a");
    let (young, old) = (caller.ask("Young").await, caller.ask("Old").await);
    drop(doorward);

    let pool = database.connect(&setup).await;
    for (message, minutes) in [(&young, 24 * 60 - 10), (&old, 24 * 60 + 1_i64)] {
        let age = sqlx::query("UPDATE concierge_messages SET touched_at = touched_at - $1 WHERE id = $2");
        age.bind(minutes * 60_000).bind(message.id()).execute(&pool).await.unwrap();
    }
    let doorward = start(&setup).await;
    let caller = Caller::new(&doorward, "a");
    eventually("the old message is gone", async || caller.read(old.id()).await.status == 404).await;
    assert_eq!(caller.read(young.id()).await.json["reply"], "Young");
}

async fn a_database_of_version_1_opens_with_every_message(database: Database) {
    let webhook = Webhook::open().await;
    let setup = webhook.setup(&database, "");
    let stored =
        include_str!("version_1.sql").replace("NOW", &jiff::Timestamp::now().as_millisecond().to_string());
    sqlx::raw_sql(sqlx::AssertSqlSafe(stored)).execute(&database.connect(&setup).await).await.unwrap();

    let doorward = start(&setup).await;
    let caller = Caller::new(&doorward, "a");
    assert_eq!(caller.read("msg_done").await.json["reply"], "Yes, \"blue\".");
    assert_eq!(caller.with("idempotency-key", "k").ask("Any rope?").await.id(), "msg_done");
    assert_eq!(caller.read("msg_working").await.error(), (200, "failed"));
    assert_eq!(caller.read("msg_private").await.status, 404);
    assert!(doorward.operator().text("/questions").await.contains("My order?"));
    let failed = caller.read("msg_failed").await;
    assert_eq!(failed.error(), (200, "login_required"));
    let history = Webhook::got(&caller.follow_up(&failed, "And?").await)["history"].take();
    assert_eq!(
        history[0],
        json!({ "message": "Any rope?", "context": { "mm": 6 }, "reply": "Yes, \"blue\"." })
    );
}

async fn a_database_of_a_newer_version_is_left_alone(database: Database) {
    let origin = Origin::serving(&[]).await;
    let setup = database.setup(&origin, "answer = 'echo'");
    drop(start(&setup).await);
    let pool = database.connect(&setup).await;
    sqlx::query("INSERT INTO concierge_migrations VALUES (999)").execute(&pool).await.unwrap();

    let mut doorward = setup.start().await;
    doorward.process.prints("a newer doorward has changed the database").await;
    assert_eq!(doorward.person().text("/").await, "ok");
}

#[tokio::test]
async fn while_postgres_is_down_messages_get_503_and_the_site_is_served() {
    let origin = Origin::serving(&[]).await;
    let mut server = Postgres::start().await;
    server.stop().await;
    let mut database = Database::Postgres(server);
    let doorward = database.setup(&origin, "answer = 'echo'").start().await;
    let caller = Caller::new(&doorward, "a");
    let Database::Postgres(server) = &mut database else { unreachable!() };

    for _ in ["from the start", "after it has worked"] {
        assert_eq!(doorward.person().text("/").await, "ok");
        assert_eq!(caller.ask("Hello").await.error(), (503, "unavailable"));
        server.resume().await;
        eventually("messages are taken", async || caller.ask("Hello").await.json["reply"] == "Hello").await;
        server.stop().await;
    }
    assert!(!doorward.process.output().contains(PASSWORD));
}

#[tokio::test]
async fn a_reload_keeps_the_concierge_and_an_answer_under_way() {
    let webhook = Webhook::held().await;
    let one_message = "wait = '0s'\nper_caller = { max_requests = 1, window_seconds = 9000 }";
    let setup = webhook.setup(&Database::Sqlite, one_message);
    let doorward = start(&setup).await;
    let caller = Caller::new(&doorward, "a");
    let asked = caller.ask("Any rope?").await;
    let serves = async |path: &str, text: &str| {
        eventually("the change is loaded", async || doorward.person().text(path).await.contains(text)).await;
    };

    setup.write("policy.json", policy(&[limit("read_content", "#new", 1)]).to_string());
    serves("/.well-known/agent-permissions.json", "#new").await;
    assert_eq!(caller.ask("More?").await.status, 429);

    setup.clone().site("chat = 'https://shop.example/chat'").config();
    serves("/agent.txt", "Chat: https://shop.example/chat").await;
    webhook.release(1);
    assert_eq!(caller.finished(asked.id()).await.json["status"], json!("done"));
}
