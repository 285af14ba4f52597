//! Rules out the selectors whose id, class or attribute is nowhere in a page's text.

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use memchr::memmem::Finder;

use super::shape::Shape;

/// For each selector, a word that is in every page it matches on.
#[derive(Debug)]
pub(super) struct Clues {
    /// By selector: an index into the words.
    word_of: Vec<Option<usize>>,
    words: Vec<Finder<'static>>,
    all_at_once: Option<AhoCorasick>,
}

impl Clues {
    pub fn new<'a>(shapes: impl Iterator<Item = &'a Shape>) -> Self {
        let clues: Vec<_> = shapes.map(clue).collect();
        let mut words: Vec<&String> = clues.iter().flatten().collect();
        words.sort_unstable();
        words.dedup();
        let kind = (words.len() <= MAX_DFA_WORDS).then_some(AhoCorasickKind::DFA);
        Self {
            word_of: clues.iter().map(|clue| words.binary_search(&clue.as_ref()?).ok()).collect(),
            all_at_once: (words.len() > FEW_WORDS)
                .then(|| AhoCorasick::builder().kind(kind).build(&words).ok())
                .flatten(),
            words: words.iter().map(|word| Finder::new(word).into_owned()).collect(),
        }
    }

    /// For each selector, whether it might match on a page, given in lower case.
    pub fn possible_in(&self, page: &[u8]) -> Vec<bool> {
        if self.words.is_empty() || spells_words_with_references(page) {
            return vec![true; self.word_of.len()];
        }
        let found = match &self.all_at_once {
            None => self.words.iter().map(|word| word.find(page).is_some()).collect(),
            Some(searcher) => {
                let mut found = vec![false; self.words.len()];
                searcher.find_overlapping_iter(page).for_each(|hit| found[hit.pattern().as_usize()] = true);
                found
            }
        };
        self.word_of.iter().map(|word| word.is_none_or(|word| found[word])).collect()
    }
}

fn clue(shape: &Shape) -> Option<String> {
    let attributes = || shape.compounds.iter().flat_map(|compound| &compound.attributes);
    let longest_word = |text: &str| {
        let words = text.split(|letter| !is_word_letter(letter));
        words.max_by_key(|word| word.len()).filter(|word| word.len() > 2).map(str::to_owned)
    };
    let value = attributes().filter_map(|(_, value)| longest_word(value)).max_by_key(String::len);
    let name = || attributes().filter_map(|(name, _)| longest_word(name)).max_by_key(String::len);
    let tag = || {
        shape.compounds.iter().find_map(|compound| match compound.tags.as_slice() {
            [tag] if tag.is_ascii() && !IMPLIED.contains(&tag.as_str()) => Some(format!("<{tag}")),
            _ => None,
        })
    };
    value.or_else(name).or_else(tag)
}

fn is_word_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '-' || letter == '_'
}

/// `class="p&#97;ywall"` has the class without the word.
fn spells_words_with_references(page: &[u8]) -> bool {
    memchr::memchr_iter(b'&', page).any(|at| {
        let (digits, radix) = match &page[at + 1..] {
            [b'#', b'x', digits @ ..] => (digits, 16),
            [b'#', digits @ ..] => (digits, 10),
            name => {
                return [&b"lowbar"[..], b"underbar", b"fjlig"].iter().any(|known| name.starts_with(known));
            }
        };
        let digits = digits.iter().map_while(|&digit| char::from(digit).to_digit(radix));
        let code = digits.fold(0u32, |code, digit| code.saturating_mul(radix).saturating_add(digit));
        char::from_u32(code).is_some_and(is_word_letter)
    })
}

/// Elements that the parser makes without a start tag of that name.
const IMPLIED: [&str; 9] = ["body", "br", "colgroup", "head", "html", "img", "p", "tbody", "tr"];

/// Up to here, a vectorised search for each word beats one automaton for all.
const FEW_WORDS: usize = 24;
const MAX_DFA_WORDS: usize = 2048;
