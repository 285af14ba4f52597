//! Where each piece of markup begins and ends, by the HTML standard's tokenizer. Nothing is copied or decoded.
//!
//! `None` always means that the text ends too soon to tell.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memchr2};

use super::scan::{self, is, is_space};

/// How far a run of text reaches.
pub(super) enum TextEnd {
    /// Markup opens here.
    Markup(usize),
    /// At least to here, where the bytes so far stop telling.
    Unknown(usize),
}

/// The end of ordinary text.
#[inline(always)]
pub(super) fn text_end(text: &[u8], mut from: usize) -> TextEnd {
    loop {
        let bracket =
            if text.get(from) == Some(&b'<') { Some(from) } else { scan::find_byte(text, from, b'<') };
        let Some(at) = bracket else { return TextEnd::Unknown(text.len()) };
        match text.get(at + 1) {
            Some(next) if next.is_ascii_alphabetic() | matches!(next, b'/' | b'!' | b'?') => {
                return TextEnd::Markup(at);
            }
            Some(_) => from = at + 1,
            None => return TextEnd::Unknown(at),
        }
    }
}

/// After `<!-- <script>`, the first `</script>` does not end a script.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ScriptEscape {
    None,
    Comment,
    ScriptInComment,
}

/// The end of the text of an element such as `<script>`, which only its own end tag ends.
pub(super) fn raw_text_end(text: &[u8], mut from: usize, name: &[u8], escape: &mut ScriptEscape) -> TextEnd {
    let is_named = |tag: &[u8]| tag[..name.len()].eq_ignore_ascii_case(name) && ends_name(tag[name.len()]);
    loop {
        let rest = &text[from..];
        let found =
            if *escape == ScriptEscape::None { memchr(b'<', rest) } else { memchr2(b'<', b'-', rest) };
        let Some(at) = found.map(|at| from + at) else { return TextEnd::Unknown(text.len()) };
        let Some(ahead) = text.get(at..at + "</>".len() + name.len()) else { return TextEnd::Unknown(at) };
        *escape = match (*escape, ahead) {
            (ScriptEscape::ScriptInComment, [b'<', b'/', tag @ ..]) if is_named(tag) => ScriptEscape::Comment,
            (_, [b'<', b'/', tag @ ..]) if is_named(tag) => return TextEnd::Markup(at),
            (ScriptEscape::None, [b'<', b'!', b'-', b'-', ..]) if name == b"script" => ScriptEscape::Comment,
            (ScriptEscape::Comment, [b'<', tag @ ..]) if is_named(tag) => ScriptEscape::ScriptInComment,
            (_, [b'-', b'-', b'>', ..]) => ScriptEscape::None,
            (unchanged, _) => unchanged,
        };
        from = at + 1;
    }
}

/// Where the name of the tag that opens at `start` ends.
#[inline(always)]
pub fn name_end(text: &[u8], start: usize) -> Option<usize> {
    scan::find(text, start + 2, |block| is_space(block) | is(block, b'/') | is(block, b'>'))
}

/// How a tag ends.
pub struct TagEnd {
    /// Just past its `>`.
    pub end: usize,
    pub self_closing: bool,
}

/// Reads a tag from the end of its name, and gives `each` every attribute's name and value. The value is
/// without its quotes, and is empty at the end of the name if there is none.
#[inline(always)]
pub fn attributes(
    text: &[u8],
    mut at: usize,
    mut each: impl FnMut(Range<usize>, Range<usize>),
) -> Option<TagEnd> {
    loop {
        let byte = *text.get(at)?;
        if byte == b'>' {
            return Some(TagEnd { end: at + 1, self_closing: false });
        } else if byte == b' ' && text.get(at + 1).is_some_and(u8::is_ascii_lowercase) {
            at += 1;
        } else if text[at..].starts_with(b"/>") {
            return Some(TagEnd { end: at + 2, self_closing: true });
        } else if ends_name(byte) {
            at += 1;
            continue;
        }
        let ends = |block| is_space(block) | is(block, b'/') | is(block, b'>') | is(block, b'=');
        // Both searches start here, so that the second need not wait for the first.
        let quotes = scan::marks(text, at, b'"');
        let name = at..scan::find(text, at + 1, ends)?;
        if text[name.end..].starts_with(b"=\"") {
            at = scan::find_marked(text, name.end + 2, b'"', at, quotes)? + 1;
            each(name.clone(), name.end + 2..at - 1);
            continue;
        }
        at = after_spaces(text, name.end)?;
        if text[at] != b'=' {
            each(name.clone(), name.end..name.end);
            continue;
        }
        let value_start = after_spaces(text, at + 1)?;
        if let quote @ (b'"' | b'\'') = text[value_start] {
            at = scan::find_byte(text, value_start + 1, quote)? + 1;
            each(name, value_start + 1..at - 1);
        } else {
            at = scan::find(text, value_start, |block| is_space(block) | is(block, b'>'))?;
            each(name, value_start..at);
        }
    }
}

/// The end of the comment that opens with `<!--` at `start`.
pub(super) fn comment_end(text: &[u8], start: usize) -> Option<usize> {
    let rest = &text[start + 2..];
    let closes = |&at: &usize| rest[..at].ends_with(b"--") || at > 4 && rest[..at].ends_with(b"--!");
    memchr_iter(b'>', rest).find(closes).map(|at| start + at + 3)
}

fn after_spaces(text: &[u8], from: usize) -> Option<usize> {
    Some(from + text[from..].iter().position(|byte| !byte.is_ascii_whitespace())?)
}

fn ends_name(byte: u8) -> bool {
    byte == b'>' || byte == b'/' || byte.is_ascii_whitespace()
}
