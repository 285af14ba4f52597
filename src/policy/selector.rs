//! CSS selectors, and finding the rules that match an element.

use scraper::selector::{Parser, Simple};
use selectors::matching::{
    MatchingContext, MatchingForInvalidation, MatchingMode, NeedsSelectorFlags, QuirksMode, SelectorCaches,
    matches_selector,
};
use selectors::parser::{ParseRelative, SelectorList};
use smallvec::SmallVec;

use super::{Match, Rule, RuleId};

#[derive(Debug, Clone)]
pub struct Selector {
    text: String,
    list: SelectorList<Simple>,
}

impl Selector {
    pub fn parse(text: &str) -> Result<Self, SelectorError> {
        let list = SelectorList::parse(&Parser, &mut cssparser::Parser::new(text), ParseRelative::No)
            .map_err(|error| SelectorError { message: format!("{:?}", error.kind), help: None })?;
        Ok(Self { text: text.to_owned(), list })
    }

    /// The selector as its author wrote it.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether it is just `*`.
    pub fn is_universal(&self) -> bool {
        self.list.slice().iter().all(|member| member.is_universal())
    }
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct SelectorError {
    pub message: String,
    pub help: Option<String>,
}

/// Every selector of a policy, ready to be tried on elements.
#[derive(Debug)]
pub struct Matcher {
    selectors: Vec<Selector>,
}

impl Matcher {
    pub(super) fn new(rules: &[Rule]) -> Self {
        Self { selectors: rules.iter().map(|rule| rule.selector.clone()).collect() }
    }

    /// The rules that match `element`.
    pub fn matches(&self, element: &scraper::ElementRef<'_>) -> SmallVec<[Match; 4]> {
        let mut caches = SelectorCaches::default();
        let mut context = MatchingContext::new(
            MatchingMode::Normal,
            None,
            &mut caches,
            QuirksMode::NoQuirks,
            NeedsSelectorFlags::No,
            MatchingForInvalidation::No,
        );
        let mut found = SmallVec::new();
        for (index, selector) in self.selectors.iter().enumerate() {
            let members = selector.list.slice().iter();
            let matching = members.filter(|member| matches_selector(member, 0, None, element, &mut context));
            found.extend(matching.max_by_key(|member| member.specificity()).map(|member| Match {
                rule: RuleId::from_index(index),
                specificity: member.specificity(),
                universal: member.is_universal(),
            }));
        }
        found
    }
}
