//! The latest refusals and unmatched writes of a site.

use std::collections::VecDeque;

use hashlink::LruCache;
use jiff::Timestamp;

use super::{RequestId, clip};
use crate::gate::Refusal;
use crate::identity::Agent;
use crate::path_pattern::names_a_record;

pub(super) struct RecentRequests {
    refusals: VecDeque<RefusedRequest>,
    /// By method and path.
    writes: LruCache<(String, String), UnmatchedWrite>,
}

impl RecentRequests {
    pub(super) fn new() -> Self {
        Self { refusals: VecDeque::new(), writes: LruCache::new(MAX_WRITES) }
    }

    pub(super) fn add_refusal(&mut self, refused: RefusedRequest) {
        self.refusals.truncate(MAX_REFUSALS - 1);
        self.refusals.push_front(refused);
    }

    /// Newest first.
    pub(super) fn refusals(&self) -> Vec<RefusedRequest> {
        self.refusals.iter().cloned().collect()
    }

    pub(super) fn add_write(&mut self, mut write: UnmatchedWrite) {
        let key = (write.method.clone(), write.path.clone());
        write.count += self.writes.get(&key).map_or(0, |earlier| earlier.count);
        self.writes.insert(key, write);
    }

    /// Most frequent first.
    pub(super) fn writes(&self) -> Vec<UnmatchedWrite> {
        let mut writes: Vec<_> = self.writes.iter().rev().map(|(_, write)| write.clone()).collect();
        writes.sort_by_key(|write| std::cmp::Reverse(write.count));
        writes
    }
}

/// A request that was refused, or that would have been but for shadow mode.
#[derive(Debug, Clone)]
pub struct RefusedRequest {
    pub id: RequestId,
    pub time: Timestamp,
    pub agent: Agent,
    pub method: String,
    pub path: String,
    pub refusal: Refusal,
    pub selector: Option<String>,
    pub shadow: bool,
}

/// Agents' writes to one route that matched no form and no declared route.
#[derive(Debug, Clone)]
pub struct UnmatchedWrite {
    pub method: String,
    /// With `{id}` for each segment that looks like one.
    pub path: String,
    /// The field names of the latest one; never their values.
    pub fields: Vec<String>,
    pub latest: Timestamp,
    pub count: u64,
}

impl UnmatchedWrite {
    pub(super) fn new<'a>(
        method: &str,
        path: &str,
        fields: impl IntoIterator<Item = &'a str>,
        now: Timestamp,
    ) -> Self {
        let segments = path.split('/').map(|segment| if names_a_record(segment) { "{id}" } else { segment });
        let names = fields.into_iter().take(MAX_FIELDS).map(|name| clip(name, MAX_FIELD_BYTES).to_owned());
        Self {
            method: method.to_owned(),
            path: segments.collect::<Vec<_>>().join("/"),
            fields: names.collect(),
            latest: now,
            count: 1,
        }
    }
}

const MAX_REFUSALS: usize = 200;
const MAX_WRITES: usize = 100;
const MAX_FIELDS: usize = 16;
const MAX_FIELD_BYTES: usize = 64;
