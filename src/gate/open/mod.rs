//! The requests that the policy does not govern: the operator's `open` prefixes, and the listed APIs.

mod bypass;
mod operations;

use std::sync::Arc;

use arc_swap::ArcSwap;
use http::Method;
use serde::Deserialize;

use self::operations::OperationTree;
use super::{Gate, Request};
use crate::action::{BodyFormat, Hosts, Target};
use crate::discovery::{ApiDocument, ApiListing, ApiListings, ApiOperation, DiscoveryFile};
use crate::policy::{Api, Policy};

impl Gate {
    /// Opens what the policy's `api`, `agent.txt` and `agents.json` lead to, as far as their documents
    /// have been `read`. Returns every document that they lead to, read or not.
    pub(crate) fn open_apis(&self, read: &ApiListings) -> Vec<ApiDocument> {
        let files = [DiscoveryFile::AgentTxt, DiscoveryFile::AgentsJson].map(ApiDocument::of_file);
        let mut all = listed_in(&self.policy.api, &self.hosts);
        all.documents.extend(files.into_iter().flatten());
        let all = follow(all, read, &self.hosts);
        self.open.operations.store(Arc::new(OperationTree::new(all.operations)));
        all.documents
    }

    pub(crate) fn open_prefixes(&self) -> &[OpenPrefix] {
        &self.open.prefixes
    }

    /// What one API opens on this site, as far as its documents have been `read`. The result also lists those
    /// documents: read the missing ones with [`ApiDocument::read`], and ask again until none is new.
    pub(crate) fn opened_by(&self, api: &Api, read: &ApiListings) -> ApiListing {
        follow(listed_in(std::slice::from_ref(api), &self.hosts), read, &self.hosts)
    }
}

fn listed_in(apis: &[Api], hosts: &Hosts) -> ApiListing {
    let mut all = ApiListing::default();
    for listing in apis.iter().map(ApiListing::of_api) {
        // Without `hosts` any host may be this site, but `https://api.example/` is surely not its home page.
        let presumed = |operation: ApiOperation| match hosts.is_empty() && operation.path != "/" {
            true => ApiOperation { host: None, ..operation },
            false => operation,
        };
        all.operations.extend(listing.operations.into_iter().map(presumed));
        all.documents.extend(listing.documents);
    }
    all
}

/// Adds what the documents name, and keeps what may be on this site. An operation keeps its host only if
/// the site's names are not known, and then holds for requests that name that host.
fn follow(start: ApiListing, read: &ApiListings, hosts: &Hosts) -> ApiListing {
    // A document that is generated behind a proxy often names the address that the application listens on.
    let is_own = |host: &str| hosts.contains(host) || matches!(host, "localhost" | "127.0.0.1" | "[::1]");
    let may_be_own = |host: &Option<String>| hosts.is_empty() || host.as_deref().is_none_or(is_own);
    let (mut all, mut queue) =
        (ApiListing { operations: start.operations, documents: Vec::new() }, start.documents);
    queue.reverse();
    while let Some(document) = queue.pop().filter(|_| all.documents.len() < MAX_DOCUMENTS) {
        if may_be_own(&document.host) && !all.documents.contains(&document) {
            if let Some(listing) = read.get(&document) {
                all.operations.extend_from_slice(&listing.operations);
                queue.extend_from_slice(&listing.documents);
            }
            all.documents.push(document);
        }
    }
    all.operations.retain(|operation| may_be_own(&operation.host));
    all.operations.iter_mut().for_each(|operation| drop(operation.host.take_if(|host| is_own(host))));
    let mut seen = foldhash::HashSet::default();
    all.operations.retain(|operation| seen.insert((operation.to_string(), operation.host.clone())));
    all
}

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
pub(super) struct OpenRequests {
    prefixes: Vec<OpenPrefix>,
    /// Replaced whenever a document has been read anew.
    operations: ArcSwap<OperationTree>,
}

impl OpenRequests {
    pub fn new(policy: &Policy, prefixes: &[OpenPrefix], hosts: &Hosts) -> Self {
        let listed = follow(listed_in(&policy.api, hosts), &ApiListings::new(), hosts);
        Self {
            prefixes: prefixes.to_vec(),
            operations: ArcSwap::from_pointee(OperationTree::new(listed.operations)),
        }
    }

    /// Whether the request is an operation of a listed API, however the origin reads its path.
    pub fn lists(&self, method: &Method, host: &str, target: &Target<'_>) -> bool {
        self.operations.load().contains(method, host, target)
    }

    /// Whether the body cannot matter. At a listed API it does only if it may be a restricted form's.
    pub fn spares_body(&self, request: &Request<'_>, target: &Target<'_>) -> bool {
        let is_form = || BodyFormat::of(&request.head.headers).is_form();
        self.has(target) || self.lists(&request.head.method, request.host, target) && !is_form()
    }

    /// Whether `target` is under an `open` prefix, however the origin reads it.
    pub fn has(&self, target: &Target<'_>) -> bool {
        let is_prefix = |prefix: &OpenPrefix| {
            let as_sent = !prefix.0.is_ascii() || prefix.covers(target.path);
            as_sent && target.normal_paths().all(|path| prefix.covers(path))
        };
        self.prefixes.iter().any(is_prefix)
    }
}

/// Whether it is one of the files that tell an agent what it may do.
pub fn is_discovery_file(target: &Target<'_>) -> bool {
    target.query.is_none() && (target.path == "/robots.txt" || DiscoveryFile::at_path(target.path).is_some())
}

const MAX_DOCUMENTS: usize = 64;
