//! An agent's request, from its verdict to what it is charged.
//!
//! In shadow mode every step runs and is recorded, and none returns a refusal.

use std::sync::Arc;

use http::header::CACHE_CONTROL;
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use jiff::Timestamp;
use smallvec::SmallVec;

use super::{Arrival, Endpoint, Refused};
use crate::action::{Learned, PageActions};
use crate::config::Mode;
use crate::gate::{self, Body, Pass, Reason, Refusal, Settlement, Watcher};
use crate::identity::{Agent, Handling, Trust};
use crate::limit::Quotas;
use crate::policy::{RuleId, Verb};
use crate::store::{Applicant, Permit, Rejection};
use crate::telemetry;

/// Dropping it releases the request's permits.
pub struct Visit<'a> {
    arrival: &'a Arrival<'a>,
    agent: &'a Agent,
    /// `None` outside the policy, and for a request that only shadow mode let through.
    pass: Option<Pass>,
    permits: SmallVec<[Permit; 1]>,
    /// For narrow read rules, which the page may turn out not to need.
    reads: Vec<(RuleId, Permit)>,
    quotas: Quotas,
    recorded: bool,
}

impl<'a> Visit<'a> {
    /// `None` for a person.
    pub fn of(arrival: &'a Arrival<'a>) -> Option<Self> {
        let agent = arrival.agent.as_ref()?;
        Some(Self {
            arrival,
            agent,
            pass: None,
            permits: SmallVec::new(),
            reads: Vec::new(),
            quotas: Quotas::default(),
            recorded: false,
        })
    }

    pub fn is_shadowed(&self) -> bool {
        self.arrival.site.config.mode == Mode::Shadow
    }

    /// Whether what comes back is subject to the policy.
    pub fn is_governed(&self) -> bool {
        self.arrival.treatment.handling != Handling::Exempt
            && self.pass.as_ref().is_none_or(|pass| !pass.open)
    }

    /// Whether the verdict depends on the request's body.
    pub fn needs_body(&self, head: &Parts) -> bool {
        matches!(self.arrival.treatment.handling, Handling::Govern | Handling::Policy(_))
            && self.gate().needs_body(&self.request(head, Body::Absent))
    }

    /// Judges and charges a request on its way to the origin.
    pub async fn admit(&mut self, head: &Parts, body: Body<'_>, now: Timestamp) -> Result<(), Box<Refused>> {
        // To a crawler, a refused robots.txt means that everything is allowed.
        let is_robots =
            || head.uri.path() == "/robots.txt" && head.uri.query().is_none() && head.method.is_safe();
        match self.arrival.treatment.handling {
            Handling::Refuse if !is_robots() => self.refuse_outright(head, now),
            Handling::Refuse | Handling::Exempt => self.spend_ceiling(head, now),
            Handling::Govern | Handling::Policy(_) => {
                let (gate, agent, request) = (self.gate(), self.agent, self.request(head, body));
                let applicant =
                    Applicant { agent, request: head, ceiling: self.arrival.treatment.ceiling, now };
                let shadowed = self.is_shadowed();
                let judge =
                    |learned: &Learned| unless_shadowed(gate.judge(&request, agent, learned, now)?, shadowed);
                let admitted = self.arrival.book.scope.decide(applicant, judge).await;
                self.settle(head, admitted, now)
            }
        }
    }

    /// The same for one of doorward's own endpoints, which are outside the policy.
    pub fn admit_to(&mut self, endpoint: Endpoint, head: &Parts, now: Timestamp) -> Result<(), Box<Refused>> {
        match (self.arrival.treatment.handling, endpoint) {
            (Handling::Refuse, Endpoint::Concierge) => self.refuse_outright(head, now),
            _ => self.spend_ceiling(head, now),
        }
    }

    /// Judges the rest of an upload whose `start` was admitted. It takes each piece, then `None`.
    pub fn watch(&self, head: &Parts, start: &[u8]) -> Option<Watcher> {
        self.gate().watch(&self.request(head, Body::Start(start)), self.pass.as_ref()?)
    }

    pub fn inspect(
        &mut self,
        watcher: &mut Watcher,
        head: &Parts,
        piece: Option<&[u8]>,
        now: Timestamp,
    ) -> Result<(), Box<Refused>> {
        let (request, learned) = (self.request(head, Body::Absent), self.arrival.book.scope.learned());
        let verdict = self.gate().judge_rest(watcher, piece, &request, self.agent, learned, now);
        verdict.or_else(|refusal| self.refuse(head, refusal.into(), now))
    }

    /// Settles what only the response shows: that a page was an asset, or an asset a page.
    pub async fn review(
        &mut self,
        head: &Parts,
        status: StatusCode,
        headers: &HeaderMap,
        now: Timestamp,
    ) -> Result<(), Box<Refused>> {
        let Some(pass) = &self.pass else { return Ok(()) };
        let (request, learned) = (self.request(head, Body::Absent), self.arrival.book.scope.learned());
        match self.gate().judge_response(&request, pass, status, headers, learned, now) {
            Ok(Settlement::Keep) => Ok(()),
            Ok(Settlement::Refund) => {
                self.refund();
                Ok(())
            }
            Ok(Settlement::Due(due)) => {
                let applicant = Applicant { agent: self.agent, request: head, ceiling: None, now };
                let due = unless_shadowed(*due, self.is_shadowed());
                let admitted = Box::pin(self.arrival.book.scope.decide(applicant, |_| due.clone())).await;
                self.settle(head, admitted, now)
            }
            Err(refusal) => self.refuse(head, refusal.into(), now),
        }
    }

    /// Charges narrow read rules, and returns those whose elements must be withheld instead.
    pub async fn read(&mut self, rules: &[RuleId], now: Timestamp) -> Vec<RuleId> {
        let reads = self.gate().narrow_reads(rules, now);
        let mut spent = reads.withhold.to_vec();
        for rule in reads.charge.iter().copied() {
            if self.reads.iter().any(|(charged, _)| *charged == rule) {
                continue;
            }
            match self.arrival.book.scope.admit(self.agent, &[rule], now).await {
                Ok(permit) => {
                    self.quotas.merge(permit.quotas());
                    self.reads.push((rule, permit));
                }
                Err(rejection) => {
                    self.quotas.merge(&rejection.quotas);
                    spent.push(rule);
                }
            }
        }
        spent
    }

    /// Gives back the charges for narrow read rules other than those that the agent's copy `needed`.
    pub fn keep_reads(&mut self, needed: &[RuleId]) {
        self.reads.extract_if(.., |(rule, _)| !needed.contains(rule)).for_each(|(_, permit)| permit.refund());
    }

    /// Hands over what counts the request as in flight, once nothing more can be refunded.
    pub fn take_permits(&mut self) -> impl Iterator<Item = Permit> {
        self.permits.drain(..).chain(self.reads.drain(..).map(|(_, permit)| permit))
    }

    /// Must end before the agent gets the part of the page that taught the lesson.
    pub async fn learn(&self, actions: &Arc<PageActions>, now: Timestamp) {
        self.arrival.book.scope.record(actions, now).await;
    }

    /// Counts the request as allowed, unless it has been counted.
    pub fn record(&mut self, head: &Parts, now: Timestamp) {
        if !std::mem::replace(&mut self.recorded, true) {
            let decided = self.pass.iter().flat_map(|pass| &pass.rules);
            let rules: SmallVec<[RuleId; 4]> =
                decided.chain(self.reads.iter().map(|(rule, _)| rule)).copied().collect();
            let verb = self.pass.as_ref().and_then(|pass| pass.verb);
            self.arrival.book.recorder.allowed(&self.described(head, now), verb, &rules);
        }
    }

    /// What the response tells the agent of its limits and of the uses that the site allows.
    pub fn notices(&self, head: &Parts) -> SmallVec<[(HeaderName, HeaderValue); 2]> {
        let mut notices = SmallVec::new();
        if self.is_shadowed() {
            return notices;
        }
        notices.extend(self.quotas.headers());
        if let Some(resource) = self.gate().resource(&self.request(head, Body::Absent)) {
            notices.push((HeaderName::from_static("content-usage"), resource.content_usage.clone()));
            notices.push((HeaderName::from_static("content-signal"), resource.content_signal.clone()));
            notices.extend(resource.no_store.then(|| (CACHE_CONTROL, HeaderValue::from_static("no-store"))));
        }
        notices
    }

    fn settle(
        &mut self,
        head: &Parts,
        admitted: Result<(Pass, Permit), Rejection>,
        now: Timestamp,
    ) -> Result<(), Box<Refused>> {
        match admitted {
            Ok((pass, permit)) => {
                if let Some(fields) = &pass.unmatched_fields {
                    self.arrival
                        .book
                        .recorder
                        .unmatched_write(&self.described(head, now), fields.iter().map(String::as_str));
                }
                self.quotas.merge(permit.quotas());
                self.permits.push(permit);
                self.pass = Some(pass);
                Ok(())
            }
            Err(rejection) => self.refuse(head, rejection, now),
        }
    }

    fn spend_ceiling(&mut self, head: &Parts, now: Timestamp) -> Result<(), Box<Refused>> {
        let Some(ceiling) = self.arrival.treatment.ceiling else { return Ok(()) };
        let spent = self.arrival.book.scope.spend_ceiling(ceiling, plain_verb(&head.method));
        spent.or_else(|refusal| self.refuse(head, refusal.into(), now))
    }

    fn refuse_outright(&mut self, head: &Parts, now: Timestamp) -> Result<(), Box<Refused>> {
        let refusal = match self.agent.trust {
            Trust::Impostor => Refusal::new(Reason::Impostor, plain_verb(&head.method), None),
            _ => Refusal::new(Reason::Denied, plain_verb(&head.method), None)
                .detail("This site is closed to this agent."),
        };
        self.refuse(head, refusal.into(), now)
    }

    fn refuse(&mut self, head: &Parts, rejection: Rejection, now: Timestamp) -> Result<(), Box<Refused>> {
        self.refund();
        self.pass = None;
        if std::mem::replace(&mut self.recorded, true) && self.is_shadowed() {
            return Ok(());
        }
        let id = self.arrival.book.recorder.refused(&self.described(head, now), &rejection.refusal);
        if self.is_shadowed() { Ok(()) } else { Err(Box::new(Refused { rejection, id })) }
    }

    fn refund(&mut self) {
        self.permits.drain(..).for_each(Permit::refund);
        self.quotas = Quotas::default();
    }

    fn gate(&self) -> &'a gate::Gate {
        &self.arrival.book.rules.gate
    }

    fn request<'r>(&self, head: &'r Parts, body: Body<'r>) -> gate::Request<'r>
    where
        'a: 'r,
    {
        gate::Request { head, host: self.arrival.host(), body }
    }

    fn described<'r>(&'r self, head: &'r Parts, now: Timestamp) -> telemetry::RecordedRequest<'r> {
        telemetry::RecordedRequest {
            agent: self.agent,
            method: &head.method,
            host: self.arrival.host(),
            path: head.uri.path(),
            now,
        }
    }
}

/// In shadow mode, nobody is asked to approve what goes through anyway.
fn unless_shadowed(pass: Pass, shadowed: bool) -> Result<Pass, Refusal> {
    match &pass.approval {
        Some(needed) if shadowed => Err(Refusal::new(Reason::ApprovalRequired, needed.verb, needed.rule)),
        _ => Ok(pass),
    }
}

/// For a request that no rule was asked about.
fn plain_verb(method: &Method) -> Verb {
    if method.is_safe() { Verb::ReadContent } else { Verb::SubmitForm }
}
