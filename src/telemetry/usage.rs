//! What agents cost a site and what they read, in bounded tables. The dashboard and `report` both count here.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use serde::Serialize;

use super::clip;
use super::exposition::Exposition;
use super::recorder::OWN_PAGES;
use crate::file_kind::FileKind;

/// An agent's request, once it is answered.
#[derive(Debug, Clone, Copy)]
pub struct Served<'a> {
    pub is_get: bool,
    /// Without its query, which may hold a secret.
    pub path: &'a str,
    pub status: u16,
    pub bytes: u64,
    pub origin_time: Duration,
    /// Whether `robots.txt` closes the URL to this agent.
    pub against_robots: bool,
}

/// One site's, since start-up. Agents' names come from a closed set.
#[derive(Debug, Default)]
pub struct SiteUsage(Mutex<(HashMap<Arc<str>, Cost>, TopPages<PAGES_PER_SITE>)>);

impl SiteUsage {
    pub fn add(&self, agent: &Arc<str>, served: &Served<'_>) {
        let (costs, pages) = &mut *self.0.lock();
        match costs.get_mut(agent) {
            Some(cost) => cost.add(served),
            None => costs.entry(agent.clone()).or_default().add(served),
        }
        pages.add(served);
    }

    /// The agent that was sent most first.
    pub fn costs(&self) -> Vec<(Arc<str>, Cost)> {
        let mut costs = Vec::from_iter(self.0.lock().0.clone());
        costs.sort_by_key(|(name, cost)| (Reverse(cost.bytes), name.clone()));
        costs
    }

    pub fn top_pages(&self, count: usize) -> Vec<PageReads> {
        self.0.lock().1.top(count)
    }

    pub(super) fn expose(&self, site: &str, metrics: &mut Exposition) {
        let costs = self.costs();
        let mut family = |name, help, value: fn(&Cost) -> f64| {
            let mut family = metrics.counter(name, help);
            costs
                .iter()
                .for_each(|(agent, cost)| _ = family.add(&[("site", site), ("agent", agent)], value(cost)));
        };
        family("doorward_agent_sent_bytes_total", "Bytes of the bodies sent to an agent.", |cost| {
            cost.bytes as f64
        });
        family(
            "doorward_agent_origin_seconds_total",
            "Time that the origin took to answer an agent.",
            |cost| cost.origin_seconds,
        );
        family(
            "doorward_robots_ignored_total",
            "An agent's requests for what robots.txt closes to it.",
            |cost| cost.against_robots as f64,
        );
    }
}

/// Of one agent.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Cost {
    pub requests: u64,
    pub bytes: u64,
    pub origin_seconds: f64,
    pub against_robots: u64,
    /// The latest path that it should not have asked for.
    pub against_robots_example: Option<String>,
}

impl Cost {
    pub fn add(&mut self, served: &Served<'_>) {
        self.requests += 1;
        self.bytes = self.bytes.saturating_add(served.bytes);
        self.origin_seconds += served.origin_time.as_secs_f64();
        if served.against_robots {
            self.against_robots += 1;
            self.against_robots_example = Some(clip(served.path, MAX_PATH_BYTES).to_owned());
        }
    }
}

/// The pages that are read most, by the Space-Saving method: a page that is read often enough enters the table
/// however late it comes, and no count is ever too high.
#[derive(Debug, Default)]
pub struct TopPages<const CAPACITY: usize> {
    pages: HashMap<String, PageReads>,
    /// The most that a page which is not in the table can have been read.
    floor: u64,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct PageReads {
    pub path: String,
    /// Since it last entered the table.
    pub reads: u64,
    pub bytes: u64,
    #[serde(skip)]
    floor: u64,
}

impl<const CAPACITY: usize> TopPages<CAPACITY> {
    /// Counts it if it is the read of a page.
    pub fn add(&mut self, served: &Served<'_>) {
        let (path, is_read) =
            (clip(served.path, MAX_PATH_BYTES), served.is_get && matches!(served.status, 200..300 | 304));
        let is_no_page = path == "/robots.txt" || path.starts_with(OWN_PAGES);
        if !is_read || is_no_page || FileKind::of(served.path) == Some(FileKind::Asset) {
            return;
        }
        if !self.pages.contains_key(path) {
            self.make_room();
            self.pages.insert(path.to_owned(), PageReads { floor: self.floor, ..PageReads::default() });
        }
        if let Some(page) = self.pages.get_mut(path) {
            page.reads += 1;
            page.bytes = page.bytes.saturating_add(served.bytes);
        }
    }

    /// The most read first.
    pub fn top(&self, count: usize) -> Vec<PageReads> {
        let mut pages: Vec<_> = self.pages.iter().collect();
        pages.sort_unstable_by_key(|(path, page)| (Reverse(page.reads), *path));
        pages.into_iter().take(count).map(|(path, page)| PageReads { path: path.clone(), ..*page }).collect()
    }

    /// Half goes at once, so that a crawl costs constant time for each page.
    fn make_room(&mut self) {
        if self.pages.len() >= CAPACITY {
            let mut most: Vec<_> = self.pages.values().map(|page| page.floor + page.reads).collect();
            self.floor = *most.select_nth_unstable(CAPACITY / 2).1;
            self.pages.retain(|_, page| page.floor + page.reads > self.floor);
        }
    }
}

const PAGES_PER_SITE: usize = 400;
const MAX_PATH_BYTES: usize = 200;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_that_becomes_popular_during_a_crawl_is_found_and_never_overcounted() {
        let mut pages = TopPages::<64>::default();
        let mut read = |path: &str| {
            let origin_time = Duration::ZERO;
            pages.add(&Served {
                is_get: true,
                path,
                status: 200,
                bytes: 1,
                origin_time,
                against_robots: false,
            });
        };
        (0..3_000).for_each(|n| read(&format!("/old/{}", n % 60)));
        for n in 0..20_000 {
            read(&if n % 10 == 0 { "/new".to_owned() } else { format!("/once/{n}") });
        }
        let top = &pages.top(1)[0];
        assert!(top.path == "/new" && (1_900..=2_000).contains(&top.reads), "{top:?}");
        assert!(pages.pages.len() <= 64);
    }
}
