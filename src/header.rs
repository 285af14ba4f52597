//! Header syntax that several layers read.

use http::header::{AsHeaderName, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderMap, StatusCode, Uri};

/// The members of a comma-separated header, over all its lines. One that is not UTF-8 is `"\u{fffd}"`.
pub fn members(headers: &HeaderMap, name: impl AsHeaderName) -> impl Iterator<Item = &str> {
    let members =
        headers.get_all(name).into_iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b','));
    members
        .map(|member| str::from_utf8(member.trim_ascii()).unwrap_or("\u{fffd}"))
        .filter(|member| !member.is_empty())
}

/// What comes before a header's parameters, in lower case. PHP ends it at a comma or a space too.
pub fn essence(header: &[u8]) -> String {
    let mut pieces = header.trim_ascii().split(|byte| b";, \t".contains(byte));
    String::from_utf8_lossy(pieces.next().unwrap_or_default()).to_ascii_lowercase()
}

/// The [`essence`] of `Content-Type`. Empty if there is none.
pub fn media_type(headers: &HeaderMap) -> String {
    headers.get(CONTENT_TYPE).map(|value| essence(value.as_bytes())).unwrap_or_default()
}

pub fn content_length(headers: &HeaderMap) -> Option<usize> {
    headers.get(CONTENT_LENGTH)?.to_str().ok()?.parse().ok()
}

pub fn path_and_query(uri: &Uri) -> &str {
    uri.path_and_query().map_or("/", |target| target.as_str())
}

/// The host in a `host:port`, without the dot that may end a name.
pub fn without_port(authority: &str) -> &str {
    let host = match authority.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => host,
        _ => authority,
    };
    host.trim_end_matches('.')
}

pub fn has_body(status: StatusCode) -> bool {
    !status.is_informational() && !matches!(status, StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED)
}
