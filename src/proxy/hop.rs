//! Headers that belong to one connection, and are not passed to the next.

use http::header::{CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING, UPGRADE};
use http::{HeaderMap, HeaderName, HeaderValue, Version};
use pingora::http::{IntoCaseHeaderName, RequestHeader, ResponseHeader};
use smallvec::SmallVec;

use crate::header::members;

pub fn is_hop_by_hop(name: &HeaderName) -> bool {
    matches!(
        name.as_str(),
        "connection"
            | "keep-alive"
            | "proxy-connection"
            | "proxy-authenticate"
            | "proxy-authorization"
            | "te"
            | "trailer"
            | "transfer-encoding"
            | "upgrade"
            | "http2-settings"
    )
}

/// The other headers that `Connection` claims for this hop.
pub fn nominated(headers: &HeaderMap) -> SmallVec<[HeaderName; 2]> {
    members(headers, CONNECTION)
        .filter(|token| !token.eq_ignore_ascii_case("keep-alive") && !token.eq_ignore_ascii_case("close"))
        .filter_map(|token| HeaderName::try_from(token).ok())
        .filter(|name| !is_hop_by_hop(name))
        .collect()
}

/// Readies an origin's response head for the client.
pub fn strip(head: &mut ResponseHeader) {
    let mut names = nominated(&head.headers);
    // `Connection` is overwritten when the head is sent.
    names.extend(head.headers.keys().filter(|&name| name != CONNECTION && is_hop_by_hop(name)).cloned());
    for name in names {
        head.remove_header(&name);
    }
    if let Some(length) = repeated_length(&head.headers) {
        set(head, CONTENT_LENGTH, length);
    }
}

/// Whether the body has a transfer coding besides `chunked`, which a recipient would misread once it is reframed.
pub fn has_other_transfer_coding(headers: &HeaderMap) -> bool {
    members(headers, TRANSFER_ENCODING)
        .enumerate()
        .any(|(place, token)| place > 0 || !token.eq_ignore_ascii_case("chunked"))
}

pub fn wants_websocket(head: &RequestHeader) -> bool {
    head.version == Version::HTTP_11
        && members(&head.headers, UPGRADE).any(|token| token.eq_ignore_ascii_case("websocket"))
}

pub fn content_length(headers: &HeaderMap) -> Option<usize> {
    let first = headers.get(CONTENT_LENGTH)?.as_bytes().split(|&byte| byte == b',').next()?;
    str::from_utf8(first.trim_ascii()).ok()?.parse().ok()
}

/// The one value of a `Content-Length` that says it several times, which many recipients reject.
fn repeated_length(headers: &HeaderMap) -> Option<HeaderValue> {
    members(headers, CONTENT_LENGTH).nth(1)?.try_into().ok()
}

/// Sets a response header. Only a malformed name could fail, and names here are constants.
pub fn set(head: &mut ResponseHeader, name: impl IntoCaseHeaderName, value: HeaderValue) {
    let _ = head.insert_header(name, value);
}

/// Several lines of a header as one.
pub fn joined<'a>(lines: impl IntoIterator<Item = &'a HeaderValue>, separator: &str) -> Option<HeaderValue> {
    let lines: SmallVec<[&[u8]; 4]> = lines.into_iter().map(HeaderValue::as_bytes).collect();
    HeaderValue::from_maybe_shared(bytes::Bytes::from(lines.join(separator.as_bytes())))
        .ok()
        .filter(|_| !lines.is_empty())
}
