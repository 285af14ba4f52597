//! `agent-permissions.json`: its rules, their selectors, and the cascade that picks among them.

mod cascade;
mod parse;
mod reach;
mod rule;
mod selector;
mod verb;

use std::fmt;
use std::ops::Index;

pub(crate) use cascade::{Decision, Decisions, Match, Rank};
pub(crate) use rule::{Modifiers, RateLimit, TimeWindow};
pub use rule::{Rule, RuleId};
pub(crate) use selector::{Element, Matcher, Matches, PageMatcher, StartTag};
pub use selector::{Selector, SelectorError};
pub use verb::Verb;

/// Where agents look for the policy.
pub(crate) const WELL_KNOWN_PATH: &str = "/.well-known/agent-permissions.json";

/// A valid, enforceable policy.
#[derive(Debug)]
pub struct Policy {
    strict: bool,
    rules: Vec<Rule>,
    matcher: Matcher,
    page_wide: Vec<RuleId>,
    pub(crate) guidelines: Vec<Guideline>,
    pub(crate) api: Vec<Api>,
}

impl Policy {
    pub(crate) fn new(strict: bool, rules: Vec<Rule>) -> Self {
        let matcher = Matcher::new(&rules);
        let [html, body, _] = matcher.matches_bare("p", &[]);
        let mut page_wide: Vec<_> = html.iter().chain(&body).map(|found| found.rule).collect();
        page_wide.sort_unstable();
        Self { strict, rules, matcher, page_wide, guidelines: Vec::new(), api: Vec::new() }
    }

    /// Whether an action that no rule covers is denied.
    pub(crate) fn strict(&self) -> bool {
        self.strict
    }

    /// The rules in file order.
    pub fn rules(&self) -> impl ExactSizeIterator<Item = (RuleId, &Rule)> + Clone {
        self.rules.iter().enumerate().map(|(index, rule)| (RuleId::from_index(index), rule))
    }

    /// Whether a rule matches the `html` or `body` of every page, and so is aimed at nothing in particular.
    pub(crate) fn is_page_wide(&self, rule: RuleId) -> bool {
        self.page_wide.binary_search(&rule).is_ok()
    }

    pub(crate) fn matcher(&self) -> &Matcher {
        &self.matcher
    }
}

impl Index<RuleId> for Policy {
    type Output = Rule;

    fn index(&self, id: RuleId) -> &Rule {
        &self.rules[id.index()]
    }
}

/// Prose for the agent's prompt; never enforced.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Guideline {
    pub directive: String,
    pub description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exceptions: Option<String>,
}

impl fmt::Display for Guideline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.directive, self.description)?;
        self.exceptions.iter().try_for_each(|exceptions| write!(f, " (exceptions: {exceptions})"))
    }
}

/// An interface that the site would rather agents used.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Api {
    #[serde(rename = "type")]
    pub kind: String,
    pub endpoint: String,
    pub description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub docs: Option<String>,
}
