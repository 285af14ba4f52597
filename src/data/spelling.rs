//! A text reduced to its letters and digits in lower case, which is the same however it is escaped.

use std::ops::Range;

use super::escapes::{self, char_at};

/// A text's letters and digits in lower case, with JavaScript, JSON, URL and HTML escapes undone.
pub fn letters(text: &str) -> String {
    String::from_utf8_lossy(spell(text.as_bytes(), &mut Vec::new())).into_owned()
}

/// The same as bytes, in a buffer that is kept for the next text.
pub(super) fn spell<'b>(text: &[u8], buffer: &'b mut Vec<u8>) -> &'b [u8] {
    if buffer.len() < text.len() {
        buffer.resize(text.len(), 0);
    }
    let length = reduce(text, buffer, |_, _| {});
    &buffer[..length]
}

/// A text's letters, and where in the text each of them is.
pub(super) struct Spelling<'t> {
    pub text: &'t [u8],
    pub letters: Vec<u8>,
    /// For each byte of the letters.
    starts: Vec<u32>,
}

impl<'t> Spelling<'t> {
    pub fn of(text: &'t [u8]) -> Self {
        let (mut letters, mut starts) = (vec![0; text.len()], vec![0; text.len()]);
        let length = reduce(text, &mut letters, |index, start| starts[index] = start as u32);
        letters.truncate(length);
        starts.truncate(length);
        Self { text, letters, starts }
    }

    /// Where some of the letters are, with all that lies between them.
    pub fn source(&self, letters: &Range<usize>) -> Range<usize> {
        self.starts[letters.start] as usize..self.end_of(letters.end - 1)
    }

    /// What lies between a letter and the one before it. Past the last letter, it is the rest of the text.
    pub fn gap(&self, letter: usize) -> Range<usize> {
        let end = self.starts.get(letter).map_or(self.text.len(), |&start| start as usize);
        letter.checked_sub(1).map_or(0, |previous| self.end_of(previous).min(end))..end
    }

    pub fn chars(&self, source: Range<usize>) -> impl Iterator<Item = char> {
        escapes::chars(self.text, source).map(|(char, _)| char)
    }

    /// Overwrites these letters in a copy of the text. Quotes, brackets and the like stay, since a repeat
    /// may run from one string into the next.
    pub fn blank(&self, letters: Range<usize>, copy: &mut [u8]) {
        let is_punctuation = |byte: &u8| !byte.is_ascii() || b" .,;:!?-".contains(byte);
        let mut start = letters.start;
        for next in letters.start + 1..=letters.end {
            let gap = &self.text[self.gap(next)];
            if next < letters.end && (gap == b"'" || gap.iter().all(is_punctuation)) {
                continue;
            }
            let source = self.source(&(start..next));
            escapes::blank(copy, source.clone());
            // A number outside a string must stay a number.
            let before = self.text[..source.start].trim_ascii_end().last();
            if self.letters[start].is_ascii_digit()
                && self.letters[start..next].iter().all(|letter| matches!(letter, b'0'..=b'9' | b'e'))
                && before.is_some_and(|byte| b",:[-".contains(byte))
                && copy[source.start] == b' '
            {
                copy[source.start] = b'0';
            }
            start = next;
        }
    }

    fn end_of(&self, letter: usize) -> usize {
        let start = self.starts[letter] as usize;
        match self.text[start].is_ascii_alphanumeric() {
            true => start + 1,
            false => char_at(self.text, start).map_or(start, |(_, end)| end),
        }
    }
}

/// Writes the letters of `text`, which are never longer than it, and says how many bytes they take.
/// `place` learns the start of each; a later call for the same byte corrects an earlier one.
fn reduce(text: &[u8], letters: &mut [u8], mut place: impl FnMut(usize, usize)) -> usize {
    let (mut at, mut length) = (0, 0);
    while let Some(&byte) = text.get(at) {
        let lower = LOWER[usize::from(byte)];
        if lower != ESCAPE {
            // Without a branch, which would be mispredicted at each end of each word.
            letters[length] = lower;
            place(length, at);
            length += usize::from(lower != 0);
            at += 1;
        } else if matches!(text[at..], [b'\\', b'"' | b'/', ..] | [b'&', b'&', ..]) {
            at += 1;
        } else {
            let Some((char, end)) = char_at(text, at) else { break };
            // U+FFFD is what the letters of an undeclared charset decode to.
            if char.is_alphanumeric() || char == char::REPLACEMENT_CHARACTER {
                let lower = char.to_lowercase().next().filter(|lower| lower.len_utf8() <= char.len_utf8());
                let letter = if char == char::REPLACEMENT_CHARACTER { '?' } else { lower.unwrap_or(char) };
                for byte in letter.encode_utf8(&mut [0; 4]).bytes() {
                    letters[length] = byte;
                    place(length, at);
                    length += 1;
                }
            }
            at = end;
        }
    }
    length
}

/// For a byte that may begin an escape, or a character beyond ASCII.
const ESCAPE: u8 = 0xff;
/// Each byte in lower case, or 0 if it is no letter or digit.
const LOWER: [u8; 256] = {
    let (mut table, mut index) = ([0; 256], 0);
    while index < table.len() {
        table[index] = match index as u8 {
            b'\\' | b'%' | b'&' | 0x80.. => ESCAPE,
            byte if byte.is_ascii_alphanumeric() => byte.to_ascii_lowercase(),
            _ => 0,
        };
        index += 1;
    }
    table
};
