//! What every site has learned, within one budget of memory.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use crate::action::{Learned, LearningBudget};

#[derive(Default)]
pub struct LearnedSites {
    pub budget: Arc<LearningBudget>,
    sites: Mutex<HashMap<SiteKey, Arc<Learned>>>,
}

/// Stands for a site and one of its policies, whatever that policy says.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct SiteKey(pub u64);

impl SiteKey {
    pub fn new(site: &str, policy: &str) -> Self {
        Self(xxh3_64(format!("{site}\0{policy}").as_bytes()))
    }
}

impl LearnedSites {
    pub fn of(&self, site: SiteKey) -> Arc<Learned> {
        self.sites
            .lock()
            .entry(site)
            .or_insert_with(|| Arc::new(Learned::within(self.budget.clone())))
            .clone()
    }

    pub fn all(&self) -> Vec<(SiteKey, Arc<Learned>)> {
        self.sites.lock().iter().map(|(&site, learned)| (site, learned.clone())).collect()
    }
}
