//! A route's `element`: a little HTML that stands in for the page. The gate parses it.

#[derive(Debug, Clone)]
pub struct Snippet {
    pub html: String,
}

impl Snippet {
    pub(super) fn parse(html: &str) -> Result<Self, String> {
        let tag = html.strip_prefix('<').filter(|tag| tag.starts_with(|c: char| c.is_ascii_alphabetic()));
        match tag.is_some_and(|tag| tag.contains('>')) {
            true => Ok(Self { html: html.to_owned() }),
            false => Err(format!("`{html}` holds no element; write HTML such as '<button id=\"buy\">'")),
        }
    }
}
