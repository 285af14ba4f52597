//! The JSON that a page is built from in the browser, as Inertia and Next.js embed it in an empty shell.

use std::cell::RefCell;
use std::io;

use encoding_rs::Encoding;
use lol_html::html_content::ContentType;
use lol_html::{AsciiCompatibleEncoding, HtmlRewriter, Settings, element, text};

use crate::action::AnswerPart;
use crate::data::mask_parts;

/// `page` with these parts masked in each of its JSON blocks and `data-page` attributes.
pub(super) fn mask(page: &[u8], charset: &'static Encoding, parts: &[AnswerPart]) -> io::Result<Vec<u8>> {
    let masked = |json: &str| String::from_utf8(mask_parts(json.as_bytes(), parts)?).ok();
    let block = RefCell::new(String::new());
    let attribute = element!("[data-page]", |element| {
        let json = htmlize::unescape_attribute(element.get_attribute("data-page").unwrap_or_default());
        match masked(&json) {
            Some(json) => Ok(element.set_attribute("data-page", &htmlize::escape_attribute(json))?),
            None => Ok(()),
        }
    });
    let script = text!("script[type='application/json' i]", |chunk| {
        block.borrow_mut().push_str(chunk.as_str());
        chunk.remove();
        if chunk.last_in_text_node() {
            let json = block.take();
            chunk.after(&masked(&json).unwrap_or(json), ContentType::Html);
        }
        Ok(())
    });
    let settings =
        Settings::new().append_element_content_handler(attribute).append_element_content_handler(script);
    let encoding =
        AsciiCompatibleEncoding::new(charset).ok_or_else(|| io::Error::other("it is in UTF-16"))?;
    let mut copy = Vec::with_capacity(page.len());
    let mut rewriter =
        HtmlRewriter::new(settings.with_encoding(encoding), |bytes: &[u8]| copy.extend_from_slice(bytes));
    rewriter.write(page).and_then(|()| rewriter.end()).map_err(io::Error::other)?;
    Ok(copy)
}
