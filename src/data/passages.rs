//! Withheld text, kept only as far as it takes to recognise it elsewhere.
//!
//! A short text must be repeated whole; of a long one, any stretch of `LONG + STRIDE` letters is enough.
//! Text that inline tags break up also counts as one.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::HashMap;
use foldhash::fast::RandomState;

use super::escapes;
use super::spelling::spell;

/// Shorter texts, such as "Read more", occur in scripts by chance.
pub const MIN_LETTERS: usize = 12;
pub(super) const LONG: usize = 24;
const STRIDE: usize = 12;
/// The filter is asked about every fourth run of eight letters, and any passage holds one of those.
const PROBE_STRIDE: usize = 4;
const FILTER_BITS: u32 = 18;
/// Some 12 MB of letters.
const MAX_PASSAGES: usize = 1 << 20;
/// A longer paragraph is taken as several.
const MAX_PARAGRAPH_BYTES: usize = 16 << 10;

/// The withheld text of one page.
#[derive(Debug, Default)]
pub struct Passages {
    /// By the hash of their letters.
    passages: HashMap<u64, Passage>,
    /// By the hash of their first `MIN_LETTERS`, a bit for each length that passages have.
    lengths: HashMap<u64, u32>,
    /// Spares most letters of a script the look-up in `lengths`.
    filter: Vec<u64>,
    hasher: RandomState,
    paragraph: Paragraph,
    buffer: Vec<u8>,
}

/// How a passage was written, which tells a repeat from code that has the same letters.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Passage {
    /// It has several words, unlike a name, a number or an address.
    pub is_prose: bool,
    /// Its ASCII punctuation, a bit for each character. Known only of a short one.
    punctuation: u32,
    /// Whether it was seen without a capital at its start, and with one.
    cases: [bool; 2],
    /// The page also shows it where nothing is withheld.
    shown: bool,
}

/// The texts since the last [`Passages::end_paragraph`], joined.
#[derive(Debug, Default)]
struct Paragraph {
    letters: Vec<u8>,
    written: Passage,
    pieces: usize,
    /// Otherwise each piece can be found by itself.
    has_short_piece: bool,
}

impl Passages {
    /// Adds the text between two tags.
    pub fn add(&mut self, text: &str) {
        let mut buffer = std::mem::take(&mut self.buffer);
        let letters = spell(text.as_bytes(), &mut buffer);
        let written = Passage::of(text, letters);
        self.paragraph.written.merge(Passage { is_prose: written.is_prose || text.contains(' '), ..written });
        if !letters.is_empty() {
            self.insert(letters, written);
            self.paragraph.letters.extend_from_slice(letters);
            self.paragraph.pieces += 1;
            self.paragraph.has_short_piece |= letters.len() < LONG + STRIDE;
        }
        self.buffer = buffer;
        if self.paragraph.letters.len() > MAX_PARAGRAPH_BYTES {
            self.end_paragraph();
        }
    }

    /// Notes that the next text does not continue the last.
    pub fn end_paragraph(&mut self) {
        let Paragraph { mut letters, written, pieces, has_short_piece } = std::mem::take(&mut self.paragraph);
        if pieces > 1 && has_short_piece {
            self.insert(&letters, written);
        }
        letters.clear();
        self.paragraph.letters = letters;
    }

    /// Whether there is nothing long enough to recognise.
    pub fn is_empty(&self) -> bool {
        self.lengths.is_empty()
    }

    /// Whether there was more than could be kept.
    pub(super) fn is_full(&self) -> bool {
        self.passages.len() >= MAX_PASSAGES
    }

    /// Whether `text` has the letters of a passage. If not, there is nothing in it to mask.
    pub fn occur_in(&mut self, text: &[u8]) -> bool {
        let mut buffer = std::mem::take(&mut self.buffer);
        let found = !self.is_empty() && self.find(spell(text, &mut buffer)).next().is_some();
        self.buffer = buffer;
        found || self.is_full()
    }

    /// Forgets what this HTML shows. The agent reads it anyway, and a script may need it.
    pub fn exempt(&mut self, html: &[u8]) {
        let (mut buffer, mut letters, mut shown) = (Vec::new(), Vec::new(), Vec::new());
        for text in texts_of(html) {
            let own = spell(text, &mut buffer);
            shown.extend((1..LONG).contains(&own.len()).then(|| self.hash(own)));
            letters.extend_from_slice(own);
        }
        shown.extend(self.find(&letters).map(|(found, _)| self.hash(&letters[found])));
        for hash in shown {
            self.passages.entry(hash).and_modify(|passage| passage.shown = true);
        }
    }

    /// The passages among these letters, by where they start.
    pub(super) fn find(&self, letters: &[u8]) -> impl Iterator<Item = (Range<usize>, Passage)> {
        let probes = letters.windows(8).enumerate().step_by(PROBE_STRIDE).filter(|(_, probe)| {
            let (word, bit) = filter_bit(probe);
            self.filter.get(word).is_some_and(|word| word & bit != 0)
        });
        let starts = probes.flat_map(|(at, _)| at.saturating_sub(PROBE_STRIDE - 1)..=at);
        let beginnings = starts.filter_map(move |start| {
            Some((start, *self.lengths.get(&self.hash(letters.get(start..start + MIN_LETTERS)?))?))
        });
        beginnings.flat_map(move |(start, lengths)| {
            let ends = (MIN_LETTERS..=LONG).filter(move |length| lengths >> length & 1 == 1);
            ends.filter_map(move |length| {
                Some((start..start + length, self.get(letters.get(start..start + length)?)?))
            })
        })
    }

    /// The passage of just these letters, however few.
    pub(super) fn get(&self, letters: &[u8]) -> Option<Passage> {
        self.passages.get(&self.hash(letters)).copied().filter(|passage| !passage.shown)
    }

    fn insert(&mut self, letters: &[u8], written: Passage) {
        let length = LONG.min(letters.len());
        let is_continuation = |byte: &&u8| **byte & 0xc0 == 0x80;
        let characters = length - letters[..length].iter().filter(is_continuation).count();
        let last = letters.len() - length;
        for passage in (0..last).step_by(STRIDE).chain([last]).map(|start| &letters[start..start + length]) {
            if self.is_full() {
                return;
            }
            self.passages.entry(self.hash(passage)).or_default().merge(written);
            if length < MIN_LETTERS || characters < 6 {
                continue;
            }
            *self.lengths.entry(self.hash(&passage[..MIN_LETTERS])).or_default() |= 1 << length;
            self.filter.resize(1 << (FILTER_BITS - 6), 0);
            for (word, bit) in passage.windows(8).take(PROBE_STRIDE).map(filter_bit) {
                self.filter[word] |= bit;
            }
        }
    }

    fn hash(&self, letters: &[u8]) -> u64 {
        self.hasher.hash_one(letters)
    }
}

impl Passage {
    fn of(text: &str, letters: &[u8]) -> Self {
        let is_prose = text.trim().contains(char::is_whitespace) || !letters.is_ascii();
        let mut written = Self { is_prose, ..Self::default() };
        if letters.len() < LONG && !text.trim_ascii().is_empty() {
            let chars = || escapes::chars(text.as_bytes(), 0..text.len()).map(|(char, _)| char);
            written.punctuation = chars().map(punctuation_bit).fold(0, |all, bit| all | bit);
            let first = chars().find(|char| char.is_alphanumeric());
            written.cases[usize::from(first.is_some_and(char::is_uppercase))] = true;
        }
        written
    }

    fn merge(&mut self, other: Self) {
        self.is_prose |= other.is_prose;
        self.punctuation |= other.punctuation;
        self.cases = [0, 1].map(|case| self.cases[case] || other.cases[case]);
    }

    /// Whether a repeat may hold `char`.
    pub fn admits(&self, char: char) -> bool {
        char == '\\' || punctuation_bit(char) & !self.punctuation == 0
    }

    pub fn may_start_with(&self, letter: char) -> bool {
        self.cases[usize::from(letter.is_uppercase())]
    }
}

fn punctuation_bit(char: char) -> u32 {
    const MARKS: &str = r##"!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~"##;
    if char.is_ascii_punctuation() { MARKS.find(char).map_or(0, |index| 1 << index) } else { 0 }
}

fn filter_bit(probe: &[u8]) -> (usize, u64) {
    let letters = probe.first_chunk().map_or(0, |letters| u64::from_le_bytes(*letters));
    let hash = letters.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - FILTER_BITS);
    (hash as usize >> 6, 1 << (hash & 63))
}

/// What stands between tags, outside scripts and styles.
fn texts_of(mut html: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (text, markup) = html.split_at(memchr::memchr(b'<', html).unwrap_or(html.len()));
        html.first()?;
        let opens = |name: &str| {
            markup.get(1..=name.len()).is_some_and(|own| own.eq_ignore_ascii_case(name.as_bytes()))
        };
        let rest = match [("script", "</script"), ("style", "</style")].iter().find(|(name, _)| opens(name)) {
            Some((_, end)) => memchr::memmem::find(markup, end.as_bytes()),
            None => memchr::memchr(b'>', markup).map(|at| at + 1),
        };
        html = rest.map_or(&[], |at| &markup[at..]);
        Some(text)
    })
}
