//! Private limits on new messages and logins, per address and per caller.

use std::hash::{BuildHasher, Hash, RandomState};
use std::net::IpAddr;
use std::num::NonZeroU64;
use std::time::Duration;

use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, RateLimiter};

use super::error::ConciergeError;
use super::settings::{AnswerSource, ConciergeSettings};
use crate::identity::subscriber_network;
use crate::limit::token_bucket;
use crate::policy::RateLimit;

pub struct Throttle {
    addresses: Buckets,
    callers: Buckets,
    login_steps: Buckets,
}

impl Throttle {
    pub fn new(settings: &ConciergeSettings) -> Self {
        let per_address = match (settings.webhook(), &settings.answer) {
            (Some(_), _) => WEBHOOK_MESSAGES_AN_HOUR,
            (None, AnswerSource::Site) => SEARCHES_AN_HOUR,
            (None, _) => CANNED_MESSAGES_AN_HOUR,
        };
        let per_caller = per_address.saturating_mul(ADDRESSES_TO_A_CALLER);
        let hourly = |max_requests| RateLimit { max_requests, window_seconds: HOUR };
        Self {
            addresses: Buckets::new(settings.per_address.unwrap_or(hourly(per_address))),
            callers: Buckets::new(settings.per_caller.unwrap_or(hourly(per_caller))),
            login_steps: Buckets::new(hourly(LOGIN_STEPS_AN_HOUR)),
        }
    }

    /// The address goes first: anyone can send any caller's id, and must not drain it for free.
    pub fn spend(&self, caller: &str, address: Option<IpAddr>) -> Result<(), ConciergeError> {
        self.addresses.spend(address.map(subscriber_network))?;
        self.callers.spend(caller)
    }

    /// For each step of a login that stores or fetches something, or tries a code.
    pub fn spend_on_login(&self, address: Option<IpAddr>) -> Result<(), ConciergeError> {
        self.login_steps.spend(address.map(subscriber_network))
    }

    pub fn sweep(&self) {
        for buckets in [&self.addresses, &self.callers, &self.login_steps] {
            buckets.limiter.retain_recent();
            buckets.limiter.shrink_to_fit();
        }
    }
}

struct Buckets {
    limiter: DefaultKeyedRateLimiter<u32>,
    hasher: RandomState,
}

impl Buckets {
    fn new(limit: RateLimit) -> Self {
        Self { limiter: RateLimiter::keyed(token_bucket(limit)), hasher: RandomState::new() }
    }

    fn spend(&self, key: impl Hash) -> Result<(), ConciergeError> {
        let bucket = self.hasher.hash_one(key) as u32 % BUCKETS;
        let wait =
            |empty: governor::NotUntil<_>| -> Duration { empty.wait_time_from(self.limiter.clock().now()) };
        self.limiter.check_key(&bucket).map_err(|empty| ConciergeError::RateLimited(wait(empty)))
    }
}

/// Keys are hashed into this many buckets, which bounds the memory. Two that meet share a limit.
const BUCKETS: u32 = 1 << 19;
const HOUR: NonZeroU64 = NonZeroU64::new(3600).unwrap();
/// A webhook's answers usually cost money.
const WEBHOOK_MESSAGES_AN_HOUR: NonZeroU64 = NonZeroU64::new(600).unwrap();
const SEARCHES_AN_HOUR: NonZeroU64 = NonZeroU64::new(3600).unwrap();
const LOGIN_STEPS_AN_HOUR: NonZeroU64 = NonZeroU64::new(1200).unwrap();
const CANNED_MESSAGES_AN_HOUR: NonZeroU64 = NonZeroU64::new(100_000).unwrap();
/// By default no single address can use up a caller's limit.
const ADDRESSES_TO_A_CALLER: NonZeroU64 = NonZeroU64::new(5).unwrap();
