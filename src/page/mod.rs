//! HTML in; the agent's copy and its actions out.
//!
//! ```text
//! bytes → tree → plan → edits applied to the origin's bytes → Markdown → coding
//! ```
//!
//! The tree holds source ranges, not text. It comes from `skim`, which reads only the tags that can matter,
//! or, where that cannot be proved enough, from html5ever (`dom`). The `plan` runs the cascade over it and
//! yields byte-range edits and the elements to learn, so every byte outside an edit is the origin's.
//!
//! The `memo` spares all of this for a page seen before, and `reuse` most of it for one nearly so.

mod attribute_count;
mod bounds;
mod charset;
mod coding;
mod dom;
mod edit;
mod lexer;
mod markdown;
mod memo;
mod names;
mod plan;
mod recipe;
mod reuse;
mod rewriter;
mod shelf;
mod skim;
mod sniff;
mod stream;
#[cfg(test)]
mod tests;
mod tree;

pub use charset::text;
pub use coding::Coding;
pub use memo::Memo;
pub use plan::letters;
pub use recipe::{Format, Recipe, Withhold, is_html};
pub use rewriter::{AgentCopy, Rewriter};
pub use sniff::starts_like_html;
pub use stream::{Arrival, Piece};

/// The most of a page that is held at once, after inflating.
pub const MAX_PAGE_BYTES: usize = 16 << 20;

/// Why there is no copy of a page.
#[derive(Debug, thiserror::Error)]
pub enum PageError {
    /// From a whole-page call, this means that the page should be streamed instead.
    #[error("more than {} MiB of the page would have to be held at once", MAX_PAGE_BYTES >> 20)]
    TooLarge,
    #[error("the page has too many elements, or nests them too deeply")]
    TooComplex,
    /// The HTML copy should be sent instead.
    #[error("the page is too large or too deeply nested to turn into Markdown")]
    NoMarkdown,
    #[error("the page is not text: its Content-Type, charset or Content-Encoding is wrong")]
    NotText,
    #[error("the page's URL is invalid: {0}")]
    Url(#[from] url::ParseError),
    #[error("the page cannot be decoded or was cut off: {0}")]
    Io(#[from] std::io::Error),
}
