//! What the store answers a request with.

use std::fmt;
use std::sync::Arc;

use super::fleet::Hold;
use super::{ApprovalId, State};
use crate::gate::{Reason, Refusal};
use crate::limit::{Exceeded, Excess, Quotas, Receipt};

/// An admitted request. It counts as in flight until this is dropped, however the request ends.
#[derive(Default)]
pub struct Permit {
    pub(super) local: Option<(Arc<State>, Receipt)>,
    pub(super) shared: Option<Hold>,
    pub(super) quotas: Quotas,
}

impl Permit {
    pub(crate) fn quotas(&self) -> &Quotas {
        &self.quotas
    }

    /// Ends the request and takes it off its rate limits, as when it turns out to have been for an asset.
    pub(crate) fn refund(mut self) {
        if let Some((state, receipt)) = self.local.take() {
            state.ledger.refund(receipt);
        }
        if let Some(hold) = self.shared.take() {
            hold.refund();
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if let Some((state, receipt)) = self.local.take() {
            state.ledger.release(receipt);
        }
    }
}

impl fmt::Debug for Permit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Permit").field("quotas", &self.quotas).finish_non_exhaustive()
    }
}

/// A refused request. It has cost nothing.
#[derive(Debug)]
pub struct Rejection {
    pub(crate) refusal: Refusal,
    pub(crate) quotas: Quotas,
    /// The approval that would let the same request through.
    pub approval: Option<ApprovalId>,
}

impl From<Refusal> for Rejection {
    fn from(refusal: Refusal) -> Self {
        Self { refusal, quotas: Quotas::default(), approval: None }
    }
}

impl From<Exceeded> for Rejection {
    fn from(exceeded: Exceeded) -> Self {
        let refusal = |reason| {
            Refusal::new(reason, exceeded.verb, Some(exceeded.rule)).retry_after(exceeded.retry_after)
        };
        let refusal = match exceeded.excess {
            Excess::Rate => refusal(Reason::RateLimited),
            Excess::Concurrency => refusal(Reason::TooConcurrent),
            Excess::Accounts => refusal(Reason::RateLimited).detail("Too many agents are visiting at once."),
        };
        Self { refusal, quotas: exceeded.quotas, approval: None }
    }
}
