//! The state of one site under one policy.

use std::sync::Arc;

use jiff::Timestamp;
use smallvec::SmallVec;

use super::fleet::{self, LearnedLog};
use super::learned_sites::SiteKey;
use super::{Permit, StoreState};
use crate::action::{Learned, PageActions};
use crate::gate::{Gate, Reason, Refusal};
use crate::identity::{Agent, Ceiling};
use crate::limit::{Budget, Ceilings, Exceeded};
use crate::policy::{Policy, RuleId, Verb};

/// A site's budgets, ceilings and learned actions. [`PolicyState::spend`] applies them all to a request.
pub struct PolicyState {
    pub(super) state: Arc<StoreState>,
    pub(super) site: String,
    pub(super) policy: Arc<Policy>,
    /// By rule.
    budgets: Vec<Option<Budget>>,
    ceilings: Arc<Ceilings>,
    key: SiteKey,
    learned: Arc<Learned>,
    /// Whether anything on a page matters under this policy.
    learns: bool,
    log: Option<Arc<LearnedLog>>,
}

pub(super) type Budgets = SmallVec<[Budget; 2]>;

impl PolicyState {
    pub(super) fn new(
        state: Arc<StoreState>,
        site: &str,
        key: SiteKey,
        gate: &Gate,
        log: Option<Arc<LearnedLog>>,
    ) -> Self {
        let ceilings = state.ceilings.lock().entry(site.to_owned()).or_default().clone();
        Self {
            site: site.to_owned(),
            policy: gate.policy().clone(),
            budgets: gate.policy().rules().map(|(id, rule)| Budget::of(site, id, rule)).collect(),
            ceilings,
            key,
            learned: state.learned.of(key),
            learns: !gate.interest().is_empty(),
            log,
            state,
        }
    }

    /// What this replica knows. It may lag the fleet by a moment, which [`PolicyState::reserve`] makes up for.
    pub(crate) fn learned(&self) -> &Learned {
        &self.learned
    }

    /// Learns a page. Once this returns, its links and forms govern requests to every replica.
    pub(crate) async fn record(&self, actions: &Arc<PageActions>, now: Timestamp) {
        let news = self.learned.record(actions, now);
        if news.is_empty() {
            return;
        }
        if let Some(journal) = &self.state.journal {
            journal.add(self.key, &news);
        }
        if let Some(log) = &self.log {
            log.add(news, now).await;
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

    /// Counts a request against the operator's ceiling.
    pub(super) async fn spend_ceiling(&self, ceiling: &Ceiling, verb: Verb) -> Result<(), Refusal> {
        // Counted here in any case, so that an outage does not hand out a full bucket.
        let mut spent = self.ceilings.spend(ceiling);
        if let Some(fleet) = &self.state.fleet {
            spent = Box::pin(fleet::spend_ceiling(&fleet.link, &self.site, ceiling)).await.unwrap_or(spent);
        }
        spent.map_err(|wait| {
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

    /// How far this replica has mirrored what the fleet has learned. `None` if there is nothing to mirror.
    pub(crate) fn learned_position(&self) -> Option<u64> {
        self.log.as_ref().filter(|_| self.learns).map(|log| log.position())
    }

    /// Charges `budgets`. In the same trip it finds out whether the fleet has learned anything
    /// beyond `position`; if so it catches up, and returns `true`.
    pub(super) async fn charge(
        &self,
        agent: &Agent,
        budgets: &[Budget],
        position: Option<u64>,
        now: Timestamp,
    ) -> (Result<Permit, Exceeded>, bool) {
        // First, so that this replica's requests under way are not taken for another's.
        let local = self.charge_locally(agent, budgets, now);
        if let (Some(fleet), Some(log)) = (&self.state.fleet, &self.log)
            && (position.is_some() || !budgets.is_empty())
            // Boxed, so that a request without Redis does not carry room for this future.
            && let Ok(answer) = Box::pin(fleet.limits.admit(&self.site, log, agent, budgets)).await
        {
            let verdict = match answer.verdict {
                Ok((hold, quotas)) => {
                    let mut permit = local.unwrap_or_default();
                    (permit.shared, permit.quotas) = (Some(hold), quotas);
                    Ok(permit)
                }
                Err(exceeded) => {
                    local.into_iter().for_each(Permit::refund);
                    Err(exceeded)
                }
            };
            // All that the fleet has spent is counted here too, so that an outage hands none of it back.
            for (budget, &spent) in budgets.iter().zip(&answer.spent) {
                let is_charged = verdict.is_ok() && budget.rate_limit.is_some();
                let (requests, lasts) = if is_charged { (spent.0 + 1, budget.window()) } else { spent };
                self.state.ledger.top_up(agent, budget, requests, lasts, now);
            }
            let behind = position.is_some_and(|position| position < answer.learned_head);
            if behind {
                log.catch_up(answer.learned_head).await;
            }
            return (verdict, behind);
        }
        (local, false)
    }

    fn charge_locally(&self, agent: &Agent, budgets: &[Budget], now: Timestamp) -> Result<Permit, Exceeded> {
        if budgets.is_empty() {
            return Ok(Permit::default());
        }
        let (receipt, quotas) = self.state.ledger.admit(agent, budgets, now)?;
        self.state.note_spending();
        Ok(Permit { local: Some((self.state.clone(), receipt)), shared: None, quotas, approval: None })
    }
}
