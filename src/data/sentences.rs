//! Finds what reads like a sentence in a script, for when the text that it may repeat is not known.

use std::ops::Range;

use super::escapes;

/// Whether a script holds three plain words in a row that are not code, or a run of a language that is
/// written without spaces.
pub fn holds_sentence(text: &[u8]) -> bool {
    sentences(text).next().is_some()
}

/// `text` with spaces for its sentences, byte for byte. `None` if it holds none.
pub fn mask_sentences(text: &[u8]) -> Option<Vec<u8>> {
    let mut masked = None;
    for sentence in sentences(text) {
        let copy = masked.get_or_insert_with(|| text.to_vec());
        let letters = escapes::chars(text, sentence).filter(|(char, _)| char.is_alphanumeric());
        letters.for_each(|(_, source)| escapes::blank(copy, source));
    }
    masked
}

fn sentences(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut words = words(text).peekable();
    std::iter::from_fn(move || {
        loop {
            let mut last = words.next()?;
            let (start, mut plain, mut foreign) =
                (last.source.start, usize::from(last.is_plain), last.foreign);
            let mut is_prose = false;
            while let Some(word) = words.next_if(|word| word.follows != Separator::Other) {
                // In code, two names never stand side by side.
                is_prose |= word.follows == Separator::Space && word.is_name(text) && last.is_name(text);
                (plain, foreign) = (plain + usize::from(word.is_plain), foreign.max(word.foreign));
                last = word;
            }
            if is_prose && plain >= 3 || foreign >= 6 {
                return Some(start..last.source.end);
            }
        }
    })
}

struct Word {
    source: Range<usize>,
    follows: Separator,
    /// It has no digits, and follows a space, a quote or a tag.
    is_plain: bool,
    /// How many of its letters are beyond ASCII.
    foreign: usize,
}

#[derive(PartialEq)]
enum Separator {
    Space,
    Punctuation,
    Other,
}

impl Word {
    fn is_name(&self, text: &[u8]) -> bool {
        self.is_plain && !KEYWORDS.split(' ').any(|keyword| keyword.as_bytes() == &text[self.source.clone()])
    }
}

fn words(text: &[u8]) -> impl Iterator<Item = Word> {
    let (mut chars, mut gap) = (escapes::chars(text, 0..text.len()).peekable(), String::new());
    std::iter::from_fn(move || {
        gap.clear();
        while let Some((char, _)) = chars.next_if(|(char, _)| !char.is_alphanumeric()) {
            gap.push(char);
        }
        let is_space = |char: char| char == ' ' || char == '\n' || !char.is_ascii();
        let follows = match gap.trim_start_matches([',', '.', '!', '?', ':', ';']) {
            "'" | "-" => Separator::Punctuation,
            rest if rest.is_empty() || !rest.chars().all(is_space) => Separator::Other,
            rest if rest.len() == gap.len() => Separator::Space,
            _ => Separator::Punctuation,
        };
        let is_plain = gap.chars().next_back().is_none_or(|char| is_space(char) || "\"'`>\r".contains(char));
        let mut word = Word { source: chars.peek()?.1.clone(), follows, is_plain, foreign: 0 };
        while let Some((char, source)) = chars.next_if(|(char, _)| char.is_alphanumeric()) {
            word.source.end = source.end;
            word.is_plain &= char.is_alphabetic();
            word.foreign += usize::from(!char.is_ascii());
        }
        Some(word)
    })
}

/// The words that JavaScript allows beside a name.
const KEYWORDS: &str = "as async await break case class const continue default delete do else export extends \
    from function get if import in instanceof let new of return set static throw typeof using var void yield";
