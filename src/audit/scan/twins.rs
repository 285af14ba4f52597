//! Text that pages withhold, but that a feed, an API or another twin of the page hands to agents.

use std::collections::{BTreeMap, HashSet};

use aho_corasick::AhoCorasick;
use http::Method;
use scraper::ElementRef;
use serde_json::Value;
use url::Url;

use super::{Finding, Kind, Scan, Subject};
use crate::audit::check::refusal_of;
use crate::audit::counted;
use crate::audit::site::{Crawl, Page, Visitor, looks_like_action};
use crate::diagnostic::{Diagnostic, quote};
use crate::page::letters;
use crate::policy::{Decisions, Policy, Verb};

pub async fn check(subject: &Subject<'_>, texts: Texts, crawl: &Crawl, scan: &mut Scan) {
    let Some((samples, finder)) = texts.secrets() else { return };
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
            let sample = samples[found.pattern().as_usize()];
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

/// One page's text, split by whether agents may read it.
#[derive(Default)]
pub struct PageText {
    /// `None` when the policy withholds nothing anywhere.
    url: Option<Url>,
    open: String,
    withheld: BTreeMap<String, Sample>,
    feeds: Vec<Url>,
    twins: Vec<Url>,
}

impl PageText {
    pub fn new(policy: &Policy, page: &Page) -> Self {
        let mut on_reading = policy.rules().filter(|(_, rule)| rule.verb.covers(Verb::ReadContent));
        if !policy.strict() && !on_reading.any(|(_, rule)| !rule.allowed || rule.modifiers.human_in_the_loop)
        {
            return Self::default();
        }
        let feeds = page.linked("alternate").filter(|(_, link)| link.attr("hreflang").is_none());
        let stem = page.url.path().trim_end_matches('/').trim_end_matches(".html");
        let beside = [".json", ".md", "/index.json"].map(|ending| format!("{stem}{ending}"));
        let twins = beside.into_iter().chain(next_data_path(page, stem)).filter(|_| !stem.is_empty());
        Self {
            url: Some(page.url.clone()),
            feeds: feeds.map(|(url, _)| url).take(MAX_TWINS).collect(),
            twins: twins.filter_map(|path| page.url.join(&path).ok()).collect(),
            ..Self::default()
        }
    }

    pub fn note(&mut self, policy: &Policy, element: ElementRef<'_>, decisions: &Decisions) {
        let Some(url) = self.url.as_ref().filter(|_| !matches!(element.value().name(), "script" | "style"))
        else {
            return;
        };
        let read = &decisions[Verb::ReadContent];
        // A title is metadata, which has a verb of its own.
        let is_open = read.allowed && !read.needs_approval(policy) || element.value().name() == "title";
        for text in element.children().filter_map(|child| child.value().as_text()) {
            let letters = letters(text);
            if is_open {
                self.open.push_str(&letters);
            } else if letters.len() >= MIN_SAMPLE_BYTES && self.withheld.len() < MAX_SAMPLES_PER_PAGE {
                let excerpt: String = text.split_whitespace().take(8).collect::<Vec<_>>().join(" ");
                // A teaser may repeat the start, and a summary may stop short of the end.
                let last = letters.len().saturating_sub(SAMPLE_BYTES);
                for start in [0, last / 2, last].map(|start| letters.floor_char_boundary(start)) {
                    let piece = &letters[start..letters.ceil_char_boundary(start + SAMPLE_BYTES)];
                    self.withheld.insert(
                        piece.to_owned(),
                        Sample { page: url.path().to_owned(), excerpt: excerpt.clone() },
                    );
                }
            }
        }
    }
}

struct Sample {
    page: String,
    excerpt: String,
}

/// The same for the whole site.
#[derive(Default)]
pub struct Texts {
    open: String,
    withheld: BTreeMap<String, Sample>,
    pages: Vec<Url>,
    feeds: Vec<Url>,
    twins: Vec<Url>,
}

impl Texts {
    pub fn add(&mut self, mut page: PageText) {
        if self.open.len() < MAX_OPEN_BYTES {
            self.open.push_str(&page.open);
        }
        if page.withheld.is_empty() || self.withheld.len() >= MAX_SAMPLES {
            page.feeds.retain(|feed| self.feeds.len() < MAX_TWINS / 4 && !self.feeds.contains(feed));
            return self.feeds.extend(page.feeds);
        }
        self.withheld.extend(page.withheld);
        self.pages.extend(page.url);
        self.twins.extend(page.feeds.into_iter().chain(page.twins));
    }

    pub fn pages_that_withhold(&self) -> &[Url] {
        &self.pages
    }

    /// The samples that no page shows to agents, and a search for them.
    fn secrets(&self) -> Option<(Vec<&Sample>, AhoCorasick)> {
        let everything = AhoCorasick::new(self.withheld.keys()).ok()?;
        let shown: HashSet<_> =
            everything.find_overlapping_iter(&self.open).map(|found| found.pattern().as_usize()).collect();
        let secret = self.withheld.iter().enumerate().filter(|(place, _)| !shown.contains(place));
        let (pieces, samples): (Vec<_>, Vec<_>) = secret.map(|(_, entry)| entry).unzip();
        Some((samples, AhoCorasick::new(&pieces).ok().filter(|_| !pieces.is_empty())?))
    }
}

/// Where Next.js serves the data of a page.
fn next_data_path(page: &Page, stem: &str) -> Option<String> {
    let script = page.named(&["script"]).find(|script| script.attr("id") == Some("__NEXT_DATA__"))?;
    let data: Value = serde_json::from_str(&script.text().collect::<String>()).ok()?;
    Some(format!("/_next/data/{}{stem}.json", data["buildId"].as_str()?))
}

const USUAL_TWINS: &str = "/feed /feed.xml /feed.json /rss /rss.xml /atom.xml /index.xml /index.json /llms.txt \
    /llms-full.txt /wp-json/wp/v2/posts /wp-json/wp/v2/pages";
const MAX_TWINS: usize = 100;
/// Shorter passages turn up by chance.
const MIN_SAMPLE_BYTES: usize = 16;
const SAMPLE_BYTES: usize = 32;
const MAX_SAMPLES_PER_PAGE: usize = 300;
const MAX_SAMPLES: usize = 20_000;
/// Past this, text that a later page shows is no longer known to be public.
const MAX_OPEN_BYTES: usize = 64 << 20;
