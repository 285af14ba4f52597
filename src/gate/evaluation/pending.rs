//! The decisions that a request needs, summed up into a verdict.

use std::time::Duration;

use jiff::Timestamp;
use smallvec::SmallVec;

use crate::gate::submission::ParsedRequest;
use crate::gate::{Gate, Pass, Reason, Refusal};
use crate::policy::{Decision, Policy, RuleId, Verb};

#[derive(Default)]
pub(in crate::gate) struct PendingVerdict {
    verb: Option<Verb>,
    refusal: Option<Refusal>,
    rules: SmallVec<[RuleId; 4]>,
    /// The rules whose modifiers apply, each with what it was needed for.
    conditions: SmallVec<[(RuleId, Verb); 4]>,
    /// `agenticweb.md` asks for a person's confirmation.
    pub confirm: bool,
    /// A rate limit on parts of pages, which the response may turn out to spend.
    pub meter: Option<RuleId>,
}

impl PendingVerdict {
    pub fn add(&mut self, policy: &Policy, verb: Verb, decision: &Decision) {
        let named = |rule: Option<RuleId>| match rule.map(|rule| policy[rule].verb) {
            None | Some(Verb::All) => verb,
            Some(named) => named,
        };
        if !decision.allowed {
            return self.refuse(Refusal::new(Reason::Denied, named(decision.rule), decision.rule));
        }
        self.note(verb);
        for &rule in decision.rule.iter().chain(&decision.modifiers) {
            self.rules.extend((!self.rules.contains(&rule)).then_some(rule));
        }
        for &rule in &decision.modifiers {
            if !self.conditions.iter().any(|(known, _)| *known == rule) {
                self.conditions.push((rule, named(Some(rule))));
            }
        }
    }

    /// Everything reads; whatever else a request does says more about it.
    pub fn note(&mut self, verb: Verb) {
        if matches!(self.verb, None | Some(Verb::ReadContent)) {
            self.verb = Some(verb);
        }
    }

    /// The first refusal stands, but a denial replaces one that the agent could have done something about.
    pub fn refuse(&mut self, refusal: Refusal) {
        if self.refusal.as_ref().is_none_or(|held| held.reason != Reason::Denied) {
            self.refusal = Some(refusal);
        }
    }

    pub fn conclude(&self, gate: &Gate, sent: &ParsedRequest<'_>, now: Timestamp) -> Result<Pass, Refusal> {
        if let Some(refusal) = &self.refusal {
            return Err(refusal.clone());
        }
        let conditions =
            || self.conditions.iter().map(|&(rule, verb)| (rule, verb, &gate.policy[rule].modifiers));

        let closed =
            conditions().filter_map(|(rule, verb, modifiers)| Some((modifiers.closed_for(now)?, rule, verb)));
        if let Some((wait, rule, verb)) = closed.max() {
            return Err(Refusal::new(Reason::OutsideWindow, verb, Some(rule)).retry_after(wait));
        }

        let mut limited = conditions().filter(|(_, _, modifiers)| modifiers.rate_limit.is_some());
        let browsing = limited.find(|(_, verb, _)| matches!(verb, Verb::ReadContent | Verb::FollowLink));
        let browsing = browsing.map(|(rule, verb, _)| (rule, verb));
        let browsing = browsing.or(self.meter.map(|rule| (rule, Verb::ReadContent)));
        if let Some((rule, verb)) = browsing.filter(|_| sent.request.is_prefetch()) {
            return Err(
                Refusal::new(Reason::PrefetchDeclined, verb, Some(rule)).retry_after(Duration::from_secs(1))
            );
        }

        let by_rule = conditions().find(|(_, _, modifiers)| modifiers.human_in_the_loop);
        let by_rule = by_rule.map(|(rule, verb, _)| (Some(rule), verb));
        let approval = by_rule.or(self.confirm.then_some((None, Verb::SubmitForm)));
        Ok(Pass {
            verb: self.verb,
            rules: self.rules.clone(),
            charges: conditions()
                .filter(|(_, _, modifiers)| modifiers.counts())
                .map(|(rule, ..)| rule)
                .collect(),
            approval: approval.map(|(rule, verb)| sent.submission(&gate.routes, rule, verb)).transpose()?,
            ..Pass::default()
        })
    }
}
