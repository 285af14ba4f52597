//! What the endpoints for programs have in common: their headers, forms, JSON and errors.

use bytes::Bytes;
use http::header::{self, HeaderName, HeaderValue};
use http::{HeaderMap, Response, StatusCode};
use serde_json::{Value, json};

use super::error::ConciergeError;

/// The largest request body. Callers of the concierge need read only one byte more.
pub const MAX_BODY_BYTES: usize = 256 << 10;
pub const POLL_SECONDS: u64 = 5;

/// The value of a field of a query or a form. One that is empty or given twice counts as missing.
pub fn field(encoded: impl AsRef<[u8]>, name: &str) -> Option<String> {
    let mut values = form_urlencoded::parse(encoded.as_ref()).filter(|(key, _)| key == name);
    let (_, value) = values.next()?;
    (!value.is_empty() && values.next().is_none()).then(|| value.into_owned())
}

/// A header that is present but not text reads as empty, which no header here may be.
pub fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default().trim())
}

/// Other schemes are meant for whatever else guards the site.
pub fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let credentials = header_text(headers, header::AUTHORIZATION.as_str())?;
    let (scheme, token) = credentials.split_once(' ').unwrap_or((credentials, ""));
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

pub fn error(error: ConciergeError) -> Response<Bytes> {
    let (status, code) = error.status_and_code();
    let mut response = json(status, &json!({ "error": { "code": code, "message": error.to_string() } }));
    response.headers_mut().extend(error_header(error));
    response
}

pub fn error_header(error: ConciergeError) -> Option<(HeaderName, HeaderValue)> {
    match error {
        // Whole minutes, since an exact wait would give the limit away.
        ConciergeError::RateLimited(wait) => {
            Some((header::RETRY_AFTER, ((wait.as_secs() / 60 + 1) * 60).into()))
        }
        ConciergeError::Unavailable => Some((header::RETRY_AFTER, POLL_SECONDS.into())),
        ConciergeError::Method(allowed) => Some((header::ALLOW, HeaderValue::from_static(allowed))),
        ConciergeError::Unauthorized => {
            Some((header::WWW_AUTHENTICATE, HeaderValue::from_static(r#"Bearer error="invalid_token""#)))
        }
        _ => None,
    }
}

pub fn preflight() -> Response<Bytes> {
    with_headers(StatusCode::NO_CONTENT, None, Bytes::new())
}

pub fn json(status: StatusCode, body: &Value) -> Response<Bytes> {
    with_headers(status, Some("application/json"), body.to_string().into())
}

pub fn text(body: String) -> Response<Bytes> {
    with_headers(StatusCode::OK, Some("text/plain; charset=utf-8"), body.into())
}

fn with_headers(status: StatusCode, content_type: Option<&'static str>, body: Bytes) -> Response<Bytes> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let headers = ALWAYS.into_iter().chain(content_type.map(|value| (header::CONTENT_TYPE, value)));
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

const ALWAYS: [(HeaderName, &str); 6] = [
    (header::CACHE_CONTROL, "no-store"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
    (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, OPTIONS"),
    (
        header::ACCESS_CONTROL_ALLOW_HEADERS,
        "authorization, content-type, cap-version, cap-from, idempotency-key, a2a-version",
    ),
    (header::ACCESS_CONTROL_EXPOSE_HEADERS, "location, retry-after"),
];
