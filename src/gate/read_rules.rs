//! Read rules: those that hold for a whole page, and the narrower ones.

use jiff::Timestamp;
use smallvec::SmallVec;

use super::Gate;
use crate::policy::{Decision, Match, Policy, Rank, Rule, RuleId, Verb};

#[derive(Debug)]
pub(super) struct ReadRules {
    /// For `body`, with the modifiers on `html` and on its metadata too.
    pub page: Decision,
    /// Whether a rule could allow a part of a page that is denied as a whole.
    pub has_exceptions: bool,
    /// For a copy of the pages' text from which nothing can be withheld.
    pub twin: Decision,
    /// A rule that limits the rate of reading some part of a page.
    pub meter: Option<RuleId>,
    /// The read rules that have modifiers and are not page-wide.
    narrow: Vec<RuleId>,
}

/// What the narrow read rules that decided something on a page now demand.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct NarrowReads {
    /// Outside their hours, or in need of approval: their elements are withheld.
    pub withhold: SmallVec<[RuleId; 4]>,
    /// Each is charged on its own, and its elements are withheld if it is spent.
    pub charge: SmallVec<[RuleId; 4]>,
}

impl Gate {
    /// Every read rule that has modifiers and is not page-wide.
    pub(crate) fn narrow_read_rules(&self) -> &[RuleId] {
        &self.read_rules.narrow
    }

    /// Sorts the read rules that decided something on a page. Page-wide ones were settled by the pass.
    pub fn narrow_reads(&self, rules: &[RuleId], now: Timestamp) -> NarrowReads {
        let mut narrow = NarrowReads::default();
        for &rule in rules.iter().filter(|rule| !self.read_rules.page.modifiers.contains(rule)) {
            let modifiers = &self.policy[rule].modifiers;
            if modifiers.human_in_the_loop || modifiers.closed_for(now).is_some() {
                narrow.withhold.push(rule);
            } else if modifiers.counts() {
                narrow.charge.push(rule);
            }
        }
        narrow
    }
}

impl ReadRules {
    pub fn new(policy: &Policy) -> Self {
        let [html, body, anything] = policy.matcher().matches_bare("x-any", &[]);
        let root = Decision::above_root(policy).child(policy, Verb::ReadContent, &html);
        let inherited = root.child(policy, Verb::ReadContent, &body);
        let metadata = Decision::above_root(policy).child(policy, Verb::ReadMetadata, &html);
        let also_read = [root, metadata].into_iter().filter(|decision| decision.allowed);
        let page = also_read.fold(inherited.clone(), |page, other| page.stricter(&other));

        // What becomes of an element in the body that this rule matches.
        let effect = |(id, rule): (RuleId, &Rule)| {
            let specificity = rule.selector.specificities().max().unwrap_or_default();
            let own = Match { rule: id, specificity, universal: rule.selector.is_universal() };
            inherited.child(policy, Verb::ReadContent, &[&anything[..], &[own]].concat())
        };
        let narrow = policy.rules().filter(|(id, rule)| {
            rule.verb.covers(Verb::ReadContent) && (!policy.is_page_wide(*id) || rule.selector.is_list())
        });
        let allows_metadata = policy.rules().any(|(_, rule)| rule.verb == Verb::ReadMetadata && rule.allowed);
        // A rule such as `body.public` competes on the body itself, where only `html` is inherited.
        let lifts_body = |(_, rule): (RuleId, &Rule)| {
            let rank = Rank::of(rule.verb, rule.selector.specificities().max().unwrap_or_default());
            rule.allowed && rule.selector.can_match("body") && rank >= inherited.rank
        };
        let has_exceptions = !page.allowed
            && (allows_metadata || narrow.clone().any(|rule| effect(rule).allowed || lifts_body(rule)));
        let on_text = narrow.filter(|(_, rule)| rule.restricts() && rule.selector.can_reach("p"));
        let twin = on_text.map(effect).fold(page.clone(), |twin, part| twin.stricter(&part));
        let conditional = policy.rules().filter(|(id, rule)| {
            let reads = rule.verb.covers(Verb::ReadContent) || rule.verb == Verb::ReadMetadata;
            reads && rule.allowed && rule.restricts() && !policy.is_page_wide(*id)
        });
        let narrow: Vec<_> = conditional.map(|(id, _)| id).collect();
        let meter = narrow.iter().copied().find(|&id| policy[id].modifiers.rate_limit.is_some());
        Self { page, has_exceptions, twin, meter, narrow }
    }
}
