//! Header syntax that several layers read.

use http::HeaderMap;
use http::header::AsHeaderName;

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
    split_port(authority).map_or(authority, |(host, _)| host).trim_end_matches('.')
}

pub fn port_of(authority: &str) -> Option<u16> {
    split_port(authority)?.1.parse().ok()
}

fn split_port(authority: &str) -> Option<(&str, &str)> {
    authority.rsplit_once(':').filter(|(_, port)| !port.ends_with(']'))
}
