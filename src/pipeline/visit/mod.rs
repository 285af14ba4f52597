//! A request's states. Each consumes the last, so no step can be skipped, repeated or fed another request.
//!
//! ```text
//! Received ─admit→ Admitted ─review→ Reviewed ─settle→ Settled
//! ```
//!
//! In shadow mode every step runs and is recorded, and none returns a refusal.

mod admitted;
mod received;
mod reviewed;

use http::request::Parts;
use jiff::Timestamp;
use smallvec::SmallVec;

pub use admitted::Admitted;
pub use received::{Next, Received};
pub use reviewed::{Reviewed, Settled};

use super::{Arrival, VerdictMode};
use crate::gate::{self, Body, Pass, Refusal};
use crate::limit::Quotas;
use crate::policy::RuleId;
use crate::store::Permit;

/// What a request on its way to the origin has been granted and charged. However it ends, dropping this
/// counts it once and releases its permits.
struct Visit<'a> {
    arrival: &'a Arrival<'a>,
    head: Parts,
    /// `None` outside the policy, and for a request that only shadow mode let through.
    pass: Option<Pass>,
    permits: SmallVec<[Permit; 1]>,
    /// For narrow read rules, which the page may turn out not to need.
    reads: Vec<(RuleId, Permit)>,
    quotas: Quotas,
    counted: bool,
}

impl<'a> Visit<'a> {
    fn new(arrival: &'a Arrival<'a>, head: &Parts) -> Box<Self> {
        Box::new(Self {
            arrival,
            head: head.clone(),
            pass: None,
            permits: SmallVec::new(),
            reads: Vec::new(),
            quotas: Quotas::default(),
            counted: false,
        })
    }

    fn grant(&mut self, pass: Pass, permit: Permit) {
        self.quotas.merge(permit.quotas());
        self.permits.push(permit);
        self.pass = Some(pass);
    }

    /// Takes back what was granted. Whoever sends the refusal counts it.
    fn revoke(&mut self, refusal: Refusal) -> Result<(), Refusal> {
        self.refund();
        (self.pass, self.counted) = (None, true);
        self.arrival.enforce(&self.head, refusal)
    }

    fn refund(&mut self) {
        self.permits.drain(..).for_each(Permit::refund);
        self.quotas = Quotas::default();
    }

    /// Charges narrow read rules, and returns those whose elements must be withheld instead.
    async fn charge_reads(&mut self, rules: &[RuleId], now: Timestamp) -> Vec<RuleId> {
        let Some(agent) = self.arrival.visitor.agent() else { return Vec::new() };
        let reads = self.gate().narrow_reads(rules, now);
        let mut spent = reads.withhold.to_vec();
        for rule in reads.charge.iter().copied() {
            match self.arrival.mode {
                _ if self.reads.iter().any(|(charged, _)| *charged == rule) => {}
                VerdictMode::Preview => {}
                VerdictMode::Unmetered => spent.push(rule),
                VerdictMode::Enforce | VerdictMode::Shadow => {
                    match self.arrival.policy.state.admit(agent, &[rule], now).await {
                        Ok(permit) => {
                            self.quotas.merge(permit.quotas());
                            self.reads.push((rule, permit));
                        }
                        Err(refusal) => {
                            refusal.quotas.iter().for_each(|quotas| self.quotas.merge(quotas));
                            spent.push(rule);
                        }
                    }
                }
            }
        }
        spent
    }

    /// Gives back the charges for narrow read rules other than those that the agent's copy `needed`.
    fn keep_reads(&mut self, needed: &[RuleId]) {
        self.reads.extract_if(.., |(rule, _)| !needed.contains(rule)).for_each(|(_, permit)| permit.refund());
    }

    fn count(&mut self) {
        if !std::mem::replace(&mut self.counted, true) {
            let decided = self.pass.iter().flat_map(|pass| &pass.rules);
            let rules: SmallVec<[RuleId; 4]> =
                decided.chain(self.reads.iter().map(|(rule, _)| rule)).copied().collect();
            self.arrival.count_allowed(&self.head, self.pass.as_ref().and_then(|pass| pass.verb), &rules);
        }
    }

    fn gate(&self) -> &'a gate::Gate {
        &self.arrival.policy.compiled.gate
    }

    fn request(&self) -> gate::Request<'_> {
        gate::Request { head: &self.head, host: self.arrival.host(), body: Body::Absent }
    }
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        self.count();
    }
}
