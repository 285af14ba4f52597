//! What the approval page says.

use std::sync::LazyLock;

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode, header};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use crate::html::Templates;
use crate::store::{Approval, ApprovalState, Unavailable};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Viewer {
    Visitor,
    /// A visitor to a site whose operator decides.
    Onlooker,
    Operator,
}

pub fn approval(status: StatusCode, approval: &Approval, viewer: Viewer, now: Timestamp) -> Response<Bytes> {
    let state = approval.state(now);
    let status = if state == ApprovalState::Expired { StatusCode::GONE } else { status };
    let seconds_left = approval.expires.duration_since(now).as_secs().max(1).unsigned_abs();
    let values = json!({
        "approval": approval,
        "state": state,
        "site_query": form_urlencoded::byte_serialize(approval.site.as_bytes()).collect::<String>(),
        "viewer": viewer,
        "too_late": status == StatusCode::CONFLICT,
        "minutes_left": seconds_left.div_ceil(60),
    });
    TEMPLATES.respond(status, "approval.html", values)
}

/// For whoever waits to send the request again.
pub fn status(found: Result<Option<Approval>, Unavailable>, now: Timestamp) -> Response<Bytes> {
    let (status, state) = match found {
        Ok(Some(approval)) => (StatusCode::OK, approval.state(now).name()),
        Ok(None) => (StatusCode::NOT_FOUND, ApprovalState::Expired.name()),
        Err(Unavailable) => (StatusCode::SERVICE_UNAVAILABLE, "unknown"),
    };
    let mut response = Response::new(json!({ "state": state }).to_string().into());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

/// A page that shows no approval.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Notice {
    NotForAgents,
    NotFromThePage,
    Unavailable,
    Unknown,
    WrongMethod,
}

pub fn notice(notice: Notice) -> Response<Bytes> {
    let (status, title, text) = match notice {
        Notice::NotForAgents => (
            StatusCode::FORBIDDEN,
            "This page is for a person",
            "Agents cannot open it. Give this link to the person you are working for, and send the same \
            request again once they have approved it.",
        ),
        Notice::NotFromThePage => (
            StatusCode::FORBIDDEN,
            "Nothing was decided",
            "That decision did not come from the approval page. Open the link itself and choose there.",
        ),
        Notice::Unavailable => (
            StatusCode::SERVICE_UNAVAILABLE,
            "This request cannot be looked up just now",
            "The store that holds it is not answering, so a decision may not have been recorded. Open the link \
            again in a moment to see where it stands.",
        ),
        Notice::Unknown => (
            StatusCode::NOT_FOUND,
            "This link leads to no request",
            "It has expired, or part of it is missing. Ask the agent to try again, and it will get a new link.",
        ),
        Notice::WrongMethod => {
            (StatusCode::METHOD_NOT_ALLOWED, "Nothing was decided", "Open this link in a browser.")
        }
    };
    let mut response = TEMPLATES.respond(status, "message.html", json!({ "title": title, "text": text }));
    if notice == Notice::WrongMethod {
        response.headers_mut().insert(header::ALLOW, HeaderValue::from_static("GET, HEAD, POST"));
    }
    response
}

static TEMPLATES: LazyLock<Templates> =
    LazyLock::new(|| Templates::new(&[("approval.html", include_str!("approval.html"))]));
