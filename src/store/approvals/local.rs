//! Approvals in this process's memory.

use std::collections::HashMap;

use async_trait::async_trait;
use hashlink::LinkedHashMap;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::{
    Approval, ApprovalId, ApprovalState, ApprovalStorage, Lookup, MAX_SLOTS, MAX_SLOTS_PER_INSTANCE,
};
use crate::store::Unavailable;

#[derive(Default)]
pub struct LocalApprovals(Mutex<ApprovalTable>);

impl LocalApprovals {
    pub fn sweep(&self, now: Timestamp) {
        self.0.lock().sweep(now);
    }
}

#[async_trait]
impl ApprovalStorage for LocalApprovals {
    async fn look_up(&self, lookup: &Lookup) -> Result<Option<ApprovalId>, Unavailable> {
        Ok(self.0.lock().latest.get(lookup).cloned())
    }

    async fn load(&self, id: &ApprovalId, now: Timestamp) -> Result<Option<Approval>, Unavailable> {
        Ok(self.0.lock().approvals.get(id).filter(|approval| approval.is_kept(now)).cloned())
    }

    async fn file(
        &self,
        approval: &Approval,
        superseded: Option<&ApprovalId>,
    ) -> Result<Option<ApprovalId>, Unavailable> {
        let mut contents = self.0.lock();
        contents.sweep(approval.asked);
        let latest = contents.latest.get(&approval.lookup);
        if latest.is_some() && latest != superseded {
            return Ok(latest.cloned());
        }
        let slots = approval.slots();
        let held = contents.slots_by_instance.get(&approval.instance).copied().unwrap_or(0);
        if held + slots > MAX_SLOTS_PER_INSTANCE || contents.slots + slots > MAX_SLOTS {
            return Ok(None);
        }
        contents.slots += slots;
        contents.slots_by_instance.insert(approval.instance.clone(), held + slots);
        contents.index(approval);
        contents.approvals.insert(approval.id.clone(), approval.clone());
        Ok(Some(approval.id.clone()))
    }

    async fn replace(&self, approval: &Approval, from: ApprovalState) -> Result<bool, Unavailable> {
        let mut contents = self.0.lock();
        let Some(stored) = contents.approvals.get_mut(&approval.id).filter(|stored| stored.state == from)
        else {
            return Ok(false);
        };
        stored.clone_from(approval);
        if approval.state == ApprovalState::Approved {
            contents.index(approval);
        }
        Ok(true)
    }

    async fn pending(&self, now: Timestamp) -> Result<Vec<ApprovalId>, Unavailable> {
        let contents = self.0.lock();
        let newest = contents.approvals.values().rev();
        let pending = newest.filter(|approval| approval.state(now) == ApprovalState::Pending);
        Ok(pending.map(|approval| approval.id.clone()).collect())
    }
}

#[derive(Default)]
struct ApprovalTable {
    /// Oldest first.
    approvals: LinkedHashMap<ApprovalId, Approval>,
    latest: HashMap<Lookup, ApprovalId>,
    slots: usize,
    slots_by_instance: HashMap<String, usize>,
}

impl ApprovalTable {
    fn index(&mut self, approval: &Approval) {
        self.latest.insert(approval.lookup.clone(), approval.id.clone());
    }

    fn sweep(&mut self, now: Timestamp) {
        while self.approvals.front().is_some_and(|(_, oldest)| !oldest.is_kept(now))
            && let Some((id, approval)) = self.approvals.pop_front()
        {
            if self.latest.get(&approval.lookup) == Some(&id) {
                self.latest.remove(&approval.lookup);
            }
            let slots = approval.slots();
            self.slots -= slots;
            if let Some(held) = self.slots_by_instance.remove(&approval.instance).filter(|&held| held > slots)
            {
                self.slots_by_instance.insert(approval.instance, held - slots);
            }
        }
    }
}
