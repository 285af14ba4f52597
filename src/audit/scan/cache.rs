//! A cache in front of doorward that answers agents with the copy it stored for a person.

use http::Method;
use http::header::{AGE, CACHE_CONTROL, CONTENT_TYPE, HeaderName, LINK};
use url::Url;

use super::{Finding, Kind, Scan, Subject};
use crate::audit::site::{Fetched, Visitor};
use crate::diagnostic::Diagnostic;

pub async fn check(subject: &Subject<'_>, pages_that_withhold: &[Url], scan: &mut Scan) {
    let start = &subject.client.start;
    let mut is_enforced = None;
    for page in pages_that_withhold.iter().filter(|page| *page != start).take(MAX_PAGES).chain([start]) {
        match probe(subject, page).await {
            Ok(Answer::PersonsCopyFromCache) => {
                let error = Diagnostic::error("a cache in front of the site hands agents the copy it stored for a person")
                    .help("no rule holds for such a request: have the cache pass agents through, as the rules in deploy/ do");
                return scan.findings.push(Finding::new(Kind::CacheBypass, error, page.as_str()));
            }
            Ok(Answer::AgentsCopy) => is_enforced = Some(true),
            Ok(Answer::PersonsCopy) => is_enforced = is_enforced.or(Some(false)),
            Ok(Answer::NoPage) => {}
            Err(cause) => scan.notes.push(format!("{page} could not be checked for a cache: {cause}")),
        }
    }
    if is_enforced == Some(false) {
        scan.notes.push(
            "agents get the same pages as people: nothing enforces the policy at this address".to_owned(),
        );
    }
}

enum Answer {
    AgentsCopy,
    PersonsCopy,
    PersonsCopyFromCache,
    NoPage,
}

async fn probe(subject: &Subject<'_>, page: &Url) -> anyhow::Result<Answer> {
    let get = |url, visitor| subject.client.send(Method::GET, url, visitor);
    // The crawl has asked once already, which is what some caches wait for before they store a page.
    let persons = get(page, Visitor::Person).await?;
    let agents = get(page, Visitor::Agent).await?;
    if is_from_doorward(&agents) {
        return Ok(Answer::AgentsCopy);
    }
    if !agents.is_page() {
        return Ok(Answer::NoPage);
    }
    let mut unseen = page.clone();
    unseen
        .query_pairs_mut()
        .append_pair("doorward-scan", &jiff::Timestamp::now().as_nanosecond().to_string());
    let is_cached = agents.body == persons.body && admits_a_hit(&agents)
        || is_from_doorward(&get(&unseen, Visitor::Agent).await?);
    Ok(if is_cached { Answer::PersonsCopyFromCache } else { Answer::PersonsCopy })
}

/// A refusal, or a copy that is tagged or advertises the policy and that no shared cache may store.
fn is_from_doorward(answer: &Fetched) -> bool {
    let is_private = ["private", "no-store"].iter().any(|word| answer.header(CACHE_CONTROL).contains(word));
    let advertises = answer
        .headers
        .get_all(LINK)
        .iter()
        .any(|link| link.to_str().is_ok_and(|link| link.contains("agent-permissions")));
    let is_refusal = answer.header(CONTENT_TYPE).starts_with("application/problem+json")
        || answer.status.is_client_error();
    is_private && (is_refusal || advertises || answer.text().contains(" data-agent-"))
}

fn admits_a_hit(answer: &Fetched) -> bool {
    let says_hit = |name: &HeaderName| {
        name.as_str().contains("cache") && answer.header(name.clone()).to_lowercase().contains("hit")
    };
    answer.headers.contains_key(AGE) || answer.headers.keys().any(says_hit)
}

/// Besides the first page.
const MAX_PAGES: usize = 3;
