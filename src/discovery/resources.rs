//! What `agenticweb.md` permits at each of the site's own URLs.

use std::collections::BTreeMap;

use http::HeaderValue;
use url::Url;

use super::agenticweb::{Agenticweb, Permissions};
use super::published::ascii;
use crate::action::{Hosts, Target};

/// The links and capabilities of `agenticweb.md`, by path.
#[derive(Debug, Clone, Default)]
pub struct Resources {
    /// Paths are decoded and have no trailing slash, so the root is empty.
    by_path: BTreeMap<String, Vec<(UrlCondition, Resource)>>,
    longest_path: usize,
}

impl Resources {
    /// An entry on one of `hosts`, or on the organization's website if there are none, holds whatever `Host` a
    /// request names. An entry on another host holds only for requests that name it.
    pub(crate) fn new(file: &Agenticweb, hosts: &[&str]) -> Self {
        let website = file.website.as_ref().and_then(Url::host_str).filter(|_| hosts.is_empty());
        let own = Hosts::new(&hosts.iter().copied().chain(website).map(str::to_owned).collect::<Vec<_>>());
        let mut merged = BTreeMap::<_, Permissions>::new();
        for entry in &file.entries {
            let Some((path, mut condition)) = locate(&entry.url) else { continue };
            condition.host.take_if(|host| own.contains(host));
            let held = merged.entry((path, condition)).or_insert(entry.permissions);
            *held = held.stricter(entry.permissions);
        }
        let mut resources = Self::default();
        // In reverse, narrower conditions come first.
        for ((path, condition), permissions) in merged.into_iter().rev() {
            resources.longest_path = resources.longest_path.max(path.len());
            resources.by_path.entry(path).or_default().push((condition, Resource::new(permissions)));
        }
        resources
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.by_path.is_empty()
    }

    /// The resource with the longest prefix, in whole segments, of a normalised and decoded `path`.
    pub(crate) fn at(&self, host: &str, path: &str, query: &str) -> Option<&Resource> {
        let path = path.trim_end_matches('/');
        let parents = path.rmatch_indices('/').map(|(slash, _)| &path[..slash]);
        let prefixes = [path].into_iter().chain(parents).filter(|prefix| prefix.len() <= self.longest_path);
        prefixes.filter_map(|prefix| self.by_path.get_key_value(prefix)).find_map(|(prefix, resources)| {
            let holds = |condition: &UrlCondition| condition.covers(host, prefix.len() == path.len(), query);
            resources.iter().find(|(condition, _)| holds(condition)).map(|(_, resource)| resource)
        })
    }

    /// The resources that cover a whole prefix of this site, shortest first.
    pub(super) fn prefixes(&self) -> impl Iterator<Item = (&str, &Resource)> {
        self.by_path.iter().filter_map(|(path, resources)| {
            let (_, resource) =
                resources.iter().find(|(condition, _)| *condition == UrlCondition::default())?;
            Some((path.as_str(), resource))
        })
    }
}

/// What is enforced and stated at a URL. Only an explicit `false` refuses; the signals include defaults.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Resource {
    pub(crate) read_refused: bool,
    pub(crate) training_refused: bool,
    pub(crate) writes_refused: bool,
    pub(crate) needs_confirmation: bool,
    pub(crate) no_store: bool,
    /// For the `Content-Usage` header.
    pub(crate) content_usage: HeaderValue,
    /// For the `Content-Signal` header.
    pub(crate) content_signal: HeaderValue,
}

impl Resource {
    fn new(stated: Permissions) -> Self {
        let read = stated.read.unwrap_or(true);
        let uses =
            [stated.train.unwrap_or(false), stated.cite.unwrap_or(true), stated.summarize.unwrap_or(true)];
        let words = |yes, no| uses.map(|allowed| if read && allowed { yes } else { no });
        let [train, search, input] = words("y", "n");
        let content_usage = ascii(format!("train-ai={train}, search={search}, ai-use={input}"));
        let [train, search, input] = words("yes", "no");
        let content_signal = ascii(format!("ai-train={train}, search={search}, ai-input={input}"));
        Self {
            read_refused: !read,
            training_refused: stated.train == Some(false),
            writes_refused: stated.execute == Some(false),
            needs_confirmation: stated.needs_confirmation,
            no_store: stated.cache == Some(false),
            content_usage,
            content_signal,
        }
    }
}

/// What an entry's URL asks of a request, beyond its path.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct UrlCondition {
    /// Set for a URL with a query or fragment, which names one page: `/?page_id=3` is not the whole site.
    parameters: Option<Vec<(String, String)>>,
    /// `None` for the site's own.
    host: Option<String>,
}

impl UrlCondition {
    fn covers(&self, host: &str, whole_path: bool, query: &str) -> bool {
        let is_sent = |(name, value): &(String, String)| {
            form_urlencoded::parse(query.as_bytes())
                .any(|(sent, sent_value)| sent == *name && sent_value == *value)
        };
        self.host.as_ref().is_none_or(|named| same_host(named, host))
            && self.parameters.as_ref().is_none_or(|parameters| whole_path && parameters.iter().all(is_sent))
    }
}

/// `None` for what is not a web address, such as `mailto:`.
fn locate(written: &str) -> Option<(String, UrlCondition)> {
    // What follows a `{placeholder}` varies, so the prefix ends at its segment.
    let fixed = match written.split_once('{') {
        Some((before, _)) => before.rsplit_once(['/', '?']).map_or(before, |(fixed, _)| fixed),
        None => written,
    };
    let relative = written.starts_with('/') && !written.starts_with("//");
    let url = Url::parse(&if relative { format!("http://site{fixed}") } else { fixed.to_owned() }).ok()?;
    let host = url.host_str().filter(|_| matches!(url.scheme(), "http" | "https" | "mcp" | "ws" | "wss"))?;
    let one_page = url.query().or(url.fragment()).is_some();
    let condition = UrlCondition {
        parameters: one_page.then(|| url.query_pairs().into_owned().collect()),
        host: (!relative).then(|| host.to_owned()),
    };
    Some((Target::new(url.path()).normal_path().trim_end_matches('/').to_owned(), condition))
}

fn same_host(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|host| host.strip_prefix("www.").unwrap_or(host).trim_end_matches('.'));
    a.eq_ignore_ascii_case(b)
}
