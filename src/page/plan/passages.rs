//! Recognises withheld text in a script or other data, however it is escaped there.
//!
//! Both are reduced to their letters and digits. A short text must be repeated whole; of a long one, any
//! stretch of `LONG + STRIDE` letters is enough. Text that inline tags break up also counts as one.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::HashSet;
use foldhash::fast::RandomState;

/// Shorter texts, such as "Read more", occur in scripts by chance.
pub(super) const MIN_LETTERS: usize = 12;
const LONG: usize = 24;
const STRIDE: usize = 12;
/// Past this many hashes, 6 to 12 MB of letters, every script counts as repeating one.
const MAX_PASSAGES: usize = 1 << 21;
/// A longer paragraph is taken as several.
const MAX_PARAGRAPH_BYTES: usize = 16 << 10;

/// Withheld text, kept only as far as it takes to recognise it elsewhere.
#[derive(Debug, Default)]
pub(in crate::page) struct Passages {
    /// Hashes of the passages, each with the [`Mark`] that says what is known of it.
    hashes: HashSet<u64>,
    hasher: RandomState,
    /// The texts since the last [`Self::end_paragraph`], joined.
    paragraph: Spelling,
    pieces: usize,
    /// Otherwise each piece can be found by itself.
    has_short_piece: bool,
}

#[derive(Clone, Copy)]
enum Mark {
    Passage,
    /// The first `MIN_LETTERS` bytes of one.
    Beginning,
    /// A short one that is a single word.
    Word,
}

impl Passages {
    pub fn add(&mut self, text: &str) {
        let spelling = Spelling::of(text);
        if spelling.letters.is_empty() {
            return;
        }
        self.insert(&spelling);
        self.pieces += 1;
        self.has_short_piece |= spelling.letters.len() < LONG + STRIDE;
        self.paragraph.letters.push_str(&spelling.letters);
        self.paragraph.word_starts.extend(spelling.word_starts);
        if self.paragraph.letters.len() > MAX_PARAGRAPH_BYTES {
            self.end_paragraph();
        }
    }

    /// Notes that the next text does not continue the last.
    pub fn end_paragraph(&mut self) {
        let paragraph = std::mem::take(&mut self.paragraph);
        if self.pieces > 1 && self.has_short_piece {
            self.insert(&paragraph);
        }
        (self.pieces, self.has_short_piece) = (0, false);
    }

    pub fn is_empty(&self) -> bool {
        self.hashes.is_empty()
    }

    pub fn weight(&self) -> usize {
        self.hashes.capacity() * (size_of::<u64>() + 1)
    }

    pub fn found_in(&self, script: &str) -> bool {
        if self.hashes.len() >= MAX_PASSAGES {
            return true;
        }
        let spelling = Spelling::of(script);
        let letters = spelling.letters.as_bytes();
        let has = |mark, letters: &[u8]| self.hashes.contains(&self.hash(mark, letters));
        let repeats = |stretch: Range<usize>| match letters.get(stretch.clone()) {
            Some(passage) if passage.len() == LONG || spelling.has_break(&stretch) => {
                has(Mark::Passage, passage)
            }
            // The name `showRelatedArticles` repeats neither "Related articles" nor "Articles".
            Some(passage) => spelling.is_delimited(&stretch) && has(Mark::Word, passage),
            None => false,
        };
        letters.windows(MIN_LETTERS).enumerate().any(|(start, beginning)| {
            has(Mark::Beginning, beginning)
                && (MIN_LETTERS..=LONG).any(|length| repeats(start..start + length))
        })
    }

    fn insert(&mut self, spelling: &Spelling) {
        let letters = spelling.letters.as_bytes();
        let is_short = letters.len() < MIN_LETTERS || spelling.letters.chars().nth(5).is_none();
        if is_short || self.hashes.len() >= MAX_PASSAGES {
            return;
        }
        for passage in letters.windows(LONG.min(letters.len())).step_by(STRIDE) {
            self.hashes.insert(self.hash(Mark::Beginning, &passage[..MIN_LETTERS]));
            self.hashes.insert(self.hash(Mark::Passage, passage));
        }
        if letters.len() < LONG && !spelling.has_break(&(0..letters.len())) {
            self.hashes.insert(self.hash(Mark::Word, letters));
        }
    }

    fn hash(&self, mark: Mark, letters: &[u8]) -> u64 {
        self.hasher.hash_one(letters) ^ mark as u64
    }
}

#[derive(Debug, Default)]
struct Spelling {
    letters: String,
    /// For each byte of the letters. Beyond ASCII, where words may not be spaced, any letter may start one.
    word_starts: Vec<bool>,
}

impl Spelling {
    fn of(text: &str) -> Self {
        let (mut letters, mut word_starts) =
            (String::with_capacity(text.len()), Vec::with_capacity(text.len()));
        let mut after_gap = true;
        for letter in unescape(text).chars() {
            if letter.is_ascii_alphanumeric() {
                letters.push(letter.to_ascii_lowercase());
                word_starts.push(after_gap);
            } else if letter.is_alphanumeric() || letter == char::REPLACEMENT_CHARACTER {
                // U+FFFD is what the letters of an undeclared charset decode to.
                letters.extend(letter.to_lowercase());
                word_starts.resize(letters.len(), true);
            }
            after_gap = !letter.is_ascii_alphanumeric();
        }
        Self { letters, word_starts }
    }

    fn has_break(&self, stretch: &Range<usize>) -> bool {
        self.word_starts[stretch.start + 1..stretch.end].contains(&true)
    }

    fn is_delimited(&self, stretch: &Range<usize>) -> bool {
        self.word_starts[stretch.start] && self.word_starts.get(stretch.end) != Some(&false)
    }
}

/// Whether a script holds something like a sentence: three plain words in a row that are not code, or a
/// run of a script that is written without spaces.
pub(super) fn holds_prose(script: &str) -> bool {
    let is_word = |word: &str| {
        let word = word.trim_end_matches([',', '.', '!', '?']);
        !word.is_empty() && word.chars().all(|letter| letter.is_alphabetic() || "'’-".contains(letter))
    };
    let text = unescape(script);
    let longest_run = |run: (usize, usize), counts: bool| {
        if counts { (run.0 + 1, run.1.max(run.0 + 1)) } else { (0, run.1) }
    };
    let words = text.split([' ', '"', '`', '<', '>']).map(is_word).fold((0, 0), longest_run).1;
    let foreign =
        text.chars().map(|letter| !letter.is_ascii() && letter.is_alphabetic()).fold((0, 0), longest_run).1;
    words >= 3 || foreign >= 6
}

/// A text's letters and digits in lower case, with JavaScript, JSON, URL and HTML escapes undone.
pub fn letters(text: &str) -> String {
    Spelling::of(text).letters
}

/// Undoes JavaScript, JSON, URL and HTML escapes, including one inside another.
fn unescape(text: &str) -> Cow<'_, str> {
    if memchr::memchr3(b'\\', b'%', b'&', text.as_bytes()).is_none() {
        return text.into();
    }
    let mut plain = String::with_capacity(text.len());
    let mut parts = text.split('\\');
    plain.extend(parts.next());
    let mut high_surrogate = None;
    for part in parts {
        let (digits, rest) = match part.as_bytes() {
            [b'u', b'{', ..] => part[2..].split_once('}').unwrap_or(("", part)),
            [b'u', ..] => part[1..].split_at_checked(4).unwrap_or(("", part)),
            [b'x', ..] => part[1..].split_at_checked(2).unwrap_or(("", part)),
            [b'b' | b'f' | b'n' | b'r' | b't' | b'v', ..] => ("20", &part[1..]),
            _ => ("", part),
        };
        match (u32::from_str_radix(digits, 16), high_surrogate) {
            (Ok(high @ 0xd800..0xdc00), _) => high_surrogate = Some(high as u16),
            (Ok(low @ 0xdc00..0xe000), Some(high)) => {
                plain.extend(char::decode_utf16([high, low as u16]).flatten())
            }
            (Ok(code), _) => plain.extend(char::from_u32(code)),
            (Err(_), _) => {
                plain.push_str(part);
                continue;
            }
        }
        plain.push_str(rest);
    }
    let plain = percent_encoding::percent_decode_str(&plain).decode_utf8_lossy();
    htmlize::unescape(htmlize::unescape(plain)).into_owned().into()
}
