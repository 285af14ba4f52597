//! Where plainly written markup ends, so that what no rule cares about can be stepped over unread.
//!
//! Each function gives `None` where the answer takes a real tokenizer.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memmem};

/// A tag, comment or doctype of a page. What lies between two of them is text.
#[derive(Debug, Clone, Copy)]
pub(super) struct Landmark {
    start: u32,
    end: u32,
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
    /// Whole pages are far below 4 GB.
    pub fn new(kind: Markup, source: Range<usize>) -> Self {
        Self { start: source.start as u32, end: source.end as u32, kind }
    }

    pub fn source(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Where the name of the tag that opens at `start` ends.
pub(super) fn name_end(page: &[u8], start: usize) -> usize {
    let name = page.get(start + 2..).unwrap_or_default();
    let length = name.iter().position(|&byte| ends_name(byte));
    length.map_or(page.len(), |length| start + 2 + length)
}

/// The end of a start tag in which each `=` joins a name to its value. `quoted` is given the place of
/// each `=` that a quoted value follows, and that value.
pub(super) fn tag_end(
    page: &[u8],
    name_end: usize,
    mut quoted: impl FnMut(usize, Range<usize>),
) -> Option<usize> {
    let mut at = name_end;
    loop {
        at += page.get(at..)?.iter().position(|&byte| byte == b'=' || byte == b'>')?;
        if page[at] == b'>' {
            return Some(at + 1);
        }
        if !page[at - 1].is_ascii_alphanumeric() {
            return None;
        }
        at = match *page.get(at + 1)? {
            quote @ (b'"' | b'\'') => {
                let end = at + 2 + memchr(quote, &page[at + 2..])?;
                quoted(at, at + 2..end);
                end + 1
            }
            byte if byte.is_ascii_whitespace() => return None,
            _ => at + page[at..].iter().position(|&byte| byte == b'>' || byte.is_ascii_whitespace())?,
        };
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
