//! The concierge's side of the wire.

use bytes::Bytes;
use http::header::{self, HeaderName, HeaderValue};
use http::{Response, StatusCode};
use serde_json::{Value, json};
use url::Url;

use super::BASE_PATH;
use super::call::Caller;
use super::message::{Message, Outcome};
use super::problem::Problem;
use super::settings::SPECIFICATION;

/// The answer to a question: the finished message, or where to poll for it.
pub fn accepted(asked: &Message, caller: &Caller, base_url: &str) -> Response<Bytes> {
    let mut response = message(asked);
    if asked.outcome.is_none() {
        *response.status_mut() = StatusCode::ACCEPTED;
        let base = Url::parse(base_url).ok();
        let prefix = base.as_ref().map_or("", |base| base.path().trim_end_matches('/'));
        let query = if caller.by_url { format!("?from={}", caller.id) } else { String::new() };
        let location = HeaderValue::try_from(format!("{prefix}{BASE_PATH}/messages/{}{query}", asked.id));
        response.headers_mut().extend(location.map(|location| (header::LOCATION, location)));
    }
    response
}

pub fn message(message: &Message) -> Response<Bytes> {
    let finished = message.outcome.as_ref().map(|_| format!("{:.3}", message.touched));
    let mut body = match &message.outcome {
        None => json!({ "status": "working" }),
        Some(Outcome::Done(reply)) => json!({ "status": "done", "reply": reply }),
        Some(Outcome::Failed { code, message }) => {
            json!({ "status": "failed", "error": { "code": code, "message": message } })
        }
    };
    body["id"] = message.id.as_str().into();
    body["created_at"] = format!("{:.3}", message.created).into();
    body["finished_at"] = finished.into();

    let mut response = as_json(StatusCode::OK, &body);
    if message.outcome.is_none() {
        response.headers_mut().insert(header::RETRY_AFTER, POLL_SECONDS.into());
    }
    response
}

pub fn problem(problem: Problem) -> Response<Bytes> {
    let (status, code) = problem.status_and_code();
    let mut response = as_json(status, &json!({ "error": { "code": code, "message": problem.to_string() } }));
    response.headers_mut().extend(match problem {
        // Whole minutes, since an exact wait would give the limit away.
        Problem::RateLimited(wait) => Some((header::RETRY_AFTER, ((wait.as_secs() / 60 + 1) * 60).into())),
        Problem::Unavailable => Some((header::RETRY_AFTER, POLL_SECONDS.into())),
        Problem::Method(allowed) => Some((header::ALLOW, HeaderValue::from_static(allowed))),
        Problem::Unauthorized => {
            Some((header::WWW_AUTHENTICATE, HeaderValue::from_static(r#"Bearer error="invalid_token""#)))
        }
        _ => None,
    });
    response
}

pub fn help(name: &str, base_url: &str) -> Response<Bytes> {
    let messages = format!("{base_url}{BASE_PATH}/messages");
    let text = format!(
        "{name} answers questions from agents here.

Ask:
  POST {messages}
  CAP-Version: 1.0
  CAP-From: agent:your-id
  Content-Type: application/json

  {{\"message\": \"What can you help with?\"}}

Or, if you can only open URLs:
  {messages}?from=agent:your-id&message=What+can+you+help+with%3F

The answer is JSON. With status \"done\", read \"reply\". With status \"working\", wait a few seconds and open
  {messages}/ID?from=agent:your-id
To follow up, POST again with \"previous_message_id\".

Specification: {SPECIFICATION}
"
    );
    with_headers(StatusCode::OK, Some("text/plain; charset=utf-8"), text.into())
}

pub fn preflight() -> Response<Bytes> {
    with_headers(StatusCode::NO_CONTENT, None, Bytes::new())
}

fn as_json(status: StatusCode, body: &Value) -> Response<Bytes> {
    with_headers(status, Some("application/json"), body.to_string().into())
}

fn with_headers(status: StatusCode, content_type: Option<&'static str>, body: Bytes) -> Response<Bytes> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let headers = ALWAYS.into_iter().chain(content_type.map(|value| (header::CONTENT_TYPE, value)));
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

const POLL_SECONDS: u64 = 5;

const ALWAYS: [(HeaderName, &str); 6] = [
    (header::CACHE_CONTROL, "no-store"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
    (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, OPTIONS"),
    (
        header::ACCESS_CONTROL_ALLOW_HEADERS,
        "authorization, content-type, cap-version, cap-from, idempotency-key",
    ),
    (header::ACCESS_CONTROL_EXPOSE_HEADERS, "location, retry-after"),
];
