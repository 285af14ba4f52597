//! What each rule matches and decides on the site's pages.

use std::collections::HashMap;

use super::finding::FindingKind;
use super::forms;
use super::report::RuleReport;
use super::text::PageSamples;
use crate::audit::check::RuleSummary;
use crate::audit::site::{Crawl, ExampleRequest, ObservedForm, ParsedPage, ProposedRoute};
use crate::audit::words::counted;
use crate::diagnostic::{Diagnostic, quote};
use crate::gate::Gate;
use crate::page::DocumentElement;
use crate::policy::{Decision, Decisions, Match, Policy, Rule, RuleId, Verb};

/// All that a scan takes from one page, in one run of the cascade.
pub struct PageReading {
    pub usage: PolicyUsage,
    pub uncovered: Vec<ObservedForm>,
    pub text: PageSamples,
}

impl PageReading {
    pub fn of(policy: &Policy, page: &ParsedPage) -> Self {
        let (mut usage, mut text) = (PolicyUsage::new(policy), PageSamples::new(policy, page));
        let mut in_forms = HashMap::new();
        page.document.cascade(policy, |element, matches, decisions| {
            usage.note(policy, page, element, matches, decisions);
            text.note(policy, element, decisions);
            if matches!(element.name(), "form" | "input" | "button") {
                in_forms.insert(element.index(), decisions.clone());
            }
        });
        let mut uncovered = Vec::new();
        for (element, controls) in page.document.forms() {
            let Some(own) = in_forms.get(&element.index()) else { continue };
            let form = ObservedForm::read(page, element, &controls);
            let button = controls.iter().find(|control| control.is_submit_button());
            let decisions = button.and_then(|button| in_forms.get(&button.index())).unwrap_or(own);
            // A button outside its form answers to the form's rules too.
            let is_tied = button.is_some_and(|button| !button.is_inside(element));
            let submit = decisions.on_doing(policy, Verb::SubmitForm);
            let submit = if is_tied { own[Verb::SubmitForm].stricter(&submit) } else { submit };
            form.example.iter().for_each(|example| usage.exemplify(policy, &submit, example));
            let mut inputs =
                controls.iter().filter_map(|control| Some((*control, &**in_forms.get(&control.index())?)));
            if form.purpose.is_sensitive() && !forms::is_covered(policy, &submit, &mut inputs) {
                uncovered.push(form);
            }
        }
        usage.0.iter_mut().for_each(|rule| rule.pages = rule.matches.min(1));
        Self { usage, uncovered, text }
    }
}

/// By rule.
pub struct PolicyUsage(Vec<RuleUsage>);

#[derive(Clone, Default)]
struct RuleUsage {
    matches: usize,
    pages: usize,
    /// Whether it has a say on some element that its verb can be done to.
    decides: bool,
    /// A rule with the opposite effect that beats it where both match.
    beaten_by: Option<RuleId>,
    routes: Vec<ProposedRoute>,
    routes_tried: usize,
}

impl PolicyUsage {
    pub fn new(policy: &Policy) -> Self {
        Self(vec![RuleUsage::default(); policy.rules().len()])
    }

    pub fn add(&mut self, page: Self) {
        for (total, rule) in self.0.iter_mut().zip(page.0) {
            total.matches += rule.matches;
            total.pages += rule.pages;
            total.decides |= rule.decides;
            total.beaten_by = total.beaten_by.or(rule.beaten_by);
            rule.routes.into_iter().for_each(|route| total.offer(route));
        }
    }

    fn note(
        &mut self,
        policy: &Policy,
        page: &ParsedPage,
        element: DocumentElement<'_>,
        matches: &[Match],
        decisions: &Decisions,
    ) {
        for found in matches {
            let (rule, usage) = (&policy[found.rule], &mut self.0[found.rule.index()]);
            usage.matches += 1;
            let decision = &decisions[rule.verb];
            usage.beaten_by = usage.beaten_by.or(decision.rule.filter(|_| decision.allowed != rule.allowed));
        }
        for verb in Verb::EVERY.into_iter().filter(|verb| can_be_done_to(*verb, element)) {
            say_in(&decisions[verb]).for_each(|rule| self.0[rule.index()].decides = true);
        }
        if can_be_done_to(Verb::FollowLink, element) {
            let verb = if element.attr("download").is_some() { Verb::DownloadFile } else { Verb::FollowLink };
            let decision = decisions.on_doing(policy, verb);
            let is_wanted = |rule: RuleId| self.0[rule.index()].wants_route(policy, rule);
            if decision.restricts()
                && say_in(&decision).any(is_wanted)
                && let Some(example) = ExampleRequest::of_link(page, element, verb)
            {
                self.exemplify(policy, &decision, &example);
            }
        }
    }

    fn exemplify(&mut self, policy: &Policy, decision: &Decision, example: &ExampleRequest) {
        for rule in say_in(decision) {
            let usage = &mut self.0[rule.index()];
            if usage.wants_route(policy, rule) {
                usage.routes_tried += 1;
                example.route(policy, rule).into_iter().for_each(|route| usage.offer(route));
            }
        }
    }

    /// Leaves out the rules that `lint` has already spoken of.
    pub fn faults(
        &self,
        policy: &Policy,
        lint: &[Diagnostic],
        crawl: &Crawl,
    ) -> Vec<(FindingKind, Diagnostic)> {
        let pages = counted(crawl.pages, "page");
        let fault = |(id, rule): (RuleId, &Rule)| {
            let (usage, name) = (&self.0[id.index()], quote(&rule.to_string()));
            let is_linted = lint
                .iter()
                .filter_map(|found| found.span.as_ref())
                .any(|span| rule.span.contains(&span.start));
            let (kind, message, help) = match usage.beaten_by {
                _ if usage.matches == 0 => (
                    FindingKind::UnmatchedSelector,
                    format!(
                        "the selector {} matches nothing on the {pages} read",
                        quote(rule.selector.text())
                    ),
                    "a scan runs no script and reads no page behind a login; `doorward record` sees both",
                ),
                _ if usage.decides || is_linted => return None,
                Some(winner) => (
                    FindingKind::ContradictoryRule,
                    format!(
                        "the rule {name} is contradicted by {}, which wins",
                        quote(&policy[winner].to_string())
                    ),
                    "a named verb beats `all`, then the more specific selector wins, then the later rule",
                ),
                // A blanket rule is there for what the site may come to have.
                None if rule.selector.is_universal() => return None,
                None => (
                    FindingKind::NoOpRule,
                    format!("the rule {name} has no effect on the {pages} read"),
                    "what it matches holds nothing that its verb applies to, or other rules decide all of it",
                ),
            };
            Some((kind, Diagnostic::warning(message).at(rule.span.clone()).help(help)))
        };
        if crawl.pages == 0 { Vec::new() } else { policy.rules().filter_map(fault).collect() }
    }

    pub fn reports(&self, gate: &Gate, crawl: &Crawl) -> Vec<RuleReport> {
        let report = |((id, rule), usage): ((RuleId, &Rule), &RuleUsage)| {
            let routes = usage.routes.iter().filter(|_| gate.needs_page(id));
            let routes = routes.map(ToString::to_string).collect();
            let mut summary = RuleSummary::of(gate, id);
            // Text is withheld from the HTML that the origin sends, and none of it was there.
            let reads = rule.verb.covers(Verb::ReadContent) && !gate.policy().is_page_wide(id);
            if reads && usage.matches == 0 && crawl.pages > 0 {
                summary.coverage = "unseen";
            }
            RuleReport { rule: summary, matches: usage.matches, pages: usage.pages, routes }
        };
        gate.policy().rules().zip(&self.0).map(report).collect()
    }
}

impl RuleUsage {
    fn wants_route(&self, policy: &Policy, rule: RuleId) -> bool {
        self.routes_tried < ProposedRoute::MAX_PER_RULE && !policy[rule].selector.is_universal()
    }

    fn offer(&mut self, route: ProposedRoute) {
        if self.routes.len() < ProposedRoute::MAX_PER_RULE
            && !self.routes.iter().any(|known| known.takes_same_requests(&route))
        {
            self.routes.push(route);
        }
    }
}

fn say_in(decision: &Decision) -> impl Iterator<Item = RuleId> {
    decision
        .rule
        .into_iter()
        .chain(decision.modifiers.iter().copied().filter(|rule| Some(*rule) != decision.rule))
}

fn can_be_done_to(verb: Verb, element: DocumentElement<'_>) -> bool {
    let name = element.name();
    match verb {
        Verb::All => false,
        Verb::FollowLink | Verb::DownloadFile => matches!(name, "a" | "area"),
        Verb::SubmitForm => matches!(name, "form" | "button" | "input"),
        Verb::SetInputValue => {
            matches!(name, "input" | "select" | "textarea") || element.attr("contenteditable").is_some()
        }
        Verb::UploadFile => name == "input",
        Verb::PlayMedia | Verb::PauseMedia | Verb::MuteMedia | Verb::UnmuteMedia => {
            matches!(name, "audio" | "video" | "source" | "iframe")
        }
        _ => true,
    }
}
