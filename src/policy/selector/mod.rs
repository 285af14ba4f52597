//! CSS selectors, and finding the rules that match an element.
//!
//! A selector matches what `querySelectorAll` matches with scripts off. What could not be matched that
//! way is refused when it is parsed.

mod bare;
mod element;
mod index;
mod matcher;
mod shape;
mod siblings;
mod sieve;
mod start_tag;
mod syntax;
#[cfg(test)]
mod tests;

use cssparser::ToCss;
use selectors::parser::SelectorList;

use super::{Match, RuleId};

pub use element::Element;
pub use matcher::{Matcher, Matches, PageMatcher};
pub use shape::AttributeTest;
use shape::Structure;
pub use start_tag::StartTag;
use syntax::CssDialect;

/// A list of CSS selectors that can be matched on served HTML.
#[derive(Debug, Clone)]
pub struct Selector {
    text: String,
    list: SelectorList<CssDialect>,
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

    /// The same for all spellings of one selector.
    pub(crate) fn canonical(&self) -> String {
        self.list.to_css_string()
    }

    /// Whether it has several members.
    pub(crate) fn is_list(&self) -> bool {
        self.shapes.len() > 1
    }

    /// Whether it depends on markup after an element's start tag, as `:has()` does.
    pub(crate) fn looks_ahead(&self) -> bool {
        self.shapes.iter().any(|shape| shape.looks_ahead)
    }

    /// Whether it asks about this attribute of any element.
    pub(crate) fn mentions(&self, attribute: &str) -> bool {
        self.shapes.iter().flat_map(|shape| &shape.attributes).any(|name| name == attribute)
    }

    /// The comparisons of `attribute` with a value, at any depth.
    pub(crate) fn attribute_tests(&self, attribute: &str) -> impl Iterator<Item = &AttributeTest> {
        self.shapes.iter().flat_map(|shape| &shape.tests).filter(move |test| test.name == attribute)
    }

    /// The ids, classes and other values that it looks for.
    pub(crate) fn values(&self) -> impl Iterator<Item = &str> {
        let compounds = self.shapes.iter().flat_map(|shape| &shape.compounds);
        let required = compounds.flat_map(|compound| &compound.attributes).map(|(_, value)| value.as_str());
        required.chain(self.shapes.iter().flat_map(|shape| &shape.tests).map(|test| test.value.as_str()))
    }

    /// Whether every member compares its subject's `attribute` with `value`. Both are in lower case.
    pub(crate) fn requires(&self, attribute: &str, value: &str) -> bool {
        let is_it = |(name, piece): &(String, String)| name == attribute && piece == value;
        self.shapes.iter().all(|shape| shape.subject().attributes.iter().any(is_it))
    }

    /// Whether it can only match elements with these names.
    pub(crate) fn is_only_for(&self, tags: &[&str]) -> bool {
        let mut subjects = self.shapes.iter().map(|shape| &shape.subject().tags);
        subjects.all(|names| !names.is_empty() && names.iter().all(|name| tags.contains(&name.as_str())))
    }

    /// For each member, something in lower case that the markup of its subject holds. `None` if it depends on
    /// more than an element's ancestors.
    pub(crate) fn subject_clues(&self) -> Option<impl Iterator<Item = &str>> {
        let clues = self.shapes.iter().map(|shape| match shape.subject().rarest_attribute() {
            Some((name, piece)) => if piece.is_empty() { name } else { piece }.as_str(),
            None => {
                shape.subject().tags.first().filter(|_| shape.subject().tags.len() == 1).map_or("", |tag| tag)
            }
        });
        self.shapes.iter().all(|shape| !shape.structural).then_some(clues)
    }

    /// Whether its subject has the id or classes, or else the bare name, that `other` asks for.
    pub(crate) fn shares_subject(&self, other: &Self) -> bool {
        let mut pairs =
            self.shapes.iter().flat_map(|own| other.shapes.iter().map(move |theirs| (own, theirs)));
        pairs.any(|(own, theirs)| match (own.subject(), theirs.subject()) {
            (own, theirs) if !theirs.attributes.is_empty() => {
                theirs.attributes.iter().any(|attribute| own.attributes.contains(attribute))
            }
            (own, theirs) => own.attributes.is_empty() && !own.tags.is_empty() && own.tags == theirs.tags,
        })
    }

    /// Whether both could match one element with the same specificity.
    pub(crate) fn can_tie_with(&self, other: &Self) -> bool {
        self.specificities().zip(&self.shapes).any(|(specificity, own)| {
            other
                .specificities()
                .zip(&other.shapes)
                .any(|theirs| theirs.0 == specificity && !own.excludes(theirs.1))
        })
    }

    /// Whether it is just `*`.
    pub(crate) fn is_universal(&self) -> bool {
        self.list.slice().iter().all(|member| member.is_universal())
    }

    /// The specificity of each member of the list.
    pub(crate) fn specificities(&self) -> impl Iterator<Item = u32> {
        self.list.slice().iter().map(|member| member.specificity())
    }

    /// The members of the list, for a browser to match on behalf of `rule`.
    pub(crate) fn members(&self, rule: RuleId) -> impl Iterator<Item = SelectorMember> {
        self.list.slice().iter().zip(&self.shapes).map(move |(member, shape)| SelectorMember {
            css: member.to_css_string(),
            found: Match { rule, specificity: member.specificity(), universal: member.is_universal() },
            structural: shape.structural,
        })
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

/// One member of a selector list.
pub(crate) struct SelectorMember {
    pub css: String,
    /// What it adds to the matches of an element.
    pub found: Match,
    /// It depends on parents, siblings or children.
    pub structural: bool,
}

/// Why a selector cannot be used, and what to write instead.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct SelectorError {
    pub(crate) message: String,
    pub(crate) help: Option<String>,
}
