//! A page's character encoding, by the HTML standard's order: byte order mark, header, `<meta>`.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Decoder, Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::lexer::{AttributeSource, Lexer};

/// How far into a page a `<meta>` may declare its encoding.
pub(super) const PRESCAN_BYTES: usize = 4096;
/// How much of a page, from its first byte that is not UTF-8, a guess rests on.
const GUESSED_BYTES: usize = 32 << 10;

/// The text of a page.
pub(crate) fn text<'p>(page: &'p [u8], content_type: &str) -> Cow<'p, str> {
    as_shown(page, content_type).decode(page).0
}

pub(super) fn of(page: &[u8], content_type: &str) -> &'static Encoding {
    declared(page, content_type).unwrap_or(UTF_8)
}

/// The same for text that leaves as UTF-8. Where nothing is declared, it guesses as a browser does.
pub(super) fn as_shown(page: &[u8], content_type: &str) -> &'static Encoding {
    declared(page, content_type).unwrap_or_else(|| {
        let (valid, mut detector) =
            (Encoding::utf8_valid_up_to(page), EncodingDetector::new(Iso2022JpDetection::Deny));
        // The last character may be cut short.
        if valid + 3 >= page.len() {
            return UTF_8;
        }
        detector.feed(&page[..page.len().min(valid + GUESSED_BYTES)], false);
        detector.guess(None, Utf8Detection::Deny)
    })
}

pub(super) fn declared(page: &[u8], content_type: &str) -> Option<&'static Encoding> {
    let by_mark = Encoding::for_bom(page).map(|(encoding, _)| encoding);
    let by_header = || in_content_type(content_type.as_bytes()).filter(|named| is_credible(named, page));
    by_mark.or_else(by_header).or_else(|| in_meta(page))
}

/// Whether the page's own bytes contradict its byte order mark, so that readers will differ on what it says.
pub(super) fn has_false_mark(page: &[u8]) -> bool {
    Encoding::for_bom(page).is_some_and(|(marked, length)| page.len() > length && !is_credible(marked, page))
}

/// Markup in UTF-16 is full of zero bytes. Any that is not would pass as one long text.
fn is_credible(encoding: &Encoding, page: &[u8]) -> bool {
    let has_zeros = || page.iter().take(PRESCAN_BYTES).any(|&byte| byte == 0);
    // Of all markup, an end tag is what the bytes of Chinese text are least likely to spell.
    let is_end_tag = |at: usize| page.get(at + 2).is_some_and(u8::is_ascii_alphabetic);
    !is_utf16(encoding) || has_zeros() && !memchr::memmem::find_iter(page, b"</").any(is_end_tag)
}

/// The encoding in which a page in this charset is edited. See [`Transcoder`].
pub(super) fn edited_in(charset: &'static Encoding) -> &'static Encoding {
    if charset.is_ascii_compatible() { charset } else { UTF_8 }
}

pub(super) fn is_utf16(encoding: &Encoding) -> bool {
    encoding == UTF_16LE || encoding == UTF_16BE
}

fn in_content_type(content_type: &[u8]) -> Option<&'static Encoding> {
    let mut words = content_type.split(|byte| b"; =\"'\t,".contains(byte)).filter(|word| !word.is_empty());
    words.find(|word| word.eq_ignore_ascii_case(b"charset"))?;
    Encoding::for_label_no_replacement(words.next()?)
}

fn in_meta(page: &[u8]) -> Option<&'static Encoding> {
    let page = &page[..page.len().min(PRESCAN_BYTES)];
    let mut lexer = Lexer::new();
    let mut commented_until = 0;
    for start in memchr::memchr_iter(b'<', page) {
        let rest = &page[start..];
        if start < commented_until {
            continue;
        } else if rest.starts_with(b"<!--") {
            commented_until = start + memchr::memmem::find(rest, b"-->")?;
        } else if rest.get(..5)?.eq_ignore_ascii_case(b"<meta") {
            let tag = lexer.read(page, start + 5)?;
            let value = |name: &[u8]| {
                let named = |raw: &&AttributeSource| page[raw.name.clone()].eq_ignore_ascii_case(name);
                Some(&page[tag.attributes.iter().find(named)?.value.clone()?])
            };
            let declared = match (value(b"charset"), value(b"http-equiv")) {
                (Some(label), _) => Encoding::for_label_no_replacement(label),
                (None, Some(_)) => value(b"content").and_then(in_content_type),
                (None, None) => None,
            };
            if let Some(encoding) = declared {
                // Markup that could be read as ASCII is not UTF-16, whatever it says.
                return Some(if is_utf16(encoding) { UTF_8 } else { encoding });
            }
        }
    }
    None
}

/// Takes UTF-16 and ISO-2022-JP, in which a `<` byte need not be markup, to UTF-8 and back.
pub(super) struct Transcoder {
    decoder: Decoder,
    encoder: encoding_rs::Encoder,
}

impl Transcoder {
    /// `None` for an encoding whose bytes can be edited as they are.
    pub fn new(encoding: &'static Encoding) -> Option<Self> {
        (!encoding.is_ascii_compatible()).then(|| Self {
            decoder: encoding.new_decoder_without_bom_handling(),
            encoder: encoding.new_encoder(),
        })
    }

    pub fn decode(&mut self, bytes: &[u8], last: bool) -> Vec<u8> {
        let mut text = String::new();
        decode_into(&mut self.decoder, bytes, &mut text, last);
        text.into_bytes()
    }

    pub fn encode(&mut self, utf8: &[u8], last: bool) -> Vec<u8> {
        let text = String::from_utf8_lossy(utf8);
        match self.decoder.encoding() {
            encoding if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            encoding if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => {
                // At worst, three bytes of U+FFFD become an escape sequence and `&#65533;`.
                let mut bytes = Vec::with_capacity(text.len() * 5 + 32);
                let _ = self.encoder.encode_from_utf8_to_vec(&text, &mut bytes, last);
                bytes
            }
        }
    }
}

fn decode_into(decoder: &mut Decoder, bytes: &[u8], text: &mut String, last: bool) {
    text.reserve(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
    let _ = decoder.decode_to_string(bytes, text, last);
}
