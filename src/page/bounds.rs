//! Where plainly written markup ends, so that what no rule cares about can be stepped over unread.
//!
//! Each function gives `None` where the answer takes a real tokenizer.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memmem};

/// A tag, comment or doctype of a page. What lies between two of them is text.
#[derive(Debug, Clone, Copy)]
pub(super) struct Landmark {
    start: usize,
    length: u32,
    pub kind: Markup,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Markup {
    StartTag,
    /// A start tag that is followed by text in which `<` is not markup.
    RawStartTag,
    Comment,
    Other,
}

impl Landmark {
    pub fn new(kind: Markup, source: Range<usize>) -> Self {
        Self { start: source.start, length: source.len() as u32, kind }
    }

    pub fn source(self) -> Range<usize> {
        self.start..self.start + self.length as usize
    }
}

/// Where the name of the tag that opens at `start` ends.
pub(super) fn name_end(page: &[u8], start: usize) -> usize {
    let name = page.get(start + 2..).unwrap_or_default();
    let length = name.iter().position(|&byte| ends_name(byte));
    length.map_or(page.len(), |length| start + 2 + length)
}

/// An attribute's value in a start tag.
pub(super) struct Value {
    /// From the previous value up to the `=`: its name, after any attributes that have no value.
    pub names: Range<usize>,
    pub text: Range<usize>,
    pub quoted: bool,
}

impl Value {
    /// The name of its own attribute.
    pub fn name(&self, page: &[u8]) -> Range<usize> {
        let separator = page[self.names.clone()].iter().rposition(|&byte| ends_name(byte));
        separator.map_or(self.names.start, |at| self.names.start + at + 1)..self.names.end
    }
}

/// The end of a start tag in which each `=` joins a name to its value. `visit` is given each value.
pub(super) fn tag_end(page: &[u8], name_end: usize, mut visit: impl FnMut(Value)) -> Option<usize> {
    let mut from = name_end;
    loop {
        let at = from + page.get(from..)?.iter().position(|&byte| byte == b'=' || byte == b'>')?;
        if page[at] == b'>' {
            return Some(at + 1);
        }
        if !page[at - 1].is_ascii_alphanumeric() {
            return None;
        }
        let (text, quoted) = match *page.get(at + 1)? {
            quote @ (b'"' | b'\'') => (at + 2..find(quote, page, at + 2)?, true),
            byte if byte.is_ascii_whitespace() => return None,
            _ => (at + 1..at + page[at..].iter().position(|&b| b == b'>' || b.is_ascii_whitespace())?, false),
        };
        let names = from..at;
        from = text.end + usize::from(quoted);
        visit(Value { names, text, quoted });
    }
}

/// The next `byte` at or after `from`.
#[inline]
pub(super) fn find(byte: u8, page: &[u8], from: usize) -> Option<usize> {
    let rest = page.get(from..)?;
    // Most runs are short, and a call to the vectorised search costs more than they do.
    let Some((near, far)) = rest.split_first_chunk::<16>() else { return Some(from + memchr(byte, rest)?) };
    const ONES: u128 = u128::MAX / 255;
    let zeroed = u128::from_le_bytes(*near) ^ (ONES * u128::from(byte));
    match zeroed.wrapping_sub(ONES) & !zeroed & (ONES << 7) {
        0 => Some(from + near.len() + memchr(byte, far)?),
        found => Some(from + found.trailing_zeros() as usize / 8),
    }
}

/// The end of the comment that opens with `<!--` at `start`.
pub(super) fn comment_end(page: &[u8], start: usize) -> Option<usize> {
    let rest = page.get(start..)?.strip_prefix(b"<!")?;
    let closes = |&at: &usize| rest[..at].ends_with(b"--") || at > 4 && rest[..at].ends_with(b"--!");
    rest.starts_with(b"--").then(|| memchr_iter(b'>', rest).find(closes))?.map(|at| start + at + 3)
}

/// Where the end tag of the raw text that begins at `start` opens.
pub(super) fn raw_text_end(page: &[u8], start: usize, name: &[u8]) -> Option<usize> {
    let rest = page.get(start..)?;
    let is_named = |at: usize| {
        rest.get(at..=at + name.len())
            .is_some_and(|tag| tag[..name.len()].eq_ignore_ascii_case(name) && ends_name(tag[name.len()]))
    };
    let mut opens_again = false;
    let end = memchr_iter(b'<', rest).find(|&at| {
        opens_again |= is_named(at + 1);
        rest.get(at + 1) == Some(&b'/') && is_named(at + 2)
    })?;
    // After `<!-- <script>`, the first `</script>` does not end a script.
    (!opens_again || memmem::find(&rest[..end], b"<!--").is_none()).then_some(start + end)
}

fn ends_name(byte: u8) -> bool {
    byte <= b'>' && (byte == b'>' || byte == b'/' || byte.is_ascii_whitespace())
}
