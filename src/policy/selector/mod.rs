//! CSS selectors, and finding the rules that match an element.
//!
//! A selector matches what `querySelectorAll` matches with scripts off. What could not be matched that
//! way is refused when it is parsed.

mod element;
mod index;
mod matcher;
mod occurrence;
mod shape;
mod snippet;
mod syntax;
#[cfg(test)]
mod tests;

use selectors::parser::SelectorList;

pub use element::Element;
pub use matcher::{Matcher, Matches, PageMatcher, Sites};
use shape::Structure;
pub(crate) use snippet::{innermost, lineage, parse_snippet};
use syntax::Dialect;

/// A list of CSS selectors that can be matched on served HTML.
#[derive(Debug, Clone)]
pub struct Selector {
    text: String,
    list: SelectorList<Dialect>,
    /// One for each member of the list.
    shapes: Vec<Structure>,
}

impl Selector {
    /// Refuses what does not parse, and what depends on a browser's state.
    pub fn parse(text: &str) -> Result<Self, SelectorError> {
        let list = syntax::parse(text)?;
        let shapes = list.slice().iter().map(Structure::of).collect();
        Ok(Self { text: text.to_owned(), list, shapes })
    }

    /// The selector as its author wrote it.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether it is just `*`.
    pub(crate) fn is_universal(&self) -> bool {
        self.list.slice().iter().all(|member| member.is_universal())
    }

    /// The specificity of each member of the list.
    pub(crate) fn specificities(&self) -> impl Iterator<Item = u32> {
        self.list.slice().iter().map(|member| member.specificity())
    }

    /// Whether it could itself match a `tag` element on some page.
    pub(crate) fn can_match(&self, tag: &str) -> bool {
        self.shapes.iter().any(|shape| shape.subject().can_match(tag))
    }

    /// Whether some member asks for a `tag` element by name.
    pub(crate) fn names(&self, tag: &str) -> bool {
        self.shapes.iter().any(|shape| shape.subject().tags.iter().any(|name| name == tag))
    }

    /// Whether it could match a `tag` element or one of its ancestors on some page.
    pub(crate) fn can_reach(&self, tag: &str) -> bool {
        self.shapes.iter().any(|shape| shape.subject().can_match(tag) || shape.subject().can_contain(tag))
    }

    /// Whether its effect on a `tag` element depends on more than that name and the `known` attributes.
    pub(crate) fn needs_page(&self, tag: &str, known: &[&str]) -> bool {
        self.shapes.iter().any(|shape| shape.needs_page(tag, known))
    }
}

/// Why a selector cannot be used, and what to write instead.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct SelectorError {
    pub(crate) message: String,
    pub(crate) help: Option<String>,
}
