//! Finds where the selectors' ids, classes and attributes occur in a page's text. A selector whose words
//! are absent cannot match, and one whose words are present can match only where they are.

use std::ops::Range;

use aho_corasick::Anchored;
use aho_corasick::automaton::{Automaton, StateID};
use aho_corasick::dfa::DFA;
use memchr::memmem::Finder;
use smallvec::SmallVec;

use super::shape::{Compound, Structure};

/// Up to here, a vectorised search for each word beats one automaton for all.
const FEW_WORDS: usize = 24;
/// Longer words are known by their ends, which keeps the automaton small.
const MAX_WORD_BYTES: usize = 12;
const LANES: usize = 6;
/// Past this many, the places of words are not kept.
const MAX_PLACES: usize = 1 << 18;

#[derive(Debug)]
pub(super) struct Clues {
    /// By selector: the words that are in every page it matches on.
    required: Vec<SmallVec<[usize; 2]>>,
    words: Vec<Finder<'static>>,
    all_at_once: Option<DFA>,
}

pub(super) struct Occurrences {
    /// By selector: whether it might match.
    pub possible: Vec<bool>,
    /// The offsets of those selectors' words, in order. `None` if there are too many.
    pub places: Option<Vec<usize>>,
}

impl Clues {
    pub fn new<'a>(shapes: impl Iterator<Item = &'a Structure>) -> Self {
        let clues: Vec<_> = shapes.map(clues).collect();
        let mut words: Vec<&String> = clues.iter().flatten().collect();
        words.sort_unstable();
        words.dedup();
        let number = |word: &String| words.binary_search(&word).ok();
        Self {
            required: clues.iter().map(|clues| clues.iter().filter_map(number).collect()).collect(),
            all_at_once: (words.len() > FEW_WORDS)
                .then(|| DFA::builder().prefilter(false).build(&words).ok())
                .flatten(),
            words: words.iter().map(|word| Finder::new(word).into_owned()).collect(),
        }
    }

    /// Searches a page that is given in lower case.
    pub fn search(&self, page: &[u8]) -> Occurrences {
        let mut found = vec![false; self.words.len()];
        let mut hits = Vec::new();
        let mut note = |word: usize, place: usize| {
            found[word] = true;
            if hits.len() < MAX_PLACES {
                hits.push((word, place));
            }
        };
        self.find_words(page, &mut note);
        for run in runs_with_references(page).take_while(|_| !self.words.is_empty()) {
            let mut spelt =
                htmlize::unescape_bytes_in(&page[run.clone()], htmlize::Context::Attribute).into_owned();
            spelt.make_ascii_lowercase();
            // Named references differ by case, and the page's is lost.
            let spelt = String::from_utf8_lossy(&spelt).replace("&underbar;", "_");
            self.find_words(spelt.as_bytes(), &mut |word, _| note(word, run.start));
        }

        let possible: Vec<_> =
            self.required.iter().map(|words| words.iter().all(|&word| found[word])).collect();
        let mut telling = vec![false; self.words.len()];
        for (words, _) in self.required.iter().zip(&possible).filter(|(_, possible)| **possible) {
            words.iter().for_each(|&word| telling[word] = true);
        }
        let places = (hits.len() < MAX_PLACES).then(|| {
            let hits = hits.into_iter().filter(|(word, _)| telling[*word]);
            let mut places: Vec<_> = hits.map(|(_, place)| place).collect();
            places.sort_unstable();
            places
        });
        Occurrences { possible, places }
    }

    /// Reports each word by its number and an offset within it, possibly twice.
    fn find_words(&self, text: &[u8], report: &mut impl FnMut(usize, usize)) {
        let automaton = self.all_at_once.as_ref();
        let Some((dfa, Ok(start))) = automaton.map(|dfa| (dfa, dfa.start_state(Anchored::No))) else {
            for (number, word) in self.words.iter().enumerate() {
                word.find_iter(text).for_each(|place| report(number, place));
            }
            return;
        };
        let mut report_all = |state: StateID, place: usize| {
            (0..dfa.match_len(state)).for_each(|n| report(dfa.match_pattern(state, n).as_usize(), place));
        };
        // Each step waits for the last one's table look-up, so several parts are searched side by side.
        let (part, mut states) = (text.len() / LANES, [start; LANES]);
        let parts: [&[u8]; LANES] = std::array::from_fn(|lane| &text[lane * part..][..part]);
        for offset in 0..part {
            for (state, part) in states.iter_mut().zip(parts) {
                *state = dfa.next_state(Anchored::No, *state, part[offset]);
            }
            if states.iter().fold(false, |any, &state| any | dfa.is_special(state)) {
                let matching = states.iter().enumerate().filter(|(_, state)| dfa.is_match(**state));
                matching.for_each(|(lane, &state)| report_all(state, lane * part + offset));
            }
        }
        for (lane, mut state) in states.into_iter().enumerate() {
            for (place, &byte) in text.iter().enumerate().skip((lane + 1) * part).take(MAX_WORD_BYTES) {
                state = dfa.next_state(Anchored::No, state, byte);
                if dfa.is_match(state) {
                    report_all(state, place);
                }
            }
        }
    }
}

/// The stretches in which a word may be spelt with character references, as in `class="p&#97;ywall"`.
fn runs_with_references(page: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let belongs = |byte: &&u8| is_word_letter(char::from(**byte)) || b"&#;".contains(byte);
    let mut end = 0;
    memchr::memchr_iter(b'&', page).filter_map(move |at| {
        if at < end || !spells_word_letter(&page[at + 1..]) {
            return None;
        }
        end = at + page[at..].iter().take_while(belongs).count();
        Some(at - page[..at].iter().rev().take_while(belongs).count()..end)
    })
}

fn clues(shape: &Structure) -> Vec<String> {
    let clue = |compound: &Compound| match (word(compound), compound.tags.as_slice()) {
        (Some(word), _) => Some(word.to_owned()),
        // Worth a search only where it may spare the page a full tree.
        (None, [tag]) if shape.structural && tag.is_ascii() && !IMPLIED.contains(&tag.as_str()) => {
            Some(format!("<{tag}"))
        }
        (None, _) => None,
    };
    let end = |word: String| word[word.len().saturating_sub(MAX_WORD_BYTES)..].to_owned();
    shape.compounds.iter().filter_map(clue).map(end).collect()
}

/// A word that is in the start tag of every element that matches `compound`.
pub(super) fn word(compound: &Compound) -> Option<&str> {
    fn longest<'t>(texts: impl Iterator<Item = &'t String>, at_least: usize) -> Option<&'t str> {
        let words = texts.flat_map(|text| text.split(|letter| !is_word_letter(letter)));
        words.max_by_key(|word| word.len()).filter(|word| word.len() >= at_least)
    }
    let attributes = || compound.attributes.iter();
    longest(attributes().map(|(_, value)| value), 3)
        .or_else(|| longest(attributes().map(|(name, _)| name), 1))
}

fn is_word_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '-' || letter == '_'
}

/// This is given what follows an `&`.
fn spells_word_letter(reference: &[u8]) -> bool {
    let (digits, radix) = match reference {
        [b'#', b'x', digits @ ..] => (digits, 16),
        [b'#', digits @ ..] => (digits, 10),
        name => return [&b"lowbar"[..], b"underbar", b"fjlig"].iter().any(|known| name.starts_with(known)),
    };
    let digits = digits.iter().map_while(|&digit| char::from(digit).to_digit(radix));
    let code = digits.fold(0u32, |code, digit| code.saturating_mul(radix).saturating_add(digit));
    char::from_u32(code).is_some_and(is_word_letter)
}

/// Elements that the parser makes without a start tag of that name.
const IMPLIED: [&str; 9] = ["body", "br", "colgroup", "head", "html", "img", "p", "tbody", "tr"];
