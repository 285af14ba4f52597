//! The operator's caps on groups of agents, across all their addresses.

use std::num::NonZeroU32;
use std::time::Duration;

use foldhash::HashMap;
use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::RwLock;

use super::budget::window_of;
use crate::identity::Ceiling;
use crate::policy::RateLimit;

/// A bucket with a [`smooth_rate`] for each ceiling in use. Their keys come from the config, so there are few.
#[derive(Debug, Default)]
pub struct Ceilings(RwLock<HashMap<Ceiling, DefaultDirectRateLimiter>>);

impl Ceilings {
    /// Takes one request from the bucket, or says how long until there is one. It cannot be given back.
    pub fn spend(&self, ceiling: &Ceiling) -> Result<(), Duration> {
        let take = |bucket: &DefaultDirectRateLimiter| {
            bucket.check().map_err(|empty| empty.wait_time_from(bucket.clock().now()))
        };
        if let Some(bucket) = self.0.read().get(ceiling) {
            return take(bucket);
        }
        let new_bucket = || RateLimiter::direct(smooth_rate(ceiling.limit));
        take(self.0.write().entry(ceiling.clone()).or_insert_with(new_bucket))
    }
}

/// The same rate as [`token_bucket`], with no more at once than a second's worth, or ten.
pub fn smooth_rate(limit: RateLimit) -> Quota {
    let bucket = token_bucket(limit);
    let per_second = u32::try_from(limit.max_requests.get() / limit.window_seconds).unwrap_or(u32::MAX);
    bucket.allow_burst(
        NonZeroU32::new(per_second).map_or(MIN_BURST, |n| n.max(MIN_BURST)).min(bucket.burst_size()),
    )
}

/// A bucket that holds `max_requests` and refills evenly over `window_seconds`.
pub fn token_bucket(limit: RateLimit) -> Quota {
    let size = NonZeroU32::try_from(limit.max_requests).unwrap_or(NonZeroU32::MAX);
    let refill = Quota::with_period(window_of(limit) / size.get());
    refill.unwrap_or(Quota::per_second(FASTEST_REFILL)).allow_burst(size)
}

const MIN_BURST: NonZeroU32 = NonZeroU32::new(10).unwrap();
/// governor counts in nanoseconds.
const FASTEST_REFILL: NonZeroU32 = NonZeroU32::new(1_000_000_000).unwrap();
