//! The rows of a payload: `id:json` on a line, `id:Tlength,text`, and others that hold no content.

use std::ops::Range;

pub struct Row {
    pub id: u64,
    pub source: Range<usize>,
    /// Otherwise it is JSON.
    pub is_text: bool,
}

pub fn rows(payload: &[u8]) -> impl Iterator<Item = Row> {
    let mut at = 0;
    // A number in hexadecimal up to `end`, and what follows that. A hint has no id.
    let number = move |start: usize, end: u8| {
        let digits = &payload[start..start + memchr::memchr(end, payload.get(start..)?)?];
        let number = u64::from_str_radix(str::from_utf8(digits).ok()?, 16).unwrap_or_default();
        Some((number, start + digits.len() + 1))
    };
    std::iter::from_fn(move || {
        loop {
            let (id, start) = number(at, b':')?;
            let tag = *payload.get(start)?;
            let source = if TAGS_WITH_LENGTH.contains(&tag) {
                let (length, start) = number(start + 1, b',')?;
                at = payload.len().min(start.saturating_add(length as usize));
                start..at
            } else {
                let end = memchr::memchr(b'\n', &payload[start..]).map_or(payload.len(), |end| start + end);
                at = end + 1;
                start..end
            };
            if b"T[{\"".contains(&tag) {
                return Some(Row { id, source, is_text: tag == b'T' });
            }
        }
    })
}

/// The row that a string stands for: `$5`, or `$L5` and `$@5` while it is awaited.
pub fn reference(string: &[u8]) -> Option<u64> {
    let ([b'$', b'L' | b'@', id @ ..] | [b'$', id @ ..]) = string else { return None };
    let is_id = id.iter().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
    u64::from_str_radix(str::from_utf8(id).ok().filter(|_| is_id)?, 16).ok()
}

/// Text, and arrays of bytes or numbers.
const TAGS_WITH_LENGTH: &[u8] = b"TAOobUSsLlGgMmV";
