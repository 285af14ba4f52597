//! What a body's first bytes say about it, whatever its headers claim.

use std::io::Read;

use super::Coding;
use crate::dom::{Group, Name};

/// How much of a body shows whether it is text.
pub(super) const SNIFFED_BYTES: usize = 512;
/// How many spaces and comments may come before a page's first tag.
const MAX_PREAMBLE_BYTES: usize = 4096;
/// A decoder may give nothing until it has a whole block, which in zstd is up to 128 KiB.
const MAX_CODED_BYTES: usize = 256 << 10;
const PREAMBLES: [(&str, &str); 2] = [("<!--", "-->"), ("<?xml", "?>")];

/// Whether a body that begins with `start` is HTML. `None` if that takes more bytes to tell.
pub fn starts_like_html(start: &[u8], coding: Coding) -> Option<bool> {
    // Most bodies begin with neither markup nor a byte order mark, and need no decoding.
    let is_other = |byte: &u8| !matches!(byte, b'<' | 0xef | 0xfe | 0xff);
    if coding == Coding::Identity && start.trim_ascii_start().first().is_some_and(is_other) {
        return Some(false);
    }
    // An origin that mislabels the type may mislabel the coding too.
    if coding != Coding::Identity && starts_like_html(start, Coding::Identity) == Some(true) {
        return Some(true);
    }
    let mut bytes = Vec::new();
    // The compressed stream is cut short, so it is expected to end in an error.
    let _ = coding.decoder(start).ok()?.take(MAX_PREAMBLE_BYTES as u64).read_to_end(&mut bytes);
    let gives_up = bytes.len() >= MAX_PREAMBLE_BYTES || start.len() >= MAX_CODED_BYTES;
    let text = encoding_rs::UTF_8.decode(&bytes).0.to_ascii_lowercase();
    // The last character may be cut short as well.
    opens_with_html(text.trim_end_matches('\u{fffd}')).or(gives_up.then_some(false))
}

fn opens_with_html(text: &str) -> Option<bool> {
    let mut rest = text.trim_ascii_start();
    while let Some((_, end)) = PREAMBLES.iter().find(|(start, _)| rest.starts_with(start)) {
        rest = rest.split_once(end)?.1.trim_ascii_start();
    }
    let Some(tag) = rest.strip_prefix('<') else { return (!rest.is_empty()).then_some(false) };
    let ends_word = [' ', '\t', '\r', '\n', '>', '/'];
    // `None` for a word that is cut short.
    let mut words = tag.split_inclusive(ends_word).map(|word| word.strip_suffix(ends_word));
    Some(match words.next()?? {
        "!doctype" => words.find(|word| *word != Some(""))?? == "html",
        name => Name::known(name)
            .is_some_and(|name| name == Name::SPAN || !matches!(name.group(), Group::Foreign | Group::Other)),
    })
}

/// Whether a body that claims to be HTML is compressed or otherwise not text.
pub(super) fn looks_binary(page: &[u8]) -> bool {
    let is_binary = |byte: &&u8| matches!(byte, 0..=8 | 0x0b | 0x0e..=0x1a | 0x1c..=0x1f);
    let start = &page[..page.len().min(SNIFFED_BYTES)];
    let compressed = matches!(start, [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..]);
    compressed || start.iter().filter(is_binary).count() * 25 > start.len().max(50)
}
