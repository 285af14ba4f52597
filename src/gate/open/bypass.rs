//! The rules that an open operation goes round, for `check` and `init`.

use http::{HeaderMap, Method};

use crate::action::Target;
use crate::discovery::ApiOperation;
use crate::gate::Gate;
use crate::policy::{Decision, Rule, RuleId, Verb};

/// A rule that restricts agents on the pages, and not at an operation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bypass {
    pub rule: RuleId,
    /// Whether the rule covers this very request, or its selector names a word of the path, as `#checkout` does
    /// of `/api/checkout`. If not, the rule withholds text that a read may or may not return.
    pub evident: bool,
}

impl Gate {
    /// Empty if a route governs the operation. `strict` is no rule: listing an API is how a site lifts it.
    pub(crate) fn bypassed_by(&self, operation: &ApiOperation) -> Vec<Bypass> {
        let path = operation.path.replace(['{', '}'], "");
        let target = Target::new(&path);
        let method = operation.method.clone().unwrap_or(Method::POST);
        if self.routes.find(&method, &target, &HeaderMap::new(), &[]).certain {
            return Vec::new();
        }
        let reads = method == Method::GET || method == Method::HEAD;
        let (mut covering, mut possible) = (Vec::new(), Vec::new());
        if reads {
            let follow = &self.bare.link(&target).follow;
            covering.extend(self.restricting(follow).filter(|_| !self.bare.links.is_blanket(follow)));
            covering.extend(self.restricting(&self.read_rules.page));
            possible.extend(self.restricting(&self.read_rules.twin).chain(self.read_rules.meter));
        } else {
            let submit = self.bare.submit(&target, "post");
            if submit.restricts() && !self.bare.forms.is_blanket(&submit) {
                // A rule on the form's URL still holds there.
                return Vec::new();
            }
            covering.extend(self.restricting(&submit));
        }
        let concerns = |rule: &Rule| match reads {
            true => rule.verb.covers(Verb::ReadContent) || rule.governs_links(),
            false => rule.governs_forms(),
        };
        let is_named = |rule: &Rule| {
            rule.selector.values().flat_map(words).any(|own| words(&path).any(|word| word == own))
        };
        let judge = |(id, rule): (RuleId, &Rule)| {
            let evident = covering.contains(&id) || forbids(rule) && concerns(rule) && is_named(rule);
            (evident || possible.contains(&id)).then_some(Bypass { rule: id, evident })
        };
        self.policy.rules().filter_map(judge).collect()
    }

    /// The rules by which a decision denies or needs approval. An API is often listed to lift a rate limit.
    fn restricting(&self, decision: &Decision) -> impl Iterator<Item = RuleId> {
        decision
            .rule
            .into_iter()
            .chain(decision.modifiers.iter().copied())
            .filter(|&id| forbids(&self.policy[id]))
    }
}

fn forbids(rule: &Rule) -> bool {
    !rule.allowed || rule.modifiers.human_in_the_loop
}

/// In lower case and without a plural's `s`, leaving out what any selector or API may say.
fn words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|letter: char| !letter.is_alphabetic()).map(str::to_lowercase);
    let words = words.map(|word| word.trim_end_matches('s').to_owned());
    words.filter(|word| word.len() > 2 && !COMMON_WORDS.split(' ').any(|common| common == word))
}

const COMMON_WORDS: &str =
    "api action button cla data div form href input json method name not only post submit type value";
