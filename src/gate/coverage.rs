//! How far each rule can be enforced, and what the policy makes of each route.

use std::fmt;

use serde::Serialize;

use super::{Gate, RouteRuling};
use crate::action::Route;
use crate::policy::{Decision, Rule, RuleId, Verb};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Coverage {
    /// It holds from the first request.
    Enforced,
    /// It holds once an agent has been served the page.
    Inferred,
    /// No request shows it, so it is only tagged.
    Advisory,
}

impl Coverage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Enforced => "enforced",
            Self::Inferred => "inferred",
            Self::Advisory => "advisory",
        }
    }
}

/// What the policy says about the requests that take one route.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct RouteVerdict {
    /// Its methods, paths and conditions.
    pub route: String,
    pub preset: Option<&'static str>,
    pub verb: Verb,
    pub allowed: bool,
    /// The deciding rule and the conditions, in words.
    pub because: String,
}

impl fmt::Display for RouteVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let effect = if self.allowed { "allowed" } else { "denied" };
        write!(f, "{}: {} is {effect} {}", self.route, self.verb, self.because)
    }
}

impl Gate {
    pub(crate) fn coverage(&self, id: RuleId) -> Coverage {
        let rule = &self.policy[id];
        let has_route = self.rulings.iter().flat_map(|ruling| &ruling.elements).any(|element| {
            let needs = element.needs.iter().flatten().map(|(_, decision)| decision);
            let filled = [Verb::SetInputValue, Verb::UploadFile];
            let controls =
                element.controls.iter().flat_map(|(.., decisions)| filled.map(|verb| &decisions[verb]));
            needs
                .chain(controls)
                .any(|decision| decision.rule == Some(id) || decision.modifiers.contains(&id))
        });
        let (links, forms) = (rule.governs_links(), rule.governs_forms());
        let bare_upload =
            rule.verb == Verb::UploadFile && !rule.selector.needs_page("input", &["type", "name"]);
        match rule.verb {
            Verb::ReadContent | Verb::ReadMetadata => Coverage::Enforced,
            _ if has_route || bare_upload && forms => Coverage::Enforced,
            Verb::PlayMedia if rule.governs_media() => Coverage::Inferred,
            Verb::SetInputValue if forms => Coverage::Inferred,
            Verb::ClickElement if rule.selector.requires("type", "button") => Coverage::Advisory,
            _ if links && rule.needs_page_for_links() && !rule.selector.names("form") => Coverage::Inferred,
            _ if forms && rule.needs_page_for_forms() => Coverage::Inferred,
            _ if links || forms || rule.verb == Verb::All => Coverage::Enforced,
            _ => Coverage::Advisory,
        }
    }

    /// The restricting rules that cannot hold without seeing pages and bodies.
    pub(crate) fn beyond_forward_auth(&self) -> impl Iterator<Item = RuleId> {
        let beyond = |&(id, rule): &(RuleId, &Rule)| {
            let withholds = rule.verb.covers(Verb::ReadContent) && !self.policy.is_page_wide(id);
            let in_bodies = matches!(rule.verb, Verb::ReadMetadata | Verb::SetInputValue | Verb::UploadFile);
            rule.restricts() && (withholds || in_bodies || self.coverage(id) == Coverage::Inferred)
        };
        self.policy.rules().filter(beyond).map(|(id, _)| id)
    }

    /// For the site's own routes, then for those of its presets.
    pub(crate) fn route_verdicts(&self) -> Vec<RouteVerdict> {
        let verdict = |((route, preset), ruling): ((&Route, _), &RouteRuling)| {
            let needs = ruling.elements.iter().enumerate().flat_map(|(index, element)| {
                let needs = element.needs[usize::from(route.takes_writes())].iter();
                needs.filter(move |(verb, decision)| index == 0 || !self.is_blanket(*verb, decision))
            });
            let strictest = |(verb, held): (Verb, Decision), (other_verb, other): (Verb, Decision)| {
                (if held.allowed && !other.allowed { other_verb } else { verb }, held.stricter(&other))
            };
            let (verb, decision) =
                needs.cloned().reduce(strictest).unwrap_or((Verb::ReadContent, self.read_rules.twin.clone()));
            let because = decision.describe(&self.policy);
            RouteVerdict { route: route.to_string(), preset, verb, allowed: decision.allowed, because }
        };
        self.routes.iter().zip(&self.rulings).map(verdict).collect()
    }

    /// Whether a decision would hold for any link, or for any form.
    pub(super) fn is_blanket(&self, verb: Verb, decision: &Decision) -> bool {
        match verb {
            Verb::FollowLink | Verb::DownloadFile => self.bare.links.is_blanket(decision),
            _ => self.bare.forms.is_blanket(decision),
        }
    }
}
