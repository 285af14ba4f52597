//! Requests tied to the elements that they activate.

mod cascade;
mod explain;
mod forms;
mod queries;
mod reads;
mod spellings;

use reqwest::Response;
use serde_json::Value;

use crate::support::{AGENT, Doorward, Origin};

/// Sends an agent's request with its target untouched, and says whether it reached the origin.
async fn passes(doorward: &Doorward, origin: &Origin, method: &str, target: &str) -> bool {
    let before = origin.seen().len();
    let answer = doorward
        .raw(format!(
            "{method} {target} HTTP/1.1\r\nHost: shop\r\nUser-Agent: {AGENT}\r\nReferer: http://shop/\r\n\
             Connection: close\r\n\r\n"
        ))
        .await;
    let reached = origin.seen().len() > before;
    assert!(answer.starts_with(if reached { "HTTP/1.1 200" } else { "HTTP/1.1 403" }), "{target}: {answer}");
    assert!(!reached || origin.last().target == target, "{target} was altered");
    reached
}

/// A refusal's status, reason and verb.
async fn refusal(response: Response) -> String {
    let status = response.status().as_u16();
    let problem: Value = response.json().await.unwrap_or_default();
    format!(
        "{status} {} {}",
        problem["reason"].as_str().unwrap_or("-"),
        problem["verb"].as_str().unwrap_or("-")
    )
}

const SHOP: &str = "<!doctype html><title>Shop</title>\
    <nav class=private><a href=/orders>Orders</a></nav><a href=/about>About</a>\
    <form id=search action=/search><input name=q></form>\
    <form id=profile method=post action=/profile enctype=multipart/form-data>\
      <input type=file name=photo><input name=nick><input class=fixed name=role value=user></form>\
    <form id=checkout method=post action=/checkout><input name=card><input name=address><button>Pay</button></form>";
