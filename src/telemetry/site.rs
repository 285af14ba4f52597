//! Everything counted about one site.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus::{Histogram, HistogramOpts};

use super::history::History;
use super::people::PeopleCounter;
use super::recent::RecentRequests;
use super::tally::RequestCounts;
use super::undeclared::UndeclaredTraffic;
use super::usage::SiteUsage;
use super::{Exposition, Interval, Period, RefusedRequest, RuleHits, UnmatchedWrite};
use crate::policy::{Rule, Verb};

/// One site's counters, history and latest refusals.
pub struct SiteTelemetry {
    pub(super) name: String,
    people: PeopleCounter,
    pub(super) agents: RequestCounts,
    pub(crate) usage: SiteUsage,
    pub(crate) undeclared: UndeclaredTraffic,
    /// Rules may share their labels, and are then in the order of their file.
    rules: Mutex<BTreeMap<RuleLabels, Vec<Weak<RuleHits>>>>,
    pub(super) prefetches_declined: AtomicU64,
    pub(super) unmatched_writes: AtomicU64,
    memo_hits: AtomicU64,
    streamed_pages: AtomicU64,
    failed_pages: AtomicU64,
    rewrite_seconds: Histogram,
    origin_seconds: Histogram,
    origin_failures: [AtomicU64; OriginFailure::EVERY.len()],
    history: Mutex<History>,
    pub(super) recent: Mutex<RecentRequests>,
}

impl SiteTelemetry {
    pub(super) fn new(name: &str) -> prometheus::Result<Self> {
        let histogram = |metric, help, buckets: &[f64]| {
            Histogram::with_opts(
                HistogramOpts::new(metric, help).const_label("site", name).buckets(buckets.into()),
            )
        };
        Ok(Self {
            name: name.to_owned(),
            people: PeopleCounter::new(),
            agents: RequestCounts::default(),
            usage: SiteUsage::default(),
            undeclared: UndeclaredTraffic::default(),
            rules: Mutex::default(),
            prefetches_declined: AtomicU64::new(0),
            unmatched_writes: AtomicU64::new(0),
            memo_hits: AtomicU64::new(0),
            streamed_pages: AtomicU64::new(0),
            failed_pages: AtomicU64::new(0),
            rewrite_seconds: histogram(
                "doorward_rewrite_seconds",
                "Time to rewrite a whole page.",
                &REWRITE_BUCKETS,
            )?,
            origin_seconds: histogram(
                "doorward_origin_seconds",
                "Time until the origin's header arrives, for agents' requests.",
                &ORIGIN_BUCKETS,
            )?,
            origin_failures: Default::default(),
            history: Mutex::default(),
            recent: Mutex::new(RecentRequests::new()),
        })
    }

    /// Counts a request that is not an agent's, with no lock and no allocation.
    #[inline]
    pub fn person(&self) {
        self.people.increment();
    }

    pub(crate) fn page(&self, work: PageWork) {
        let counter = match work {
            PageWork::Rewritten(took) => return self.rewrite_seconds.observe(took.as_secs_f64()),
            PageWork::Recalled => &self.memo_hits,
            PageWork::Streamed => &self.streamed_pages,
            PageWork::Failed => &self.failed_pages,
        };
        counter.fetch_add(1, Relaxed);
    }

    /// For agents' requests only: all threads share the histogram, and people must not pay for that.
    pub(crate) fn origin_answered(&self, took: Duration) {
        self.origin_seconds.observe(took.as_secs_f64());
    }

    pub(crate) fn origin_failed(&self, failure: OriginFailure) {
        self.origin_failures[failure as usize].fetch_add(1, Relaxed);
    }

    /// The period that ends at `now`, oldest interval first.
    pub(crate) fn history(&self, period: Period, now: Timestamp) -> Vec<Interval> {
        self.sample(now);
        self.history.lock().during(period, now)
    }

    /// Newest first.
    pub(crate) fn recent_refusals(&self) -> Vec<RefusedRequest> {
        self.recent.lock().refusals()
    }

    /// Most frequent first.
    pub(crate) fn unmatched_writes(&self) -> Vec<UnmatchedWrite> {
        self.recent.lock().writes()
    }

    pub(super) fn sample(&self, now: Timestamp) {
        // Totals are read under the lock, so that two samplers cannot apply theirs out of order.
        let mut history = self.history.lock();
        history.sample(self.people.total(), self.agents.totals(), now);
    }

    /// The counters of each rule. They go by what a rule says, so they survive an edit around it.
    pub(super) fn rule_hits<'a>(
        &self,
        policy: &str,
        rules: impl Iterator<Item = &'a Rule>,
    ) -> Vec<Arc<RuleHits>> {
        let mut known = self.rules.lock();
        known.retain(|_, twins| twins.iter().any(|hits| hits.strong_count() > 0));
        let mut seen = BTreeMap::<RuleLabels, usize>::new();
        let hits_of = |rule: &Rule| {
            let (policy, selector) = (policy.to_owned(), rule.selector.text().to_owned());
            let labels = RuleLabels { policy, verb: rule.verb, selector, allows: rule.allowed };
            let twin = *seen.entry(labels.clone()).and_modify(|twin| *twin += 1).or_default();
            let id = FixedState::default().hash_one((&labels, twin));
            let twins = known.entry(labels).or_default();
            twins.resize(twins.len().max(twin + 1), Weak::new());
            let hits = twins[twin].upgrade().unwrap_or_else(|| RuleHits::new(id).into());
            twins[twin] = Arc::downgrade(&hits);
            hits
        };
        rules.map(hits_of).collect()
    }

    pub(super) fn expose(&self, metrics: &mut Exposition) {
        self.expose_requests(metrics);
        self.expose_rules(metrics);
        self.usage.expose(&self.name, metrics);
        self.undeclared.expose(&self.name, metrics);

        let site = ("site", self.name.as_str());
        let read = |counter: &AtomicU64| counter.load(Relaxed) as f64;
        metrics
            .counter("doorward_unmatched_writes_total", "Agents' writes that matched no form or route.")
            .add(&[site], read(&self.unmatched_writes));
        metrics
            .counter(
                "doorward_prefetches_declined_total",
                "Agents' prefetches that would have used up a limit.",
            )
            .add(&[site], read(&self.prefetches_declined));
        metrics
            .counter("doorward_memo_hits_total", "Pages whose agent's copy was already made.")
            .add(&[site], read(&self.memo_hits));
        metrics
            .counter("doorward_rewrites_total", "Pages whose agent's copy had to be made.")
            .add(&[site, ("result", "whole")], self.rewrite_seconds.get_sample_count() as f64)
            .add(&[site, ("result", "streamed")], read(&self.streamed_pages))
            .add(&[site, ("result", "failed")], read(&self.failed_pages));
        let mut errors = metrics.counter("doorward_origin_errors_total", "Requests that the origin failed.");
        for (failure, count) in OriginFailure::EVERY.into_iter().zip(&self.origin_failures) {
            errors.add(&[site, ("kind", failure.name())], read(count));
        }
        metrics.collect(&self.rewrite_seconds);
        metrics.collect(&self.origin_seconds);
    }

    fn expose_requests(&self, metrics: &mut Exposition) {
        let site = ("site", self.name.as_str());
        metrics
            .counter("doorward_people_requests_total", "Requests that were not an agent's.")
            .add(&[site], self.people.total() as f64);
        let mut requests = metrics.counter("doorward_requests_total", "Agents' requests, by verdict.");
        let mut totals = HashMap::<_, u64>::default();
        for (mut series, count) in self.agents.totals() {
            series.outcome.rule = None;
            *totals.entry(series).or_default() += count;
        }
        for (series, count) in totals {
            let outcome = series.outcome;
            let labels = [
                site,
                ("mode", outcome.mode()),
                ("agent", &series.agent),
                ("category", outcome.category.name()),
                ("trust", outcome.trust.name()),
                ("verb", outcome.verb_name()),
                ("decision", outcome.decision()),
            ];
            requests.add(&labels, count as f64);
        }
    }

    fn expose_rules(&self, metrics: &mut Exposition) {
        let mut family =
            metrics.counter("doorward_rule_hits_total", "Requests that a rule decided or limited.");
        for (rule, twins) in self.rules.lock().iter() {
            let twins: Vec<_> = twins.iter().filter_map(Weak::upgrade).collect();
            let sum = |count: fn(&RuleHits) -> u64| twins.iter().map(|hits| count(hits)).sum::<u64>();
            let refused = sum(|hits| hits.refused(false) + hits.refused(true));
            let results = [
                ("allowed", sum(RuleHits::allowed)),
                ("refused", refused),
                ("withheld", sum(RuleHits::withheld)),
            ];
            for (result, count) in results.into_iter().filter(|_| !twins.is_empty()) {
                let labels = [
                    ("site", self.name.as_str()),
                    ("policy", &rule.policy),
                    ("effect", if rule.allows { "allow" } else { "deny" }),
                    ("verb", rule.verb.name()),
                    ("selector", &rule.selector),
                    ("result", result),
                ];
                family.add(&labels, count as f64);
            }
        }
    }
}

/// What it took to make an agent's copy of a page.
#[derive(Debug, Clone, Copy)]
pub enum PageWork {
    /// It was in the memo.
    Recalled,
    Rewritten(Duration),
    Streamed,
    Failed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OriginFailure {
    /// No connection could be made.
    Connect,
    Timeout,
    /// The answer was malformed or cut off.
    Response,
}

impl OriginFailure {
    const EVERY: [Self; 3] = [Self::Connect, Self::Timeout, Self::Response];

    fn name(self) -> &'static str {
        match self {
            Self::Connect => "connect",
            Self::Timeout => "timeout",
            Self::Response => "response",
        }
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct RuleLabels {
    policy: String,
    verb: Verb,
    selector: String,
    allows: bool,
}

const REWRITE_BUCKETS: [f64; 11] =
    [0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1.0];
const ORIGIN_BUCKETS: [f64; 12] = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0];
