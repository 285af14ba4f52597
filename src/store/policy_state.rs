//! The state of one site under one policy.

use std::sync::Arc;

use jiff::Timestamp;
use smallvec::SmallVec;

use super::fleet::LessonLog;
use super::{Permit, State};
use crate::action::{Learned, PageActions};
use crate::gate::{Gate, Reason, Refusal};
use crate::identity::{Agent, Ceiling};
use crate::limit::{Budget, Ceilings, Exceeded};
use crate::policy::{Policy, RuleId, Verb};

/// A site's budgets, ceilings and learned actions. [`PolicyState::spend`] applies them all to a request.
pub struct PolicyState {
    pub(super) state: Arc<State>,
    pub(super) site: String,
    pub(super) policy: Arc<Policy>,
    /// By rule.
    budgets: Vec<Option<Budget>>,
    ceilings: Arc<Ceilings>,
    learned: Arc<Learned>,
    /// Whether pages can teach anything that matters under this policy.
    learns: bool,
    log: Option<Arc<LessonLog>>,
}

pub(super) type Budgets = SmallVec<[Budget; 2]>;

impl PolicyState {
    pub(super) fn new(
        state: Arc<State>,
        site: &str,
        gate: &Gate,
        policy_fingerprint: &[u8; 32],
        ceilings: Arc<Ceilings>,
    ) -> Self {
        let learned = Arc::<Learned>::default();
        let log = (state.fleet.as_ref())
            .map(|fleet| LessonLog::new(fleet.link.clone(), site, policy_fingerprint, learned.clone()));
        Self {
            state,
            site: site.to_owned(),
            policy: gate.policy().clone(),
            budgets: gate.policy().rules().map(|(id, rule)| Budget::of(site, id, rule)).collect(),
            ceilings,
            learned,
            learns: !gate.interest().is_empty(),
            log: log.map(Arc::new),
        }
    }

    /// What this replica knows. It may lag the fleet by a moment, which [`PolicyState::reserve`] makes up for.
    pub(crate) fn learned(&self) -> &Learned {
        &self.learned
    }

    /// Learns a page. Once this returns, the lesson governs requests to every replica.
    pub(crate) async fn record(&self, actions: &Arc<PageActions>, now: Timestamp) {
        self.learned.record(actions, now);
        if let Some(log) = self.log.as_ref().filter(|_| !actions.is_empty()) {
            log.add(actions, now).await;
        }
    }

    /// Charges a request to all of `rules` or to none. Rules that count nothing are passed over.
    pub(crate) async fn admit(
        &self,
        agent: &Agent,
        rules: &[RuleId],
        now: Timestamp,
    ) -> Result<Permit, Refusal> {
        Ok(self.charge(agent, &self.budgets_of(rules), None, now).await.0?)
    }

    /// Counts a request against the operator's ceiling, for one that no policy judges.
    pub(crate) fn spend_ceiling(&self, ceiling: &Ceiling, verb: Verb) -> Result<(), Refusal> {
        self.ceilings.spend(ceiling).map_err(|wait| {
            let refusal = Refusal::new(Reason::RateLimited, verb, None).retry_after(wait);
            refusal.detail("This site limits the requests of such agents across all their addresses.")
        })
    }

    pub(super) fn budgets_of(&self, rules: &[RuleId]) -> Budgets {
        let mut budgets = Budgets::new();
        for budget in rules.iter().filter_map(|rule| self.budgets.get(rule.index())?.as_ref()) {
            if budgets.iter().all(|other| other.key != budget.key) {
                budgets.push(*budget);
            }
        }
        budgets
    }

    /// How far this replica has mirrored the fleet's lessons. `None` if there are none to mirror.
    pub(crate) fn learned_position(&self) -> Option<u64> {
        self.log.as_ref().filter(|_| self.learns).map(|log| log.position())
    }

    /// Charges `budgets`. In the same trip it finds out whether the fleet has lessons beyond
    /// `lesson_position`; if so it learns them, and returns `true`.
    pub(super) async fn charge(
        &self,
        agent: &Agent,
        budgets: &[Budget],
        lesson_position: Option<u64>,
        now: Timestamp,
    ) -> (Result<Permit, Exceeded>, bool) {
        if let (Some(fleet), Some(log)) = (&self.state.fleet, &self.log)
            && (lesson_position.is_some() || !budgets.is_empty())
            // Boxed, so that a request without Redis does not carry room for this future.
            && let Ok(answer) = Box::pin(fleet.limits.admit(log, agent, budgets)).await
        {
            let verdict = answer.verdict.map(|(hold, quotas)| {
                // Counted here too, so that an outage does not hand out fresh budgets.
                let mut permit = self.charge_locally(agent, budgets, now).unwrap_or_default();
                (permit.shared, permit.quotas) = (Some(hold), quotas);
                permit
            });
            let behind = lesson_position.is_some_and(|position| position < answer.lesson_head);
            if behind {
                log.catch_up(answer.lesson_head).await;
            }
            return (verdict, behind);
        }
        (self.charge_locally(agent, budgets, now), false)
    }

    pub(super) async fn synchronise(&self, now: Timestamp) {
        if let Some(log) = self.log.as_ref().filter(|_| self.learns) {
            log.synchronise(now).await;
        }
    }

    fn charge_locally(&self, agent: &Agent, budgets: &[Budget], now: Timestamp) -> Result<Permit, Exceeded> {
        if budgets.is_empty() {
            return Ok(Permit::default());
        }
        let (receipt, quotas) = self.state.ledger.admit(agent, budgets, now)?;
        Ok(Permit { local: Some((self.state.clone(), receipt)), shared: None, quotas, approval: None })
    }
}
