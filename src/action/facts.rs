//! The unit of what is learned, in memory, on disk and in Redis.
//!
//! A fact is a few bytes that tie a key, such as a URL's digest, to a [`FactSubject`]. Thousands of links
//! that one rule denies share one subject, as does a form that is on every page.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::{Buf, BufMut};
use serde::{Deserialize, Serialize};

use super::digest::Digest;
use super::form::FormSignature;
use super::link::StoredLink;
use super::provenance::{Provenance, RulesInForce, StoredDecision};
use super::url_key::QueryNames;

/// Facts, grouped by subject.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Facts(BTreeMap<Digest, (Arc<FactSubject>, Vec<Fact>)>);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Fact {
    pub key: Digest,
    /// Which spelling of a URL, or which input of a form.
    pub detail: u16,
    /// When a page last said so, in Unix seconds.
    pub seen: u32,
}

/// What facts are about.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct FactSubject {
    /// Of the other fields.
    pub id: Digest,
    pub kind: SubjectKind,
    /// Whether forgetting it could let something through.
    pub restricts: bool,
    pub provenance: Arc<Provenance>,
}

#[derive(Debug, PartialEq, Hash, Serialize, Deserialize)]
pub(super) enum SubjectKind {
    Link(StoredLink),
    /// With the decision on playing it.
    Media(StoredDecision),
    Form(FormSignature),
    /// The names in the query of some link or form at a path.
    Query(QueryNames),
    /// A URL that looks like a POST form's fields, and that the site itself shows or links to.
    Readable,
    /// A page that was learned to its end, under the interest with this digest.
    Page(Digest),
}

impl Facts {
    /// The layout of [`Self::encode`], and the meaning of keys and subjects. Facts of another version
    /// are dropped, so raise it with any change to how they are derived.
    pub const VERSION: u8 = 2;

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Appends them to `out`.
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.put_u8(Self::VERSION);
        for (subject, facts) in self.groups() {
            let json = serde_json::to_vec(subject).unwrap_or_default();
            out.put_u32_le(json.len() as u32);
            out.put_slice(&json);
            out.put_u32_le(facts.len() as u32);
            for fact in facts {
                out.put_u64_le(fact.key.0);
                out.put_u16_le(fact.detail);
                out.put_u32_le(fact.seen);
            }
        }
    }

    /// `None` if they are damaged, or of another version.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (mut bytes, mut facts) = (bytes.strip_prefix(&[Self::VERSION])?, Self::default());
        while !bytes.is_empty() {
            let length = bytes.try_get_u32_le().ok()? as usize;
            let group = facts.about(&serde_json::from_slice(bytes.split_off(..length)?).ok()?);
            for _ in 0..bytes.try_get_u32_le().ok()? {
                let (key, detail) = (Digest(bytes.try_get_u64_le().ok()?), bytes.try_get_u16_le().ok()?);
                group.push(Fact { key, detail, seen: bytes.try_get_u32_le().ok()? });
            }
        }
        Some(facts)
    }

    /// Roughly the bytes that they take, in memory or encoded.
    pub(crate) fn weight(&self) -> usize {
        self.groups().map(|(subject, facts)| subject.weight() + size_of_val(facts)).sum()
    }

    pub(super) fn add(&mut self, subject: &Arc<FactSubject>, key: Digest, detail: u16) {
        self.about(subject).push(Fact { key, detail, seen: 0 });
    }

    pub(super) fn about(&mut self, subject: &Arc<FactSubject>) -> &mut Vec<Fact> {
        &mut self.0.entry(subject.id).or_insert_with(|| (subject.clone(), Vec::new())).1
    }

    pub(super) fn groups(&self) -> impl Iterator<Item = (&Arc<FactSubject>, &[Fact])> {
        self.0.values().map(|(subject, facts)| (subject, &**facts))
    }

    /// Splits them into parts that weigh about `weight` each.
    pub(super) fn into_batches(self, weight: usize) -> impl Iterator<Item = Self> {
        let mut groups: Vec<_> = self.0.into_values().collect();
        std::iter::from_fn(move || {
            let (mut batch, mut room) = (Self::default(), weight);
            while room > 0
                && let Some((subject, facts)) = groups.last_mut()
            {
                let part = facts.split_off(facts.len().saturating_sub(room.div_ceil(size_of::<Fact>())));
                room = room.saturating_sub(subject.weight() + size_of_val(&*part));
                *batch.about(subject) = part;
                groups.pop_if(|(_, facts)| facts.is_empty());
            }
            (!batch.is_empty()).then_some(batch)
        })
    }

    pub(super) fn digest(&self) -> Digest {
        let of_group = |digest: Digest, (subject, facts): (&Arc<FactSubject>, &[Fact])| {
            let of_fact =
                |digest: Digest, fact: &Fact| digest.with(Digest(fact.key.0 ^ u64::from(fact.detail)));
            facts.iter().fold(digest.with(subject.id), of_fact)
        };
        self.groups().fold(Digest::default(), of_group)
    }
}

impl FactSubject {
    /// `rules` are those that its decisions come from, if it has any.
    pub fn new(kind: SubjectKind, restricts: bool, rules: Option<&RulesInForce>) -> Arc<Self> {
        let provenance = rules.map(|rules| rules.provenance.clone()).unwrap_or_default();
        Arc::new(Self {
            id: Digest::of_value(&(&kind, restricts, provenance.id)),
            kind,
            restricts,
            provenance,
        })
    }

    /// Subjects of one kind that one rule restricts share their room.
    pub fn group(&self) -> (u8, Option<Digest>) {
        match &self.kind {
            SubjectKind::Link(link) => (0, link.decisions().find_map(StoredDecision::restricted_by)),
            SubjectKind::Media(play) => (1, play.restricted_by()),
            SubjectKind::Form(form) => (2, form.decisions().find_map(StoredDecision::restricted_by)),
            SubjectKind::Query(_) => (3, None),
            SubjectKind::Readable => (4, None),
            SubjectKind::Page(_) => (5, None),
        }
    }

    /// Roughly the bytes that it takes as JSON, which is more than in memory.
    pub fn weight(&self) -> usize {
        let parts = match &self.kind {
            SubjectKind::Form(form) => 160 * form.inputs.len(),
            SubjectKind::Query(names) => 21 * names.len(),
            _ => 0,
        };
        512 + parts + 70 * self.provenance.len()
    }
}
