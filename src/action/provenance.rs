//! What a learned decision depends on, so that it outlasts any edit of the policy that does not concern it.
//!
//! A stored decision names rules by what they say, not by where they stand, and carries the list of
//! rules that it was made under. Modifiers are not part of it: they are read from the policy in force.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::digest::Digest;
use crate::policy::{Decision, Policy, Rank, Rule, RuleId};

/// A [`Decision`] that means the same under any policy that has its rules.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StoredDecision {
    allowed: bool,
    rule: Option<Digest>,
    rank: Rank,
    modifiers: SmallVec<[Digest; 2]>,
}

impl StoredDecision {
    pub fn restricts(&self) -> bool {
        !self.allowed || !self.modifiers.is_empty()
    }

    /// Whether it restricts, or would if its rule were given modifiers.
    pub fn is_ruled(&self) -> bool {
        !self.allowed || self.rule.is_some()
    }

    /// The deciding rule, if it restricts.
    pub fn restricted_by(&self) -> Option<Digest> {
        self.rule.filter(|_| self.restricts())
    }
}

/// All of a policy that decisions on one kind of element depend on.
#[derive(Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Provenance {
    /// Of the other fields.
    pub id: Digest,
    strict: bool,
    /// In the order of the file.
    rules: Vec<StoredRule>,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct StoredRule {
    /// Of its effect, verb and selector.
    key: Digest,
    allowed: bool,
    has_modifiers: bool,
}

impl Provenance {
    pub fn len(&self) -> usize {
        self.rules.len()
    }
}

/// The rules in force for one kind of element. It stores their decisions, and reads stored ones.
#[derive(Debug, Default)]
pub struct RulesInForce {
    pub provenance: Arc<Provenance>,
    /// By position in the policy.
    keys: Vec<Digest>,
    /// Each rule's position, and whether it has modifiers.
    by_key: HashMap<Digest, (RuleId, bool)>,
    /// Those of the provenance, in its order.
    rules: Vec<Rule>,
    /// By earlier provenance: the rules that have gained modifiers since, or `None` if more has changed.
    changes: Mutex<HashMap<Digest, Option<Vec<Digest>>>>,
}

impl RulesInForce {
    pub fn new(policy: &Policy, governs: impl Fn(&Rule) -> bool) -> Self {
        let key = |rule: &Rule| {
            Digest::of(rule.verb.name()).and(rule.selector.canonical()).and([u8::from(rule.allowed)])
        };
        let keys: Vec<_> = policy.rules().map(|(_, rule)| key(rule)).collect();
        let has_modifiers = |rule: &Rule| rule.allowed && !rule.modifiers.is_empty();
        // Of rules that say the same, the last decides.
        let by_key: HashMap<_, _> =
            policy.rules().map(|(id, rule)| (keys[id.index()], (id, has_modifiers(rule)))).collect();
        let rules: Vec<_> = (policy.rules().zip(&keys))
            .filter(|((id, rule), key)| governs(rule) && by_key[key].0 == *id)
            .map(|((_, rule), &key)| (key, rule))
            .collect();

        let summary = |&(key, rule): &(Digest, &Rule)| StoredRule {
            key,
            allowed: rule.allowed,
            has_modifiers: has_modifiers(rule),
        };
        let (strict, stored) = (policy.strict(), rules.iter().map(summary).collect::<Vec<_>>());
        let provenance =
            Arc::new(Provenance { id: Digest::of_value(&(strict, &stored)), strict, rules: stored });
        let rules = rules.into_iter().map(|(_, rule)| rule.clone()).collect();
        Self { provenance, keys, by_key, rules, changes: Mutex::default() }
    }

    pub fn store(&self, decision: &Decision) -> StoredDecision {
        let key = |rule: &RuleId| self.keys.get(rule.index()).copied();
        StoredDecision {
            allowed: decision.allowed,
            rule: decision.rule.as_ref().and_then(key),
            rank: decision.rank,
            modifiers: decision.modifiers.iter().filter_map(key).collect(),
        }
    }

    /// `None` if the rule that made it is gone.
    pub fn load(&self, stored: &StoredDecision) -> Option<Decision> {
        let rule = match stored.rule {
            Some(key) => Some(self.by_key.get(&key)?.0),
            None if stored.allowed == self.provenance.strict => return None,
            None => None,
        };
        let contributors = stored.rule.iter().chain(&stored.modifiers).filter_map(|key| self.by_key.get(key));
        let mut modifiers: SmallVec<[RuleId; 4]> =
            contributors.filter(|rule| rule.1).map(|rule| rule.0).collect();
        modifiers.sort_unstable();
        modifiers.dedup();
        Some(Decision { allowed: stored.allowed, rule, rank: stored.rank, modifiers })
    }

    /// Whether these decisions, made under `earlier`, would come out the same now.
    pub fn upholds<'d>(
        &self,
        earlier: &Provenance,
        mut decisions: impl Iterator<Item = &'d StoredDecision>,
    ) -> bool {
        self.is_unchanged(earlier, |gained| {
            decisions.all(|decision| match decision.rule {
                None => true,
                Some(rule) if !decision.allowed => self.by_key.contains_key(&rule),
                // An allow that this one outranked left no trace, and may now have modifiers to add.
                Some(rule) => gained.iter().all(|&other| other == rule),
            })
        })
    }

    /// Whether any decision made under `earlier` would.
    pub fn upholds_all(&self, earlier: &Provenance) -> bool {
        self.is_unchanged(earlier, |gained| gained.is_empty() && earlier.len() == self.provenance.len())
    }

    /// `unaffected` is given the rules that have gained modifiers, and judges those and removed denies.
    fn is_unchanged(&self, earlier: &Provenance, unaffected: impl FnOnce(&[Digest]) -> bool) -> bool {
        earlier.id == self.provenance.id || {
            let mut changes = self.changes.lock();
            changes
                .entry(earlier.id)
                .or_insert_with(|| self.changes_since(earlier))
                .as_deref()
                .is_some_and(unaffected)
        }
    }

    fn changes_since(&self, earlier: &Provenance) -> Option<Vec<Digest>> {
        let positions: HashMap<_, _> = earlier.rules.iter().map(|rule| rule.key).zip(0..).collect();
        // A new rule may match any element.
        let places = self.provenance.rules.iter().map(|rule| positions.get(&rule.key).copied());
        let places: Vec<usize> = places.collect::<Option<_>>()?;
        let overtook_a_tie = |later: usize| {
            (0..later)
                .any(|first| places[first] > places[later] && can_tie(&self.rules[first], &self.rules[later]))
        };
        let same = earlier.strict == self.provenance.strict
            // An allow may have kept a deny from deciding.
            && earlier.rules.iter().all(|rule| !rule.allowed || self.by_key.contains_key(&rule.key))
            && (places.is_sorted() || !(0..places.len()).any(overtook_a_tie));
        let gained = self.provenance.rules.iter().zip(&places);
        let gained =
            gained.filter(|&(rule, &place)| rule.has_modifiers && !earlier.rules[place].has_modifiers);
        same.then(|| gained.map(|(rule, _)| rule.key).collect())
    }
}

/// Whether their order could decide whether, or on what conditions, one element is allowed.
fn can_tie(one: &Rule, other: &Rule) -> bool {
    (one.allowed || other.allowed) && one.verb == other.verb && one.selector.can_tie_with(&other.selector)
}
