//! Everything but the policy and the page's bytes that shapes a copy.

use super::Coding;
use crate::policy::RuleId;

/// What the origin sent, and which copy is wanted of it.
#[derive(Debug, Clone, Copy, Hash)]
pub struct RewriteOptions<'a> {
    /// The page's absolute URL.
    pub url: &'a str,
    /// As the origin sent it.
    pub content_type: &'a str,
    /// How the origin's bytes are compressed.
    pub coding: Coding,
    /// How the copy is to be compressed.
    pub wanted: Coding,
    /// What the copy is to be written in.
    pub format: PageFormat,
    /// What the copy is to leave out.
    pub withhold: Withhold<'a>,
}

impl RewriteOptions<'_> {
    /// Uncompressed HTML in and out, with what the policy denies withheld.
    pub fn html() -> Self {
        Self {
            url: "http://localhost/",
            content_type: "text/html",
            coding: Coding::Identity,
            wanted: Coding::Identity,
            format: PageFormat::Html,
            withhold: Withhold::Denied { spent: &[] },
        }
    }

    pub(super) fn is_xhtml(&self) -> bool {
        // Browsers show XHTML under any of XML's labels.
        essence(self.content_type)
            .as_bytes()
            .last_chunk::<3>()
            .is_some_and(|end| end.eq_ignore_ascii_case(b"xml"))
    }
}

/// What a copy is written in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum PageFormat {
    /// The origin's markup, edited in place.
    Html,
    /// Made from the HTML copy.
    Markdown,
}

/// What a copy leaves out.
#[derive(Debug, Clone, Copy, Hash)]
pub enum Withhold<'a> {
    /// The page is only tagged.
    Nothing,
    /// What the policy denies or leaves to a person's approval, and what the `spent` read rules decide.
    Denied {
        /// The narrow read rules that are used up or outside their hours.
        spent: &'a [RuleId],
    },
}

/// Whether a response with this `Content-Type` is a page.
pub fn is_html(content_type: &str) -> bool {
    let essence = essence(content_type);
    ["text/html", "application/xhtml+xml", "text/vnd.turbo-stream.html"]
        .iter()
        .any(|known| essence.eq_ignore_ascii_case(known))
}

/// Browsers read the type even when its parameters are malformed.
fn essence(content_type: &str) -> &str {
    content_type.trim_start().split([';', ',', ' ', '\t']).next().unwrap_or_default()
}
