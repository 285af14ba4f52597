//! Requests that wait for a person's approval.
//!
//! ```text
//! pending ─┬─▶ approved ◀─▶ spent
//!          │      ▼
//!          └─▶ declined
//! ```
//!
//! Every step is a compare-and-swap on a [`ApprovalStorage`], so it happens once however many ask at once.

mod local;
mod proposal;
mod record;

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::join_all;
use jiff::Timestamp;

use self::local::LocalApprovals;
pub(super) use self::proposal::ApprovalRequest;
use self::record::KeptField;
pub use self::record::{Approval, ApprovalId, ApprovalState, Choice};
pub(super) use self::record::{KEPT, Lookup};
use super::Unavailable;

/// The approvals of every site.
pub struct Approvals {
    /// With Redis, this holds only what was asked for during an outage.
    local: LocalApprovals,
    shared: Option<Arc<dyn ApprovalStorage>>,
}

impl Approvals {
    /// The most that [`pending`](Self::pending) gives.
    pub const MAX_LISTED: usize = 100;

    pub(super) fn new(shared: Option<Arc<dyn ApprovalStorage>>) -> Self {
        Self { local: LocalApprovals::default(), shared }
    }

    /// `None` once it is forgotten.
    pub async fn get(&self, id: &ApprovalId, now: Timestamp) -> Result<Option<Approval>, Unavailable> {
        Ok(self.find(id, now).await?.map(|(_, approval)| approval))
    }

    /// A site's approvals that wait for a decision, newest first.
    pub async fn pending(&self, site: &str, now: Timestamp) -> Vec<Approval> {
        let mut pending = Vec::new();
        for storage in self.storages() {
            let ids = storage.pending(now).await.unwrap_or_default();
            let mut listed = 0;
            for ids in ids.chunks(Self::MAX_LISTED) {
                let loaded = join_all(ids.iter().map(|id| storage.load(id, now))).await;
                let own = loaded.into_iter().flatten().flatten().filter(|approval| approval.site == site);
                pending.extend(own.inspect(|_| listed += 1));
                if listed >= Self::MAX_LISTED {
                    break;
                }
            }
        }
        pending.sort_by_key(|approval| std::cmp::Reverse(approval.asked));
        pending.truncate(Self::MAX_LISTED);
        pending
    }

    /// Records a decision. `None` unless the approval was open to it, and this call made it.
    pub async fn decide(
        &self,
        id: &ApprovalId,
        choice: Choice,
        now: Timestamp,
    ) -> Result<Option<Approval>, Unavailable> {
        let Some((storage, approval)) = self.find(id, now).await? else { return Ok(None) };
        let from = approval.state;
        let Some(decided) = approval.decided(choice, now) else { return Ok(None) };
        Ok(storage.replace(&decided, from).await?.then_some(decided))
    }

    /// Spends the approval that covers a request, or else finds or files a pending one.
    pub(super) async fn claim(&self, proposal: &ApprovalRequest<'_>, now: Timestamp) -> ApprovalOutcome {
        let lookup = proposal.lookup();
        let (mut pending, mut declined) = (None, false);
        let mut answering = Vec::new();
        for storage in self.storages() {
            let Ok(latest) = storage.look_up(&lookup).await else { continue };
            answering.push((storage, latest.clone()));
            let Some(id) = latest else { continue };
            let Ok(Some(approval)) = storage.load(&id, now).await else { continue };
            match approval.state(now) {
                _ if approval.lookup != lookup => {}
                ApprovalState::Approved => {
                    let spent = approval.with_state(ApprovalState::Spent);
                    if storage.replace(&spent, ApprovalState::Approved).await.unwrap_or(false) {
                        return ApprovalOutcome::Spent(Box::new(spent));
                    }
                }
                ApprovalState::Pending => pending = Some((id, approval.declined_before)),
                ApprovalState::Declined => declined = true,
                ApprovalState::Spent | ApprovalState::Expired => {}
            }
        }
        if let Some((id, after_decline)) = pending {
            return ApprovalOutcome::Pending { id, after_decline };
        }

        let approval = proposal.to_approval(lookup, declined, now);
        // Redis first.
        while let Some((storage, superseded)) = answering.pop() {
            match storage.file(&approval, superseded.as_ref()).await {
                Ok(Some(id)) => return ApprovalOutcome::Pending { id, after_decline: declined },
                Ok(None) => break,
                Err(Unavailable) => {}
            }
        }
        ApprovalOutcome::NoRoom
    }

    /// Gives back an approval whose request was not admitted after all.
    pub(super) async fn restore(&self, spent: Approval, now: Timestamp) {
        if let Ok(Some((storage, _))) = self.find(&spent.id, now).await {
            // If Redis went away just now, the approval stays spent, which is the safe side.
            let _ = storage.replace(&spent.with_state(ApprovalState::Approved), ApprovalState::Spent).await;
        }
    }

    pub(super) fn sweep(&self, now: Timestamp) {
        self.local.sweep(now);
    }

    async fn find(
        &self,
        id: &ApprovalId,
        now: Timestamp,
    ) -> Result<Option<(&dyn ApprovalStorage, Approval)>, Unavailable> {
        for storage in self.storages() {
            if let Some(approval) = storage.load(id, now).await? {
                return Ok(Some((storage, approval)));
            }
        }
        Ok(None)
    }

    fn storages(&self) -> Vec<&dyn ApprovalStorage> {
        [&self.local as &dyn ApprovalStorage].into_iter().chain(self.shared.as_deref()).collect()
    }
}

/// What became of a request that needs approval.
pub(super) enum ApprovalOutcome {
    Spent(Box<Approval>),
    Pending { id: ApprovalId, after_decline: bool },
    NoRoom,
}

/// Where approvals are kept. Each method is one atomic step.
#[async_trait]
pub(super) trait ApprovalStorage: Send + Sync {
    /// The latest approval filed under this digest.
    async fn look_up(&self, lookup: &Lookup) -> Result<Option<ApprovalId>, Unavailable>;

    async fn load(&self, id: &ApprovalId, now: Timestamp) -> Result<Option<Approval>, Unavailable>;

    /// Keeps a new approval for [`KEPT`] and returns its id, or `None` if there is no room.
    ///
    /// If its digest no longer leads to `superseded`, an identical request got there first,
    /// and the id is that one's.
    async fn file(
        &self,
        approval: &Approval,
        superseded: Option<&ApprovalId>,
    ) -> Result<Option<ApprovalId>, Unavailable>;

    /// Stores a later state of an approval, if the stored one is `from`. An approved one takes its digest back.
    async fn replace(&self, approval: &Approval, from: ApprovalState) -> Result<bool, Unavailable>;

    /// Newest first.
    async fn pending(&self, now: Timestamp) -> Result<Vec<ApprovalId>, Unavailable>;
}

/// Room is counted in slots of this size; an ordinary form takes one.
pub(super) const SLOT_BYTES: usize = 4096;
pub(super) const MAX_SLOTS_PER_INSTANCE: usize = 256;
pub(super) const MAX_SLOTS: usize = 16_384;
