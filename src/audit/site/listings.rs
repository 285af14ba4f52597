//! Pages that no link need lead to: those in sitemaps, feeds and `llms.txt`.

use std::collections::{HashSet, VecDeque};
use std::io::Read;

use flate2::bufread::MultiGzDecoder;
use url::Url;

use super::address::{is_internal, moved_to};
use super::client::{AskAs, NotFollowed, SiteClient};
use super::fetched::MAX_LISTING_BYTES;
use super::page::ParsedPage;
use crate::discovery::{DiscoveryFile, Robots, UrlList};

#[derive(Default)]
pub struct ListedPages {
    pub pages: Vec<Url>,
    /// The first sitemap that listed anything.
    pub sitemap: Option<Url>,
    /// Lists that failed, were cut short or are promised but missing.
    pub failures: usize,
    /// Sitemaps past the limits or on other hosts.
    pub skipped: usize,
}

impl ListedPages {
    /// Reads the lists that `robots` and `home` name and those at the usual paths, through any index.
    pub async fn on(client: &SiteClient, robots: &Robots, home: &ParsedPage) -> Self {
        let named = robots.sitemaps().iter().filter_map(|url| client.start.join(url).ok());
        let promised: Vec<_> = named.chain(home.linked("sitemap").map(|(url, _)| url)).collect();
        let usual = USUAL_SITEMAPS.into_iter().take(if promised.is_empty() { usize::MAX } else { 1 });
        let usual = usual.chain([DiscoveryFile::LlmsTxt.path()]).map(|path| client.url(path));
        let others = usual.chain(home.feeds().take(MAX_FEEDS).filter(|url| client.is_on_site(url)));
        let promised = promised.into_iter().map(|url| (url, true));
        let mut queue: VecDeque<_> = promised.chain(others.map(|url| (url, false))).collect();

        let (mut listed, mut read) = (Self::default(), HashSet::new());
        while let Some((url, is_promised)) = queue.pop_front() {
            let url = as_own(client, url);
            if read.contains(&url) {
                continue;
            }
            if read.len() >= MAX_LISTS || listed.pages.len() >= ENOUGH_PAGES || !client.may_contact(&url) {
                listed.skipped += usize::from(is_promised);
                continue;
            }
            read.insert(url.clone());
            let text = text_at(client, &url).await;
            listed.failures += usize::from(text.as_ref().map_or(true, |text| text.is_none() && is_promised));
            let list = UrlList::parse(&text.ok().flatten().unwrap_or_default(), &url);
            if !list.sitemaps.is_empty() || !list.locations.is_empty() {
                listed.sitemap.get_or_insert(url);
            }
            queue.extend(list.sitemaps.into_iter().map(|url| (url, true)));
            listed.pages.extend(list.locations.into_iter().map(|url| as_own(client, url)).chain(list.links));
        }
        listed
    }
}

/// A sitemap speaks of its own site. On a staging copy it still gives the public name.
fn as_own(client: &SiteClient, url: Url) -> Url {
    if is_internal(&client.start) { moved_to(&client.start, &url) } else { client.respelt(url) }
}

/// A text file, which may be gzipped. `None` if the site has no such file.
pub async fn text_at(client: &SiteClient, url: &Url) -> anyhow::Result<Option<String>> {
    let fetched = match client.follow(url, AskAs::Person).await {
        Err(cause) if cause.is::<NotFollowed>() => return Ok(None),
        outcome => outcome?,
    };
    anyhow::ensure!(!fetched.is_inconclusive(), "it answers {}", fetched.status);
    let mut body = fetched.body.clone();
    if body.starts_with(&[0x1f, 0x8b]) {
        body.clear();
        MultiGzDecoder::new(&fetched.body[..]).take(MAX_LISTING_BYTES as u64 + 1).read_to_end(&mut body)?;
    }
    anyhow::ensure!(!fetched.is_cut && body.len() <= MAX_LISTING_BYTES, "it is too large");
    let text = encoding_rs::UTF_8.decode(&body).0;
    // Scripts that make sitemaps often leave the default type on them.
    let is_page = fetched.is_html() && !text.trim_start().starts_with("<?xml");
    Ok((fetched.status.is_success() && !is_page).then(|| text.into_owned()))
}

const USUAL_SITEMAPS: [&str; 6] = [
    "/sitemap.xml",
    "/sitemap_index.xml",
    "/sitemap-index.xml",
    "/sitemap.xml.gz",
    "/sitemap.txt",
    "/wp-sitemap.xml",
];
const MAX_FEEDS: usize = 4;
const MAX_LISTS: usize = 200;
/// What one sitemap may hold. No further one is opened after so many.
const ENOUGH_PAGES: usize = 50_000;
