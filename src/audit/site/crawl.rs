//! A bounded, breadth-first crawl of one site.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use http::{Method, StatusCode};
use indicatif::{ProgressBar, ProgressStyle};
use url::{Position, Url};

use super::link::is_marked_as_action;
use super::unlinked::{account_pages, in_sitemaps, text_at};
use super::{Fetched, Page, SiteClient, Visitor, looks_like_action};
use crate::audit::counted;
use crate::discovery::Robots;
use crate::file_kind::FileKind;

#[derive(Debug, Clone)]
pub struct CrawlSettings {
    pub max_pages: usize,
    pub ignore_robots: bool,
}

/// How a crawl went.
#[derive(Debug, Default)]
pub struct Crawl {
    pub pages: usize,
    /// URLs that were known but not fetched when the limit on pages was reached.
    unvisited: usize,
    /// URLs beyond the limit on queries of one path.
    variants_skipped: usize,
    closed_by_robots: usize,
    /// Requests that got no answer, a server's error or a 429.
    failures: usize,
    /// What links led to that is neither a page nor an asset.
    pub documents: Vec<Url>,
}

impl Crawl {
    /// Runs `read` on every page, off the thread that fetches, and hands its results to `keep` in a fixed order.
    pub async fn run<T: Send + 'static>(
        client: &SiteClient,
        home: &Fetched,
        settings: &CrawlSettings,
        read: impl Fn(Visit<'_>) -> T + Send + Sync + 'static,
        mut keep: impl FnMut(T),
    ) -> Self {
        let read = Arc::new(read);
        let robots = Robots::parse(&text_at(client, &client.url("/robots.txt")).await);
        let mut frontier = Frontier::new(client, (!settings.ignore_robots).then_some(&robots));
        frontier.extend(account_pages(home));
        let (mut crawl, mut in_flight) = (Self::default(), FuturesOrdered::new());
        let (mut requests, mut sitemap_read) = (0, false);
        let progress = progress_bar();
        loop {
            while in_flight.len() < CONCURRENCY
                && crawl.pages + in_flight.len() < settings.max_pages
                && requests < settings.max_pages.saturating_mul(REQUESTS_PER_PAGE)
                && let Some(url) = frontier.queue.pop_front()
            {
                requests += 1;
                in_flight.push_back(visit(client, url, read.clone()));
            }
            match in_flight.next().await {
                Some(Outcome::Page(result, links)) => {
                    crawl.pages += 1;
                    keep(result);
                    frontier.extend(links);
                }
                Some(Outcome::Redirect(url)) => frontier.extend([url]),
                Some(Outcome::Document(url)) => crawl.documents.push(url),
                Some(Outcome::Failure) => crawl.failures += 1,
                Some(Outcome::Nothing) => {}
                None if sitemap_read || !frontier.queue.is_empty() => break,
                None => {
                    sitemap_read = true;
                    frontier.extend(in_sitemaps(client, &robots).await);
                }
            }
            let known = crawl.pages + in_flight.len() + frontier.queue.len();
            progress.set_length(known.min(settings.max_pages) as u64);
            progress.set_position(crawl.pages as u64);
        }
        progress.finish_and_clear();
        Self {
            unvisited: frontier.queue.len(),
            variants_skipped: frontier.passed_over,
            closed_by_robots: frontier.closed,
            ..crawl
        }
    }

    /// A sentence for each way in which the crawl saw less than the whole site.
    pub fn shortfalls(&self) -> impl Iterator<Item = String> {
        [
            (self.unvisited, "left unread at the limit on pages; raise --max-pages to read them"),
            (self.variants_skipped, "skipped as further queries of a path that was read many times"),
            (self.closed_by_robots, "closed by robots.txt; --ignore-robots reads them too"),
            (self.failures, "met with a server error, a 429 or no answer"),
        ]
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{} {what}", counted(count, "URL")))
    }
}

pub struct Visit<'a> {
    pub fetched: &'a Fetched,
    pub page: &'a Page,
}

enum Outcome<T> {
    Page(T, Vec<Url>),
    Redirect(Url),
    Document(Url),
    Failure,
    Nothing,
}

async fn visit<T: Send + 'static>(
    client: &SiteClient,
    url: Url,
    read: Arc<impl Fn(Visit<'_>) -> T + Send + Sync + 'static>,
) -> Outcome<T> {
    let Ok(fetched) = client.send(Method::GET, &url, Visitor::Person).await else { return Outcome::Failure };
    match fetched.status {
        _ if fetched.is_page() => {
            let work = move || {
                let page = Page::parse(&fetched);
                Outcome::Page(read(Visit { fetched: &fetched, page: &page }), links(&page))
            };
            tokio::task::spawn_blocking(work).await.unwrap_or(Outcome::Failure)
        }
        status if status.is_success() && !fetched.body.is_empty() => Outcome::Document(url),
        status if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => Outcome::Failure,
        _ => fetched.redirect().map_or(Outcome::Nothing, Outcome::Redirect),
    }
}

fn links(page: &Page) -> Vec<Url> {
    let mut seen = HashSet::new();
    let references = page.named(&["a", "area", "iframe", "frame"]).filter_map(|link| {
        let reference = link.attr("href").or(link.attr("src"))?.split('#').next()?;
        (!seen.contains(reference) && !is_marked_as_action(link) && seen.insert(reference))
            .then_some(reference)
    });
    references.filter_map(|reference| page.resolve(reference)).collect()
}

/// The URLs still to be fetched.
struct Frontier<'a> {
    client: &'a SiteClient,
    /// `None` if it is ignored.
    robots: Option<&'a Robots>,
    queue: VecDeque<Url>,
    seen: HashSet<Url>,
    queries_by_path: HashMap<String, usize>,
    closed: usize,
    passed_over: usize,
}

impl<'a> Frontier<'a> {
    fn new(client: &'a SiteClient, robots: Option<&'a Robots>) -> Self {
        let (queue, seen) = ([client.start.clone()].into(), [client.start.clone()].into());
        Self { client, robots, queue, seen, queries_by_path: HashMap::new(), closed: 0, passed_over: 0 }
    }

    fn extend(&mut self, urls: impl IntoIterator<Item = Url>) {
        for url in urls {
            let has_room = self.seen.len() < MAX_KNOWN_URLS && url.as_str().len() <= MAX_URL_BYTES;
            if !has_room || !self.client.is_on_site(&url) || !self.seen.insert(url.clone()) {
                continue;
            }
            if FileKind::of(url.path()).is_some_and(|kind| kind != FileKind::Data) || looks_like_action(&url)
            {
                continue;
            }
            if self.robots.is_some_and(|robots| !robots.allows("doorward", &url[Position::BeforePath..])) {
                self.closed += 1;
                continue;
            }
            // Filters and calendars make endless variants of one page.
            let variants = self.queries_by_path.entry(url.path().to_owned()).or_default();
            *variants += 1;
            if *variants > MAX_QUERIES_PER_PATH { self.passed_over += 1 } else { self.queue.push_back(url) }
        }
    }
}

/// Drawn only on a terminal.
fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} crawling {bar:32} {pos}/{len} pages");
    ProgressBar::new(1).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

const CONCURRENCY: usize = 4;
/// Bounds a crawl of dead links and redirects, which count as no page.
const REQUESTS_PER_PAGE: usize = 3;
const MAX_KNOWN_URLS: usize = 200_000;
const MAX_URL_BYTES: usize = 2048;
const MAX_QUERIES_PER_PATH: usize = 100;
