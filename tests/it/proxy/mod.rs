//! The proxy itself: what passes through it, what it refuses, and how it is run.

mod bodies;
mod config;
mod copies;
mod faults;
mod forward_auth;
mod half_close;
mod lifecycle;
mod people;
mod refusals;
pub mod scripted;
mod shadow;
mod signed_in;
mod sites;
mod streams;
mod targets;
mod timeouts;
mod versions;

use serde_json::Value;

use crate::support::{deny, policy};

const PAGE: &str = "<!doctype html><html><head><title>Shop</title></head><body><p>Open to all.</p>\
    <p class=paywall>The harbour froze over in the winter of 1947.</p>\
    <form id=pay method=post action=/pay><input name=card><button>Pay</button></form></body></html>";
const SECRET: &str = "harbour froze";

/// Withholds `SECRET`, and closes `/account` and the form.
fn guarded() -> Value {
    policy(&[
        deny("read_content", ".paywall"),
        deny("follow_link", "a[href^='/account']"),
        deny("submit_form", "form[action='/pay']"),
    ])
}

fn header<'a>(headers: &'a http::HeaderMap, name: &str) -> &'a str {
    headers.get(name).map_or("", |value| value.to_str().unwrap())
}

/// Bytes in which a shifted or repeated piece shows.
fn pattern(length: usize) -> Vec<u8> {
    (0..length).map(|n| b'a' + ((n + n / 251) % 26) as u8).collect()
}
