//! How far each rule can be enforced, and what the policy makes of each route.

use std::fmt;

use serde::Serialize;

use super::{Gate, RouteRuling, UnknownWrites};
use crate::action::Route;
use crate::policy::{Decision, Rule, RuleId, Verb};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Coverage {
    /// The request alone shows it, so it holds for every agent from the first.
    Enforced,
    /// It holds for the HTML that is served and, through the guard, for what scripts build.
    Guarded,
    /// It holds only for the HTML that is served.
    Inferred,
    /// Nothing shows it, so it is only tagged.
    Advisory,
}

impl Coverage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Enforced => "enforced",
            Self::Guarded => "guarded",
            Self::Inferred => "inferred",
            Self::Advisory => "advisory",
        }
    }
}

/// What shows that an agent is doing what a rule is about.
#[derive(Clone, Copy)]
enum ShownBy {
    /// The request alone, or its route.
    Request,
    /// That the request came from a page of the site.
    Referer,
    /// The page, by what it holds.
    Text,
    Link,
    Form,
    Media,
    /// A click in the live page, after which a script may write.
    Click,
    /// An event in the live page that leads to no request.
    Event,
    None,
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
        let (rule, has_guard) = (&self.policy[id], self.guard.is_some());
        // Where a rule's action sends no request, the guard can stop it and cannot count it.
        let stops = has_guard && (!rule.allowed || !rule.restricts() || rule.modifiers.human_in_the_loop);
        let guarded_if = |holds, otherwise| if holds { Coverage::Guarded } else { otherwise };
        let served = if self.is_blind { Coverage::Advisory } else { Coverage::Inferred };
        let holds_for_writes = has_guard && self.forms.unknown_writes != UnknownWrites::Judge;
        match self.shown_by(id) {
            ShownBy::Request => Coverage::Enforced,
            ShownBy::Text | ShownBy::Media => guarded_if(stops, served),
            ShownBy::Link => guarded_if(has_guard && rule.modifiers.is_empty(), served),
            ShownBy::Referer => guarded_if(has_guard, Coverage::Inferred),
            ShownBy::Form => guarded_if(holds_for_writes, served),
            ShownBy::Click => guarded_if(has_guard, Coverage::Advisory),
            ShownBy::Event => guarded_if(stops, Coverage::Advisory),
            ShownBy::None => Coverage::Advisory,
        }
    }

    /// What can still get past a rule, where its label does not say.
    pub(crate) fn caveat(&self, id: RuleId) -> Option<&'static str> {
        let rule = &self.policy[id];
        Some(match self.shown_by(id) {
            _ if !rule.restricts() || self.coverage(id) == Coverage::Advisory => return None,
            ShownBy::Text if rule.verb == Verb::ReadContent => "an API that repeats the text needs a route",
            ShownBy::Link => "a URL that is typed is refused only once a served page has linked to it",
            ShownBy::Referer => "only with a Referer from the site; a URL that is typed is a read",
            ShownBy::Form | ShownBy::Click if self.forms.unknown_writes == UnknownWrites::Judge => {
                "`unknown_writes = \"judge\"` lets an agent send a script's request itself"
            }
            _ => return None,
        })
    }

    /// Whether a route would make the rule hold for an agent that has loaded no page.
    pub(crate) fn needs_page(&self, id: RuleId) -> bool {
        matches!(self.shown_by(id), ShownBy::Link | ShownBy::Form | ShownBy::Media)
    }

    fn shown_by(&self, id: RuleId) -> ShownBy {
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
        let is_for_any_link = !rule.allowed && self.bare.links.has_blanket_rule(id);
        // What is allowed on part of a page has to be cut out of it.
        let whole_pages = self.policy.is_page_wide(id) && (rule.allowed || !self.read_rules.has_exceptions);
        match rule.verb {
            Verb::ReadContent if whole_pages => ShownBy::Request,
            Verb::ReadMetadata if whole_pages && rule.allowed => ShownBy::Request,
            Verb::ReadContent | Verb::ReadMetadata => ShownBy::Text,
            Verb::All if !links && !forms => ShownBy::Text,
            Verb::ScrollPage | Verb::ExecuteScript if !has_route => ShownBy::None,
            _ if has_route || bare_upload && forms => ShownBy::Request,
            Verb::PlayMedia if rule.governs_media() => ShownBy::Media,
            Verb::SetInputValue if forms => ShownBy::Form,
            Verb::ClickElement if rule.selector.requires("type", "button") => ShownBy::Click,
            _ if forms && rule.needs_page_for_forms() => ShownBy::Form,
            _ if links && rule.needs_page_for_links() && !rule.selector.names("form") => ShownBy::Link,
            Verb::FollowLink | Verb::ClickElement if links && is_for_any_link => ShownBy::Referer,
            _ if links || forms || rule.verb == Verb::All => ShownBy::Request,
            Verb::ClickElement | Verb::SetInputValue => ShownBy::Click,
            Verb::FollowLink | Verb::SubmitForm | Verb::UploadFile | Verb::DownloadFile => ShownBy::None,
            _ => ShownBy::Event,
        }
    }

    /// The restricting rules that cannot hold without seeing pages and bodies.
    pub(crate) fn beyond_forward_auth(&self) -> impl Iterator<Item = RuleId> {
        let beyond = |&(id, rule): &(RuleId, &Rule)| {
            let withholds = rule.verb.covers(Verb::ReadContent) && !self.policy.is_page_wide(id);
            let in_bodies = matches!(rule.verb, Verb::ReadMetadata | Verb::SetInputValue | Verb::UploadFile);
            rule.restricts() && (withholds || in_bodies || self.needs_page(id))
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
