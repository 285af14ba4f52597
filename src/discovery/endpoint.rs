//! A URL at which a discovery file promises that something answers.

use std::ops::Range;

use crate::diagnostic::SpannedNode;

#[derive(Debug, Clone)]
pub struct ListedEndpoint {
    /// What the file calls it, such as "capability".
    pub(crate) role: &'static str,
    /// As written: possibly relative, or with `{placeholders}`.
    pub(crate) url: String,
    pub(crate) span: Option<Range<usize>>,
}

impl ListedEndpoint {
    /// The URL under `key` in each of `entries`.
    pub(super) fn each<'a>(
        role: &'static str,
        entries: impl IntoIterator<Item = &'a SpannedNode>,
        key: &str,
    ) -> Vec<Self> {
        let urls = entries.into_iter().filter_map(|entry| entry.text(key));
        urls.map(|(url, span)| Self { role, url: url.to_owned(), span: Some(span) }).collect()
    }
}

/// Where the metadata of `url` is, by RFC 8414 and RFC 9728: the well-known part goes before the path.
pub fn well_known(url: &str, name: &str) -> String {
    let after_scheme = url.find("://").map_or(0, |colon| colon + 3);
    let url = url.split(['?', '#']).next().unwrap_or_default();
    let path_start = url.get(after_scheme..).and_then(|rest| rest.find('/'));
    let (origin, path) = url.split_at(path_start.map_or(url.len(), |slash| after_scheme + slash));
    format!("{origin}/.well-known/{name}{}", path.trim_end_matches('/'))
}

pub const AUTHORIZATION_SERVER: &str = "oauth-authorization-server";
pub const PROTECTED_RESOURCE: &str = "oauth-protected-resource";
