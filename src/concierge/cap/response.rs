//! The concierge's side of CAP.

use bytes::Bytes;
use http::header::{self, HeaderValue};
use http::{Response, StatusCode};
use serde_json::{Value, json};

use super::call::Caller;
use crate::concierge::message::{Message, MessageOutcome};
use crate::concierge::storage::Confirmation;
use crate::concierge::{paths, wire};

pub fn message(message: &Message, confirmation: Option<Value>) -> Response<Bytes> {
    let mut body = match &message.outcome {
        None => json!({ "status": "working" }),
        Some(MessageOutcome::Done(reply)) => {
            let mut body = json!({ "status": "done", "reply": reply.whole_text() });
            if !reply.items.is_empty() {
                body["items"] = reply.items.clone().into();
                body["as_of"] =
                    reply.as_of.clone().unwrap_or_else(|| format!("{:.3}", message.touched)).into();
            }
            body
        }
        Some(MessageOutcome::Failed { code, message }) => {
            json!({ "status": "failed", "error": { "code": code, "message": message } })
        }
    };
    if let Some(confirmation) = confirmation {
        body["confirmation"] = confirmation;
    }
    body["id"] = message.id.as_str().into();
    body["created_at"] = format!("{:.3}", message.created).into();
    body["finished_at"] = message.outcome.as_ref().map(|_| format!("{:.3}", message.touched)).into();

    let mut response = wire::json(StatusCode::OK, &body);
    if message.outcome.is_none() {
        response.headers_mut().insert(header::RETRY_AFTER, wire::POLL_SECONDS.into());
    }
    response
}

/// For the answer to a question that is not finished.
pub fn send_to_poll(response: &mut Response<Bytes>, id: &str, caller: &Caller, base_url: &str) {
    *response.status_mut() = StatusCode::ACCEPTED;
    let query = if caller.by_url { format!("?from={}", caller.id) } else { String::new() };
    let location = format!("{}{}/messages/{id}{query}", paths::base_path(base_url), paths::CAP);
    response
        .headers_mut()
        .extend(HeaderValue::try_from(location).map(|location| (header::LOCATION, location)));
}

pub fn confirmation(confirmation: &Confirmation, base_url: &str) -> Value {
    let mut body = json!({
        "id": confirmation.id,
        "status": confirmation.status,
        "url": ([base_url, paths::CONFIRMATION, &confirmation.id].concat()),
        "summary": confirmation.action.summary,
        "authorization_details": confirmation.action.authorization_details,
        "expires_at": format!("{:.3}", confirmation.expires),
    });
    if let Some(message) = &confirmation.result {
        body["result"] = json!({ "message": message });
    }
    body
}

pub fn help(name: &str, base_url: &str) -> Response<Bytes> {
    let messages = format!("{base_url}{}/messages", paths::CAP);
    wire::text(format!(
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
For typed results as well, add \"accept\": [\"items\"], or accept=items to the URL.

Specification: {SPECIFICATION}
"
    ))
}

pub const SPECIFICATION: &str = "https://conciergeprotocol.org/cap.txt";
