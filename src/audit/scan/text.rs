//! The text of a site's pages, split by whether agents may read it.

use std::collections::{BTreeMap, HashMap};

use aho_corasick::AhoCorasick;
use serde_json::Value;
use url::Url;

use crate::audit::site::ParsedPage;
use crate::data::letters;
use crate::page::DocumentElement;
use crate::policy::{Decisions, Policy, RuleId, Verb};

/// What all the pages show, and samples of what they withhold.
#[derive(Default)]
pub struct SiteSamples {
    open: String,
    /// Each page, after where its part of `open` starts.
    open_pages: Vec<(usize, Url)>,
    /// By their letters.
    withheld: BTreeMap<String, TextSample>,
    pages_that_withhold: Vec<Url>,
    /// Those of pages that withhold nothing.
    pub feeds: Vec<Url>,
    pub twins: Vec<Url>,
}

impl SiteSamples {
    pub fn add(&mut self, mut page: PageSamples) {
        let Some(url) = page.url else { return };
        if self.open.len() < MAX_OPEN_BYTES {
            self.open_pages.push((self.open.len(), url.clone()));
            self.open.push_str(&page.open);
        }
        if page.withheld.is_empty() || self.withheld.len() >= MAX_SAMPLES {
            page.feeds.retain(|feed| self.feeds.len() < MAX_FEEDS && !self.feeds.contains(feed));
            return self.feeds.extend(page.feeds);
        }
        for (letters, sample) in page.withheld {
            let path = url.path();
            self.withheld
                .entry(letters)
                .and_modify(|first| first.is_shared |= first.page != path)
                .or_insert(sample);
        }
        self.pages_that_withhold.push(url);
        self.twins.extend(page.feeds.into_iter().chain(page.twins));
    }

    pub fn pages_that_withhold(&self) -> &[Url] {
        &self.pages_that_withhold
    }

    /// The samples that some page shows to agents, each with the first such page, and then the rest.
    pub fn samples(&self) -> (Vec<(&TextSample, &Url)>, Vec<&TextSample>) {
        let mut shown_at = HashMap::new();
        if let Ok(finder) = AhoCorasick::new(self.withheld.keys()) {
            for found in finder.find_overlapping_iter(&self.open) {
                shown_at.entry(found.pattern().as_usize()).or_insert(found.start());
            }
        }
        let (mut shown, mut secret) = (Vec::new(), Vec::new());
        for (place, sample) in self.withheld.values().enumerate() {
            match shown_at.get(&place).and_then(|&offset| self.page_at(offset)) {
                Some(page) => shown.push((sample, page)),
                None => secret.push(sample),
            }
        }
        (shown, secret)
    }

    fn page_at(&self, offset: usize) -> Option<&Url> {
        let later = self.open_pages.partition_point(|(start, _)| *start <= offset);
        self.open_pages.get(later.checked_sub(1)?).map(|(_, url)| url)
    }
}

/// The same for one page.
#[derive(Default)]
pub struct PageSamples {
    /// `None` when the policy withholds nothing anywhere.
    url: Option<Url>,
    open: String,
    withheld: BTreeMap<String, TextSample>,
    feeds: Vec<Url>,
    twins: Vec<Url>,
}

impl PageSamples {
    pub fn new(policy: &Policy, page: &ParsedPage) -> Self {
        let mut on_reading = policy.rules().filter(|(_, rule)| rule.verb.covers(Verb::ReadContent));
        if !policy.strict() && !on_reading.any(|(_, rule)| !rule.allowed || rule.modifiers.human_in_the_loop)
        {
            return Self::default();
        }
        Self {
            url: Some(page.url.clone()),
            feeds: page.feeds().take(MAX_FEEDS).collect(),
            twins: twins_of(page),
            ..Self::default()
        }
    }

    pub fn note(&mut self, policy: &Policy, element: DocumentElement<'_>, decisions: &Decisions) {
        let Some(url) = self.url.as_ref().filter(|_| !element.is_code()) else {
            return;
        };
        let read = &decisions[Verb::ReadContent];
        // A title is metadata, which has a verb of its own.
        let is_open = read.allowed && !read.needs_approval(policy) || element.name() == "title";
        let is_singled_out = read.rule.is_some_and(|rule| !policy.is_page_wide(rule));
        for text in element.own_text() {
            let letters = letters(&text);
            if is_open {
                self.open.push_str(&letters);
            } else if letters.len() >= MIN_SAMPLE_BYTES && self.withheld.len() < MAX_SAMPLES_PER_PAGE {
                let excerpt: String = text.split_whitespace().take(8).collect::<Vec<_>>().join(" ");
                // A teaser may repeat the start, and a summary may stop short of the end.
                let last = letters.len().saturating_sub(SAMPLE_BYTES);
                for start in [0, last / 2, last] {
                    let piece =
                        letters.floor_char_boundary(start)..letters.ceil_char_boundary(start + SAMPLE_BYTES);
                    let sample = TextSample {
                        letters: letters[piece].to_owned(),
                        rule: read.rule,
                        page: url.path().to_owned(),
                        excerpt: excerpt.clone(),
                        is_prose: is_singled_out && letters.len() >= MIN_PROSE_BYTES,
                        is_ending: start == last,
                        is_shared: false,
                    };
                    self.withheld.insert(sample.letters.clone(), sample);
                }
            }
        }
    }
}

/// Where frameworks serve the same page as data.
fn twins_of(page: &ParsedPage) -> Vec<Url> {
    let stem = page.url.path().trim_end_matches('/').trim_end_matches(".html");
    let beside = [".json", ".md", "/index.json"].map(|ending| format!("{stem}{ending}"));
    let paths = beside.into_iter().chain(next_data_path(page, stem)).filter(|_| !stem.is_empty());
    paths.filter_map(|path| page.url.join(&path).ok()).collect()
}

/// Where Next.js serves the data of a page.
fn next_data_path(page: &ParsedPage, stem: &str) -> Option<String> {
    let script = page.named(&["script"]).find(|script| script.attr("id") == Some("__NEXT_DATA__"))?;
    let data: Value = serde_json::from_str(&script.text().collect::<String>()).ok()?;
    Some(format!("/_next/data/{}{stem}.json", data["buildId"].as_str()?))
}

/// A piece of one withheld passage.
pub struct TextSample {
    pub letters: String,
    /// What withholds it; `None` for `strict`.
    pub rule: Option<RuleId>,
    /// The path of the first page that withholds it.
    pub page: String,
    /// The passage's first words.
    pub excerpt: String,
    /// Whether a rule singles the passage out, and it is too long for a heading or a label that pages share.
    pub is_prose: bool,
    /// Whether the passage ends with this piece.
    pub is_ending: bool,
    /// Whether other pages withhold it too.
    pub is_shared: bool,
}

/// Shorter passages turn up by chance.
const MIN_SAMPLE_BYTES: usize = 16;
const SAMPLE_BYTES: usize = 32;
const MIN_PROSE_BYTES: usize = 64;
const MAX_SAMPLES_PER_PAGE: usize = 300;
const MAX_FEEDS: usize = 25;
const MAX_SAMPLES: usize = 20_000;
/// Past this, text that a later page shows is no longer known to be public.
const MAX_OPEN_BYTES: usize = 64 << 20;
