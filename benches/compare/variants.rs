//! Versions of a page that differ on every request, cheap enough not to slow the load.

use anyhow::Result;
use lol_html::html_content::{ContentType, TextType};
use lol_html::{RewriteStrSettings, doc_text, element, rewrite_str};

/// A page cut wherever something changes.
pub struct Template {
    parts: Vec<(String, Option<Gap>)>,
    size: usize,
}

#[derive(Clone, Copy)]
enum Gap {
    Token,
    Noise,
}

impl Template {
    /// What a dynamic site does: one token in a meta tag, on every script and in every form.
    pub fn with_token(html: &[u8]) -> Result<Self> {
        Ok(Self::cut(&mark_tokens(&String::from_utf8_lossy(html))?))
    }

    /// Besides the token, every link, class list and run of text changes, in content and length.
    pub fn unrecognisable(html: &[u8]) -> Result<Self> {
        let mut in_text = false;
        let settings = RewriteStrSettings::new()
            .append_element_content_handler(element!("a[href]", |link| {
                let mut href = link.get_attribute("href").unwrap_or_default();
                let end_of_path = href.find(['?', '#']).filter(|&end| end > 0);
                href.insert(end_of_path.unwrap_or(href.len()), NOISE);
                Ok(link.set_attribute("href", &href)?)
            }))
            .append_element_content_handler(element!("[class]", |element| {
                let classes = element.get_attribute("class").unwrap_or_default();
                Ok(element.set_attribute("class", &format!("{classes} {NOISE}"))?)
            }))
            .append_document_content_handler(doc_text!(|text| {
                if !in_text && text.text_type() == TextType::Data && !text.as_str().trim().is_empty() {
                    text.before(&NOISE.to_string(), ContentType::Text);
                }
                in_text = !text.last_in_text_node();
                Ok(())
            }));
        let noisy = rewrite_str(&String::from_utf8_lossy(html), settings)?;
        Ok(Self::cut(&mark_tokens(&noisy)?))
    }

    /// Returns the page and its token.
    pub fn render(&self, serial: u64) -> (Vec<u8>, String) {
        let hash = blake3::hash(&serial.to_le_bytes()).to_hex();
        let token = &hash[..32];
        let mut random = xxhash_rust::xxh3::xxh3_64(token.as_bytes()) | 1;
        let mut page = Vec::with_capacity(self.size);
        for (part, gap) in &self.parts {
            page.extend_from_slice(part.as_bytes());
            match gap {
                Some(Gap::Token) => page.extend_from_slice(token.as_bytes()),
                Some(Gap::Noise) => {
                    random = random.wrapping_mul(0xd134_2543_de82_ef95).wrapping_add(1);
                    let [length, letters @ ..] = random.to_be_bytes();
                    page.extend(letters[..3 + usize::from(length % 3)].iter().map(|byte| b'a' + byte % 26));
                }
                None => {}
            }
        }
        (page, token.to_owned())
    }

    fn cut(marked: &str) -> Self {
        let parts = marked.split_inclusive([TOKEN, NOISE]).map(|part| {
            let ending = |mark, gap| part.strip_suffix(mark).map(|text: &str| (text.to_owned(), Some(gap)));
            ending(TOKEN, Gap::Token).or_else(|| ending(NOISE, Gap::Noise)).unwrap_or((part.to_owned(), None))
        });
        let size = marked.len() + 32 * marked.matches(TOKEN).count() + 2 * marked.matches(NOISE).count();
        Self { parts: parts.collect(), size }
    }
}

fn mark_tokens(html: &str) -> Result<String> {
    let meta = format!(r#"<meta name="csrf-token" content="{TOKEN}"><script nonce="{TOKEN}"></script>"#);
    let input = format!(r#"<input type="hidden" name="csrf_token" value="{TOKEN}">"#);
    let settings = RewriteStrSettings::new()
        .append_element_content_handler(element!("head", |head| {
            head.append(&meta, ContentType::Html);
            Ok(())
        }))
        .append_element_content_handler(element!("script", |script| {
            Ok(script.set_attribute("nonce", &TOKEN.to_string())?)
        }))
        .append_element_content_handler(element!("form", |form| {
            form.prepend(&input, ContentType::Html);
            Ok(())
        }));
    let mut marked = rewrite_str(html, settings)?;
    if !marked.contains(&input) {
        let form = format!(r#"<form method="post" action="/logout">{input}<button>Log out</button></form>"#);
        marked.insert_str(marked.rfind("</body>").unwrap_or(marked.len()), &form);
    }
    Ok(marked)
}

// Unicode noncharacters, which pages do not contain.
const TOKEN: char = '\u{fdd0}';
const NOISE: char = '\u{fdd1}';
