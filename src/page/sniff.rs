//! What a body's first bytes say about it, whatever its headers claim.

use std::io::Read;

use super::Coding;

/// How much of a body shows whether it is text.
pub(super) const SNIFFED_BYTES: usize = 512;
/// How many spaces and comments may come before a page's first tag.
const MAX_PREAMBLE_BYTES: usize = 4096;
/// The tags by which browsers recognise an unlabelled page.
const OPENINGS: [&str; 16] = [
    "<!doctype html",
    "<html",
    "<head",
    "<script",
    "<iframe",
    "<h1",
    "<div",
    "<font",
    "<table",
    "<a",
    "<style",
    "<title",
    "<b",
    "<body",
    "<br",
    "<p",
];

/// Whether a body that begins with `start` is an HTML document. `None` if that takes more bytes to tell.
pub fn starts_like_html(start: &[u8], coding: Coding) -> Option<bool> {
    let mut bytes = Vec::new();
    // The compressed stream is cut short, so it is expected to end in an error.
    let _ = coding.decoder(start).ok()?.take(MAX_PREAMBLE_BYTES as u64).read_to_end(&mut bytes);
    let undecided = (bytes.len().max(start.len() / 64) >= MAX_PREAMBLE_BYTES).then_some(false);
    let text = encoding_rs::UTF_8.decode(&bytes).0.to_ascii_lowercase();
    let mut rest = text.trim_ascii_start();
    while let Some(end) =
        [("<!--", "-->"), ("<?xml", "?>")].iter().find_map(|(a, b)| rest.starts_with(a).then_some(b))
    {
        let Some((_, after)) = rest.split_once(end) else { return undecided };
        rest = after.trim_ascii_start();
    }
    let opens = |tag: &&str| {
        rest.strip_prefix(tag).is_some_and(|after| after.starts_with([' ', '>', '\t', '\r', '\n']))
    };
    if OPENINGS.iter().any(opens) {
        return Some(true);
    }
    let could_open =
        bytes.len() < 3 || OPENINGS.iter().chain(&["<!--", "<?xml"]).any(|tag| tag.starts_with(rest));
    if could_open { undecided } else { Some(false) }
}

/// Whether a body that claims to be HTML is compressed or otherwise not text.
pub(super) fn looks_binary(page: &[u8]) -> bool {
    let is_binary = |byte: &&u8| matches!(byte, 0..=8 | 0x0b | 0x0e..=0x1a | 0x1c..=0x1f);
    let start = &page[..page.len().min(SNIFFED_BYTES)];
    let compressed = matches!(start, [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..]);
    compressed || start.iter().filter(is_binary).count() * 25 > start.len().max(50)
}
