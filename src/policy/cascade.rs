//! Which rule decides a verb on an element, given what the element inherits and what matches it.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Policy, RuleId, Verb};

/// An element's decision for every verb.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Decisions([Decision; Verb::EVERY.len()]);

impl Decisions {
    /// What the root element inherits.
    pub fn above_root(policy: &Policy) -> Self {
        Self(Verb::EVERY.map(|_| Decision::above_root(policy)))
    }

    /// The decisions of a child that `matches` apply to.
    pub fn child(&self, policy: &Policy, matches: &[Match]) -> Self {
        Self(Verb::EVERY.map(|verb| self[verb].child(policy, verb, matches)))
    }

    /// The decision on doing `verb` to the element, where following and submitting are clicks too.
    pub fn on_doing(&self, policy: &Policy, verb: Verb) -> Decision {
        match verb {
            Verb::FollowLink | Verb::SubmitForm => self[verb].with_click(policy, &self[Verb::ClickElement]),
            _ => self[verb].clone(),
        }
    }
}

impl std::ops::Index<Verb> for Decisions {
    type Output = Decision;

    fn index(&self, verb: Verb) -> &Decision {
        &self.0[verb as usize]
    }
}

/// The answer for one verb on one element.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Decision {
    pub allowed: bool,
    /// The deciding rule; `None` when `strict` decides.
    pub rule: Option<RuleId>,
    pub rank: Rank,
    /// The rules whose modifiers apply. Empty on a deny.
    pub modifiers: SmallVec<[RuleId; 4]>,
}

impl Decision {
    pub fn above_root(policy: &Policy) -> Self {
        Self { allowed: !policy.strict(), rule: None, rank: Rank::Strict, modifiers: SmallVec::new() }
    }

    /// The decision for `verb` on a child that `matches` apply to.
    pub fn child(&self, policy: &Policy, verb: Verb, matches: &[Match]) -> Self {
        let winner = matches
            .iter()
            .filter(|found| policy[found.rule].verb.covers(verb))
            .max_by_key(|found| (found.rank(policy), found.rule));
        let Some(winner) = winner else { return self.clone() };

        let own = Self::of(policy, winner);
        if own.rank >= self.rank {
            return own;
        }
        if winner.universal { self.clone() } else { self.stricter(&own) }
    }

    /// Following a link or submitting a form is also a click: this combines the two decisions.
    pub fn with_click(&self, policy: &Policy, click: &Self) -> Self {
        let click_is_universal = click.rule.is_some_and(|rule| policy[rule].selector.is_universal());
        match (self.allowed, click.allowed) {
            (true, true) if click.rank > self.rank => click.clone().with_modifiers_of(self),
            (true, true) => self.clone().with_modifiers_of(click),
            (false, true) if click_is_universal => self.clone(),
            _ if click.rank > self.rank => click.clone(),
            _ => self.clone(),
        }
    }

    /// A deny if either denies, and otherwise an allow under the modifiers of both.
    pub fn stricter(&self, other: &Self) -> Self {
        match (self.allowed, other.allowed) {
            (true, true) => self.clone().with_modifiers_of(other),
            (true, false) => other.clone(),
            (false, _) => self.clone(),
        }
    }

    /// Whether the action is denied or has conditions.
    pub fn restricts(&self) -> bool {
        !self.allowed || !self.modifiers.is_empty()
    }

    pub fn needs_approval(&self, policy: &Policy) -> bool {
        self.modifiers.iter().any(|&rule| policy[rule].modifiers.human_in_the_loop)
    }

    /// Whether it would win against `other` on one element.
    pub fn outranks(&self, other: &Self) -> bool {
        (self.rank, self.rule) > (other.rank, other.rule)
    }

    /// Whether this is the match that made it.
    pub fn is_by(&self, found: &Match) -> bool {
        let (Rank::AllVerbs(specificity) | Rank::NamedVerb(specificity)) = self.rank else { return false };
        self.rule == Some(found.rule) && specificity == found.specificity
    }

    /// Orders decisions by how much they ask of an agent.
    pub fn burden(&self, policy: &Policy) -> impl Ord + use<> {
        (!self.allowed, self.needs_approval(policy), self.modifiers.len())
    }

    /// Who decided and on what conditions, to follow "allowed" or "denied" in a sentence.
    pub fn describe(&self, policy: &Policy) -> String {
        let by = match self.rule {
            Some(rule) => format!("by rule {} ({})", rule.index() + 1, policy[rule]),
            None if self.allowed => "by default".to_owned(),
            None => "by `strict`".to_owned(),
        };
        self.modifiers.iter().fold(by, |text, &rule| format!("{text}, {}", policy[rule].modifiers))
    }

    fn of(policy: &Policy, found: &Match) -> Self {
        let rule = &policy[found.rule];
        let conditional = rule.allowed && !rule.modifiers.is_empty();
        Self {
            allowed: rule.allowed,
            rule: Some(found.rule),
            rank: found.rank(policy),
            modifiers: conditional.then_some(found.rule).into_iter().collect(),
        }
    }

    fn with_modifiers_of(mut self, other: &Self) -> Self {
        for rule in &other.modifiers {
            if let Err(place) = self.modifiers.binary_search(rule) {
                self.modifiers.insert(place, *rule);
            }
        }
        self
    }
}

/// A rule whose selector matches an element.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Match {
    pub rule: RuleId,
    /// Of the most specific matching member of the selector list.
    pub specificity: u32,
    /// Whether that member is just `*`.
    pub universal: bool,
}

impl Match {
    pub fn rank(&self, policy: &Policy) -> Rank {
        Rank::of(policy[self.rule].verb, self.specificity)
    }
}

/// Precedence, lowest first. The numbers are CSS specificities.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Rank {
    Strict,
    AllVerbs(u32),
    NamedVerb(u32),
}

impl Rank {
    pub fn of(verb: Verb, specificity: u32) -> Self {
        if verb == Verb::All { Self::AllVerbs(specificity) } else { Self::NamedVerb(specificity) }
    }
}
