//! The URL that an audit is pointed at.

use url::{Host, Url};

use crate::diagnostic::quote;

/// A site's address as people type it: without a scheme, it is `https` unless it is an IP address or local.
pub fn parse_address(text: &str) -> Result<Url, String> {
    let text = text.trim();
    let with_scheme = |scheme: &str| Url::parse(&format!("{scheme}://{text}"));
    let url = match with_scheme("http") {
        _ if text.contains("://") => Url::parse(text),
        Ok(url) if is_internal(&url) => Ok(url),
        _ => with_scheme("https"),
    };
    match url {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err(format!("{} is not an http or https URL", quote(text))),
    }
}

/// Whether `url` names a machine or a container, and so says nothing of the site's public name.
pub fn is_internal(url: &Url) -> bool {
    url.domain().is_none_or(|name| !name.contains('.')) || is_this_machine(url)
}

/// `url`'s path and query, on the scheme, host and port of `origin`.
pub fn moved_to(origin: &Url, url: &Url) -> Url {
    let mut moved = origin.clone();
    moved.set_path(url.path());
    moved.set_query(url.query());
    moved
}

pub fn is_this_machine(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
