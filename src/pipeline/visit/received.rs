//! A request that nobody has judged yet.

use bytes::Bytes;
use http::Response;
use http::request::Parts;
use jiff::Timestamp;

use super::{Admitted, Visit};
use crate::gate::{self, Body, Pass, Refusal};
use crate::pipeline::admission::{self, Admission};
use crate::pipeline::{Arrival, OwnEndpoint, PageRequest, VerdictMode};
use crate::store::Permit;

pub struct Received<'a, 'r> {
    arrival: &'a Arrival<'a>,
    request: gate::Request<'r>,
    /// Another proxy asks about it, and will forward it whatever its path.
    is_question: bool,
    now: Timestamp,
}

/// Where a request that was not refused goes.
#[expect(clippy::large_enum_variant, reason = "it is taken apart at once")]
pub enum Next<'a> {
    /// To the origin and back, with nothing to charge or change.
    Relay,
    Answer(OwnEndpoint),
    /// The challenge, or word that a pass is spent.
    Respond(Box<Response<Bytes>>),
    Forward(Admitted<'a>),
}

impl<'a: 'r, 'r> Received<'a, 'r> {
    /// `body` is as much as [`Arrival::needs_body`] asked for.
    pub fn new(arrival: &'a Arrival<'a>, head: &'r Parts, body: Body<'r>, now: Timestamp) -> Self {
        Self { arrival, request: gate::Request { head, host: arrival.host(), body }, is_question: false, now }
    }

    /// The request that a proxy wants a verdict on.
    pub fn question(arrival: &'a Arrival<'a>, head: &'r Parts) -> Self {
        Self { is_question: true, ..Self::new(arrival, head, Body::Absent, arrival.time) }
    }

    /// Judges and charges the request. Whoever sends a refusal counts it.
    pub async fn admit(self) -> Result<Next<'a>, Refusal> {
        if self.missing_page().is_some() {
            Box::pin(self.recover_page()).await;
        }
        self.admit_by_what_is_known().await
    }

    pub(in crate::pipeline) async fn admit_by_what_is_known(self) -> Result<Next<'a>, Refusal> {
        let (arrival, head) = (self.arrival, self.request.head);
        if arrival.visitor.agent().is_some() && arrival.site.api_documents.is_behind(head.uri.path()) {
            Box::pin(arrival.site.api_documents.catch_up()).await;
        }
        let (admission, permit) = self.judge_and_charge().await;
        let needs_pass = match admission {
            Admission::Relay => arrival.needs_pass_under_load(head),
            _ => matches!(admission, Admission::Challenge),
        };
        if needs_pass && let Err(response) = Box::pin(arrival.charge_pass(head)).await {
            return Ok(Next::Respond(response));
        }
        let (pass, counted) = match admission {
            Admission::Answer(endpoint) => {
                arrival.count_allowed(head, None, &[]);
                return Ok(Next::Answer(endpoint));
            }
            Admission::Relay | Admission::Challenge if !PageRequest::changes_ungoverned(arrival, head) => {
                arrival.count_allowed(head, None, &[]);
                return Ok(Next::Relay);
            }
            Admission::Relay | Admission::Challenge => (None, false),
            Admission::Charge(pass) => (Some(pass), false),
            Admission::Refuse(refusal) => {
                arrival.enforce(head, refusal)?;
                match arrival.endpoint(head).filter(|_| !self.is_question) {
                    Some(endpoint) => return Ok(Next::Answer(endpoint)),
                    None => (None, true),
                }
            }
        };
        let mut visit = Visit::new(arrival, head);
        visit.counted = counted;
        if let Some(pass) = pass {
            arrival.note_unmatched(head, pass.unmatched_fields.as_deref());
            visit.grant(pass, permit);
        }
        if visit.gate().guard().is_some_and(|guard| guard.is_elsewhere(head.uri.path())) {
            return Ok(Next::Answer(OwnEndpoint::Elsewhere));
        }
        Ok(Next::Forward(Admitted::new(visit, self.request.body)))
    }

    /// Shadow mode has none, since it sends the origin nothing of its own.
    fn missing_page(&self) -> Option<&'r str> {
        let Arrival { policy, visitor, mode, .. } = self.arrival;
        visitor.agent().filter(|_| *mode == VerdictMode::Enforce)?;
        policy.compiled.gate.missing_page(&self.request, policy.state.learned())
    }

    async fn recover_page(&self) {
        let (head, state) = (self.request.head, self.arrival.policy.state);
        // Another replica may know the page.
        if let Some(applicant) = self.arrival.applicant(head, self.now) {
            state.reserve(applicant, None, state.learned_position()).await;
        }
        let could_change = match self.judge() {
            Admission::Charge(pass) => !pass.ungoverned,
            Admission::Refuse(refusal) => {
                refusal.rule.is_some() || refusal.reason == gate::Reason::PageRequired
            }
            _ => false,
        };
        if let Some(path) = self.missing_page().filter(|_| could_change) {
            self.arrival.recover(head, path).await;
        }
    }

    async fn judge_and_charge(&self) -> (Admission, Permit) {
        let Some(applicant) = self.arrival.applicant(self.request.head, self.now) else {
            return (self.judge(), Permit::default());
        };
        let state = self.arrival.policy.state;
        let known = state.learned_position();
        let mut admission = self.judge();
        let mut reservation = state.reserve(applicant, due(&admission), known).await;
        if reservation.has_learned_more() {
            admission = self.judge();
            reservation = state.reserve_instead(reservation, applicant, due(&admission)).await;
        }
        if let Admission::Refuse(_) = admission {
            return (admission, Permit::default());
        }
        match state.commit(reservation, applicant, due(&admission)).await {
            Ok(permit) => (admission, permit),
            Err(refusal) => (Admission::Refuse(refusal), Permit::default()),
        }
    }

    fn judge(&self) -> Admission {
        let Arrival { site, visitor, policy, mode, .. } = self.arrival;
        let admit = if self.is_question { admission::admit_to_origin } else { admission::admit };
        let admission = admit(&site.config, visitor, &self.request, policy.state.learned(), self.now);
        if *mode == VerdictMode::Enforce { admission } else { admission.unless_approved() }
    }
}

fn due(admission: &Admission) -> Option<&Pass> {
    if let Admission::Charge(pass) = admission { Some(pass) } else { None }
}
