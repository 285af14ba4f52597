//! Header syntax that several layers read.

use http::header::AsHeaderName;
use http::{HeaderMap, StatusCode};

/// The members of a comma-separated header, over all its lines. One that is not UTF-8 is `"\u{fffd}"`.
pub fn members(headers: &HeaderMap, name: impl AsHeaderName) -> impl Iterator<Item = &str> {
    let members =
        headers.get_all(name).into_iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b','));
    members
        .map(|member| str::from_utf8(member.trim_ascii()).unwrap_or("\u{fffd}"))
        .filter(|member| !member.is_empty())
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
