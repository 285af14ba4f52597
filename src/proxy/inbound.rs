//! Requests that no site should see, and one spelling for those that have several.

use http::header::{CONNECTION, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, COOKIE, HOST, REFERER};
use http::{HeaderName, HeaderValue, Method, Uri, Version};
use pingora::http::RequestHeader;
use pingora::protocols::http::ServerSession;

use super::failure::Failure;
use super::hop;
use crate::header::members;
use crate::pipeline::is_authority;

/// Leaves the request with a target that starts with `/`, its authority in `Host` and its cookies on one line.
pub fn normalise(session: &mut ServerSession) -> Result<(), Failure> {
    let head = session.req_header_mut();
    if head.method == Method::CONNECT {
        return Err(Failure::UnsupportedMethod);
    }
    if hop::has_other_transfer_coding(&head.headers) {
        return Err(Failure::UnsupportedTransferCoding);
    }
    normalise_address(head)?;
    if head.version == Version::HTTP_2
        && head.headers.get_all(COOKIE).iter().nth(1).is_some()
        && let Some(cookies) = hop::joined(head.headers.get_all(COOKIE), "; ")
    {
        let _ = head.insert_header(COOKIE, cookies);
    }
    let mut closes = false;
    for token in members(&head.headers, CONNECTION) {
        if JUDGED.iter().any(|name| token.eq_ignore_ascii_case(name.as_str())) {
            return Err(Failure::BadRequest("Connection names a header that belongs to the request."));
        }
        closes |= token.eq_ignore_ascii_case("close");
    }
    if closes {
        // Pingora reads only the first line of the header.
        session.set_keepalive(None);
    }
    Ok(())
}

/// The part of [`normalise`] that concerns the target and `Host`.
pub fn normalise_address(head: &mut RequestHeader) -> Result<(), Failure> {
    if head.uri.authority().is_some() || !head.raw_path().starts_with(b"/") {
        to_origin_form(head).ok_or(Failure::BadRequest("The request target must start with a slash."))?;
    }
    match head.headers.get(HOST) {
        Some(host) if is_authority(host.as_bytes()) => {}
        None if head.version == Version::HTTP_10 => {}
        _ => return Err(Failure::BadRequest("The Host header is missing or malformed.")),
    }
    Ok(())
}

/// For HTTP/2 and for `GET http://host/path`. Pingora would show any other target as `/` and forward it as it came.
fn to_origin_form(head: &mut RequestHeader) -> Option<()> {
    let asks_about_server = head.raw_path() == b"*";
    let uri = match head.uri.authority() {
        Some(_) => head.uri.clone(),
        None if asks_about_server => Uri::from_static("*"),
        None => Uri::try_from(head.raw_path()).ok().filter(|uri| uri.scheme().is_some())?,
    };
    if let Some(authority) = uri.authority() {
        head.insert_header(HOST, HeaderValue::from_str(authority.as_str()).ok()?).ok()?;
    }
    let target = match uri.query() {
        Some(query) => format!("{}?{query}", uri.path()),
        None => uri.path().to_owned(),
    };
    head.set_raw_path(target.as_bytes()).ok()?;
    (target.starts_with('/') || asks_about_server && head.method == Method::OPTIONS).then_some(())
}

/// Dropping these as hop-by-hop would give the origin another request than the one that was judged.
static JUDGED: [HeaderName; 6] = [HOST, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, COOKIE, REFERER];
