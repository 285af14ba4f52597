//! The URLs that the policy does not govern.

use serde::Deserialize;

use crate::action::{Hosts, Target};
use crate::discovery::DiscoveryFile;
use crate::policy::Policy;

/// One entry of a site's `open`. It covers whole segments: `/api` is not a prefix of `/apiary`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct OpenPrefix(String);

impl TryFrom<String> for OpenPrefix {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let prefix = written.trim();
        if !prefix.starts_with('/') || prefix.contains(['?', '#', '*', '{']) {
            return Err(format!("`{prefix}` is not a path prefix such as `/api/`"));
        }
        Ok(Self(Target::new(prefix).normal_path().to_owned()))
    }
}

impl OpenPrefix {
    fn covers(&self, path: &str) -> bool {
        let rest = path.strip_prefix(&self.0);
        rest.is_some_and(|rest| self.0.ends_with('/') || rest.is_empty() || rest.starts_with('/'))
    }
}

#[derive(Debug)]
pub(super) struct Open {
    prefixes: Vec<OpenPrefix>,
    /// The paths and queries of the policy's `api`.
    endpoints: Vec<String>,
}

impl Open {
    pub fn new(policy: &Policy, prefixes: &[OpenPrefix], hosts: &Hosts) -> Self {
        let local = |endpoint: &str| {
            if endpoint.starts_with('/') && !endpoint.starts_with("//") {
                return Some(endpoint.to_owned());
            }
            let url = url::Url::parse(endpoint).ok()?;
            // Without `hosts` any host may be this site, but `https://api.example/` is surely not its home page.
            let ours = hosts.contains(url.host_str()?) || hosts.is_empty() && url.path() != "/";
            ours.then(|| url[url::Position::BeforePath..url::Position::AfterQuery].to_owned())
        };
        let endpoints = policy.api.iter().filter_map(|api| local(api.endpoint.trim())).collect();
        Self { prefixes: prefixes.to_vec(), endpoints }
    }

    /// Whether `target` is open however the origin reads it.
    pub fn has(&self, target: &Target<'_>) -> bool {
        let is_endpoint = |endpoint: &String| match endpoint.split_once('?') {
            Some((path, query)) => path == target.path && Some(query) == target.query,
            None => endpoint == target.path && target.query.is_none(),
        };
        self.endpoints.iter().any(is_endpoint) || self.has_prefix_of(target)
    }

    pub fn has_prefix_of(&self, target: &Target<'_>) -> bool {
        let is_prefix = |prefix: &OpenPrefix| {
            let as_sent = !prefix.0.is_ascii() || prefix.covers(target.path);
            as_sent && target.normal_paths().all(|path| prefix.covers(path))
        };
        self.prefixes.iter().any(is_prefix)
    }
}

/// Whether it is one of the files that tell an agent what it may do.
pub(super) fn is_discovery_file(target: &Target<'_>) -> bool {
    target.query.is_none() && (target.path == "/robots.txt" || DiscoveryFile::at_path(target.path).is_some())
}
