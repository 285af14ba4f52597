//! Counting the memory in which bodies and pages are held.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::Notify;

pub struct MemoryBudget {
    limit: usize,
    used: AtomicUsize,
    freed: Notify,
}

impl MemoryBudget {
    pub fn new(limit: usize) -> Self {
        Self { limit, used: AtomicUsize::new(0), freed: Notify::new() }
    }

    pub fn reserve(&self) -> MemoryReservation<'_> {
        MemoryReservation { memory: self, bytes: 0 }
    }
}

/// Memory set aside for one body or page, until it is dropped.
pub struct MemoryReservation<'a> {
    memory: &'a MemoryBudget,
    bytes: usize,
}

impl MemoryReservation<'_> {
    /// Fails unless that much is free now. Large holdings leave a quarter for small ones.
    pub fn grow_to(&mut self, bytes: usize) -> bool {
        let MemoryBudget { limit, used, .. } = self.memory;
        let limit = match bytes {
            ..=TINY => usize::MAX,
            _ if bytes <= SMALL => *limit,
            _ => limit / 4 * 3,
        };
        let more = bytes.saturating_sub(self.bytes);
        let granted = more == 0
            || used
                .fetch_update(Relaxed, Relaxed, |used| used.checked_add(more).filter(|&total| total <= limit))
                .is_ok();
        self.bytes += if granted { more } else { 0 };
        granted
    }

    pub async fn wait_to_grow(&mut self, bytes: usize, patience: Duration) -> bool {
        let memory = self.memory;
        self.grow_to(bytes) || until(memory, patience, || self.grow_to(bytes)).await
    }

    /// Counts what is held already, even past the limit.
    pub fn set(&mut self, bytes: usize) {
        self.memory.used.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
        if std::mem::replace(&mut self.bytes, bytes) > bytes {
            self.memory.freed.notify_waiters();
        }
    }

    /// Waits while [`Self::set`] has taken the total past the limit.
    pub async fn wait_until_within_limit(&self, patience: Duration) -> bool {
        let within = || self.memory.used.load(Relaxed) <= self.memory.limit;
        within() || until(self.memory, patience, within).await
    }
}

impl Drop for MemoryReservation<'_> {
    fn drop(&mut self) {
        self.set(0);
    }
}

async fn until(memory: &MemoryBudget, patience: Duration, mut holds: impl FnMut() -> bool) -> bool {
    let wait = async {
        loop {
            let freed = memory.freed.notified();
            if holds() {
                return;
            }
            freed.await;
        }
    };
    Box::pin(tokio::time::timeout(patience, wait)).await.is_ok()
}

/// No more than any response may have in transit, so it is never refused.
const TINY: usize = 128 << 10;
const SMALL: usize = 512 << 10;

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn large_holdings_leave_room_for_small_ones_and_all_is_given_back() {
        let memory = MemoryBudget::new(8 * SMALL);
        let (mut large, mut other) = (memory.reserve(), memory.reserve());
        assert!(large.grow_to(6 * SMALL) && !other.grow_to(2 * SMALL) && other.grow_to(SMALL));

        large.set(9 * SMALL);
        assert!(memory.reserve().grow_to(TINY));
        assert!(!other.wait_until_within_limit(Duration::ZERO).await);
        let (granted, ()) =
            tokio::join!(other.wait_to_grow(6 * SMALL, Duration::from_secs(60)), async { drop(large) });
        assert!(granted);
        drop(other);
        assert_eq!(memory.used.load(Relaxed), 0);
    }
}
