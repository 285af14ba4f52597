//! The one limit on the memory of everything that is learned, on all sites.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use parking_lot::{Mutex, RwLock};

use super::table::{FactTable, FoundFact};
use crate::action::digest::Digest;
use crate::action::facts::{Fact, FactSubject};

/// Restrictions have most of it to themselves, so nothing else can push one out. When a share is
/// full, the site that holds most of it forgets.
#[derive(Debug)]
pub struct LearningBudget {
    /// Like every pair here: for allowances, then for restrictions.
    limits: [usize; 2],
    used: [AtomicUsize; 2],
    sites: Mutex<Vec<Arc<RwLock<SiteTables>>>>,
    forgotten_restrictions: AtomicU64,
}

impl Default for LearningBudget {
    fn default() -> Self {
        Self::new(MAX_ALLOWANCE_BYTES, MAX_RESTRICTION_BYTES)
    }
}

impl LearningBudget {
    pub fn new(allowance_bytes: usize, restriction_bytes: usize) -> Self {
        Self {
            limits: [allowance_bytes, restriction_bytes],
            used: Default::default(),
            sites: Mutex::default(),
            forgotten_restrictions: AtomicU64::new(0),
        }
    }

    pub fn used_bytes(&self) -> usize {
        self.used.iter().map(|used| used.load(Relaxed)).sum()
    }

    /// How many restrictions have gone for lack of room.
    pub fn forgotten_restrictions(&self) -> u64 {
        self.forgotten_restrictions.load(Relaxed)
    }

    pub(super) fn add_site(&self) -> Arc<RwLock<SiteTables>> {
        let tables = Arc::<RwLock<SiteTables>>::default();
        self.sites.lock().push(tables.clone());
        tables
    }

    /// Adds facts to a site, and tells `inserted` when each had been seen before, if ever.
    pub(super) fn insert(
        &self,
        site: &RwLock<SiteTables>,
        subject: &Arc<FactSubject>,
        facts: impl Iterator<Item = Fact>,
        mut inserted: impl FnMut(Fact, Option<u32>),
    ) {
        let share = usize::from(subject.restricts);
        self.change(site, share, |table| {
            let insert = |fact| {
                let before = table.insert(subject, fact);
                inserted(fact, before);
                if before.is_none() { table.thin_out(fact.key) } else { 0 }
            };
            facts.map(insert).sum()
        });
        while self.used[share].load(Relaxed) > self.limits[share] {
            let sites = self.sites.lock();
            let largest = sites.iter().max_by_key(|site| site.read_recursive().0[share].bytes);
            if let Some(site) = largest.filter(|_| self.used[share].load(Relaxed) > self.limits[share]) {
                self.change(site, share, FactTable::make_room);
            }
        }
    }

    /// `change` returns how many facts it forgot.
    fn change(&self, site: &RwLock<SiteTables>, share: usize, change: impl FnOnce(&mut FactTable) -> usize) {
        let table = &mut site.write().0[share];
        let before = table.bytes;
        let forgotten = change(table);
        self.used[share].fetch_add(table.bytes.wrapping_sub(before), Relaxed);
        self.forgotten_restrictions.fetch_add((forgotten * share) as u64, Relaxed);
    }
}

/// One site's allowances and restrictions.
#[derive(Debug, Default)]
pub(in crate::action) struct SiteTables(pub(super) [FactTable; 2]);

impl SiteTables {
    pub fn get(&self, key: Digest) -> impl Iterator<Item = FoundFact<'_>> {
        self.0.iter().flat_map(move |table| table.get(key))
    }

    /// Facts that were last seen no later than this may be gone.
    pub fn forgotten_until(&self) -> u32 {
        self.0[0].forgotten_until.max(self.0[1].forgotten_until)
    }
}

const MAX_ALLOWANCE_BYTES: usize = 16 << 20;
const MAX_RESTRICTION_BYTES: usize = 128 << 20;
