//! Everything that a site's pages have said about later requests.

mod budget;
mod table;
mod view;

use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::RwLock;
use quick_cache::sync::Cache;

pub use self::budget::LearningBudget;
pub(super) use self::budget::SiteTables;
pub(super) use self::table::FoundFact;
pub use self::view::LearnedView;
pub(super) use self::view::SUPERSEDED_AFTER_SECONDS;
use super::digest::Digest;
use super::facts::{Fact, Facts, SubjectKind};
use super::{Interest, PageActions, Target};

/// The links and forms of one site. They belong to no one policy, and stay for as long as there is room.
#[derive(Debug)]
pub struct Learned {
    tables: Arc<RwLock<SiteTables>>,
    budget: Arc<LearningBudget>,
    /// When pages were last recorded, so that a popular one costs a single look-up.
    recent: Cache<Digest, u32>,
}

impl Default for Learned {
    fn default() -> Self {
        Self::within(Arc::default())
    }
}

impl Learned {
    pub(crate) fn within(budget: Arc<LearningBudget>) -> Self {
        Self { tables: budget.add_site(), budget, recent: Cache::new(RECENT_PAGES) }
    }

    /// Learns a page. Returns what is worth passing on: the facts that are new, or were last seen in
    /// an earlier hour.
    pub fn record(&self, actions: &PageActions, now: Timestamp) -> Facts {
        let (seen, mut news) = (u32::try_from(now.as_second()).unwrap_or(0), Facts::default());
        let is_fresh = |recorded: u32| {
            recorded.abs_diff(seen) < RECENT_SECONDS
                && recorded > self.tables.read_recursive().forgotten_until()
        };
        if actions.facts.is_empty() || self.recent.get(&actions.digest).is_some_and(is_fresh) {
            return news;
        }
        for (subject, facts) in actions.facts.groups() {
            let facts = facts.iter().map(|&fact| Fact { seen, ..fact });
            self.budget.insert(&self.tables, subject, facts, |fact, before| {
                if before.is_none_or(|before| before / HOUR < seen / HOUR) {
                    news.about(subject).push(fact);
                }
            });
        }
        self.recent.insert(actions.digest, seen);
        news
    }

    /// Takes in what another process has learned.
    pub fn merge(&self, facts: &Facts) {
        for (subject, facts) in facts.groups() {
            self.budget.insert(&self.tables, subject, facts.iter().copied(), |_, _| {});
        }
    }

    /// The facts last seen at or after `since`, in batches. Learning goes on meanwhile.
    pub(crate) fn export(&self, since: Timestamp) -> impl Iterator<Item = Facts> + use<> {
        let mut all = Facts::default();
        for share in 0..2 {
            let mut next = Some(table::FactId::default());
            while let Some(start) = next {
                let tables = self.tables.read_recursive();
                let mut onwards = tables.0[share].from(start);
                for (_, subject, fact) in onwards.by_ref().take(BATCH) {
                    let is_incomplete =
                        matches!(subject.kind, SubjectKind::Page(_)) && fact.seen <= tables.forgotten_until();
                    if i64::from(fact.seen) >= since.as_second() && !is_incomplete {
                        all.about(subject).push(fact);
                    }
                }
                next = onwards.next().map(|(entry, ..)| entry);
            }
        }
        all.into_batches(BATCH * size_of::<Fact>())
    }

    /// Whether the page at this path and query is known, with everything on it that `interest` asks for.
    pub fn knows_page(&self, interest: &Interest, local: &str) -> bool {
        self.under(interest).has_page(&Target::new(local))
    }

    /// How many facts about links, media sources and forms are held.
    pub fn len(&self) -> usize {
        self.tables.read_recursive().0.iter().map(|table| table.actions).sum()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Its share of the memory budget. Encoded, it takes no more.
    pub(crate) fn bytes(&self) -> usize {
        self.tables.read_recursive().0.iter().map(|table| table.bytes).sum()
    }

    /// Opens it for look-ups under a policy. Learning waits until the result is dropped.
    pub(crate) fn under<'l>(&'l self, interest: &'l Interest) -> LearnedView<'l> {
        LearnedView { tables: self.tables.read_recursive(), interest }
    }
}

const RECENT_PAGES: usize = 512;
const RECENT_SECONDS: u32 = 60;
const HOUR: u32 = 60 * 60;
/// Facts that are copied under one lock, and that are passed on together.
const BATCH: usize = 8192;
