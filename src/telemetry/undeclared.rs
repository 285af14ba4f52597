//! Undeclared automation and the challenge: counts, and a sample of the latest requests.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use http::Method;
use http::header::USER_AGENT;
use http::request::Parts;
use parking_lot::Mutex;

use super::{Exposition, clip};
use crate::identity::{Signal, Undeclared};

#[derive(Default)]
pub struct UndeclaredTraffic {
    requests: [AtomicU64; Signal::EVERY.len()],
    /// By signal, so that a flood of one kind hides no other.
    samples: [Mutex<VecDeque<SampledRequest>>; Signal::EVERY.len()],
    challenges: [AtomicU64; ChallengeResult::EVERY.len()],
}

impl UndeclaredTraffic {
    /// Never waits, since the visitor may be a person after all.
    pub fn count(&self, visitor: Undeclared, head: &Parts, host: &str) {
        let earlier = self.requests[visitor.signal as usize].fetch_add(1, Relaxed);
        if (earlier < MAX_SAMPLES as u64 || is_sampled(earlier))
            && let Some(mut samples) = self.samples[visitor.signal as usize].try_lock()
        {
            samples.truncate(MAX_SAMPLES - 1);
            samples.push_front(SampledRequest::new(visitor, head, host));
        }
    }

    pub fn count_challenge(&self, result: ChallengeResult) {
        self.challenges[result as usize].fetch_add(1, Relaxed);
    }

    pub fn requests(&self, signal: Signal) -> u64 {
        self.requests[signal as usize].load(Relaxed)
    }

    /// Newest first.
    pub fn samples(&self, signal: Signal) -> Vec<SampledRequest> {
        self.samples[signal as usize].lock().iter().cloned().collect()
    }

    pub fn challenges(&self) -> [(&'static str, u64); ChallengeResult::EVERY.len()] {
        ChallengeResult::EVERY.map(|result| (result.name(), self.challenges[result as usize].load(Relaxed)))
    }

    pub(super) fn expose(&self, site: &str, metrics: &mut Exposition) {
        let mut requests = metrics
            .counter("doorward_undeclared_requests_total", "Requests of automation that is no known agent.");
        for signal in Signal::EVERY {
            let labels = [("site", site), ("category", signal.category().name()), ("signal", signal.name())];
            requests.add(&labels, self.requests(signal) as f64);
        }
        let mut challenges =
            metrics.counter("doorward_challenges_total", "Steps of the challenge, by result.");
        for (result, count) in self.challenges() {
            challenges.add(&[("site", site), ("result", result)], count as f64);
        }
    }
}

/// One request in eight, at no regular interval that clients taking turns could fall into.
fn is_sampled(number: u64) -> bool {
    number.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 61 == 0
}

#[derive(Clone)]
pub struct SampledRequest {
    pub visitor: Undeclared,
    pub user_agent: String,
    pub method: Method,
    pub host: String,
    /// With its query, which rules look at. It may hold a secret, and is never shown.
    pub target: String,
}

impl SampledRequest {
    fn new(visitor: Undeclared, head: &Parts, host: &str) -> Self {
        let user_agent = head.headers.get(USER_AGENT).map_or(&[][..], |value| value.as_bytes());
        let target = head.uri.path_and_query().map_or("/", |target| target.as_str());
        Self {
            visitor,
            user_agent: String::from_utf8_lossy(&user_agent[..user_agent.len().min(MAX_TEXT_BYTES)]).into(),
            method: head.method.clone(),
            host: clip(host, MAX_TEXT_BYTES).to_owned(),
            target: clip(target, MAX_TEXT_BYTES).to_owned(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChallengeResult {
    /// A page was asked for without a pass.
    Issued,
    Solved,
    Waited,
    /// An answer was wrong, early or out of date.
    Rejected,
    /// The browser did not keep its pass.
    NoCookie,
    /// A page was charged to a pass.
    Passed,
    OverBudget,
    /// In shadow mode, a page would have needed a pass.
    Shadow,
}

impl ChallengeResult {
    const EVERY: [Self; 8] = [
        Self::Issued,
        Self::Solved,
        Self::Waited,
        Self::Rejected,
        Self::NoCookie,
        Self::Passed,
        Self::OverBudget,
        Self::Shadow,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Issued => "issued",
            Self::Solved => "solved",
            Self::Waited => "waited",
            Self::Rejected => "rejected",
            Self::NoCookie => "no_cookie",
            Self::Passed => "passed",
            Self::OverBudget => "over_budget",
            Self::Shadow => "shadow",
        }
    }
}

/// For each signal of each site.
const MAX_SAMPLES: usize = 64;
const MAX_TEXT_BYTES: usize = 256;
