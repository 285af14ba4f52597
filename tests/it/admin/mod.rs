//! The admin listener, the log, and the commands that go with them.

mod access;
mod commands;
mod dashboard;
mod log;
mod metrics;
mod preview;

use serde_json::{Value, json};

use crate::support::{Origin, Setup, allow_with, deny, limit, policy};

async fn shop() -> (Origin, Setup) {
    let origin =
        Origin::serving(&[("/", "<title>Shop</title><h1>Shop</h1><p class=secret>Hidden</p>")]).await;
    let setup = Setup::new(&origin, &shop_policy()).site("name = 'shop'");
    (origin, setup)
}

fn shop_policy() -> Value {
    policy(&[
        limit("read_content", "*", 1_000_000),
        deny("read_content", ".secret"),
        deny("follow_link", "a[href^='/account']"),
        allow_with("submit_form", "form[action='/contact']", json!({ "human_in_the_loop": true })),
        deny("scroll_page", ".feed"),
    ])
}
