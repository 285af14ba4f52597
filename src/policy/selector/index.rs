//! Finds the few compounds that an element might match, however many there are.

use aho_corasick::AhoCorasick;
use foldhash::HashMap;
use smallvec::SmallVec;

use super::element::{Element, without_prefix};
use super::shape::Compound;

/// Files each compound under one thing that a matching element must have.
#[derive(Debug, Default)]
pub(super) struct Index {
    tags: HashMap<String, BucketId>,
    attributes: HashMap<String, ByAttribute>,
    buckets: usize,
}

#[derive(Debug, Default)]
struct ByAttribute {
    present: Option<BucketId>,
    pieces: Vec<(String, BucketId)>,
    searcher: Option<AhoCorasick>,
}

pub(super) type BucketId = usize;

/// The bucket of the compounds that require nothing.
const ANY: BucketId = 0;

impl Index {
    /// The buckets that `compound` belongs in.
    pub fn file(&mut self, compound: &Compound) -> SmallVec<[BucketId; 1]> {
        let mut fresh = || {
            self.buckets += 1;
            self.buckets
        };
        match compound.rarest_attribute() {
            Some((name, piece)) => {
                let entry = self.attributes.entry(without_prefix(name).to_owned()).or_default();
                if piece.is_empty() {
                    return [*entry.present.get_or_insert_with(fresh)].into();
                }
                let bucket = fresh();
                entry.pieces.push((piece.clone(), bucket));
                [bucket].into()
            }
            None if compound.tags.is_empty() => [ANY].into(),
            None => {
                let tags = compound.tags.iter();
                tags.map(|tag| *self.tags.entry(tag.clone()).or_insert_with(&mut fresh)).collect()
            }
        }
    }

    /// Called once every compound is filed.
    pub fn seal(&mut self) {
        for entry in self.attributes.values_mut().filter(|entry| entry.pieces.len() > FEW_PIECES) {
            let pieces = entry.pieces.iter().map(|(piece, _)| piece);
            entry.searcher = AhoCorasick::builder().ascii_case_insensitive(true).build(pieces).ok();
        }
    }

    /// The buckets that hold every compound `element` matches, each once.
    pub fn buckets_of(&self, element: &impl Element) -> SmallVec<[BucketId; 16]> {
        let mut buckets = SmallVec::new();
        buckets.push(ANY);
        buckets.extend(look_up(&self.tags, element.name()).copied());
        for (name, value) in element.attributes() {
            let Some(entry) = look_up(&self.attributes, without_prefix(name)) else { continue };
            buckets.extend(entry.present);
            match &entry.searcher {
                Some(searcher) => {
                    let found = searcher.find_overlapping_iter(value);
                    buckets.extend(found.map(|found| entry.pieces[found.pattern().as_usize()].1));
                }
                None => buckets.extend(entry.pieces.iter().map(|(_, bucket)| *bucket)),
            }
        }
        buckets.sort_unstable();
        buckets.dedup();
        buckets
    }
}

/// SVG has names in mixed case.
fn look_up<'a, T>(map: &'a HashMap<String, T>, name: &str) -> Option<&'a T> {
    if name.bytes().any(|byte| byte.is_ascii_uppercase()) {
        map.get(&name.to_ascii_lowercase())
    } else {
        map.get(name)
    }
}

/// Trying this many selectors is quicker than searching a value for them.
const FEW_PIECES: usize = 2;
