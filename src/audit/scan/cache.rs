//! A cache in front of doorward that answers agents with the copy it stored for a person.

use http::Method;
use http::header::{AGE, CACHE_CONTROL, CONTENT_TYPE, HeaderName};
use url::Url;

use super::finding::{Finding, FindingKind};
use super::report::Scan;
use super::subject::ScanSubject;
use crate::audit::site::{AskAs, Fetched};
use crate::diagnostic::Diagnostic;

pub async fn check(subject: &ScanSubject<'_>, pages_that_withhold: &[Url], scan: &mut Scan) {
    let start = &subject.client.start;
    for page in pages_that_withhold.iter().filter(|page| *page != start).take(MAX_PAGES).chain([start]) {
        match probe(subject, page).await {
            Ok(ProbedCopy::PersonsCopyFromCache) => {
                let error = Diagnostic::error("a cache in front of the site hands agents the copy it stored for a person")
                    .help("no rule holds for such a request: have the cache pass agents through, as the rules in deploy/ do");
                return scan.findings.push(Finding::new(FindingKind::CacheBypass, error, page.as_str()));
            }
            Ok(ProbedCopy::AgentsCopy) => scan.enforcing = Some(true),
            Ok(ProbedCopy::PersonsCopy) => scan.enforcing = scan.enforcing.or(Some(false)),
            Ok(ProbedCopy::NoPage) => {}
            Err(cause) => scan.failed(format!("{page} could not be checked for a cache: {cause}")),
        }
    }
    if scan.enforcing == Some(false) {
        scan.notes.push(
            "agents get the same pages as people: nothing enforces the policy at this address".to_owned(),
        );
    }
}

enum ProbedCopy {
    AgentsCopy,
    PersonsCopy,
    PersonsCopyFromCache,
    NoPage,
}

async fn probe(subject: &ScanSubject<'_>, page: &Url) -> anyhow::Result<ProbedCopy> {
    let get = |url, visitor| subject.client.send(Method::GET, url, visitor);
    // The crawl has asked once already, which is what some caches wait for before they store a page.
    let persons = get(page, AskAs::Person).await?;
    let agents = get(page, AskAs::Agent).await?;
    if is_from_doorward(&agents) {
        return Ok(ProbedCopy::AgentsCopy);
    }
    anyhow::ensure!(!agents.is_inconclusive(), "it answers {}", agents.status);
    if !agents.is_page() {
        return Ok(ProbedCopy::NoPage);
    }
    // A hit alone shows nothing: Next.js and its kin have caches of their own, which sit behind doorward. It
    // takes a URL that no cache has seen to show that doorward is there and was passed by.
    let unique = jiff::Timestamp::now().as_nanosecond().to_string();
    let mut new_query = page.clone();
    new_query.query_pairs_mut().append_pair("doorward-scan", &unique);
    let mut is_behind = is_from_doorward(&get(&new_query, AskAs::Agent).await?);
    let own_page = subject.client.url(&format!("/.doorward/approve/{unique}"));
    if !is_behind && agents.body == persons.body && admits_a_hit(&agents) {
        // The cache may ignore queries. Every page of doorward's own is signed like this.
        is_behind = get(&own_page, AskAs::Person).await?.text().contains(">doorward</span>");
    }
    Ok(if is_behind { ProbedCopy::PersonsCopyFromCache } else { ProbedCopy::PersonsCopy })
}

/// A refusal, or a copy that is tagged or advertises the policy and that no shared cache may store.
fn is_from_doorward(answer: &Fetched) -> bool {
    let is_private = ["private", "no-store"].iter().any(|word| answer.header(CACHE_CONTROL).contains(word));
    let is_refusal = answer.header(CONTENT_TYPE).starts_with("application/problem+json");
    is_private && (is_refusal || advertises(answer) || answer.text().contains(" data-agent-"))
}

fn advertises(answer: &Fetched) -> bool {
    answer.linked("agent-permissions").next().is_some()
}

fn admits_a_hit(answer: &Fetched) -> bool {
    let says_hit = |name: &HeaderName| {
        name.as_str().contains("cache") && answer.header(name.clone()).to_lowercase().contains("hit")
    };
    answer.headers.contains_key(AGE) || answer.headers.keys().any(says_hit)
}

/// Besides the first page.
const MAX_PAGES: usize = 3;
