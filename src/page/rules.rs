//! What a site's policy asks of its pages.

use std::sync::Arc;

use super::Withhold;
use crate::action::Interest;
use crate::policy::{Policy, RuleId, Verb};

pub(super) const READS: &[Verb] = &[Verb::ReadContent, Verb::ReadMetadata];

#[derive(Debug)]
pub(super) struct PageRules {
    pub policy: Arc<Policy>,
    pub interest: Interest,
    pub head_links: Arc<str>,
    /// Goes before them in an agent's HTML copy.
    pub guard_tag: Arc<str>,
}

impl PageRules {
    pub fn is_narrow(&self, rule: RuleId) -> bool {
        !self.policy.is_page_wide(rule)
    }

    /// Whether what this rule allows is withheld for now.
    pub fn suspends(&self, withhold: Withhold, rule: RuleId) -> bool {
        let Withhold::Denied { spent } = withhold else { return false };
        self.is_narrow(rule) && (self.policy[rule].modifiers.human_in_the_loop || spent.contains(&rule))
    }

    /// Whether anything can be withheld through this rule, if it is about reading.
    pub fn withholds_by(&self, withhold: Withhold, rule: RuleId) -> bool {
        matches!(withhold, Withhold::Denied { .. })
            && (!self.policy[rule].allowed || self.suspends(withhold, rule))
    }

    /// Whether a rule, or `strict`, could withhold what one of `verbs` reads.
    pub fn can_withhold(&self, withhold: Withhold, verbs: &[Verb]) -> bool {
        let about = |verb: Verb| self.policy.rules().filter(move |(_, rule)| rule.verb.covers(verb));
        verbs.iter().any(|&verb| {
            let is_left_to_strict =
                self.policy.strict() && !about(verb).any(|(_, rule)| rule.selector.is_universal());
            is_left_to_strict && matches!(withhold, Withhold::Denied { .. })
                || about(verb).any(|(id, _)| self.withholds_by(withhold, id))
        })
    }
}
