//! What a challenged visitor is shown. It loads nothing else, so nothing can race with it.

use std::sync::LazyLock;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::header::{CONTENT_SECURITY_POLICY, RETRY_AFTER};
use http::{HeaderValue, Response, StatusCode};
use ring::digest::{SHA256, digest};
use serde_json::json;

use super::token::ZERO_BITS;
use crate::html::Templates;

/// `answer_url` takes the nonce, or works without one after [`WAIT_SECONDS`].
pub fn puzzle(puzzle: &str, answer_url: &str) -> Response<Bytes> {
    let values = json!({
        "puzzle": puzzle, "bits": ZERO_BITS, "answer_url": answer_url, "wait": WAIT_SECONDS, "script": SCRIPT,
    });
    let mut response = PAGE.respond(StatusCode::FORBIDDEN, "challenge.html", values);
    let headers = response.headers_mut();
    if let Some(policy) = &*SCRIPT_POLICY {
        headers.insert(CONTENT_SECURITY_POLICY, policy.clone());
    }
    if let Ok(value) = HeaderValue::try_from(format!("{puzzle}; bits={ZERO_BITS}")) {
        headers.insert("doorward-challenge", value);
    }
    response
}

pub fn budget_spent(wait: Duration) -> Response<Bytes> {
    let seconds = wait.as_secs() + 1;
    let mut response =
        PAGE.respond(StatusCode::TOO_MANY_REQUESTS, "challenge.html", json!({ "wait": seconds }));
    response.headers_mut().insert(RETRY_AFTER, seconds.into());
    response
}

pub const WAIT_SECONDS: i64 = 2;

const SCRIPT: &str = include_str!("solve.js");

static PAGE: LazyLock<Templates> =
    LazyLock::new(|| Templates::new(&[("challenge.html", include_str!("challenge.html"))]));

static SCRIPT_POLICY: LazyLock<Option<HeaderValue>> = LazyLock::new(|| {
    let hash = BASE64_STANDARD.encode(digest(&SHA256, SCRIPT.as_bytes()));
    let policy = format!(
        "default-src 'none'; script-src 'sha256-{hash}'; style-src 'unsafe-inline'; img-src data:; \
         frame-ancestors 'none'; base-uri 'none'"
    );
    policy.try_into().ok()
});
