//! A bounded, breadth-first crawl of one site.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use http::Method;
use indicatif::{ProgressBar, ProgressStyle};
use url::Url;

use super::client::{AskAs, SiteClient};
use super::fetched::Fetched;
use super::form::ObservedForm;
use super::frontier::Frontier;
use super::listings::{ListedPages, text_at};
use super::page::ParsedPage;
use crate::action::{Preset, Routes};
use crate::audit::words::counted;
use crate::discovery::Robots;
use crate::page::is_marked_as_action;

#[derive(Debug, Clone)]
pub struct CrawlSettings {
    pub max_pages: usize,
    pub ignore_robots: bool,
}

/// How a crawl went.
#[derive(Debug, Default)]
pub struct Crawl {
    pub pages: usize,
    /// The pages that are empty until scripts fill them.
    pub shells: usize,
    /// URLs that got no answer, a server's error or a 429, or that could be read only in part.
    failures: usize,
    /// A sentence for each limit that left part of the site unread.
    pub limits_reached: Vec<String>,
    /// What links led to that is neither a page nor an asset.
    pub documents: Vec<Url>,
    pub sitemap: Option<Url>,
}

impl Crawl {
    /// Runs `read` on every page, off the thread that fetches, and hands its results to `keep` in a fixed order.
    pub async fn run<T: Send + 'static>(
        client: &SiteClient,
        home: &Fetched,
        settings: &CrawlSettings,
        read: impl Fn(&Fetched, &ParsedPage) -> T + Send + Sync + 'static,
        mut keep: impl FnMut(T),
    ) -> Self {
        let read = Arc::new(read);
        let robots = text_at(client, &client.url("/robots.txt")).await;
        let mut crawl = Self { failures: usize::from(robots.is_err()), ..Self::default() };
        let robots = Robots::parse(&robots.ok().flatten().unwrap_or_default());
        let mut frontier = Frontier::new(client, (!settings.ignore_robots).then_some(&robots));
        frontier.extend(account_pages(home));
        let (mut in_flight, mut requests, mut lists_skipped) = (FuturesOrdered::new(), 0, None);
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
                Some(CrawledUrl::Page { result, links, is_shell, is_whole }) => {
                    crawl.pages += 1;
                    crawl.shells += usize::from(is_shell);
                    crawl.failures += usize::from(!is_whole);
                    keep(result);
                    frontier.extend(links);
                }
                Some(CrawledUrl::Redirect(url)) => frontier.extend([url]),
                Some(CrawledUrl::Document(url)) => crawl.documents.push(url),
                Some(CrawledUrl::Failure) => crawl.failures += 1,
                Some(CrawledUrl::Nothing) => {}
                None if lists_skipped.is_some() || !frontier.queue.is_empty() => break,
                None => {
                    let listed = ListedPages::on(client, &robots, &ParsedPage::parse(home)).await;
                    frontier.extend(listed.pages);
                    crawl.failures += listed.failures;
                    (crawl.sitemap, lists_skipped) = (listed.sitemap, Some(listed.skipped));
                }
            }
            let known = crawl.pages + in_flight.len() + frontier.queue.len();
            progress.set_length(known.min(settings.max_pages) as u64);
            progress.set_position(crawl.pages as u64);
        }
        progress.finish_and_clear();
        let limits = [
            (
                frontier.queue.len(),
                "URL",
                "left unread at the limit on pages; raise --max-pages to read them",
            ),
            (
                frontier.variants_skipped,
                "URL",
                "skipped as further queries of a path that was read many times",
            ),
            (
                frontier.links_dropped,
                "link",
                "not followed, past the limits on the length and number of URLs",
            ),
            (frontier.closed_by_robots, "URL", "closed by robots.txt; --ignore-robots reads them too"),
            (lists_skipped.unwrap_or(0), "sitemap", "left unread, past the limits or on another host"),
        ];
        let reached = limits.into_iter().filter(|(count, ..)| *count > 0);
        crawl.limits_reached =
            reached.map(|(n, noun, what)| format!("{} {what}", counted(n, noun))).collect();
        crawl
    }

    /// In a sentence, what should have been read and could not be.
    pub fn failures(&self) -> Option<String> {
        let what =
            "could not be read whole, for a server error, a 429, no answer, a missing sitemap or sheer size";
        (self.failures > 0).then(|| format!("{} {what}", counted(self.failures, "URL")))
    }
}

enum CrawledUrl<T> {
    Page { result: T, links: Vec<Url>, is_shell: bool, is_whole: bool },
    Redirect(Url),
    Document(Url),
    Failure,
    Nothing,
}

async fn visit<T: Send + 'static>(
    client: &SiteClient,
    url: Url,
    read: Arc<impl Fn(&Fetched, &ParsedPage) -> T + Send + Sync + 'static>,
) -> CrawledUrl<T> {
    let Ok(fetched) = client.send(Method::GET, &url, AskAs::Person).await else { return CrawledUrl::Failure };
    if fetched.is_page() {
        let work = move || {
            let page = ParsedPage::parse(&fetched);
            let (is_shell, is_whole) = (page.is_shell(), page.document.is_whole() && !fetched.is_cut);
            CrawledUrl::Page {
                result: read(&fetched, &page),
                links: links(&fetched, &page),
                is_shell,
                is_whole,
            }
        };
        tokio::task::spawn_blocking(work).await.unwrap_or(CrawledUrl::Failure)
    } else if fetched.status.is_success() && !fetched.body.is_empty() {
        CrawledUrl::Document(url)
    } else if fetched.is_inconclusive() {
        CrawledUrl::Failure
    } else {
        fetched.redirect().map_or(CrawledUrl::Nothing, CrawledUrl::Redirect)
    }
}

/// Where a page leads a visitor who runs no script.
fn links(fetched: &Fetched, page: &ParsedPage) -> Vec<Url> {
    let mut seen = HashSet::new();
    let references = page.named(&["a", "area", "iframe", "frame", "meta"]).filter_map(|link| {
        let is_refresh = link.attr("http-equiv").is_some_and(|name| name.eq_ignore_ascii_case("refresh"));
        let refresh = link.attr("content").filter(|_| is_refresh).and_then(refresh_target);
        let reference = link.attr("href").or(link.attr("src")).or(refresh)?.split('#').next()?;
        (!seen.contains(reference) && !is_marked_as_action(link) && seen.insert(reference))
            .then_some(reference)
    });
    let references = references.chain(refresh_target(fetched.header(http::header::REFRESH)));
    let translations = page.linked("alternate").filter(|(_, link)| link.attr("hreflang").is_some());
    let related = ["next", "prev", "canonical"].into_iter().flat_map(|relation| page.linked(relation));
    let related = related.chain(translations).map(|(url, _)| url).chain(fetched.linked("next"));
    references.filter_map(|reference| page.resolve(reference)).chain(related).collect()
}

/// `5; url='/next'` leads to `/next`.
fn refresh_target(refresh: &str) -> Option<&str> {
    let target = refresh.split_once([';', ','])?.1.trim();
    let named = target.split_once('=').filter(|(key, _)| key.trim().eq_ignore_ascii_case("url"));
    Some(named.map_or(target, |(_, url)| url).trim_matches([' ', '\'', '"']))
}

/// Where the sensitive forms of the application that made `home` are sent, which is also where they are shown.
fn account_pages(home: &Fetched) -> Vec<Url> {
    let routes = Routes::new(&[], &Preset::detect(&home.text()));
    let snippets = routes.iter().flat_map(|(route, _)| &route.elements);
    let forms =
        snippets.flat_map(|snippet| ObservedForm::all_in(&ParsedPage::new(&snippet.html, home.url.clone())));
    forms.filter(|form| form.purpose.is_sensitive()).filter_map(|form| form.posts_to).collect()
}

/// Drawn only on a terminal.
fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} crawling {bar:32} {pos}/{len} pages");
    ProgressBar::new(1).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

const CONCURRENCY: usize = 4;
/// Bounds a crawl of dead links and redirects, which count as no page.
const REQUESTS_PER_PAGE: usize = 3;
