//! The lines of the dashboard's lists, as text.

use std::net::IpAddr;

use jiff::Timestamp;
use serde::Serialize;

use crate::identity::{Feed, Trust};
use crate::pipeline::ActivePolicy;
use crate::policy::{RuleId, Verb};
use crate::store::Approval;
use crate::telemetry::{RefusedRequest, RuleHits, UnmatchedWrite};

#[derive(Serialize)]
pub(super) struct PolicyTable {
    name: String,
    strict: bool,
    learned: usize,
    rules: Vec<RuleRow>,
}

impl PolicyTable {
    pub(super) fn new(active: ActivePolicy<'_>) -> Self {
        Self {
            name: active.compiled.name.clone(),
            strict: active.compiled.policy.strict(),
            learned: active.state.learned().len(),
            rules: active.compiled.policy.rules().map(|(id, _)| RuleRow::new(active, id)).collect(),
        }
    }
}

#[derive(Serialize)]
struct RuleRow {
    allows: bool,
    verb: Verb,
    selector: String,
    conditions: String,
    coverage: &'static str,
    caveat: Option<&'static str>,
    allowed: u64,
    refused: u64,
    withheld: u64,
}

impl RuleRow {
    fn new(active: ActivePolicy<'_>, id: RuleId) -> Self {
        let (rule, hits) = (&active.compiled.policy[id], active.recorder.hits(id));
        Self {
            allows: rule.allowed,
            verb: rule.verb,
            selector: rule.selector.text().to_owned(),
            conditions: rule.modifiers.to_string(),
            coverage: active.compiled.gate.coverage(id).name(),
            caveat: active.compiled.gate.caveat(id),
            allowed: hits.map_or(0, RuleHits::allowed),
            refused: hits.map_or(0, |hits| hits.refused(active.recorder.is_shadow())),
            withheld: hits.map_or(0, RuleHits::withheld),
        }
    }
}

#[derive(Serialize)]
pub(super) struct RefusalRow {
    id: String,
    age: String,
    agent: String,
    trust: Trust,
    address: Option<IpAddr>,
    method: String,
    path: String,
    reason: &'static str,
    verb: Verb,
    selector: Option<String>,
    detail: Option<String>,
    shadow: bool,
}

impl RefusalRow {
    pub(super) fn new(request: RefusedRequest, now: Timestamp) -> Self {
        Self {
            id: request.id.to_string(),
            age: span(request.time, now),
            agent: request.agent.name.to_string(),
            trust: request.agent.trust,
            address: request.agent.address,
            method: request.method,
            path: request.path,
            reason: request.refusal.reason.name(),
            verb: request.refusal.verb,
            selector: request.selector,
            detail: request.refusal.detail.map(Into::into),
            shadow: request.shadow,
        }
    }
}

#[derive(Serialize)]
pub(super) struct WriteRow {
    route: String,
    method: String,
    path: String,
    fields: Vec<String>,
    count: u64,
    age: String,
}

impl WriteRow {
    pub(super) fn new(write: UnmatchedWrite, now: Timestamp) -> Self {
        // A visitor chose the path, and it must stay one string when pasted into a config.
        let [method, path] = [&write.method, &write.path].map(|text| toml::Value::from(text.as_str()));
        Self {
            route: format!(
                "[[site.route]]\nmethod = {method}\npath = {path}\nelement = '<form id=\"name-it\">'"
            ),
            age: span(write.latest, now),
            method: write.method,
            path: write.path,
            fields: write.fields,
            count: write.count,
        }
    }
}

#[derive(Serialize)]
pub(super) struct ApprovalRow {
    id: String,
    agent: String,
    method: String,
    url: String,
    time_left: String,
}

impl ApprovalRow {
    pub(super) fn new(approval: Approval, now: Timestamp) -> Self {
        Self {
            id: approval.id.to_string(),
            time_left: span(now, approval.expires),
            agent: approval.agent,
            method: approval.method,
            url: approval.url,
        }
    }
}

#[derive(Serialize)]
pub(super) struct FeedRow {
    name: String,
    age: Option<String>,
    fault: Option<String>,
}

impl FeedRow {
    pub(super) fn new(feed: &Feed, now: Timestamp) -> Self {
        Self {
            name: feed.label(),
            age: feed.fetched_at().map(|then| span(then, now)),
            fault: feed.last_error(),
        }
    }
}

/// The time between two moments, in its largest whole unit.
fn span(from: Timestamp, to: Timestamp) -> String {
    match to.duration_since(from).as_secs().max(0) {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3_600 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3_600),
        seconds => format!("{} days", seconds / 86_400),
    }
}
