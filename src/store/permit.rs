//! What the store answers a request with.

use std::fmt;
use std::sync::Arc;

use super::fleet::SharedPermit;
use super::{Approval, StoreState};
use crate::limit::{Quotas, Receipt};

/// An admitted request. It counts as in flight until this is dropped, however the request ends.
#[derive(Default)]
pub struct Permit {
    pub(super) local: Option<(Arc<StoreState>, Receipt)>,
    pub(super) shared: Option<SharedPermit>,
    pub(super) quotas: Quotas,
    /// The one that was spent on it.
    pub(super) approval: Option<Box<Approval>>,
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
