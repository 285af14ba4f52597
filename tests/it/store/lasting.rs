//! What is learned and spent outlasts the process and the policy.

use std::io::Write;

use axum::Router;
use axum::extract::Path;
use axum::response::Html;
use axum::routing::get;
use serde_json::{Value, json};

use super::fleet::on_redis;
use super::{Redis, admitted, status};
use crate::support::{Doorward, Origin, Setup, allow, allow_with, deny, eventually, limit, policy};

const CART: &str = "<nav class=private><a href=/orders>Orders</a><a href=/help>Help</a></nav><a href=/help>Help</a>\
    <form id=checkout method=post action=/pay><input name=card><input name=address></form>\
    <form id=contact method=post action=/contact><input name=message></form>";

fn rules() -> Vec<Value> {
    vec![
        deny("follow_link", ".private"),
        deny("submit_form", "#checkout"),
        allow("submit_form", "#contact"),
        deny("submit_form", ".newsletter"),
        limit("read_content", "*", 1000),
    ]
}

/// For a denied link, one that is also allowed, a denied order that a script sends, and an honest form.
async fn verdicts(doorward: &Doorward) -> [u16; 4] {
    let agent = doorward.agent();
    let order = agent.request(http::Method::POST, "/api").json(&json!({ "card": 1, "address": "Hull" }));
    [
        status(&agent, "/orders").await,
        status(&agent, "/help").await,
        order.send().await.unwrap().status().as_u16(),
        agent.post_form("/contact", &[("message", "Hello")]).await.status().as_u16(),
    ]
}

const AS_LEARNED: [u16; 4] = [403, 200, 403, 200];

async fn edit(setup: &Setup, doorward: &Doorward, rules: &[Value]) {
    let text = policy(rules).to_string();
    setup.write("policy.json", &text);
    doorward.process.signal("HUP");
    let published = async || doorward.person().text("/.well-known/agent-permissions.json").await;
    let is_loaded = async || serde_json::from_str::<Value>(&published().await).unwrap() == policy(rules);
    eventually("the policy is reloaded", is_loaded).await;
}

async fn stop(mut doorward: Doorward) {
    doorward.process.signal("TERM");
    assert!(doorward.process.exit().await.success());
}

#[tokio::test]
async fn verdicts_outlast_unrelated_edits_and_a_restart() {
    let origin = Origin::serving(&[("/cart", CART)]).await;
    let setup = Setup::new(&origin, &policy(&rules())).top("state_dir = 'state'");
    let doorward = setup.start().await;
    doorward.agent().text("/cart").await;

    let edits: [fn(&mut Vec<Value>); 6] = [
        |rules| rules[4] = limit("read_content", "*", 999),
        |rules| rules[2] = limit("submit_form", "#contact", 50),
        |rules| drop(rules.remove(3)),
        |rules| rules.insert(0, deny("read_content", ".paywall")),
        |rules| rules.reverse(),
        |rules| rules.push(deny("play_media", "video")),
    ];
    let mut rules = rules();
    for (number, change) in edits.into_iter().enumerate() {
        change(&mut rules);
        edit(&setup, &doorward, &rules).await;
        assert_eq!(verdicts(&doorward).await, AS_LEARNED, "after edit {number}");
    }
    stop(doorward).await;
    let doorward = setup.start().await;
    assert_eq!(verdicts(&doorward).await, AS_LEARNED);
    let refusal: Value = doorward.agent().get("/orders").await.json().await.unwrap();
    assert!(refusal.to_string().contains(".private"), "{refusal}");
}

#[tokio::test]
async fn an_edit_that_concerns_a_form_takes_hold_at_once() {
    let origin = Origin::serving(&[("/cart", CART)]).await;
    let setup = Setup::new(&origin, &policy(&rules()));
    let (doorward, mut rules) = (setup.start().await, rules());
    doorward.agent().text("/cart").await;
    let contact = async || {
        let response = doorward.agent().post_form("/contact", &[("message", "Hello")]).await;
        response.json::<Value>().await.unwrap_or_default()["reason"].take()
    };

    rules[2] = allow_with("submit_form", "#contact", json!({ "human_in_the_loop": true }));
    edit(&setup, &doorward, &rules).await;
    assert_eq!(contact().await, "approval_required");

    // Only the page can say whether a new rule matches. Until then what was denied stays denied.
    rules[2] = allow("submit_form", "#contact");
    rules.extend([allow("submit_form", "form#checkout"), deny("submit_form", "form#contact")]);
    edit(&setup, &doorward, &rules).await;
    let pay = async || doorward.agent().post_form("/pay", &[("card", "1"), ("address", "")]).await.status();
    assert_eq!((contact().await, pay().await.as_u16()), (json!("page_required"), 403));
    doorward.agent().text("/cart").await;
    assert_eq!((contact().await, pay().await.as_u16()), (json!("denied"), 200));

    edit(&setup, &doorward, &[deny("follow_link", ".other")]).await;
    assert_eq!(status(&doorward.agent(), "/orders").await, 200);
}

#[tokio::test]
async fn two_processes_share_one_folder_and_neither_needs_to_end_cleanly() {
    let origin = Origin::serving(&[("/cart", CART), ("/", "<p>Hello")]).await;
    let rules = [rules(), vec![limit("submit_form", "form#contact", 4)]].concat();
    let setup = Setup::new(&origin, &policy(&rules)).top("state_dir = 'state'");
    let (mut old, mut new) = (setup.start().await, setup.start().await);
    let contact =
        async |doorward: &Doorward| doorward.agent().post_form("/contact", &[("message", "")]).await;
    let journal = setup.path("state/journal");
    let spend = async |doorward: &Doorward| {
        let before = std::fs::metadata(&journal).unwrap().len();
        assert_eq!(contact(doorward).await.status(), 200);
        eventually("it is written down", async || std::fs::metadata(&journal).unwrap().len() > before).await;
    };

    old.agent().text("/cart").await;
    let learned = async || new.metric("doorward_learned_actions", &[]).await > 0.0;
    eventually("the other process has it", learned).await;
    // The page's own charge may still be on its way, and must not pass for the form's.
    stop(old).await;
    old = setup.start().await;
    spend(&old).await;
    spend(&new).await;
    spend(&old).await;
    old.process.kill();
    new.process.kill();
    // As if it had died within a write.
    std::fs::OpenOptions::new().append(true).open(&journal).unwrap().write_all(&[7; 40]).unwrap();

    let later = setup.start().await;
    assert_eq!(verdicts(&later).await, AS_LEARNED);
    assert_eq!(contact(&later).await.status(), 429);
    stop(later).await;
    assert_eq!(contact(&setup.start().await).await.status(), 429);
}

#[tokio::test]
async fn a_journal_that_is_foreign_or_out_of_reach_stops_nothing() {
    let origin = Origin::serving(&[("/cart", CART)]).await;
    for (file, warning) in
        [("state/journal", "starting a new one"), ("state/journal/x", "cannot use the journal")]
    {
        let setup = Setup::new(&origin, &policy(&rules())).top("state_dir = 'state'").file(file, "notes");
        let mut doorward = setup.start().await;
        doorward.process.prints(warning).await;
        doorward.agent().text("/cart").await;
        assert_eq!(verdicts(&doorward).await, AS_LEARNED);
    }
}

/// Each page has two denied links and `plain` others, all its own.
async fn catalogue(plain: u32) -> Origin {
    let page = async move |Path(page): Path<u32>| {
        let links: String = (0..plain).map(|link| format!("<a href=/{page}/{link}></a>")).collect();
        Html(format!("<p class=private><a href=/edit/{page}></a><a href='/drop?id={page}'></a></p>{links}"))
    };
    Origin::start(
        Router::new().route("/page/{page}", get(page)).route("/cart", get(Html(CART))).fallback("ok"),
    )
    .await
}

async fn all_are_refused(doorward: &Doorward, pages: u32) {
    let agent = doorward.agent();
    for target in (0..pages).flat_map(|page| [format!("/edit/{page}"), format!("/drop?id={page}")]) {
        assert_eq!(status(&agent, &target).await, 403, "{target}");
    }
}

#[tokio::test]
async fn a_crawl_that_overflows_memory_and_the_journal_costs_no_restriction() {
    let origin = catalogue(10_000).await;
    let setup = Setup::new(&origin, &policy(&rules())).top("state_dir = 'state'");
    let doorward = setup.start().await;
    let agent = doorward.agent();
    agent.text("/cart").await;
    for page in 0..45 {
        agent.text(&format!("/page/{page}")).await;
    }
    assert!(doorward.metric("doorward_learned_actions", &[]).await < 450_000.0);
    assert!(doorward.metric("doorward_learned_bytes", &[]).await < 17e6);
    assert_eq!(doorward.metric("doorward_learned_restrictions_forgotten_total", &[]).await, 0.0);
    assert_eq!(admitted(&[agent], 1).await, 1);
    stop(doorward).await;

    let doorward = setup.start().await;
    all_are_refused(&doorward, 45).await;
    assert_eq!(verdicts(&doorward).await[2..], AS_LEARNED[2..]);
}

#[tokio::test]
async fn a_new_replica_agrees_after_the_log_has_been_compacted() {
    let (redis, origin) = (Redis::start().await, catalogue(0).await);
    let setup = on_redis(&redis.patient_url(), &origin, &rules());
    let first = setup.start().await;
    let agent = first.agent();
    agent.text("/cart").await;
    for page in 0..300 {
        agent.text(&format!("/page/{page}")).await;
    }
    let entries = redis.ask::<Vec<String>>(redis::cmd("KEYS").arg("*:entries")).remove(0);
    eventually("the log is cut", async || redis.ask::<usize>(redis::cmd("LLEN").arg(&entries)) < 200).await;

    drop(first);
    let edited = [vec![deny("read_content", ".paywall")], rules()].concat();
    let later = on_redis(&redis.patient_url(), &origin, &edited).start().await;
    assert_eq!(verdicts(&later).await, AS_LEARNED);
    all_are_refused(&later, 300).await;
}
