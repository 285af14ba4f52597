//! Facts by key, and choosing which to forget so that no kind of them can crowd out another.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use crate::action::digest::Digest;
use crate::action::facts::{Fact, FactSubject, SubjectKind};

/// A site's restrictions, or the rest of its facts. It is a tree because that grows without a pause or
/// a second copy, and keeps the facts of one key together.
#[derive(Debug, Default)]
pub struct FactTable {
    /// With when each was last seen.
    entries: BTreeMap<FactId, u32>,
    /// With how many entries name each.
    subjects: HashMap<Digest, (Arc<FactSubject>, usize)>,
    pub bytes: usize,
    /// How many entries are about links, media sources or forms.
    pub actions: usize,
    /// When the newest fact that went for lack of room had been seen.
    pub forgotten_until: u32,
    /// Where the next search for facts to forget begins.
    cursor: FactId,
}

/// Packed, since there are millions.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(Rust, packed(2))]
pub struct FactId {
    key: Digest,
    subject: Digest,
    detail: u16,
}

/// A fact that was looked up.
#[derive(Debug, Clone, Copy)]
pub(in crate::action) struct FoundFact<'t> {
    pub subject: &'t Arc<FactSubject>,
    pub detail: u16,
    pub seen: u32,
}

impl FactTable {
    pub(in crate::action) fn get(&self, key: Digest) -> impl Iterator<Item = FoundFact<'_>> {
        self.under(key).filter_map(|(entry, seen)| self.recall(entry, seen))
    }

    /// Every fact from `start` on, with where it is.
    pub(super) fn from(&self, start: FactId) -> impl Iterator<Item = (FactId, &Arc<FactSubject>, Fact)> {
        self.entries.range(start..).filter_map(|(&entry, &seen)| {
            let FoundFact { subject, detail, .. } = self.recall(entry, seen)?;
            Some((entry, subject, Fact { key: entry.key, detail, seen }))
        })
    }

    /// Adds or renews a fact. Returns when it had been seen before, if ever.
    pub(super) fn insert(&mut self, subject: &Arc<FactSubject>, fact: Fact) -> Option<u32> {
        let entry = FactId { key: fact.key, subject: subject.id, detail: fact.detail };
        let held = self.entries.len();
        let seen = self.entries.entry(entry).or_insert(fact.seen);
        let before = std::mem::replace(seen, fact.seen.max(*seen));
        if self.entries.len() == held {
            return Some(before);
        }
        let (subject, uses) = self.subjects.entry(subject.id).or_insert_with(|| (subject.clone(), 0));
        *uses += 1;
        self.bytes += ENTRY_BYTES + if *uses == 1 { subject.weight() } else { 0 };
        self.actions += usize::from(is_action(subject));
        None
    }

    /// Keeps the look-up of `key` quick. Returns how many facts that cost.
    pub fn thin_out(&mut self, key: Digest) -> usize {
        if self.under(key).nth(MAX_FACTS_PER_KEY).is_none() {
            return 0;
        }
        self.forget_some_of(self.under(key).collect()).len()
    }

    /// Forgets a quarter of a sample, which keeps the pause short. Returns how many facts went.
    pub fn make_room(&mut self) -> usize {
        let onwards = self.entries.range(self.cursor..).chain(self.entries.range(..self.cursor));
        let sample: Vec<_> = onwards.take(SAMPLE).map(|(&entry, &seen)| (entry, seen)).collect();
        self.cursor = sample.last().map(|last| last.0).unwrap_or_default();
        let forgotten = self.forget_some_of(sample);
        self.forgotten_until = forgotten.iter().map(|fact| fact.1).fold(self.forgotten_until, u32::max);
        forgotten.len()
    }

    /// The rules take turns at keeping a fact, each rule's subjects take turns, and a subject keeps its
    /// newest. The quarter whose turn comes last is removed.
    fn forget_some_of(&mut self, mut facts: Vec<(FactId, u32)>) -> Vec<(FactId, u32)> {
        facts.sort_unstable_by_key(|&(_, seen)| Reverse(seen));
        take_turns(&mut facts, |entry| entry.subject);
        take_turns(&mut facts, |entry| self.subjects.get(&{ entry.subject }).map(|held| held.0.group()));
        let forgotten = facts.split_off(facts.len() * 3 / 4);
        for &(entry, _) in &forgotten {
            self.entries.remove(&entry);
            let id = entry.subject;
            let Some((subject, uses)) = self.subjects.get_mut(&id) else { continue };
            *uses -= 1;
            self.bytes -= ENTRY_BYTES;
            self.actions -= usize::from(is_action(subject));
            if *uses == 0 {
                self.bytes -= subject.weight();
                self.subjects.remove(&id);
            }
        }
        forgotten
    }

    fn under(&self, key: Digest) -> impl Iterator<Item = (FactId, u32)> {
        let onwards = self.entries.range(FactId { key, ..FactId::default() }..);
        onwards.map(|(&entry, &seen)| (entry, seen)).take_while(move |(entry, _)| { entry.key } == key)
    }

    fn recall(&self, entry: FactId, seen: u32) -> Option<FoundFact<'_>> {
        Some(FoundFact { subject: &self.subjects.get(&{ entry.subject })?.0, detail: entry.detail, seen })
    }
}

/// Reorders `facts` as the first of each group, then the second of each, and so on.
fn take_turns<G: Eq + std::hash::Hash>(facts: &mut Vec<(FactId, u32)>, group: impl Fn(FactId) -> G) {
    let mut turns = HashMap::<G, u32>::default();
    let turn = |&fact: &(FactId, u32)| {
        (*turns.entry(group(fact.0)).and_modify(|turn| *turn += 1).or_default(), fact)
    };
    let mut in_turn: Vec<_> = facts.iter().map(turn).collect();
    in_turn.sort_by_key(|&(turn, _)| turn);
    *facts = in_turn.into_iter().map(|(_, fact)| fact).collect();
}

fn is_action(subject: &FactSubject) -> bool {
    matches!(subject.kind, SubjectKind::Link(_) | SubjectKind::Media(_) | SubjectKind::Form(_))
}

/// In a tree whose nodes are two thirds full.
const ENTRY_BYTES: usize = 42;
const MAX_FACTS_PER_KEY: usize = 2048;
const SAMPLE: usize = 4096;
