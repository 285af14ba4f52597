//! Which site answers for a host.

use std::borrow::Cow;

use foldhash::HashMap;
use serde::Deserialize;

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
pub struct Hosts {
    exact: HashMap<String, usize>,
    below: HashMap<String, usize>,
    any: Option<usize>,
}

impl Hosts {
    pub fn add(&mut self, site: usize, patterns: &[HostPattern]) -> Result<(), String> {
        if patterns.is_empty() && self.any.replace(site).is_some() {
            return Err("only one site can be without `hosts`".to_owned());
        }
        for HostPattern(pattern) in patterns {
            let earlier = match pattern.strip_prefix("*.") {
                Some(name) => self.below.insert(name.to_owned(), site),
                None => self.exact.insert(pattern.clone(), site),
            };
            if earlier.is_some_and(|earlier| earlier != site) {
                return Err(format!("`{pattern}` belongs to an earlier site"));
            }
        }
        Ok(())
    }

    /// `authority` is as a `Host` header has it.
    pub fn site(&self, authority: &str) -> Option<usize> {
        if self.exact.is_empty() && self.below.is_empty() {
            return self.any;
        }
        let host = host_of(authority);
        let mut parents = host.match_indices('.').filter_map(|(dot, _)| host.get(dot + 1..));
        self.exact
            .get(&*host)
            .or_else(|| parents.find_map(|parent| self.below.get(parent)))
            .copied()
            .or(self.any)
    }
}

fn host_of(authority: &str) -> Cow<'_, str> {
    let host = crate::header::without_port(authority);
    if host.bytes().any(|byte| byte.is_ascii_uppercase()) {
        host.to_ascii_lowercase().into()
    } else {
        host.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(sites: &[&[&str]]) -> Result<Hosts, String> {
        let mut hosts = Hosts::default();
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
}
