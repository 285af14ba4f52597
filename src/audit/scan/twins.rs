//! Text that pages withhold, but that a feed, an API or another twin of the page hands to agents.

use std::collections::HashSet;

use aho_corasick::AhoCorasick;
use http::Method;
use serde_json::Value;
use url::Url;

use super::text::{Sample, Texts};
use super::{Finding, Kind, Scan, Subject};
use crate::audit::check::refusal_of;
use crate::audit::counted;
use crate::audit::site::{Crawl, Page, Visitor, looks_like_action};
use crate::data::letters;
use crate::diagnostic::{Diagnostic, quote};

/// `secret` are the samples that no page shows to agents.
pub async fn check(subject: &Subject<'_>, texts: &Texts, secret: &[&Sample], crawl: &Crawl, scan: &mut Scan) {
    let finder = AhoCorasick::new(secret.iter().map(|sample| &sample.letters));
    let Some(finder) = finder.ok().filter(|_| !secret.is_empty()) else { return };
    let candidates = candidates(subject, texts, crawl);
    let mut unchecked = candidates.len().saturating_sub(MAX_TWINS);
    let mut reported = HashSet::new();
    for url in candidates.iter().take(MAX_TWINS) {
        let fetched = subject.client.follow(url, Visitor::Agent).await;
        let Some(twin) = fetched.ok().filter(|twin| twin.status != http::StatusCode::TOO_MANY_REQUESTS)
        else {
            unchecked += 1;
            continue;
        };
        // A page is rewritten like any other.
        if !twin.status.is_success() || twin.is_html() {
            continue;
        }
        if let Some(found) = finder.find(&letters(&twin.text())).filter(|_| reported.insert(twin.url.clone()))
        {
            let sample = secret[found.pattern().as_usize()];
            let message = format!(
                "{} gives agents text that is withheld on {}: {}",
                twin.url.path(),
                sample.page,
                quote(&sample.excerpt)
            );
            let help =
                "leave the text out of it, or declare a route for it with an element that the policy denies";
            scan.findings.push(Finding::new(
                Kind::LeakedText,
                Diagnostic::error(message).help(help),
                twin.url.as_str(),
            ));
        }
    }
    if unchecked > 0 {
        scan.notes.push(format!(
            "{} of pages that withhold text went unchecked",
            counted(unchecked, "possible twin")
        ));
    }
}

/// The URLs that may repeat a page, and that the policy lets agents fetch.
fn candidates(subject: &Subject<'_>, texts: &Texts, crawl: &Crawl) -> Vec<Url> {
    let listed =
        subject.files.iter().filter_map(|file| file.document.as_ref()).flat_map(|file| file.endpoints());
    let listed = listed
        .filter(|endpoint| !endpoint.url.contains('{'))
        .filter_map(|endpoint| subject.resolve(&endpoint.url));
    let usual = USUAL_TWINS.split(' ').map(|path| subject.client.url(path));
    let mut candidates: Vec<_> = listed.chain(usual).chain(texts.feeds.iter().cloned()).collect();
    candidates.extend(texts.twins.iter().chain(&crawl.documents).cloned());
    let mut seen = HashSet::new();
    candidates.retain(|url| {
        subject.client.is_on_site(url)
            && !looks_like_action(url)
            && seen.insert(url.clone())
            && refusal_of(subject.gate, &Method::GET, url, &[]).is_none()
    });
    candidates
}

/// The feeds that a page links to.
pub fn feeds_of(page: &Page) -> Vec<Url> {
    let feeds = page.linked("alternate").filter(|(_, link)| link.attr("hreflang").is_none());
    feeds.map(|(url, _)| url).take(MAX_TWINS).collect()
}

/// Where frameworks serve the same page as data.
pub fn twins_of(page: &Page) -> Vec<Url> {
    let stem = page.url.path().trim_end_matches('/').trim_end_matches(".html");
    let beside = [".json", ".md", "/index.json"].map(|ending| format!("{stem}{ending}"));
    let paths = beside.into_iter().chain(next_data_path(page, stem)).filter(|_| !stem.is_empty());
    paths.filter_map(|path| page.url.join(&path).ok()).collect()
}

/// Where Next.js serves the data of a page.
fn next_data_path(page: &Page, stem: &str) -> Option<String> {
    let script = page.named(&["script"]).find(|script| script.attr("id") == Some("__NEXT_DATA__"))?;
    let data: Value = serde_json::from_str(&script.text().collect::<String>()).ok()?;
    Some(format!("/_next/data/{}{stem}.json", data["buildId"].as_str()?))
}

const USUAL_TWINS: &str = "/feed /feed.xml /feed.json /rss /rss.xml /atom.xml /index.xml /index.json /llms.txt \
    /llms-full.txt /wp-json/wp/v2/posts /wp-json/wp/v2/pages";
pub const MAX_TWINS: usize = 100;
