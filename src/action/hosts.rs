//! Telling the site's own URLs from other sites'.

use std::sync::Arc;

use crate::header::without_port;

/// The names a site answers to. `*.example.com` stands for any subdomain.
#[derive(Debug, Clone, Default)]
pub struct Hosts(Arc<[String]>);

impl Hosts {
    pub fn new(names: &[String]) -> Self {
        Self(names.iter().map(|name| bare_name(name).to_ascii_lowercase()).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `host` is one of the configured names.
    pub fn contains(&self, host: &str) -> bool {
        let host = bare_name(host).as_bytes();
        self.0.iter().any(|name| match name.strip_prefix('*') {
            Some(suffix) => {
                let start = host.len().saturating_sub(suffix.len());
                host[start..].eq_ignore_ascii_case(suffix.as_bytes())
            }
            None => host.eq_ignore_ascii_case(name.as_bytes()),
        })
    }

    /// The path and query of an absolute `url`, if it is on the site that was reached as `current`.
    pub fn local_part<'u>(&self, url: &'u str, current: &str) -> Option<&'u str> {
        let (scheme, rest) = url.split_once("://")?;
        let (authority, local) = rest.split_at(rest.find(['/', '?', '#', '\\']).unwrap_or(rest.len()));
        let host = authority.rsplit_once('@').map_or(authority, |(_, host)| host);
        let web = scheme.eq_ignore_ascii_case("https") || scheme.eq_ignore_ascii_case("http");
        let ours = bare_name(host).eq_ignore_ascii_case(bare_name(current)) || self.contains(host);
        (web && ours).then_some(local)
    }
}

/// Without the port, which a proxy in front may change, or `www.`, which sites use loosely.
fn bare_name(host: &str) -> &str {
    let name = without_port(host);
    name.strip_prefix("www.").unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_local_on_the_current_host_or_a_configured_one() {
        let hosts = Hosts::new(&["Shop.example".into(), "*.cdn.example".into()]);
        for url in [
            "http://here.example:8080/a?b",
            "HTTPS://www.shop.example./a?b",
            "https://user@img.cdn.example/a?b",
        ] {
            assert_eq!(hosts.local_part(url, "here.example"), Some("/a?b"), "{url}");
        }
        for url in ["https://other.example/", "https://shop.example@other.example/", "ftp://shop.example/"] {
            assert_eq!(hosts.local_part(url, "here.example"), None, "{url}");
        }
        assert_eq!(hosts.local_part("http://[::1]:81/a", "[::1]"), Some("/a"));
    }
}
