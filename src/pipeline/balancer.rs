//! Which of a site's servers gets a request: each in turn, but for those that are down.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::config::Upstream;

pub struct Balancer {
    servers: Vec<Arc<Server>>,
    turn: AtomicUsize,
}

impl Balancer {
    /// What is known of the `running` servers that stay is kept.
    pub(super) fn new(upstreams: &[Upstream], running: &[Arc<Server>]) -> Self {
        let server = |upstream: &Upstream| {
            let known = running.iter().find(|server| server.upstream == *upstream);
            known.cloned().unwrap_or_else(|| Arc::new(Server::new(upstream.clone())))
        };
        Self { servers: upstreams.iter().map(server).collect(), turn: AtomicUsize::new(0) }
    }

    pub fn servers(&self) -> &[Arc<Server>] {
        &self.servers
    }

    /// One that has not `failed` this request. If all those are down, one is tried all the same.
    pub fn choose(&self, failed: &[&Server], now: Instant) -> Option<&Arc<Server>> {
        let has_failed = |server: &Server| failed.iter().any(|&other| std::ptr::eq(other, server));
        let untried = || self.servers.iter().filter(|server| !has_failed(server));
        if self.servers.len() == 1 {
            return untried().next();
        }
        if let Some(due) = untried().find(|server| failed.is_empty() && server.claim_retry(now)) {
            return Some(due);
        }
        let (turn, up) = (self.turn.fetch_add(1, Relaxed), || untried().filter(|server| server.is_up()));
        let among_up = turn.checked_rem(up().count()).and_then(|place| up().nth(place));
        among_up.or_else(|| untried().nth(turn.checked_rem(untried().count())?))
    }
}

pub struct Server {
    pub upstream: Upstream,
    /// The same, as it is logged.
    pub name: String,
    is_unreachable: AtomicBool,
    /// When one request may try it again.
    retry_at: Mutex<Option<Instant>>,
    /// In a row.
    failed_checks: AtomicU8,
}

impl Server {
    fn new(upstream: Upstream) -> Self {
        Self {
            name: upstream.to_string(),
            upstream,
            is_unreachable: AtomicBool::new(false),
            retry_at: Mutex::new(None),
            failed_checks: AtomicU8::new(0),
        }
    }

    pub fn is_up(&self) -> bool {
        !self.is_unreachable.load(Relaxed) && self.passes_checks()
    }

    pub fn connected(&self) {
        if self.is_unreachable.load(Relaxed) && self.is_unreachable.swap(false, Relaxed) {
            tracing::info!(upstream = self.name, "an upstream takes connections again");
        }
    }

    pub fn could_not_connect(&self, now: Instant) {
        *self.retry_at.lock() = Some(now + RETRY_AFTER);
        if !self.is_unreachable.swap(true, Relaxed) {
            tracing::warn!(upstream = self.name, "an upstream takes no connections");
        }
    }

    /// Notes the result of a health check.
    pub fn checked(&self, result: Result<(), String>) {
        let passed_before = self.passes_checks();
        let failed = if result.is_ok() { 0 } else { self.failed_checks.load(Relaxed).saturating_add(1) };
        self.failed_checks.store(failed, Relaxed);
        match result {
            Ok(()) if passed_before => self.connected(),
            Ok(()) => {
                self.is_unreachable.store(false, Relaxed);
                tracing::info!(upstream = self.name, "an upstream is healthy again");
            }
            Err(cause) if failed == FAILURES_TO_FALL => {
                tracing::warn!(upstream = self.name, cause, "an upstream is unhealthy");
            }
            Err(_) => {}
        }
    }

    /// For a site that no longer has a health check, which could otherwise never pass one.
    pub(super) fn forget_checks(&self) {
        self.failed_checks.store(0, Relaxed);
    }

    fn passes_checks(&self) -> bool {
        self.failed_checks.load(Relaxed) < FAILURES_TO_FALL
    }

    /// Only one request at a time risks waiting for a server that may still be unreachable.
    fn claim_retry(&self, now: Instant) -> bool {
        self.is_unreachable.load(Relaxed) && self.passes_checks() && {
            let mut retry_at = self.retry_at.lock();
            retry_at.is_some_and(|at| at <= now) && retry_at.replace(now + RETRY_AFTER).is_some()
        }
    }
}

const RETRY_AFTER: Duration = Duration::from_secs(3);
const FAILURES_TO_FALL: u8 = 2;

#[cfg(test)]
mod tests {
    use super::*;

    fn turns(balancer: &Balancer, now: Instant) -> String {
        let mut hosts: Vec<_> = (0..6).map(|_| &balancer.choose(&[], now).unwrap().name[7..8]).collect();
        hosts.sort_unstable();
        hosts.concat()
    }

    #[test]
    fn servers_that_are_up_share_evenly_and_one_request_retries_another() {
        let (balancer, now) =
            (Balancer::new(&["a", "b", "c"].map(|host| host.parse().unwrap()), &[]), Instant::now());
        let [a, b, c] = [0, 1, 2].map(|place| &*balancer.servers()[place]);
        assert_eq!(turns(&balancer, now), "aabbcc");

        b.could_not_connect(now);
        assert_eq!(turns(&balancer, now), "aaaccc");
        assert_eq!(turns(&balancer, now + RETRY_AFTER).matches('b').count(), 1);
        assert_eq!(balancer.choose(&[a, c], now).unwrap().name, b.name);
        assert!(balancer.choose(&[a, b, c], now).is_none());

        b.connected();
        a.checked(Err(String::new()));
        assert_eq!(turns(&balancer, now), "aabbcc");
        a.checked(Err(String::new()));
        assert_eq!(turns(&balancer, now + 10 * RETRY_AFTER), "bbbccc");
    }
}
