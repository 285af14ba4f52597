//! The pages that people see: the chat, the consent page, their logins and a confirmation.

use std::sync::LazyLock;

use bytes::Bytes;
use http::header::{self, HeaderValue};
use http::{Method, Request, Response, StatusCode};
use serde::Serialize;
use serde_json::json;

use super::error::ConciergeError;
use super::wire;
use crate::approval::is_same_origin;
use crate::html::Templates;

/// Whether the request is the page's own form, rather than a look at the page.
pub fn is_submission(request: &Request<Bytes>, base_url: &str) -> Result<bool, ConciergeError> {
    match *request.method() {
        Method::GET | Method::HEAD => Ok(false),
        Method::POST if is_same_origin(request.headers(), request.uri(), Some(base_url)) => Ok(true),
        Method::POST => Err(ConciergeError::CrossOrigin),
        _ => Err(ConciergeError::Method("GET, HEAD, POST")),
    }
}

pub fn show(status: StatusCode, template: &str, values: impl Serialize) -> Response<Bytes> {
    TEMPLATES.respond(status, template, values)
}

/// A heading, a sentence and perhaps a link, as its text and URL.
pub fn notice(status: StatusCode, title: &str, text: &str, link: Option<(&str, &str)>) -> Response<Bytes> {
    show(status, "message.html", json!({ "title": title, "text": text, "link": link }))
}

pub fn error(error: ConciergeError) -> Response<Bytes> {
    let mut response = notice(error.status_and_code().0, "That did not work", &error.to_string(), None);
    response.headers_mut().extend(wire::error_header(error));
    response
}

pub fn redirect(location: &str) -> Response<Bytes> {
    let mut response = notice(StatusCode::SEE_OTHER, "Moving on", "", Some(("Continue", location)));
    response
        .headers_mut()
        .extend(HeaderValue::try_from(location).map(|location| (header::LOCATION, location)));
    response
}

static TEMPLATES: LazyLock<Templates> = LazyLock::new(|| {
    Templates::new(&[
        ("chat.html", include_str!("chat.html")),
        ("code.html", include_str!("code.html")),
        ("confirm.html", include_str!("confirm.html")),
        ("consent.html", include_str!("consent.html")),
        ("logins.html", include_str!("logins.html")),
    ])
});
