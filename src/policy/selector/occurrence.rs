//! Finds where the selectors' ids, classes and attributes occur in a page's text. A selector whose words
//! are absent cannot match, and one whose words are present can match only where they are.

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use memchr::memmem::Finder;
use smallvec::SmallVec;

use super::shape::{Compound, Shape};

/// Up to here, a vectorised search for each word beats one automaton for all.
const FEW_WORDS: usize = 24;
const MAX_DFA_WORDS: usize = 4096;
/// Past this many, the places of words are not kept.
const MAX_PLACES: usize = 1 << 18;

#[derive(Debug)]
pub(super) struct Clues {
    /// By selector: the words that are in every page it matches on.
    required: Vec<SmallVec<[usize; 2]>>,
    words: Vec<Finder<'static>>,
    all_at_once: Option<AhoCorasick>,
}

pub(super) struct Occurrences {
    /// By selector: whether it might match.
    pub possible: Vec<bool>,
    /// The offsets of those selectors' words, in order. `None` if there are too many.
    pub places: Option<Vec<usize>>,
}

impl Clues {
    pub fn new<'a>(shapes: impl Iterator<Item = &'a Shape>) -> Self {
        let clues: Vec<_> = shapes.map(clues).collect();
        let mut words: Vec<&String> = clues.iter().flatten().collect();
        words.sort_unstable();
        words.dedup();
        let kind = (words.len() <= MAX_DFA_WORDS).then_some(AhoCorasickKind::DFA);
        let number = |word: &String| words.binary_search(&word).ok();
        Self {
            required: clues.iter().map(|clues| clues.iter().filter_map(number).collect()).collect(),
            all_at_once: (words.len() > FEW_WORDS)
                .then(|| AhoCorasick::builder().kind(kind).build(&words).ok())
                .flatten(),
            words: words.iter().map(|word| Finder::new(word).into_owned()).collect(),
        }
    }

    /// Searches a page that is given in lower case.
    pub fn search(&self, page: &[u8]) -> Occurrences {
        let mut found = vec![false; self.words.len()];
        let mut hits = Vec::new();
        let mut note = |word: Option<usize>, place: usize| {
            if let Some(word) = word {
                found[word] = true;
            }
            if hits.len() < MAX_PLACES {
                hits.push((word, place));
            }
        };
        match &self.all_at_once {
            Some(searcher) => {
                searcher
                    .find_overlapping_iter(page)
                    .for_each(|hit| note(Some(hit.pattern().as_usize()), hit.start()));
            }
            None => {
                for (number, word) in self.words.iter().enumerate() {
                    word.find_iter(page).for_each(|place| note(Some(number), place));
                }
            }
        }
        let mut disguised = false;
        if !self.words.is_empty() {
            for place in memchr::memchr_iter(b'&', page).filter(|&at| spells_word_letter(&page[at + 1..])) {
                disguised = true;
                note(None, place);
            }
        }

        let possible: Vec<_> =
            self.required.iter().map(|words| disguised || words.iter().all(|&word| found[word])).collect();
        let mut telling = vec![false; self.words.len()];
        for (words, _) in self.required.iter().zip(&possible).filter(|(_, possible)| **possible) {
            words.iter().for_each(|&word| telling[word] = true);
        }
        let places = (hits.len() < MAX_PLACES).then(|| {
            let hits = hits.into_iter().filter(|(word, _)| word.is_none_or(|word| telling[word]));
            let mut places: Vec<_> = hits.map(|(_, place)| place).collect();
            places.sort_unstable();
            places
        });
        Occurrences { possible, places }
    }
}

fn clues(shape: &Shape) -> Vec<String> {
    let clue = |compound: &Compound| match (word(compound), compound.tags.as_slice()) {
        (Some(word), _) => Some(word.to_owned()),
        // Worth a search only where it may spare the page a full tree.
        (None, [tag]) if shape.structural && tag.is_ascii() && !IMPLIED.contains(&tag.as_str()) => {
            Some(format!("<{tag}"))
        }
        (None, _) => None,
    };
    shape.compounds.iter().filter_map(clue).collect()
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

/// `class="p&#97;ywall"` has the class without the word. This is given what follows the `&`.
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
