//! Where an agent stands against its budgets: the verdict, and the `RateLimit` headers that say so.

use std::fmt::Write;
use std::time::Duration;

use http::{HeaderName, HeaderValue};
use smallvec::SmallVec;

use super::Budget;
use crate::policy::{RateLimit, RuleId, Verb};

/// What an instance has used of one budget, before the request in hand.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct BudgetUsage {
    pub requests: u64,
    /// Until the oldest of those requests leaves the window.
    pub frees_in: Duration,
    pub in_flight: u64,
}

/// The standing of each rate-limited rule that a request needed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Quotas(SmallVec<[Quota; 1]>);

impl Quotas {
    /// Whether one more request fits in every budget, and the standing that results either way.
    pub(crate) fn assess(
        accounts: impl Iterator<Item = (Budget, BudgetUsage)> + Clone,
    ) -> Result<Self, Exceeded> {
        let worst = accounts
            .clone()
            .filter_map(|(budget, usage)| Some((budget, Excess::of(&budget, &usage)?)))
            .max_by_key(|(_, (excess, wait))| (*excess == Excess::Rate, *wait));
        let charged = worst.is_none();
        let quotas =
            Self(accounts.filter_map(|(budget, usage)| Quota::new(&budget, &usage, charged)).collect());
        match worst {
            None => Ok(quotas),
            Some((budget, (excess, retry_after))) => {
                Err(Exceeded { rule: budget.rule, verb: budget.verb, excess, retry_after, quotas })
            }
        }
    }

    /// Adds the standing from a later charge of the same request.
    pub(crate) fn merge(&mut self, later: &Self) {
        self.0.retain(|quota| later.0.iter().all(|other| other.rule != quota.rule));
        self.0.extend_from_slice(&later.0);
    }

    /// `RateLimit-Policy` and `RateLimit`, or nothing if no rate limit applied.
    pub fn headers(&self) -> impl Iterator<Item = (HeaderName, HeaderValue)> + use<> {
        let policy = self.list(|quota| {
            [(";q=", quota.limit.max_requests.get()), (";w=", quota.limit.window_seconds.get())]
        });
        let standing = self.list(|quota| [(";r=", quota.remaining), (";t=", quota.reset_seconds)]);
        [(RATE_LIMIT_POLICY, policy), (RATE_LIMIT, standing)]
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)))
    }

    fn list(&self, parameters: impl Fn(&Quota) -> [(&'static str, u64); 2]) -> Option<HeaderValue> {
        if self.0.is_empty() {
            return None;
        }
        let mut list = String::with_capacity(64);
        for quota in &self.0 {
            list.extend([if list.is_empty() { "\"" } else { ", \"" }, quota.verb.name()]);
            write!(list, "-{}\"", quota.rule.index() + 1).ok()?;
            for (key, value) in parameters(quota) {
                list.push_str(key);
                write!(list, "{}", value.min(MAX_FIELD_INTEGER)).ok()?;
            }
        }
        list.try_into().ok()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Quota {
    rule: RuleId,
    verb: Verb,
    limit: RateLimit,
    remaining: u64,
    reset_seconds: u64,
}

impl Quota {
    fn new(budget: &Budget, usage: &BudgetUsage, charged: bool) -> Option<Self> {
        let limit = budget.rate_limit?;
        let reset = if usage.requests == 0 { budget.window() } else { usage.frees_in };
        Some(Self {
            rule: budget.rule,
            verb: budget.verb,
            limit,
            remaining: limit.max_requests.get().saturating_sub(usage.requests + u64::from(charged)),
            reset_seconds: reset.as_secs() + u64::from(reset.subsec_nanos() > 0),
        })
    }
}

/// A request that does not fit. Nothing was charged.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Exceeded {
    /// The rule that stays closed longest.
    pub(crate) rule: RuleId,
    pub(crate) verb: Verb,
    pub(crate) excess: Excess,
    pub(crate) retry_after: Duration,
    pub(crate) quotas: Quotas,
}

/// Which limit a request ran into.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Excess {
    Rate,
    Concurrency,
    /// The ledger has no room for another account.
    Accounts,
}

impl Excess {
    fn of(budget: &Budget, usage: &BudgetUsage) -> Option<(Self, Duration)> {
        if budget.rate_limit.is_some_and(|limit| usage.requests >= limit.max_requests.get()) {
            return Some((Self::Rate, usage.frees_in));
        }
        let busy = budget.burst.is_some_and(|burst| usage.in_flight >= burst.get());
        busy.then_some((Self::Concurrency, BUSY_RETRY))
    }
}

/// Nobody knows when a request in flight will end; this is the shortest `Retry-After` there is.
const BUSY_RETRY: Duration = Duration::from_secs(1);
/// The largest integer a structured field can hold (RFC 9651).
const MAX_FIELD_INTEGER: u64 = 999_999_999_999_999;
const RATE_LIMIT: HeaderName = HeaderName::from_static("ratelimit");
const RATE_LIMIT_POLICY: HeaderName = HeaderName::from_static("ratelimit-policy");
