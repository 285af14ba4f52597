//! Withheld text in data: other formats of a page, routes for parts of answers, and recording those.

mod formats;
mod next;
mod record;
mod routes;

use http::Method;
use serde_json::Value;

use crate::support::Visitor;

const PAID: &str = "Turn left at the zanzibar oak, then follow the stream uphill.";

async fn post_json(visitor: &Visitor, target: &str, body: Value) -> reqwest::Response {
    visitor.request(Method::POST, target).json(&body).send().await.unwrap()
}

/// The paid text as an agent gets it from a route.
fn blank() -> String {
    " ".repeat(PAID.len())
}
