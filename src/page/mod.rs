//! HTML in; the agent's copy and its actions out.
//!
//! ```text
//! bytes → tree → plan → edits applied to the origin's bytes → Markdown → coding
//! ```
//!
//! The `plan` runs the cascade over the page's tree and yields byte-range edits and the elements
//! to learn, so every byte outside an edit is the origin's. The `memo` spares all of this for a page seen before.

mod charset;
mod coding;
mod crawlable;
mod data;
mod document;
mod edit;
mod embedded;
mod gzip;
mod input;
mod json;
mod lexer;
mod markdown;
mod memo;
mod options;
mod plan;
mod rewriter;
mod rules;
mod sniff;
mod stream;
#[cfg(test)]
mod tests;
mod weighted_cache;

pub(crate) use charset::text;
pub use coding::Coding;
pub(crate) use crawlable::{is_marked_as_action, looks_like_action};
pub(crate) use data::Data;
pub use document::{Document, DocumentElement};
pub(crate) use document::{DocumentNode, decide_snippet};
pub use input::StreamEvent;
pub use memo::Memo;
pub use options::{PageFormat, RewriteOptions, Withhold, is_html};
pub use rewriter::{AgentCopy, Rewriter};
pub use sniff::starts_like_html;
pub use stream::Piece;

/// The most of a page that is held at once, after inflating.
pub(crate) const MAX_PAGE_BYTES: usize = 16 << 20;

/// Why there is no copy of a page.
#[derive(Debug, thiserror::Error)]
pub enum PageError {
    /// From a whole-page call, this means that the page should be streamed instead.
    #[error("more than {} MiB of the page would have to be held at once", MAX_PAGE_BYTES >> 20)]
    TooLarge,
    /// Parsing it would take more than its share of time or memory.
    #[error("the page has too many elements, or nests them too deeply")]
    TooComplex,
    /// The HTML copy should be sent instead.
    #[error("the page is too large or too deeply nested to turn into Markdown")]
    NoMarkdown,
    /// What it says cannot be told, so nothing could be withheld from it.
    #[error("the page is not text: its Content-Type, charset or Content-Encoding is wrong")]
    NotText,
    /// The page's URL does not parse, which a malformed `Host` causes.
    #[error("the page's URL is invalid: {0}")]
    Url(#[from] url::ParseError),
    /// A route names a part of it, which cannot be found.
    #[error("the answer is not JSON, though a route names a part of it")]
    NotJson,
    /// Its compression is broken, or reading or sending it failed.
    #[error("the page cannot be decoded or was cut off: {0}")]
    Io(#[from] std::io::Error),
}

impl From<crate::dom::TooComplex> for PageError {
    fn from(_: crate::dom::TooComplex) -> Self {
        Self::TooComplex
    }
}
