//! Recording the verdict on an agent's request.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use http::Method;
use jiff::Timestamp;

use super::{RefusedRequest, RequestId, RequestOutcome, RuleHits, SiteTelemetry, UnmatchedWrite, clip, log};
use crate::gate::{Reason, Refusal};
use crate::identity::Agent;
use crate::policy::{Policy, RuleId, Verb};

/// Records the verdicts of one policy on one site. Each request is recorded once, when its verdict is final.
pub struct VerdictRecorder {
    site: Arc<SiteTelemetry>,
    policy: Arc<Policy>,
    hits: Vec<Arc<RuleHits>>,
    shadow: bool,
}

impl VerdictRecorder {
    /// `policy_name` tells the policies of one site apart.
    pub fn new(site: Arc<SiteTelemetry>, policy_name: &str, policy: Arc<Policy>, shadow: bool) -> Self {
        let hits = site.rule_hits(policy_name, policy.rules().map(|(_, rule)| rule));
        Self { site, policy, hits, shadow }
    }

    /// `verb` is `None` for a request outside the policy; `rules` decided or limited it.
    pub fn allowed(&self, visit: &RecordedRequest<'_>, verb: Option<Verb>, rules: &[RuleId]) {
        for hits in rules.iter().filter_map(|&rule| self.hits(rule)) {
            hits.allowed.fetch_add(1, Relaxed);
        }
        let outcome = self.outcome(visit, verb, None);
        if self.count(visit, outcome, self.shadow) {
            self.log(visit, outcome, RequestId::random(), rules.first().copied(), None);
        }
    }

    /// Returns the id under which the refusal is logged.
    pub fn refused(&self, visit: &RecordedRequest<'_>, refusal: &Refusal) -> RequestId {
        let id = RequestId::random();
        if refusal.reason == Reason::PrefetchDeclined {
            self.site.prefetches_declined.fetch_add(1, Relaxed);
            return id;
        }
        let hits = refusal.rule.and_then(|rule| self.hits(rule));
        if let Some(hits) = hits {
            hits.refused[usize::from(self.shadow)].fetch_add(1, Relaxed);
        }
        let rule = hits.filter(|_| self.shadow).map(RuleHits::id);
        let outcome =
            RequestOutcome { rule, ..self.outcome(visit, Some(refusal.verb), Some(refusal.reason)) };
        if self.count(visit, outcome, true) {
            self.log(visit, outcome, id, refusal.rule, refusal.detail.as_deref());
            let refused = RefusedRequest {
                id,
                time: visit.now,
                agent: visit.agent.clone(),
                method: visit.printable_method().to_owned(),
                path: visit.printable_path().to_owned(),
                refusal: Refusal {
                    detail: refusal
                        .detail
                        .as_deref()
                        .map(|detail| clip(detail, MAX_TEXT_BYTES).to_owned().into()),
                    ..Refusal::new(refusal.reason, refusal.verb, refusal.rule)
                },
                selector: self.selector(refusal.rule).map(str::to_owned),
                shadow: self.shadow,
            };
            self.site.recent.lock().add_refusal(refused);
        }
        id
    }

    /// Notes, besides its verdict, that these rules took something out of a page.
    pub(crate) fn withheld(&self, rules: &[RuleId]) {
        for hits in rules.iter().filter_map(|&rule| self.hits(rule)) {
            hits.withheld.fetch_add(1, Relaxed);
        }
    }

    /// Notes, besides its verdict, that a write matched no form or route. `fields` are names only.
    pub(crate) fn unmatched_write<'a>(
        &self,
        visit: &RecordedRequest<'_>,
        fields: impl IntoIterator<Item = &'a str>,
    ) {
        self.site.unmatched_writes.fetch_add(1, Relaxed);
        let write = UnmatchedWrite::new(visit.printable_method(), visit.printable_path(), fields, visit.now);
        self.site.recent.lock().add_write(write);
    }

    pub(crate) fn hits(&self, rule: RuleId) -> Option<&RuleHits> {
        self.hits.get(rule.index()).map(Arc::as_ref)
    }

    pub(crate) fn is_shadow(&self) -> bool {
        self.shadow
    }

    fn outcome(
        &self,
        visit: &RecordedRequest<'_>,
        verb: Option<Verb>,
        refusal: Option<Reason>,
    ) -> RequestOutcome {
        RequestOutcome {
            category: visit.agent.category,
            trust: visit.agent.trust,
            verb,
            refusal,
            shadow: self.shadow,
            rule: None,
        }
    }

    /// Returns whether to log the request.
    fn count(&self, visit: &RecordedRequest<'_>, outcome: RequestOutcome, wants_line: bool) -> bool {
        let has_line = self.site.agents.count(&visit.agent.name, outcome, wants_line);
        if wants_line && !has_line {
            log::count_dropped(1);
        }
        has_line
    }

    fn log(
        &self,
        visit: &RecordedRequest<'_>,
        outcome: RequestOutcome,
        id: RequestId,
        rule: Option<RuleId>,
        detail: Option<&str>,
    ) {
        let message = match (outcome.refusal, self.shadow) {
            (None, _) => "allowed",
            (Some(_), true) => "would refuse",
            (Some(_), false) => "refused",
        };
        tracing::info!(
            target: log::VERDICTS,
            request_id = id.as_str(),
            site = self.site.name,
            mode = outcome.mode(),
            agent = &*visit.agent.name,
            trust = outcome.trust.name(),
            client = visit.agent.address.map(tracing::field::display),
            method = visit.printable_method(),
            host = clip(visit.host, MAX_TEXT_BYTES),
            path = visit.printable_path(),
            verb = outcome.verb_name(),
            decision = outcome.decision(),
            selector = self.selector(rule),
            detail,
            "{message}"
        );
    }

    fn selector(&self, rule: Option<RuleId>) -> Option<&str> {
        rule.map(|rule| self.policy[rule].selector.text())
    }
}

/// An agent's request.
#[derive(Debug, Clone, Copy)]
pub struct RecordedRequest<'a> {
    /// Who sent it.
    pub agent: &'a Agent,
    /// Its method.
    pub method: &'a Method,
    /// The host that it was for, with any port.
    pub host: &'a str,
    /// Its path, from which secrets are cut before it is kept.
    pub path: &'a str,
    /// When it arrived.
    pub now: Timestamp,
}

impl RecordedRequest<'_> {
    fn printable_method(&self) -> &str {
        clip(self.method.as_str(), MAX_METHOD_BYTES)
    }

    /// Without the places where secrets travel: the query, `;jsessionid=` and doorward's own links.
    pub(crate) fn printable_path(&self) -> &str {
        // They may lie below a base path.
        let path = self.path.split_inclusive(OWN_PAGES).next().unwrap_or_default();
        clip(path, MAX_TEXT_BYTES).split(['?', ';', '#']).next().unwrap_or_default()
    }
}

pub(super) const OWN_PAGES: &str = "/.doorward/";
const MAX_METHOD_BYTES: usize = 32;
const MAX_TEXT_BYTES: usize = 512;
