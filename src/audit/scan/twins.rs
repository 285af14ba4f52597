//! Text that pages withhold, but that a feed, an API or another twin of the page hands to agents.

use std::collections::HashSet;

use aho_corasick::AhoCorasick;
use http::Method;
use url::Url;

use super::finding::{Finding, FindingKind};
use super::report::Scan;
use super::subject::ScanSubject;
use super::text::{SiteSamples, TextSample};
use crate::audit::check::refusal_of;
use crate::audit::site::{AskAs, Crawl, NotFollowed};
use crate::audit::words::counted;
use crate::data::letters;
use crate::diagnostic::{Diagnostic, quote};
use crate::page::looks_like_action;

/// `secret` are the samples that no page shows to agents.
pub async fn check(
    subject: &ScanSubject<'_>,
    texts: &SiteSamples,
    secret: &[&TextSample],
    crawl: &Crawl,
    scan: &mut Scan,
) {
    let finder = AhoCorasick::new(secret.iter().map(|sample| &sample.letters));
    let Some(finder) = finder.ok().filter(|_| !secret.is_empty()) else { return };
    let candidates = candidates(subject, texts, crawl);
    let (mut reported, mut failures) = (HashSet::new(), 0);
    for url in candidates.iter().take(MAX_TWINS) {
        let twin = match subject.client.follow(url, AskAs::Agent).await {
            Ok(twin) if !twin.is_inconclusive() => twin,
            Err(cause) if cause.is::<NotFollowed>() => continue,
            _ => {
                failures += 1;
                continue;
            }
        };
        // A page is rewritten like any other.
        if !twin.status.is_success() || twin.is_html() {
            continue;
        }
        if let Some(found) = finder.find(&letters(&twin.text())).filter(|_| reported.insert(twin.url.clone()))
        {
            let sample = secret[found.pattern().as_usize()];
            scan.leaks(sample.rule);
            let message = format!(
                "{} gives agents text that is withheld on {}: {}",
                twin.url.path(),
                sample.page,
                quote(&sample.excerpt)
            );
            let help =
                "leave the text out of it, or declare a route for it with an element that the policy denies";
            scan.findings.push(Finding::new(
                FindingKind::LeakedText,
                Diagnostic::error(message).help(help),
                twin.url.as_str(),
            ));
        }
    }
    let twins = |count| format!("{} of pages that withhold text", counted(count, "possible twin"));
    if failures > 0 {
        scan.failed(format!("{} met with a 429, a server error or no answer", twins(failures)));
    }
    if let Some(rest @ 1..) = candidates.len().checked_sub(MAX_TWINS) {
        scan.skipped(format!("{} went unchecked, past the first {MAX_TWINS}", twins(rest)));
    }
}

/// The URLs that may repeat a page, and that the policy lets agents fetch.
fn candidates(subject: &ScanSubject<'_>, texts: &SiteSamples, crawl: &Crawl) -> Vec<Url> {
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

const USUAL_TWINS: &str = "/feed /feed.xml /feed.json /rss /rss.xml /atom.xml /index.xml /index.json /llms.txt \
    /llms-full.txt /wp-json/wp/v2/posts /wp-json/wp/v2/pages";
const MAX_TWINS: usize = 100;
