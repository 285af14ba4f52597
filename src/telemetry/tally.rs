//! How many requests each agent has made, by outcome.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::{RwLock, RwLockWriteGuard};

use crate::gate::Reason;
use crate::identity::{Category, Trust};
use crate::policy::Verb;

/// It needs no cap: every part of a series comes from a set that visitors cannot add to.
#[derive(Default)]
pub(super) struct RequestCounts(RwLock<HashMap<Arc<str>, AgentCounters>>);

impl RequestCounts {
    /// Counts one request, and says whether its agent may still have a line in the log. One that
    /// floods the log thus leaves room for the others.
    pub(super) fn count(&self, agent: &Arc<str>, outcome: RequestOutcome, wants_line: bool) -> bool {
        let count = |agents: &HashMap<Arc<str>, AgentCounters>| {
            let tally = agents.get(&**agent)?;
            tally.counter(outcome)?.fetch_add(1, Relaxed);
            Some(wants_line && tally.lines.check().is_ok())
        };
        if let Some(has_line) = count(&self.0.read()) {
            return has_line;
        }
        let mut agents = self.0.write();
        let tally = agents.entry(agent.clone()).or_insert_with(AgentCounters::new);
        if tally.counter(outcome).is_none() {
            tally.outcomes.push((outcome, AtomicU64::new(0)));
        }
        count(&RwLockWriteGuard::downgrade(agents)).unwrap_or_default()
    }

    pub(super) fn totals(&self) -> Vec<(Series, u64)> {
        let agents = self.0.read();
        let totals = agents.iter().flat_map(|(agent, tally)| {
            let series = |outcome| Series { agent: agent.clone(), outcome };
            tally.outcomes.iter().map(move |(outcome, count)| (series(*outcome), count.load(Relaxed)))
        });
        totals.collect()
    }
}

struct AgentCounters {
    outcomes: Vec<(RequestOutcome, AtomicU64)>,
    lines: DefaultDirectRateLimiter,
}

impl AgentCounters {
    fn new() -> Self {
        Self { outcomes: Vec::new(), lines: RateLimiter::direct(LINES_PER_AGENT) }
    }

    fn counter(&self, outcome: RequestOutcome) -> Option<&AtomicU64> {
        self.outcomes.iter().find(|(known, _)| *known == outcome).map(|(_, count)| count)
    }
}

/// The requests of one agent that ended alike.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Series {
    pub agent: Arc<str>,
    pub outcome: RequestOutcome,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct RequestOutcome {
    pub category: Category,
    pub trust: Trust,
    /// `None` for a request outside the policy.
    pub verb: Option<Verb>,
    pub refusal: Option<Reason>,
    /// Whether the verdict was only recorded.
    pub shadow: bool,
    /// In shadow mode, the [`RuleHits::id`](super::RuleHits::id) of the rule that would refuse.
    pub rule: Option<u64>,
}

impl RequestOutcome {
    pub fn decision(&self) -> &'static str {
        self.refusal.map_or("allowed", Reason::name)
    }

    pub(super) fn verb_name(&self) -> &'static str {
        self.verb.map_or("none", Verb::name)
    }

    pub(super) fn mode(&self) -> &'static str {
        if self.shadow { "shadow" } else { "enforce" }
    }
}

const LINES_PER_AGENT: Quota =
    Quota::per_second(NonZeroU32::new(1_000).unwrap()).allow_burst(NonZeroU32::new(10_000).unwrap());
