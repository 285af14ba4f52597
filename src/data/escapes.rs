//! Reads text through JavaScript, JSON, URL and HTML escapes, one inside another, and overwrites it in place.

use std::ops::Range;

use smallvec::SmallVec;

/// The characters of `text[range]`, each with its source. A line break is `\n` if it is escaped, and
/// otherwise `\r`, since only then can it end a comment or a statement.
pub(super) fn chars(text: &[u8], range: Range<usize>) -> impl Iterator<Item = (char, Range<usize>)> {
    let mut at = range.start;
    std::iter::from_fn(move || {
        let (char, end) = char_at(text, at).filter(|_| at < range.end)?;
        Some((char, std::mem::replace(&mut at, end)..end))
    })
}

/// The character that begins at `at`, and where it ends.
pub(super) fn char_at(text: &[u8], at: usize) -> Option<(char, usize)> {
    let mut found = url_char(text, at)?;
    // Twice, for `&amp;eacute;`.
    for _ in 0..2 {
        if found.0 == '&' {
            found = reference(text, found.1).unwrap_or(found);
        }
    }
    Some(found)
}

/// Overwrites `text[range]` with spaces. React counts the bytes of a string after its escapes are undone,
/// so an escape becomes that of a space which is as long in UTF-8.
pub(super) fn blank(text: &mut [u8], range: Range<usize>) {
    let mut at = range.start;
    while at < range.end {
        let Some(Escape { code, digits, end }) = Escape::at(text, at) else {
            text[at] = b' ';
            at += 1;
            continue;
        };
        let space = match code {
            ..0x80 => 0x20,
            0x80..0x800 | 0xd800..0xe000 => 0xa0,
            _ => 0x2002,
        };
        for (place, digit) in text[digits].iter_mut().rev().enumerate() {
            *digit = b"0123456789abcdef"[space >> (4 * place) & 0xf];
        }
        at = end;
    }
}

/// How many bytes `char` takes at the start of `string`, which is valid JSON.
pub(super) fn json_length(string: &[u8], char: char) -> usize {
    match string {
        [b'\\', b'u', ..] => "\\u0000".len() * char.len_utf16(),
        [b'\\', ..] => 2,
        _ => char.len_utf8(),
    }
}

/// An HTML character reference whose `&` ends at `at`.
fn reference(text: &[u8], mut at: usize) -> Option<(char, usize)> {
    if text[at..].starts_with(b"quot;") {
        return Some(('"', at + "quot;".len()));
    }
    let mut name = SmallVec::<[u8; 36]>::from_slice(b"&");
    while name.last() != Some(&b';') {
        let (char, end) = url_char(text, at).filter(|_| name.len() < MAX_REFERENCE_BYTES)?;
        name.push(u8::try_from(char).ok().filter(|b| b.is_ascii_alphanumeric() || b"#;".contains(b))?);
        at = end;
    }
    let plain = htmlize::unescape(str::from_utf8(&name).ok()?);
    let mut chars = plain.chars();
    chars.next().filter(|_| chars.next().is_none()).map(|char| (char, at))
}

fn url_char(text: &[u8], at: usize) -> Option<(char, usize)> {
    let escaped = || {
        let byte = |index: usize| match text.get(at + 3 * index..at + 3 * index + 3)? {
            [b'%', digits @ ..] => hex(digits).map(|byte| byte as u8),
            _ => None,
        };
        let length = (byte(0)?.leading_ones() as usize).clamp(1, 4);
        let bytes: SmallVec<[u8; 4]> = (0..length).map_while(byte).collect();
        Some((str::from_utf8(&bytes).ok()?.chars().next()?, at + 3 * length))
    };
    if *text.get(at)? == b'%' { escaped().or(Some(('%', at + 1))) } else { script_char(text, at) }
}

fn script_char(text: &[u8], at: usize) -> Option<(char, usize)> {
    Some(match *text.get(at)? {
        b'\n' => ('\r', at + 1),
        b'\\' => match Escape::at(text, at) {
            Some(high @ Escape { code: 0xd800..0xdc00, .. }) => {
                let low = Escape::at(text, high.end).filter(|low| (0xdc00..0xe000).contains(&low.code));
                let pair = |low: Escape| {
                    Some((char::decode_utf16([high.code as u16, low.code as u16]).next()?.ok()?, low.end))
                };
                low.and_then(pair).unwrap_or((' ', high.end))
            }
            Some(Escape { code, end, .. }) => (char::from_u32(code).unwrap_or(' '), end),
            None => {
                let end = past_backslashes(text, at);
                match text.get(end) {
                    Some(b'n') => ('\n', end + 1),
                    Some(b'b' | b'f' | b'r' | b't' | b'v') => (' ', end + 1),
                    _ => ('\\', end),
                }
            }
        },
        byte @ ..0x80 => (byte.into(), at + 1),
        byte => {
            let length = (byte.leading_ones() as usize).clamp(1, 4);
            let chunk = text[at..text.len().min(at + length)].utf8_chunks().next()?;
            match chunk.valid().chars().next() {
                Some(char) => (char, at + char.len_utf8()),
                None => (char::REPLACEMENT_CHARACTER, at + chunk.invalid().len()),
            }
        }
    })
}

/// `\xe9`, `\u00e9` or `\u{e9}`, with more backslashes for each string that it lies in.
struct Escape {
    code: u32,
    digits: Range<usize>,
    end: usize,
}

impl Escape {
    fn at(text: &[u8], at: usize) -> Option<Self> {
        let kind = Some(past_backslashes(text, at)).filter(|&kind| kind > at)?;
        let (digits, closing) = match &text[kind..] {
            [b'x', ..] => (kind + 1..kind + 3, 0),
            [b'u', b'{', rest @ ..] => {
                (kind + 2..kind + 2 + rest.iter().take(7).position(|&b| b == b'}')?, 1)
            }
            [b'u', ..] => (kind + 1..kind + 5, 0),
            _ => return None,
        };
        Some(Self { code: hex(text.get(digits.clone())?)?, end: digits.end + closing, digits })
    }
}

fn past_backslashes(text: &[u8], at: usize) -> usize {
    at + text[at..].iter().take_while(|&&byte| byte == b'\\').count()
}

fn hex(digits: &[u8]) -> Option<u32> {
    digits.first()?;
    digits.iter().try_fold(0, |code, &digit| Some(code << 4 | char::from(digit).to_digit(16)?))
}

/// The longest name in HTML's table, with its `&` and `;`.
const MAX_REFERENCE_BYTES: usize = 33;
