//! One step of a verdict in words: the element, the rule that won, and why each other rule lost.

use std::cmp::Ordering;
use std::fmt;

use http::Uri;
use serde::Serialize;

use super::element::{find, start_tag};

use crate::audit::site::ParsedPage;
use crate::gate::{Basis, Coverage, Gate, VerdictStep};
use crate::page::Document;
use crate::policy::{Decision, Match, Policy, Rank, RuleId, Verb};

#[derive(Serialize)]
pub struct StepReport {
    verb: Verb,
    /// Its start tag.
    element: Option<String>,
    /// How the request was tied to the element.
    basis: String,
    allowed: bool,
    /// Counted from 1.
    rule: Option<usize>,
    reasons: Vec<String>,
}

impl StepReport {
    pub fn of(gate: &Gate, step: &VerdictStep, page: Option<&ParsedPage>, uri: &Uri) -> Self {
        let policy = &**gate.policy();
        let (source, html) = match &step.basis {
            Basis::Page => ("any GET reads a page".to_owned(), Some("<body>")),
            Basis::Bare(html) => ("judged by the request alone".to_owned(), Some(html.as_str())),
            Basis::Route { route, preset, element } => {
                let owner = preset.map(|name| format!(" of the {name} preset")).unwrap_or_default();
                let twin = if element.is_none() { ", which repeats the text of pages" } else { "" };
                (format!("the route `{route}`{owner}{twin}"), element.as_deref())
            }
            Basis::Guard => ("named by the guard".to_owned(), None),
            _ => ("learned from the page".to_owned(), None),
        };
        let snippet = html.map(Document::snippet);
        let element = match &snippet {
            Some(snippet) => snippet.innermost(),
            None => page.and_then(|page| find(page, policy, step, uri)),
        };

        let unless = if step.deferred { ", unless the response is an asset" } else { "" };
        let effect = if step.decision.allowed { "allowed" } else { "denied" };
        let mut lines = vec![format!("{effect} {}{unless}", step.decision.describe(policy))];

        let lineage = element.map(|element| element.lineage(policy)).unwrap_or_default();
        let is_winner = |found: &Match| step.decision.is_by(found);
        let winner_depth = lineage.iter().rposition(|(_, matches)| matches.iter().any(is_winner));
        if let Some((ancestor, _)) =
            winner_depth.filter(|depth| depth + 1 < lineage.len()).map(|depth| &lineage[depth])
        {
            lines.push(format!("inherited from {}", start_tag(*ancestor)));
        }
        let mut told = Vec::from_iter(step.decision.rule);
        for (depth, (_, matches)) in lineage.iter().enumerate().rev() {
            for found in matches.iter().filter(|found| policy[found.rule].verb.bears_on(step.verb)) {
                if !told.contains(&found.rule) {
                    told.push(found.rule);
                    let fate =
                        fate(policy, found, &step.decision, winner_depth.map(|winner| depth.cmp(&winner)));
                    lines.push(format!("rule {} ({}) {fate}", found.rule.index() + 1, policy[found.rule]));
                }
            }
        }
        lines.extend(step.decision.rule.and_then(|rule| label(gate, rule)));
        let (allowed, rule) = (step.decision.allowed, step.decision.rule.map(|rule| rule.index() + 1));
        Self {
            verb: step.verb,
            element: element.map(start_tag),
            basis: source,
            allowed,
            rule,
            reasons: lines,
        }
    }
}

impl fmt::Display for StepReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let on = self.element.as_ref().map(|element| format!(" on {element}")).unwrap_or_default();
        write!(f, "{}{on}: {}\n  {}", self.verb, self.basis, self.reasons.join("\n  "))
    }
}

/// How far the deciding rule holds, unless that is without limit.
fn label(gate: &Gate, rule: RuleId) -> Option<String> {
    let coverage = gate.coverage(rule);
    let caveat = gate.caveat(rule).map(|caveat| format!(": {caveat}")).unwrap_or_default();
    (coverage != Coverage::Enforced && gate.policy()[rule].restricts())
        .then(|| format!("rule {} is {}{caveat}", rule.index() + 1, coverage.name()))
}

/// `depth` compares the element that `found` matches with the winner's: greater is nearer.
fn fate(policy: &Policy, found: &Match, winner: &Decision, depth: Option<Ordering>) -> &'static str {
    let (rule, rank) = (&policy[found.rule], found.rank(policy));
    let won_as_click = winner.rule.is_some_and(|rule| policy[rule].verb == Verb::ClickElement);
    let is_click = rule.verb == Verb::ClickElement && !won_as_click;
    match (rank.cmp(&winner.rank), rank, winner.rank) {
        _ if winner.modifiers.contains(&found.rule) => "also applies, with its modifiers",
        (Ordering::Less, Rank::AllVerbs(_), Rank::NamedVerb(_)) => "lost: a named verb beats `all`",
        (Ordering::Less, ..) => "lost: its selector is less specific",
        (Ordering::Equal, ..) if is_click => "lost: a rule on clicking must rank higher to govern",
        (Ordering::Equal, ..) if depth == Some(Ordering::Less) => "lost: it matches an element further out",
        (Ordering::Equal, ..) if depth == Some(Ordering::Equal) => "lost: of equal rules, the later wins",
        (Ordering::Greater, ..) if is_click && found.universal => "lost: allowing every click lifts nothing",
        (Ordering::Greater, ..) if rule.allowed && !winner.allowed && depth == Some(Ordering::Less) => {
            "lost: a deny on a nearer element replaces an inherited allow"
        }
        _ => "lost: another spelling of the URL, or another element, is judged more strictly",
    }
}
