//! An in-flight count and an exact sliding window: a log of when each admitted request stops counting.
//!
//! Requests of the same millisecond share one entry, so a limit of a million a second needs a
//! thousand. The newest entry is inline, so an address seen once allocates nothing.

use std::collections::VecDeque;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// Microseconds since the Unix epoch.
pub type Micros = i64;

/// What one instance has used of one budget.
#[derive(Debug, Default)]
pub struct Account {
    pub in_flight: u32,
    /// Empty only if the whole window is.
    newest: Run,
    older: Option<Box<OlderRuns>>,
}

impl Account {
    pub fn requests(&self) -> u64 {
        u64::from(self.newest.count) + self.older.as_ref().map_or(0, |older| older.requests)
    }

    /// When the oldest request stops counting.
    pub fn first_expiry(&self) -> Micros {
        self.older.as_ref().and_then(|older| older.runs.front()).unwrap_or(&self.newest).until
    }

    /// When its requests stop counting, and how many each time, soonest first.
    pub fn runs(&self) -> impl Iterator<Item = (Micros, u32)> {
        let runs = self.older.iter().flat_map(|older| &older.runs).chain([&self.newest]);
        runs.map(|run| (run.until, run.count)).filter(|&(_, count)| count > 0)
    }

    pub fn expire(&mut self, now: Micros) {
        if let Some(older) = &mut self.older {
            while let Some(run) = older.runs.pop_front_if(|run| run.until <= now) {
                older.requests -= u64::from(run.count);
            }
        }
        if self.newest.until <= now {
            self.newest = Run::default();
        }
    }

    /// Counts requests, and returns the time to [`refund`](Self::refund) one by.
    ///
    /// Without room for another entry, the newest is extended. Its requests then count for longer
    /// than they should, so the window errs towards refusing.
    pub fn record(&mut self, until: Micros, count: u32, allowance: &HistoryAllowance) -> Micros {
        let until = until.max(self.newest.until);
        if self.newest.count > 0 && !self.newest.holds(until) && self.reserve(allowance) {
            let older = self.older.get_or_insert_default();
            older.requests += u64::from(self.newest.count);
            older.runs.push_back(std::mem::take(&mut self.newest));
        }
        self.newest = Run { until, count: self.newest.count.saturating_add(count) };
        until
    }

    pub fn refund(&mut self, until: Micros) {
        if self.newest.count > 0 && self.newest.holds(until) {
            self.newest.count -= 1;
            if self.newest.count == 0 {
                self.newest = self.older.as_mut().and_then(|older| older.pop_newest()).unwrap_or_default();
            }
        } else if let Some(older) = &mut self.older {
            older.refund(until);
        }
    }

    /// Returns the memory of a history that has emptied.
    pub fn compact(&mut self, allowance: &HistoryAllowance) {
        if let Some(older) = self.older.take_if(|older| older.runs.is_empty()) {
            allowance.give(size_of::<OlderRuns>() + older.runs.capacity() * size_of::<Run>());
        }
    }

    fn reserve(&mut self, allowance: &HistoryAllowance) -> bool {
        if self.older.is_none() && !allowance.take(size_of::<OlderRuns>()) {
            return false;
        }
        let runs = &mut self.older.get_or_insert_default().runs;
        if runs.len() == runs.capacity() {
            let more = runs.capacity().max(2);
            if !allowance.take(more * size_of::<Run>()) {
                return false;
            }
            runs.reserve_exact(more);
        }
        true
    }
}

#[derive(Debug, Default)]
struct OlderRuns {
    runs: VecDeque<Run>,
    requests: u64,
}

impl OlderRuns {
    fn pop_newest(&mut self) -> Option<Run> {
        self.runs.pop_back().inspect(|run| self.requests -= u64::from(run.count))
    }

    fn refund(&mut self, until: Micros) {
        let index = self.runs.partition_point(|run| run.until < until);
        let Some(run) = self.runs.get_mut(index).filter(|run| run.holds(until)) else { return };
        run.count -= 1;
        self.requests -= 1;
        if run.count == 0 {
            self.runs.remove(index);
        }
    }
}

/// Requests that stop counting together. Packed, since a million accounts each hold one.
#[derive(Debug, Clone, Copy, Default)]
#[repr(Rust, packed(4))]
struct Run {
    until: Micros,
    count: u32,
}

impl Run {
    fn holds(self, until: Micros) -> bool {
        self.until / 1000 == until / 1000
    }
}

/// The bytes that accounts may still allocate, between them.
#[derive(Debug)]
pub struct HistoryAllowance(AtomicUsize);

impl HistoryAllowance {
    pub fn new(bytes: usize) -> Self {
        Self(AtomicUsize::new(bytes))
    }

    fn take(&self, bytes: usize) -> bool {
        self.0.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).is_ok()
    }

    fn give(&self, bytes: usize) {
        self.0.fetch_add(bytes, Relaxed);
    }
}
