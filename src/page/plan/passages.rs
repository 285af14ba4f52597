//! Recognises withheld text in a script or other data, however it is escaped there.
//!
//! Both are reduced to their letters and digits. A short text must be repeated whole; of a long one, any
//! stretch of `LONG + STRIDE` letters is enough.

use std::borrow::Cow;
use std::hash::BuildHasher;

use foldhash::HashSet;
use foldhash::fast::RandomState;

/// Shorter texts, such as "Read more", occur in scripts by chance.
pub(super) const MIN_LETTERS: usize = 12;
const LONG: usize = 24;
const STRIDE: usize = 12;
/// Past this many hashes, about 12 MB of letters, every script counts as repeating one.
const MAX_PASSAGES: usize = 1 << 21;

/// Withheld text, kept only as far as it takes to recognise it elsewhere.
#[derive(Debug, Default)]
pub(in crate::page) struct Passages {
    /// Hashes of the passages, and of their first `MIN_LETTERS` bytes.
    hashes: HashSet<u64>,
    hasher: RandomState,
}

impl Passages {
    pub fn add(&mut self, text: &str) {
        if text.len() < MIN_LETTERS || self.hashes.len() >= MAX_PASSAGES {
            return;
        }
        let letters = letters(text);
        if letters.len() < MIN_LETTERS || letters.chars().nth(5).is_none() {
            return;
        }
        for passage in letters.as_bytes().windows(LONG.min(letters.len())).step_by(STRIDE) {
            self.hashes.insert(!self.hasher.hash_one(&passage[..MIN_LETTERS]));
            self.hashes.insert(self.hasher.hash_one(passage));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.hashes.is_empty()
    }

    pub fn weight(&self) -> usize {
        self.hashes.capacity() * (size_of::<u64>() + 1)
    }

    pub fn found_in(&self, script: &str) -> bool {
        let letters = letters(script).into_bytes();
        let begins = |(_, start): &(usize, &[u8])| self.hashes.contains(&!self.hasher.hash_one(start));
        self.hashes.len() >= MAX_PASSAGES
            || letters.windows(MIN_LETTERS).enumerate().filter(begins).any(|(start, _)| {
                let candidates = (MIN_LETTERS..=LONG).filter_map(|length| letters.get(start..start + length));
                candidates.into_iter().any(|passage| self.hashes.contains(&self.hasher.hash_one(passage)))
            })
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
    let mut letters = String::with_capacity(text.len());
    for letter in unescape(text).chars().filter(|letter| letter.is_alphanumeric()) {
        match letter.is_ascii() {
            true => letters.push(letter.to_ascii_lowercase()),
            false => letters.extend(letter.to_lowercase()),
        }
    }
    letters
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
