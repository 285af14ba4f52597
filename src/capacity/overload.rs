//! Whether visitors who count as people are overloading the origin. They never queue, so it can only be watched.

use std::time::{Duration, Instant};

use super::latencies::{Latencies, MIN_SAMPLES};

#[derive(Debug)]
pub struct OverloadDetector {
    baseline: Latencies,
    baseline_taken: Instant,
    window: Latencies,
    window_began: Instant,
    overloaded_until: Instant,
}

impl OverloadDetector {
    pub fn new(now: Instant) -> Self {
        let none = Latencies::default();
        Self { baseline: none, baseline_taken: now, window: none, window_began: now, overloaded_until: now }
    }

    /// The origin has answered a request for a page.
    pub fn observe(&mut self, latency: Duration, now: Instant) {
        if self.window.count == 0 {
            self.window_began = now;
        }
        self.window.add(latency);
        let span = now.saturating_duration_since(self.window_began);
        if self.window.count < MIN_SAMPLES || span < MIN_WINDOW {
            return;
        }
        let window = std::mem::take(&mut self.window);
        let throughput = window.count as f64 / span.as_secs_f64();
        // By Little's law. A slow page that few are waiting for is no overload.
        let is_crowded = throughput * window.typical() >= CROWD;
        let is_stale =
            self.baseline.count == 0 || now.saturating_duration_since(self.baseline_taken) > MEMORY;
        if !is_stale && is_crowded && window.is_slower_than(&self.baseline, SLOWER) {
            self.overloaded_until = now + CALM;
        } else if is_stale || !is_crowded || self.baseline.is_slower_than(&window, 1.0) {
            (self.baseline, self.baseline_taken) = (window, now);
        }
    }

    pub fn is_overloaded(&self, now: Instant) -> bool {
        now < self.overloaded_until
    }
}

const SLOWER: f64 = 2.0;
/// Requests at the origin at once.
const CROWD: f64 = 8.0;
const MIN_WINDOW: Duration = Duration::from_millis(250);
const CALM: Duration = Duration::from_secs(5);
const MEMORY: Duration = Duration::from_secs(600);
