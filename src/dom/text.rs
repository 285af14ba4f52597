//! From the source's bytes to the text that a browser has.

use std::borrow::Cow;

use encoding_rs::Encoding;

/// An attribute's value.
pub fn decode_value<'p>(raw: &'p [u8], encoding: &'static Encoding) -> Cow<'p, str> {
    let text = decode_raw(raw, encoding);
    let mut references = text.split('&').skip(1).peekable();
    if references.peek().is_none() {
        text
    } else if references.all(|rest| rest.starts_with("amp;")) {
        // Nearly every reference in a URL.
        text.replace("&amp;", "&").into()
    } else {
        htmlize::unescape_attribute(text)
    }
}

/// Text in which character references count.
pub fn decode_text<'p>(raw: &'p [u8], encoding: &'static Encoding) -> Cow<'p, str> {
    htmlize::unescape(decode_raw(raw, encoding))
}

/// Text in which only line ends and NULs change.
pub(super) fn decode_raw<'p>(raw: &'p [u8], encoding: &'static Encoding) -> Cow<'p, str> {
    let text = encoding.decode_without_bom_handling(raw).0;
    if memchr::memchr2(b'\r', 0, raw).is_none() {
        return text;
    }
    text.replace("\r\n", "\n").replace('\r', "\n").replace('\0', "\u{fffd}").into()
}
