//! Tells from the raw bytes of a start tag that no selector can match it, as is so for most of a page.

use aho_corasick::AhoCorasick;

use super::shape::Compound;
use crate::dom::scan::{Block, is};
use crate::dom::{ElementRef, Name, RawAttribute};

/// Up to here, a vectorised search for each piece beats one automaton for all.
const FEW_PIECES: usize = 8;
/// What markup is mostly made of, the commonest first.
const COMMON_BYTES: &[u8] = b"eta-/oinsrlc. mdphuw_gbf";

#[derive(Debug, Default)]
pub(super) struct Sieve {
    any_name: Requirements,
    /// By the index of a known name.
    by_name: Vec<Requirements>,
    other_names: Requirements,
}

/// An element must meet one of them.
#[derive(Debug, Default)]
struct Requirements {
    always_met: bool,
    attributes: Vec<AttributeRequirement>,
}

/// An attribute that holds one of some pieces of text.
#[derive(Debug, Default)]
struct AttributeRequirement {
    name: String,
    pieces: Vec<String>,
    /// `None` if any value will do.
    searcher: Option<AhoCorasick>,
    /// Of each piece, two bytes that stand two apart. Empty if that does not pay.
    probes: Vec<(Block, Block)>,
}

impl Sieve {
    pub fn new<'c>(subjects: impl Iterator<Item = &'c Compound>) -> Self {
        let mut sieve = Self::default();
        for subject in subjects {
            if subject.tags.is_empty() {
                sieve.any_name.add(subject);
            }
            for name in subject.tags.iter().map(|tag| Name::known(tag)) {
                let index = name.map_or(0, Name::index);
                sieve.by_name.resize_with(sieve.by_name.len().max(index + 1), Requirements::default);
                if name.is_some() { &mut sieve.by_name[index] } else { &mut sieve.other_names }.add(subject);
            }
        }
        let all = sieve.by_name.iter_mut().chain([&mut sieve.any_name, &mut sieve.other_names]);
        all.flat_map(|requirements| &mut requirements.attributes).for_each(AttributeRequirement::seal);
        sieve
    }

    /// False only if `element` matches none of the subjects.
    #[inline(always)]
    pub fn passes(&self, element: ElementRef) -> bool {
        let name = element.local_name();
        let named = if name.is_known() { self.by_name.get(name.index()) } else { Some(&self.other_names) };
        self.any_name.are_met_by(element) || matches!(named, Some(named) if named.are_met_by(element))
    }
}

impl Requirements {
    fn add(&mut self, subject: &Compound) {
        let Some((name, piece)) = subject.rarest_attribute().filter(|(name, _)| name.is_ascii()) else {
            return self.always_met = true;
        };
        // `[*|href]` also matches `xlink:href`.
        let prefixes: &[_] = match name.as_str() {
            "actuate" | "arcrole" | "href" | "role" | "show" | "title" | "type" => &["", "xlink:"],
            "lang" | "space" => &["", "xml:"],
            _ => &[""],
        };
        for name in prefixes.iter().map(|prefix| format!("{prefix}{name}")) {
            match self.attributes.iter_mut().find(|known| known.name == name) {
                Some(known) => known.pieces.push(piece.clone()),
                None => self.attributes.push(AttributeRequirement {
                    name,
                    pieces: vec![piece.clone()],
                    ..Default::default()
                }),
            }
        }
    }

    #[inline(always)]
    fn are_met_by(&self, element: ElementRef) -> bool {
        for required in &self.attributes {
            if element.raw_attribute(&required.name).is_some_and(|attribute| required.is_met_by(attribute)) {
                return true;
            }
        }
        self.always_met
    }
}

impl AttributeRequirement {
    fn seal(&mut self) {
        if !self.pieces.iter().any(String::is_empty) {
            self.searcher = AhoCorasick::builder().ascii_case_insensitive(true).build(&self.pieces).ok();
            let probes: Option<Vec<_>> = self.pieces.iter().map(|piece| probe(piece)).collect();
            self.probes = probes.filter(|probes| probes.len() <= FEW_PIECES).unwrap_or_default();
        }
    }

    #[inline(always)]
    fn is_met_by(&self, attribute: RawAttribute) -> bool {
        let lower = Block::splat(0x20);
        // A character reference may stand for any part of a piece.
        let may_hold_piece = |here: Block, ahead: Block| {
            let found = |&(first, second): &(Block, Block)| {
                (here | lower).simd_eq(first) & (ahead | lower).simd_eq(second)
            };
            self.probes.iter().map(found).fold(is(here, b'&'), |any, found| any | found)
        };
        (self.probes.is_empty() || attribute.any_in_value(may_hold_piece))
            && self.searcher.as_ref().is_none_or(|searcher| searcher.is_match(attribute.value()))
    }
}

/// The rarest pair of a piece's bytes, among those that every encoding spells alike.
fn probe(piece: &str) -> Option<(Block, Block)> {
    let rarity =
        |byte: u8| COMMON_BYTES.iter().position(|&common| common == byte).unwrap_or(COMMON_BYTES.len());
    let plain = piece.as_bytes().windows(3).filter(|bytes| bytes.iter().all(u8::is_ascii_graphic));
    let rarest = plain.max_by_key(|bytes| rarity(bytes[0]) + rarity(bytes[2]))?;
    Some((Block::splat(rarest[0] | 0x20), Block::splat(rarest[2] | 0x20)))
}
