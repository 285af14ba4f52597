//! Undeclared automation: the evidence, and what governing it would change.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use crate::gate::{Body, Request};
use crate::identity::{Category, Signal, Visitor};
use crate::pipeline::{Admission, Site, admit};
use crate::telemetry::SampledRequest;

#[derive(Serialize)]
pub struct UndeclaredPanel {
    /// Those that have been seen.
    categories: Vec<CategoryRows>,
    /// Empty unless there has been a challenge.
    challenges: Vec<(&'static str, u64)>,
}

impl UndeclaredPanel {
    pub fn new(site: &Site, now: Timestamp) -> Self {
        let categories = Category::UNDECLARED.map(|category| CategoryRows::new(site, category, now));
        Self {
            categories: categories.into_iter().filter(|rows| !rows.signals.is_empty()).collect(),
            challenges: site.telemetry.undeclared.challenges().into_iter().filter(|row| row.1 > 0).collect(),
        }
    }
}

#[derive(Serialize)]
struct CategoryRows {
    name: &'static str,
    /// Whether a treatment names it.
    treated: bool,
    signals: Vec<SignalRow>,
}

impl CategoryRows {
    fn new(site: &Site, category: Category, now: Timestamp) -> Self {
        let signals = Signal::EVERY.into_iter().filter(|signal| signal.category() == category);
        let signals = signals.map(|signal| SignalRow::new(site, signal, now)).filter(|row| row.requests > 0);
        let treated = site.config.treatments.name_category(category);
        Self { name: category.name(), treated, signals: signals.collect() }
    }
}

#[derive(Serialize)]
struct SignalRow {
    name: &'static str,
    evidence: &'static str,
    requests: u64,
    /// The commonest in the sample.
    user_agents: Vec<String>,
    sampled: usize,
    /// Of the sample, were it governed by the site's policy.
    refused: usize,
    limited: usize,
}

impl SignalRow {
    fn new(site: &Site, signal: Signal, now: Timestamp) -> Self {
        let samples = site.telemetry.undeclared.samples(signal);
        let mut counts = BTreeMap::<&str, usize>::new();
        samples.iter().for_each(|sample| *counts.entry(&sample.user_agent).or_default() += 1);
        let mut user_agents: Vec<_> = counts.into_iter().collect();
        user_agents.sort_by_key(|(_, count)| Reverse(*count));
        let verdicts: Vec<_> = samples.iter().filter_map(|sample| if_governed(site, sample, now)).collect();
        let is_limited =
            |verdict: &&Admission| matches!(verdict, Admission::Charge(pass) if !pass.charges.is_empty());
        Self {
            name: signal.name(),
            evidence: signal.evidence(),
            requests: site.telemetry.undeclared.requests(signal),
            user_agents: user_agents.into_iter().take(MAX_NAMES).map(|(name, _)| name.to_owned()).collect(),
            sampled: verdicts.len(),
            refused: verdicts.iter().filter(|verdict| matches!(verdict, Admission::Refuse(_))).count(),
            limited: verdicts.iter().filter(is_limited).count(),
        }
    }
}

/// By method and URL, which is all that a sample keeps.
fn if_governed(site: &Site, sample: &SampledRequest, now: Timestamp) -> Option<Admission> {
    let head =
        http::Request::builder().method(&sample.method).uri(&sample.target).body(()).ok()?.into_parts().0;
    let request = Request { head: &head, host: &sample.host, body: Body::Absent };
    let policy = site.policies().next()?;
    let verdict =
        policy.compiled.gate.judge(&request, &sample.visitor.as_agent(), policy.state.learned(), now);
    Some(match admit(&site.config, &Visitor::Person, &request, policy.state.learned(), now) {
        own @ Admission::Answer(_) => own,
        _ => verdict.map_or_else(Admission::Refuse, Admission::Charge).unless_approved(),
    })
}

const MAX_NAMES: usize = 3;
