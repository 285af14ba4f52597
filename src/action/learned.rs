//! Everything that a site's pages have taught.

use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::{RwLock, RwLockReadGuard};
use smallvec::SmallVec;

use super::form::Forms;
use super::table::Table;
use super::url_key::{Found, UrlIndex, path_digest};
use super::{Field, FormMatch, PageActions, Reached, Target};

/// The links and forms of one site under one policy. Memory is bounded, and links, forms and each
/// rule's elements are evicted apart, so a flood of one kind cannot push out another.
#[derive(Debug)]
pub struct Learned(RwLock<Tables>);

#[derive(Debug)]
struct Tables {
    links: UrlIndex<Arc<Reached>>,
    forms: Forms,
    pages: Table<()>,
    lessons: Table<Taught>,
}

/// When a lesson was taught. All records of one lesson are equal, so a new one replaces the old.
#[derive(Debug)]
struct Taught {
    second: i64,
    evicted: u64,
}

impl Default for Learned {
    fn default() -> Self {
        Self(RwLock::new(Tables {
            links: UrlIndex::new(MAX_LINKS),
            forms: Forms::new(),
            pages: Table::new(MAX_PAGES),
            lessons: Table::new(MAX_LESSONS),
        }))
    }
}

impl Learned {
    /// Takes in a lesson, and says whether it was news. One that is still held costs a look-up.
    pub fn record(&self, actions: &PageActions, now: Timestamp) -> bool {
        let now = now.as_second();
        if actions.is_empty() || self.0.read().holds(actions, now) {
            return false;
        }
        let mut tables = self.0.write();
        for (reached, places) in &actions.links {
            let group = reached.group();
            // Cloned beforehand: an atomic count between two insertions would make each wait out its cache miss.
            for (place, reached) in places.iter().zip(vec![reached.clone(); places.len()]) {
                tables.links.insert(place, reached, group, now);
            }
        }
        actions.forms.iter().for_each(|form| tables.forms.learn(form, now));
        actions.page.into_iter().for_each(|page| tables.pages.insert(page, (), 0, now));
        let taught = Taught { second: now, evicted: tables.evicted() };
        tables.lessons.insert(actions.digest, taught, 0, now);
        true
    }

    /// How many links, media sources and form targets are held.
    pub fn len(&self) -> usize {
        let tables = self.0.read();
        tables.links.len() + tables.forms.len()
    }

    /// Whether nothing is held.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Opens it for look-ups. Teaching waits until the result is dropped.
    pub(crate) fn at(&self, now: Timestamp) -> Known<'_> {
        Known { tables: self.0.read(), now: now.as_second() }
    }
}

impl Tables {
    fn holds(&self, actions: &PageActions, now: i64) -> bool {
        let intact =
            |taught: &Taught| taught.evicted == self.evicted() && now - taught.second < RENEW_SECONDS;
        self.lessons.get(actions.digest, now).any(intact)
    }

    fn evicted(&self) -> u64 {
        self.links.evicted() + self.forms.evicted() + self.pages.evicted
    }
}

impl PartialEq for Taught {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// What is known at one moment.
pub struct Known<'l> {
    tables: RwLockReadGuard<'l, Tables>,
    now: i64,
}

impl Known<'_> {
    /// The links and media elements that lead to `target`, for each known URL that it may mean.
    pub fn links(&self, target: &Target<'_>) -> SmallVec<[Found<'_, Arc<Reached>>; 1]> {
        if self.tables.links.len() == 0 {
            return SmallVec::new();
        }
        target
            .normal_paths()
            .flat_map(|path| self.tables.links.find(path, &target.parameters, self.now))
            .collect()
    }

    /// The GET form that a read submits.
    pub fn form_read<'f>(&self, target: &'f Target<'_>) -> FormMatch<'f> {
        match target.query {
            Some(_) => self.tables.forms.match_read(target, self.now),
            None => FormMatch::default(),
        }
    }

    /// The restricted POST forms that a read submits to an origin that ignores the method.
    pub fn form_in_query<'f>(&self, target: &'f Target<'_>) -> FormMatch<'f> {
        if target.parameters.is_empty() {
            return FormMatch::default();
        }
        let is_linked = || self.links(target).iter().any(|found| found.exact);
        self.tables.forms.match_query(target, is_linked, self.now)
    }

    /// The form that a write submits.
    pub fn form_write<'f>(&self, target: &'f Target<'_>, body: &'f [Field]) -> FormMatch<'f> {
        self.tables.forms.match_write(target, body, self.now)
    }

    /// Whether an agent has been served the page at this path.
    pub fn has_page(&self, page: &Target<'_>) -> bool {
        self.tables.pages.get(path_digest(page.normal_path()), self.now).next().is_some()
    }
}

const MAX_LINKS: usize = 100_000;
const MAX_PAGES: usize = 50_000;
/// Forgetting that a lesson was taught costs only teaching it again.
const MAX_LESSONS: usize = 8_192;
/// A lesson older than this is taught afresh, which keeps its entries from expiring.
const RENEW_SECONDS: i64 = 60 * 60;
