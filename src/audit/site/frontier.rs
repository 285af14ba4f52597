//! The URLs that a crawl has yet to fetch, and which it never will.

use std::collections::{HashMap, HashSet, VecDeque};

use url::{Position, Url};

use super::client::SiteClient;
use crate::discovery::Robots;
use crate::file_kind::FileKind;
use crate::page::looks_like_action;

pub struct Frontier<'a> {
    client: &'a SiteClient,
    /// `None` if it is ignored.
    robots: Option<&'a Robots>,
    pub queue: VecDeque<Url>,
    seen: HashSet<Url>,
    queries_by_path: HashMap<String, usize>,
    pub closed_by_robots: usize,
    /// URLs beyond the limit on queries of one path.
    pub variants_skipped: usize,
    /// Links to URLs that are too long, or past the limit on how many are known.
    pub links_dropped: usize,
}

impl<'a> Frontier<'a> {
    pub fn new(client: &'a SiteClient, robots: Option<&'a Robots>) -> Self {
        let (queue, seen) = ([client.start.clone()].into(), [client.start.clone()].into());
        let queries_by_path = HashMap::new();
        Self {
            client,
            robots,
            queue,
            seen,
            queries_by_path,
            closed_by_robots: 0,
            variants_skipped: 0,
            links_dropped: 0,
        }
    }

    pub fn extend(&mut self, urls: impl IntoIterator<Item = Url>) {
        for mut url in urls.into_iter().map(|url| self.client.respelt(url)) {
            url.set_fragment(None);
            let is_asset = FileKind::of(url.path()).is_some_and(|kind| kind != FileKind::Data);
            if !self.client.is_on_site(&url)
                || self.seen.contains(&url)
                || is_asset
                || looks_like_action(&url)
            {
                continue;
            }
            if self.seen.len() >= MAX_KNOWN_URLS || url.as_str().len() > MAX_URL_BYTES {
                self.links_dropped += 1;
                continue;
            }
            self.seen.insert(url.clone());
            if self.robots.is_some_and(|robots| !robots.allows("doorward", &url[Position::BeforePath..])) {
                self.closed_by_robots += 1;
                continue;
            }
            // Filters and calendars make endless variants of one page.
            let variants = self.queries_by_path.entry(url.path().to_owned()).or_default();
            *variants += 1;
            match *variants > MAX_QUERIES_PER_PATH {
                true => self.variants_skipped += 1,
                false => self.queue.push_back(url),
            }
        }
    }
}

const MAX_KNOWN_URLS: usize = 200_000;
const MAX_URL_BYTES: usize = 2048;
const MAX_QUERIES_PER_PATH: usize = 100;
