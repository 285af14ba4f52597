//! One reading of the site: a page at a time, with a pause after each.

use std::collections::VecDeque;
use std::io::Read;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use bytes::Bytes;
use flate2::read::GzDecoder;
use foldhash::HashSet;
use http::header::{CONTENT_TYPE, LOCATION};
use http::{HeaderMap, Response, StatusCode};
use tokio::time::{Instant, sleep};
use url::{Position, Url};

use super::extract::{PageText, links, robots_directives};
use super::store::{IndexEntry, IndexStore};
use crate::concierge::settings::IndexSettings;
use crate::concierge::website::{Website, WebsiteError};
use crate::concierge::wire::header_text;
use crate::discovery::{Robots, UrlList};
use crate::file_kind::FileKind;
use crate::header::members;
use crate::page::{self, Document, looks_like_action};

pub struct Crawler<'c> {
    website: &'c dyn Website,
    store: &'c IndexStore,
    settings: &'c IndexSettings,
    /// Paths without a query, and those with one, which come last: they are often endless views of the same things.
    queues: [VecDeque<String>; 2],
    queued: HashSet<String>,
    /// The targets of links that an agent may not follow freely. A sitemap does not open them.
    closed: HashSet<String>,
    /// The pages that stay in the index, and the digests of their text.
    kept: HashSet<String>,
    digests: HashSet<String>,
    has_failed: bool,
}

impl<'c> Crawler<'c> {
    pub fn new(website: &'c dyn Website, store: &'c IndexStore, settings: &'c IndexSettings) -> Self {
        let [queued, closed, kept, digests] = Default::default();
        Self {
            website,
            store,
            settings,
            queues: Default::default(),
            queued,
            closed,
            kept,
            digests,
            has_failed: false,
        }
    }

    /// Brings the index up to date, and says what it lacks. An error leaves the pages that were not reached.
    pub async fn run(mut self) -> anyhow::Result<Option<String>> {
        self.store.adopt(self.website.revision()).await?;
        let home = self.find_home().await?;
        let robots = self.file(&home, "/robots.txt").await?.unwrap_or_default();
        let robots = Robots::parse(&String::from_utf8_lossy(&robots));
        let starts = self.settings.start.iter().filter_map(|path| home.join(path).ok());
        [home.clone()].into_iter().chain(starts).for_each(|url| self.enqueue(&url));

        let (mut first_miss, mut has_read_sitemaps) = (None, false);
        for _ in 0..self.settings.max_pages * REQUESTS_PER_PAGE {
            if self.queues[0].is_empty() && !std::mem::replace(&mut has_read_sitemaps, true) {
                self.read_sitemaps(&home, &robots).await?;
            }
            let Some(target) = self.queues.iter_mut().find_map(VecDeque::pop_front) else { break };
            if self.kept.len() == self.settings.max_pages {
                self.queues[0].push_front(target);
                break;
            }
            let miss = match robots.allows(ROBOTS_TOKEN, &target) {
                true => self.visit(&home, &target).await?,
                false => Some("robots.txt disallows it".to_owned()),
            };
            if let Some(miss) = miss {
                self.store.remove(&target).await?;
                first_miss.get_or_insert(format!("No page can be quoted. Of {target}: {miss}"));
            }
        }
        self.store.retain(|target| self.kept.contains(target)).await?;
        let is_cut_short = self.queues.iter().any(|queue| !queue.is_empty());
        let cut = is_cut_short.then(|| "The site has more pages than `index.max_pages` allows.".to_owned());
        Ok(first_miss.filter(|_| self.kept.is_empty()).or(cut))
    }

    /// The home page under the name and scheme that the origin wants. Only the `Host` header changes with them.
    async fn find_home(&self) -> anyhow::Result<Url> {
        let mut home = self.website.home().context("The site has no upstream.")?.clone();
        for _ in 0..MAX_REDIRECTS {
            let response = self.gently(self.website.ask_origin(&home, HeaderMap::new())).await?;
            ensure!(!is_struggling(response.status()), "The home page answers {}.", response.status());
            let is_own = |url: &Url| url.host_str().is_some_and(|host| self.website.answers_for(host));
            match redirect(&home, &response).filter(|url| url.origin() != home.origin() && is_own(url)) {
                Some(moved) => home = moved,
                None => break,
            }
        }
        Ok(home)
    }

    /// Indexes a page and queues its links. Returns why it is left out, if it is.
    async fn visit(&mut self, home: &Url, target: &str) -> anyhow::Result<Option<String>> {
        let url = on_site(home, target)?;
        let response = match self.gently(self.website.public_copy(&url)).await {
            Ok(response) if !is_struggling(response.status()) => response,
            Err(WebsiteError::Refused(why)) => return Ok(Some(why)),
            // One page may be broken or too large. What was known of it stays, unless the whole origin is in trouble.
            Ok(_) | Err(WebsiteError::Failed(_)) => {
                sleep(self.settings.pause * PAUSES_AFTER_A_FAILURE).await;
                self.find_home().await?;
                self.kept.insert(target.to_owned());
                // Its links are not known now, and the pages behind them must not be taken for gone.
                if !std::mem::replace(&mut self.has_failed, true) {
                    for known in self.store.targets().await? {
                        self.enqueue(&on_site(home, &known)?);
                    }
                }
                return Ok(None);
            }
        };
        let content_type = header_text(response.headers(), CONTENT_TYPE.as_str()).unwrap_or_default();
        if response.status() != StatusCode::OK || !page::is_html(content_type) {
            redirect(&url, &response)
                .filter(|moved| is_same_site(moved, home))
                .iter()
                .for_each(|moved| self.enqueue(moved));
            return Ok(Some(format!("it answers {} with no page", response.status())));
        }
        let Some(entry) = self.read(home, &url, &response, content_type) else {
            return Ok(Some("it has no text that agents may read and quote".into()));
        };
        if !self.digests.insert(entry.digest.clone()) {
            return Ok(Some("it repeats another page".into()));
        }
        self.store.put(target, &entry, self.website.revision()).await?;
        self.kept.insert(target.to_owned());
        Ok(None)
    }

    fn read(
        &mut self,
        home: &Url,
        url: &Url,
        response: &Response<Bytes>,
        content_type: &str,
    ) -> Option<IndexEntry> {
        let document = Document::parse(&page::text(response.body(), content_type));
        let in_headers =
            ["x-robots-tag", "content-usage"].into_iter().flat_map(|name| members(response.headers(), name));
        let directives =
            in_headers.fold(robots_directives(&document), |all, one| all + "," + &one.to_ascii_lowercase());
        let says = |any: &[&str]| directives.split([',', ' ']).any(|directive| any.contains(&directive));

        let links = links(&document, url, self.website.policy(url));
        for (link, is_free) in links.iter().filter(|(link, _)| is_same_site(link, home)) {
            if !is_free {
                self.close(link);
            } else if !says(&["nofollow", "none"]) {
                self.enqueue(link);
            }
        }
        let text = PageText::of(&document, url == home);
        (!text.is_empty() && !says(&["noindex", "nosnippet", "none", "search=n", "ai-use=n"]))
            .then(|| IndexEntry::new(&text))
    }

    /// A sitemap comes from the site's own upstream, so its paths are the site's whatever host it names.
    async fn read_sitemaps(&mut self, home: &Url, robots: &Robots) -> anyhow::Result<()> {
        let named = robots.sitemaps().iter().map(String::as_str).chain(["/sitemap.xml"]);
        let mut queue: VecDeque<_> = named.filter_map(|url| home.join(url).ok()).collect();
        let mut read = HashSet::default();
        while let Some(url) = queue.pop_front().filter(|_| read.len() < MAX_SITEMAPS && !self.is_full()) {
            if !read.insert(target_of(&url).to_owned()) {
                continue;
            }
            let Ok(Some(file)) = self.file(home, target_of(&url)).await else { continue };
            let sitemap = UrlList::parse(&sitemap_text(&file), home);
            queue.extend(sitemap.sitemaps.into_iter().take(MAX_SITEMAPS));
            for page in sitemap.locations {
                if !self.closed.contains(target_of(&page)) {
                    self.enqueue(&page);
                }
            }
        }
        Ok(())
    }

    /// `None` if the site has no such file.
    async fn file(&self, home: &Url, target: &str) -> anyhow::Result<Option<Bytes>> {
        let mut url = on_site(home, target)?;
        for _ in 0..MAX_REDIRECTS {
            let response = self.gently(self.website.ask_origin(&url, HeaderMap::new())).await?;
            if is_struggling(response.status()) {
                bail!("{target} answers {}.", response.status());
            }
            match redirect(&url, &response).filter(|moved| is_same_site(moved, home)) {
                Some(moved) => url = moved,
                None => return Ok(response.status().is_success().then(|| response.into_body())),
            }
        }
        Ok(None)
    }

    /// Leaves the origin alone for at least as long as it took, so a slower origin is asked less often.
    async fn gently<T>(&self, request: impl Future<Output = T>) -> T {
        let start = Instant::now();
        let answer = request.await;
        if self.settings.pause != Duration::ZERO {
            sleep(self.settings.pause.max(start.elapsed())).await;
        }
        answer
    }

    fn enqueue(&mut self, url: &Url) {
        let target = target_of(url);
        let is_page =
            FileKind::of(url.path()).is_none() && !looks_like_action(url) && target.len() <= MAX_URL_BYTES;
        if is_page && !self.is_full() && self.queued.insert(target.to_owned()) {
            self.queues[usize::from(url.query().is_some())].push_back(target.to_owned());
        }
    }

    /// Past the limit nothing more is queued, so nothing that is closed gets in.
    fn close(&mut self, url: &Url) {
        if !self.is_full() && target_of(url).len() <= MAX_URL_BYTES {
            self.closed.insert(target_of(url).to_owned());
        }
    }

    fn is_full(&self) -> bool {
        self.queued.len() + self.closed.len() >= (self.settings.max_pages * URLS_PER_PAGE).max(MIN_URLS)
    }
}

/// Unpacked, if it is a `.gz`.
fn sitemap_text(file: &[u8]) -> String {
    let mut unpacked = Vec::new();
    let is_packed = GzDecoder::new(file).take(MAX_SITEMAP_BYTES).read_to_end(&mut unpacked).is_ok();
    String::from_utf8_lossy(if is_packed { &unpacked } else { file }).into_owned()
}

fn target_of(url: &Url) -> &str {
    &url[Position::BeforePath..Position::AfterQuery]
}

/// Not by joining, since a target may start with two slashes.
fn on_site(home: &Url, target: &str) -> Result<Url, url::ParseError> {
    [&home[..Position::BeforePath], target].concat().parse()
}

fn is_same_site(url: &Url, home: &Url) -> bool {
    let [host, own] = [url, home].map(|url| url.host_str().unwrap_or_default().trim_start_matches("www."));
    matches!(url.scheme(), "http" | "https") && host == own
}

fn redirect(from: &Url, response: &Response<Bytes>) -> Option<Url> {
    let location =
        header_text(response.headers(), LOCATION.as_str()).filter(|_| response.status().is_redirection())?;
    from.join(location).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

fn is_struggling(status: StatusCode) -> bool {
    status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS
}

const ROBOTS_TOKEN: &str = "doorward";
const REQUESTS_PER_PAGE: usize = 3;
const URLS_PER_PAGE: usize = 5;
const MIN_URLS: usize = 1000;
const MAX_URL_BYTES: usize = 512;
const MAX_SITEMAP_BYTES: u64 = 16 << 20;
const MAX_SITEMAPS: usize = 200;
const MAX_REDIRECTS: usize = 4;
const PAUSES_AFTER_A_FAILURE: u32 = 10;
