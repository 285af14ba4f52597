//! Each request's verdict, in the metrics and the log.

use std::time::Duration;

use bytes::Bytes;
use http::request::Parts;
use http::{Method, Response, StatusCode};

use super::admission::ignores_robots;
use super::problem::RefusalProblem;
use super::{Arrival, VerdictMode};
use crate::gate::Refusal;
use crate::policy::{RuleId, Verb};
use crate::telemetry::{AccessVerdict, RecordedRequest, RequestId, Served};

impl Arrival<'_> {
    /// Counts a refusal, and gives the response that tells of it.
    pub fn refuse(&self, head: &Parts, body: &[u8], refusal: &Refusal) -> Response<Bytes> {
        RefusalProblem::respond(self, head, body, refusal, self.count_refused(head, refusal))
    }

    /// Shadow mode counts a refusal in place of making it.
    pub(super) fn enforce(&self, head: &Parts, refusal: Refusal) -> Result<(), Refusal> {
        if self.mode != VerdictMode::Shadow {
            return Err(refusal);
        }
        self.count_refused(head, &refusal);
        Ok(())
    }

    pub(super) fn count_refused(&self, head: &Parts, refusal: &Refusal) -> RequestId {
        self.note_unmatched(head, refusal.unmatched_fields.as_deref());
        let request = self.recorded(head);
        let id =
            request.map_or_else(RequestId::random, |request| self.policy.recorder.refused(&request, refusal));
        self.note_verdict(refusal.reason.name(), Some(id));
        id
    }

    pub(super) fn count_allowed(&self, head: &Parts, verb: Option<Verb>, rules: &[RuleId]) {
        if self.visitor.agent().is_none() {
            self.site.telemetry.person();
        } else if let Some(request) = self.recorded(head) {
            self.policy.recorder.allowed(&request, verb, rules);
            self.note_verdict("allowed", None);
        }
    }

    /// For the access log. A person has none.
    pub fn verdict(&self) -> Option<AccessVerdict> {
        self.verdict.get().copied()
    }

    pub(super) fn note_verdict(&self, decision: &'static str, request_id: Option<RequestId>) {
        let is_shadow = self.mode == VerdictMode::Shadow;
        let _ = self.verdict.set(AccessVerdict { decision, is_shadow, request_id });
    }

    /// Counts what an agent's request cost, once it is answered.
    pub fn count_served(
        &self,
        head: &Parts,
        status: Option<StatusCode>,
        bytes: usize,
        origin_time: Duration,
    ) {
        let Some(request) = self.recorded(head) else { return };
        let served = Served {
            is_get: head.method == Method::GET,
            path: request.printable_path(),
            status: status.map_or(0, |status| status.as_u16()),
            bytes: bytes as u64,
            origin_time,
            against_robots: ignores_robots(&self.site.config, request.agent, head),
        };
        self.site.telemetry.usage.add(&request.agent.name, &served);
    }

    pub(super) fn note_unmatched(&self, head: &Parts, fields: Option<&[String]>) {
        if let Some(fields) = fields
            && let Some(request) = self.recorded(head)
        {
            self.policy.recorder.unmatched_write(&request, fields.iter().map(String::as_str));
        }
    }

    fn recorded<'r>(&'r self, head: &'r Parts) -> Option<RecordedRequest<'r>> {
        Some(RecordedRequest {
            agent: self.visitor.agent().filter(|_| self.is_counted_agent())?,
            method: &head.method,
            host: self.host(),
            path: head.uri.path(),
            now: self.time,
        })
    }
}
