//! What one rule allows each agent instance.

use std::num::NonZeroU64;
use std::time::Duration;

use crate::policy::{RateLimit, Rule, RuleId, Verb};

/// The `rate_limit` and `burst` of one rule of one site.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Budget {
    /// Derived from what the rule says, not where it stands, so it is the same after a reload and
    /// on every replica.
    pub(crate) key: u64,
    pub(crate) rule: RuleId,
    pub(crate) verb: Verb,
    pub(crate) rate_limit: Option<RateLimit>,
    pub(crate) burst: Option<NonZeroU64>,
}

impl Budget {
    /// `None` if the rule counts nothing.
    pub fn of(site: &str, id: RuleId, rule: &Rule) -> Option<Self> {
        if !rule.modifiers.counts() {
            return None;
        }
        let (rate_limit, burst) = (rule.modifiers.rate_limit, rule.modifiers.burst);
        let (requests, seconds) =
            rate_limit.map_or((0, 0), |limit| (limit.max_requests.get(), limit.window_seconds.get()));
        let in_flight = burst.map_or(0, NonZeroU64::get);
        let wording =
            format!("{site}\0{}\0{}\0{requests}/{seconds}/{in_flight}", rule.verb, rule.selector.text());
        let key = xxhash_rust::xxh3::xxh3_64(wording.as_bytes());
        Some(Self { key, rule: id, verb: rule.verb, rate_limit, burst })
    }

    /// How long a request counts against the rate limit.
    pub(crate) fn window(&self) -> Duration {
        self.rate_limit.map_or(Duration::ZERO, window_of)
    }
}

pub(crate) fn window_of(limit: RateLimit) -> Duration {
    Duration::from_secs(limit.window_seconds.get()).min(MAX_WINDOW)
}

/// A century. It keeps times in microseconds exact in Redis, whose numbers are doubles.
const MAX_WINDOW: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);
