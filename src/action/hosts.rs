//! Host names: which site answers for one, and telling a site's own URLs from other sites'.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Deserialize;

use super::digest::Digest;
use crate::header::without_port;

/// A host name, or `*.` and a name for everything below it. Lower case, in its ASCII form.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct HostPattern(String);

impl HostPattern {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for HostPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let trimmed = text.trim().trim_end_matches('.');
        let (wildcard, name) = trimmed.strip_prefix("*.").map_or(("", trimmed), |name| ("*.", name));
        match url::Host::parse(name) {
            Ok(host) if !name.contains('*') => Ok(Self(format!("{wildcard}{host}"))),
            _ => Err(format!(
                "`{text}` is not a host such as `shop.example` or `*.shop.example`, without scheme or port"
            )),
        }
    }
}

/// Site numbers by host. An exact name beats the longest wildcard, which beats a site without `hosts`.
#[derive(Debug, Default)]
pub struct SitesByHost {
    /// A wildcard is under its name with a leading dot.
    named: HashMap<String, usize>,
    any: Option<usize>,
}

impl SitesByHost {
    pub fn add(&mut self, site: usize, patterns: &[HostPattern]) -> Result<(), String> {
        if patterns.is_empty() && self.any.replace(site).is_some() {
            return Err("only one site can be without `hosts`".to_owned());
        }
        for HostPattern(pattern) in patterns {
            if self.insert(pattern, site).is_some_and(|earlier| earlier != site) {
                return Err(format!("`{pattern}` belongs to an earlier site"));
            }
        }
        Ok(())
    }

    /// `authority` is as a `Host` header has it.
    pub fn site(&self, authority: &str) -> Option<usize> {
        if self.named.is_empty() {
            return self.any;
        }
        let host = lower_case(without_port(authority));
        let parents = host.match_indices('.').map(|(dot, _)| &host[dot..]);
        [&*host].into_iter().chain(parents).find_map(|name| self.named.get(name)).copied().or(self.any)
    }

    fn insert(&mut self, pattern: &str, site: usize) -> Option<usize> {
        self.named.insert(pattern.trim_start_matches('*').to_owned(), site)
    }
}

/// The names that one site answers to. Sites use `www.` loosely, so each name counts with and without it.
#[derive(Debug, Clone, Default)]
pub struct Hosts {
    names: Arc<SitesByHost>,
    digest: Digest,
}

impl Hosts {
    pub fn new(patterns: &[String]) -> Self {
        let mut names = SitesByHost::default();
        for pattern in patterns.iter().map(|pattern| lower_case(without_port(pattern))) {
            let bare = without_www(&pattern);
            names.insert(bare, 0);
            names.insert(&format!("www.{}", bare.trim_start_matches("*.")), 0);
        }
        let digest = Digest(names.named.keys().fold(0, |all, name| all ^ Digest::of(name).0));
        Self { names: Arc::new(names), digest }
    }

    pub fn is_empty(&self) -> bool {
        self.names.named.is_empty()
    }

    /// Whether `host` is one of the configured names.
    pub fn contains(&self, host: &str) -> bool {
        self.names.site(host).is_some()
    }

    /// The path and query of an absolute `url`, if it is on the site that was reached as `current`.
    /// Ports do not count, since a proxy in front may change them.
    pub fn local_part<'u>(&self, url: &'u str, current: &str) -> Option<&'u str> {
        let (scheme, rest) = url.split_once("://")?;
        let (authority, local) = rest.split_at(rest.find(['/', '?', '#', '\\']).unwrap_or(rest.len()));
        let host = authority.rsplit_once('@').map_or(authority, |(_, host)| host);
        let web = scheme.eq_ignore_ascii_case("https") || scheme.eq_ignore_ascii_case("http");
        let [name, current] = [host, current].map(|host| without_www(without_port(host)));
        (web && (name.eq_ignore_ascii_case(current) || self.contains(host))).then_some(local)
    }

    pub(super) fn digest(&self) -> Digest {
        self.digest
    }
}

fn without_www(host: &str) -> &str {
    host.split_at_checked(4)
        .filter(|(start, _)| start.eq_ignore_ascii_case("www."))
        .map_or(host, |(_, rest)| rest)
}

fn lower_case(host: &str) -> Cow<'_, str> {
    if host.bytes().any(|byte| byte.is_ascii_uppercase()) {
        host.to_ascii_lowercase().into()
    } else {
        host.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(sites: &[&[&str]]) -> Result<SitesByHost, String> {
        let mut hosts = SitesByHost::default();
        for (site, names) in sites.iter().enumerate() {
            let patterns: Result<Vec<_>, _> = names.iter().map(|name| name.to_string().try_into()).collect();
            hosts.add(site, &patterns?)?;
        }
        Ok(hosts)
    }

    #[test]
    fn the_most_specific_pattern_wins() {
        let hosts =
            hosts(&[&["*.a.example"], &["*.b.a.example"], &["X.b.a.example", "[::1]", "bücher.example"]])
                .unwrap();
        assert_eq!(hosts.site("z.a.example"), Some(0));
        assert_eq!(hosts.site("deep.z.b.a.example:8443"), Some(1));
        assert_eq!(hosts.site("x.B.a.example.:80"), Some(2));
        assert_eq!(hosts.site("[::1]:80"), Some(2));
        assert_eq!(hosts.site("[::1]"), Some(2));
        assert_eq!(hosts.site("xn--bcher-kva.example"), Some(2));
        assert_eq!(hosts.site("a.example"), None);
        assert_eq!(hosts.site("evila.example"), None);
    }

    #[test]
    fn ambiguous_and_malformed_hosts_are_errors() {
        assert!(hosts(&[&[], &[]]).is_err());
        assert!(hosts(&[&["a.example"], &["A.example."]]).is_err());
        for name in ["https://a.example", "a.example:80", "*", "a.*.example", ""] {
            assert!(hosts(&[&[name]]).is_err(), "{name}");
        }
    }

    #[test]
    fn a_url_is_local_on_the_current_host_or_a_configured_one() {
        let hosts = Hosts::new(&["Shop.example".into(), "*.cdn.example".into(), "www.blog.example".into()]);
        for url in [
            "http://WWW.here.example:8080/a?b",
            "HTTPS://www.shop.example./a?b",
            "https://user@img.cdn.example/a?b",
            "https://www.cdn.example/a?b",
            "https://blog.example/a?b",
        ] {
            assert_eq!(hosts.local_part(url, "here.example"), Some("/a?b"), "{url}");
        }
        for url in ["https://other.example/", "https://shop.example@other.example/", "ftp://shop.example/"] {
            assert_eq!(hosts.local_part(url, "here.example"), None, "{url}");
        }
        assert_eq!(hosts.local_part("http://[::1]:81/a", "[::1]"), Some("/a"));
    }
}
