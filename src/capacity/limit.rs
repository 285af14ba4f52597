//! How many agents' requests may be at the origin at once.
//!
//! The limit doubles while the origin keeps its pace. When it slows, the limit is cut as an experiment: only if
//! that speeds it up again were agents the cause, rather than slower pages. The two measurements give the origin's
//! capacity by Little's law, and agents are held to three quarters of it until it is measured again.

use std::time::{Duration, Instant};

use super::latencies::{Latencies, MIN_SAMPLES};

#[derive(Debug)]
pub struct AdaptiveLimit {
    limit: usize,
    in_flight: usize,
    phase: Phase,
    congested: bool,
    /// What the origin takes when agents do not crowd it.
    baseline: Latencies,
    window: SampleWindow,
    last_progress: Instant,
    /// How often the limit has grown since the last answer.
    stalls: u32,
}

#[derive(Debug, Clone, Copy)]
enum Phase {
    Growing,
    Testing { loaded: Latencies, throughput: f64, former_limit: usize },
    Holding { throughput: f64, until: Instant },
}

/// The requests that began under one limit.
#[derive(Debug, Clone, Copy, Default)]
struct SampleWindow {
    number: u64,
    has_settled: bool,
    latencies: Latencies,
    /// The sum of how many were in flight as each began.
    concurrency: usize,
    was_full: bool,
}

/// A request at the origin.
#[derive(Debug, Clone, Copy)]
pub struct InFlight {
    at: Instant,
    window: u64,
    concurrency: usize,
}

impl AdaptiveLimit {
    pub fn new(now: Instant) -> Self {
        Self {
            limit: INITIAL_LIMIT,
            in_flight: 0,
            phase: Phase::Growing,
            congested: false,
            baseline: Latencies::default(),
            window: SampleWindow { has_settled: true, ..SampleWindow::default() },
            last_progress: now,
            stalls: 0,
        }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight
    }

    /// Whether agents have been shown to slow the origin, and want more of it than they get.
    pub fn is_congested(&self, now: Instant) -> bool {
        self.congested && (self.in_flight > 0 || now.saturating_duration_since(self.last_progress) < HOLD)
    }

    /// `None` if the request must wait.
    pub fn try_start(&mut self, now: Instant) -> Option<InFlight> {
        if self.in_flight == 0 {
            (self.last_progress, self.stalls) = (now, 0);
        }
        if self.in_flight >= self.limit {
            self.window.was_full = true;
            self.grow_if_stalled(now);
        }
        (self.in_flight < self.limit).then(|| {
            self.in_flight += 1;
            InFlight { at: now, window: self.window.number, concurrency: self.in_flight }
        })
    }

    /// `is_timed` if the time that it took says something about the origin.
    pub fn finish(&mut self, started: InFlight, is_timed: bool, now: Instant) {
        self.in_flight = self.in_flight.saturating_sub(1);
        if !is_timed {
            return;
        }
        (self.last_progress, self.stalls) = (now, 0);
        if started.window != self.window.number {
            return;
        }
        if !self.window.has_settled {
            // The first round under a new limit still finds the origin as the old one left it.
            self.window =
                SampleWindow { number: started.window + 1, has_settled: true, ..SampleWindow::default() };
            return;
        }
        self.window.latencies.add(now.saturating_duration_since(started.at));
        self.window.concurrency += started.concurrency;
        let latencies = self.window.latencies;
        let is_slow = self.baseline.count > 0 && latencies.is_slower_than(&self.baseline, SLOWER);
        let needed = match self.phase {
            Phase::Growing | Phase::Holding { .. } if is_slow => self.limit,
            Phase::Growing if !self.congested => self.limit,
            // Near the origin's capacity, a slowdown must not go unnoticed for want of samples.
            _ => self.limit.max(MAX_SAMPLES / 2),
        };
        if latencies.count >= needed.clamp(MIN_SAMPLES, MAX_SAMPLES) {
            self.adapt(is_slow, now);
        }
    }

    fn adapt(&mut self, is_slow: bool, now: Instant) {
        let (SampleWindow { latencies, was_full, number, .. }, limit) = (self.window, self.limit);
        let concurrency =
            if was_full { limit as f64 } else { self.window.concurrency as f64 / latencies.count as f64 };
        match self.phase {
            Phase::Testing { loaded, throughput, .. } if loaded.is_slower_than(&latencies, SLOWER) => {
                let hold = HOLD.max(Duration::from_secs_f64(latencies.typical() * HELD_ROUND_TRIPS));
                (self.baseline, self.congested) = (latencies, true);
                (self.phase, self.limit) =
                    (Phase::Holding { throughput, until: now + hold }, self.share_of(throughput));
            }
            Phase::Testing { former_limit, .. } => {
                self.congested &= !is_slow;
                (self.baseline, self.phase, self.limit) = (latencies, Phase::Growing, former_limit);
            }
            _ if is_slow && concurrency >= 1.5 => {
                let throughput = concurrency / latencies.typical();
                self.phase = Phase::Testing { loaded: latencies, throughput, former_limit: limit };
                // However slow the pages have become, the experiment leaves agents a part of what they had.
                self.limit =
                    self.share_of(throughput).clamp(limit.div_ceil(MAX_CUT).min(limit / 2), limit / 2).max(1);
            }
            Phase::Holding { throughput, until } if now < until => {
                self.revise_baseline(latencies, is_slow);
                self.limit = self.share_of(throughput);
            }
            Phase::Holding { .. } | Phase::Growing => {
                self.revise_baseline(latencies, is_slow);
                self.congested &= matches!(self.phase, Phase::Holding { .. });
                (self.phase, self.limit) =
                    (Phase::Growing, if was_full { (limit * 2).min(MAX_LIMIT) } else { limit });
            }
        }
        self.window =
            SampleWindow { number: number + 1, has_settled: self.limit == limit, ..SampleWindow::default() };
    }

    fn revise_baseline(&mut self, latencies: Latencies, is_slow: bool) {
        if is_slow || self.baseline.count == 0 || self.baseline.is_slower_than(&latencies, 1.0) {
            self.baseline = latencies;
        } else if self.baseline.count < MAX_SAMPLES && latencies.typical() < self.baseline.typical() * SLOWER
        {
            self.baseline.merge(&latencies);
        }
    }

    /// Long polls and very slow pages answer nothing, and must not keep everyone else waiting.
    fn grow_if_stalled(&mut self, now: Instant) {
        let patience = if self.congested { HOLD / 3 } else { STALL } * (self.stalls + 1);
        let usual =
            Duration::from_secs_f64(if self.baseline.count > 0 { self.baseline.typical() } else { 0.0 });
        if now.saturating_duration_since(self.last_progress) >= patience.max(usual * 2) {
            (self.last_progress, self.stalls) = (now, self.stalls + 1);
            self.limit = (self.limit * 2).min(MAX_LIMIT);
        }
    }

    fn share_of(&self, throughput: f64) -> usize {
        let seconds = (self.baseline.typical() * AGENTS_SHARE).max(HARMLESS_SECONDS);
        ((throughput * seconds + ROUNDING) as usize).clamp(1, MAX_LIMIT)
    }
}

const INITIAL_LIMIT: usize = 4;
const MAX_LIMIT: usize = 1 << 16;
const MAX_SAMPLES: usize = 64;
const SLOWER: f64 = 1.25;
const MAX_CUT: usize = 16;
const AGENTS_SHARE: f64 = 0.75;
/// Up only from close to the next whole request, since one too many takes the worker that a person needs.
const ROUNDING: f64 = 0.25;
/// An origin that answers within this time may be kept fully busy.
const HARMLESS_SECONDS: f64 = 0.01;
const HOLD: Duration = Duration::from_secs(15);
const HELD_ROUND_TRIPS: f64 = 150.0;
const STALL: Duration = Duration::from_secs(1);
