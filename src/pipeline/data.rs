//! An answer that is data, and the page that says what in it must not be read.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{ACCEPT, ACCEPT_LANGUAGE, AUTHORIZATION, COOKIE, HOST, USER_AGENT, VARY};
use http::request::Parts;
use http::{HeaderMap, Method, Response, StatusCode};
use jiff::{SignedDuration, Timestamp};
use url::Url;

use super::disposition::{OriginData, OriginPage};
use super::fetch::introduced;
use super::origin_client::{MAX_REDIRECTS, local_part, redirect_target};
use super::{Admission, Arrival, PageRequest, admit};
use crate::data::{DataFormat, PageOfData};
use crate::gate::{Body, Request};
use crate::guard;
use crate::header::members;
use crate::page::{AgentCopy, Data, MAX_PAGE_BYTES, PageError, RewriteOptions, Rewriter, looks_like_action};

/// All that it takes to mask an answer, on any thread.
#[derive(Clone)]
pub struct Masking {
    rewriter: Arc<Rewriter>,
    data: OriginData,
    page: Option<FetchedPage>,
}

#[derive(Clone)]
struct FetchedPage {
    url: Url,
    described: OriginPage,
    body: Bytes,
}

impl Masking {
    /// Fetches the page that the answer is another format of. `None` if nothing in it can be withheld.
    pub(super) async fn prepare(
        arrival: &Arrival<'_>,
        (head, request): (&Parts, &PageRequest),
        (status, answer): (StatusCode, &HeaderMap),
        data: OriginData,
    ) -> anyhow::Result<Option<Self>> {
        let page = match data.format.and_then(|format| page_to_fetch(head, status, answer, format)) {
            Some(page) => fetch(arrival, head, &page).await?,
            None => None,
        };
        let has_work = page.is_some() || data.format == Some(DataFormat::Flight) || !request.parts.is_empty();
        Ok(has_work.then(|| Self { rewriter: arrival.policy.compiled.rewriter.clone(), data, page }))
    }

    /// The bytes that it holds.
    pub fn weight(&self) -> usize {
        self.page.as_ref().map_or(0, |page| page.body.len())
    }

    /// Whether the copy stands for a page, which is then charged for and learned.
    pub(super) fn has_page(&self) -> bool {
        self.page.is_some() || self.is_page()
    }

    /// Whether the answer is itself a page, at the path of a route that names a part.
    pub(super) fn is_page(&self) -> bool {
        self.data.described.is_labelled
    }

    pub fn apply(&self, request: &PageRequest, body: &[u8]) -> Result<Arc<AgentCopy>, PageError> {
        let options = request.options(&self.data.described);
        if self.is_page() {
            return self.rewriter.rewrite_without(&request.parts, &options, body).map(Arc::new);
        }
        let page = self.page.as_ref().map(|FetchedPage { url, described, body }| {
            (RewriteOptions { url: url.as_str(), ..request.options(described) }, &**body)
        });
        let is_flight = self.data.format == Some(DataFormat::Flight);
        let data = Data { body, is_flight, parts: &request.parts, page };
        self.rewriter.mask(&options, &data).map(Arc::new)
    }
}

/// Plain JSON may be an API's, where a second GET could act again. So without the origin's word that it chose the
/// format, only a GET that asked for JSON is repeated: outside `/api`, and without its query.
fn page_to_fetch(
    head: &Parts,
    status: StatusCode,
    answer: &HeaderMap,
    format: DataFormat,
) -> Option<PageOfData> {
    let mut page = PageOfData::of(head.uri.path_and_query()?.as_str(), answer, format);
    let is_negotiated = members(answer, VARY).any(|name| name.eq_ignore_ascii_case("accept"));
    if page.is_certain || is_negotiated && status.is_success() {
        return Some(page);
    }
    page.target.truncate(page.target.find('?').unwrap_or(page.target.len()));
    let is_api = page.target.split('/').any(|segment| segment == "api");
    let asks_for_json = members(&head.headers, ACCEPT).any(|kind| kind.contains("json"))
        || head.headers.contains_key("x-requested-with")
        || head.uri.path().ends_with(".json")
        || head.uri.query().is_some_and(|query| query.contains("format=json"));
    (head.method == Method::GET && status.is_success() && asks_for_json && !is_api).then_some(page)
}

/// As the visitor would get it from the origin. It never reaches the visitor, so it is not charged as a request.
async fn fetch(
    arrival: &Arrival<'_>,
    head: &Parts,
    page: &PageOfData,
) -> anyhow::Result<Option<FetchedPage>> {
    let (Some(agent), site) = (arrival.visitor.agent(), arrival.site) else { return Ok(None) };
    let kind = (!page.is_certain).then(|| PagelessUrls::kind_of(arrival.host(), &page.target));
    if kind.as_ref().is_some_and(|kind| site.pageless_urls.has(kind, arrival.time)) {
        return Ok(None);
    }
    let own = head
        .headers
        .iter()
        .filter(|(name, _)| [COOKIE, AUTHORIZATION, ACCEPT_LANGUAGE, USER_AGENT, HOST].contains(name));
    let mut own: HeaderMap = own.map(|(name, value)| (name.clone(), value.clone())).collect();
    if let Some(cookies) = guard::cookies_without_claim(&head.headers) {
        own.remove(COOKIE);
        own.extend(cookies.map(|cookies| (COOKIE, cookies)));
    }
    let mut url = Url::parse(&[arrival.scheme, "://", arrival.host(), &page.target].concat())?;
    if !page.is_certain && looks_like_action(&url) {
        return Ok(None);
    }
    for _ in 0..=MAX_REDIRECTS {
        let (mut asked, ()) = http::Request::get(local_part(&url)).body(())?.into_parts();
        asked.headers = own.clone();
        let request = Request { head: &asked, host: arrival.host(), body: Body::Absent };
        let admission =
            admit(&site.config, &arrival.visitor, &request, arrival.policy.state.learned(), arrival.time);
        if !matches!(admission.unless_approved(), Admission::Charge(_)) {
            anyhow::ensure!(!page.is_certain, "the data of a page that the agent may not open");
            return Ok(None);
        }
        let is_page = |headers: &HeaderMap| OriginPage::of(headers).filter(|page| page.is_labelled);
        let answer =
            site.origin()?.get_if(&url, introduced(agent, own.clone())?, MAX_PAGE_BYTES, |headers| {
                is_page(headers).is_some()
            });
        let answer: Response<Bytes> = answer.await?;
        let status = answer.status();
        match (redirect_target(&url, &answer), is_page(answer.headers())) {
            (Ok(Some(target)), _) => url = target,
            // An API may fail at a request for HTML, but not in these ways.
            _ if status.is_server_error() && page.is_certain
                || matches!(status.as_u16(), 429 | 502..=504) =>
            {
                anyhow::bail!("data whose page was answered with {status}")
            }
            (Ok(None), Some(described)) if status.is_success() || page.is_certain => {
                return Ok(Some(FetchedPage { url, described, body: answer.into_body() }));
            }
            _ => {
                let is_lasting = status.is_success() || matches!(status.as_u16(), 404..=406);
                kind.filter(|_| is_lasting)
                    .into_iter()
                    .for_each(|kind| site.pageless_urls.add(kind, arrival.time));
                return Ok(None);
            }
        }
    }
    Ok(None)
}

/// The URLs that have lately answered with JSON alone, so that an API is not asked everything twice.
pub struct PagelessUrls(quick_cache::sync::Cache<[u8; 32], Timestamp>);

impl Default for PagelessUrls {
    fn default() -> Self {
        Self(quick_cache::sync::Cache::new(MAX_PAGELESS_URLS))
    }
}

impl PagelessUrls {
    /// The same for URLs that differ only in their numbers.
    fn kind_of(host: &str, target: &str) -> [u8; 32] {
        let parts = target.split_inclusive(['/', '?', '&', '=']);
        let is_number = |part: &str| part.trim_end_matches(['/', '?', '&']).parse::<u64>().is_ok();
        let kind: String =
            [host].into_iter().chain(parts.map(|part| if is_number(part) { "0/" } else { part })).collect();
        blake3::hash(kind.as_bytes()).into()
    }

    fn has(&self, kind: &[u8; 32], now: Timestamp) -> bool {
        self.0.get(kind).is_some_and(|since| now.duration_since(since) < PAGELESS_FOR)
    }

    fn add(&self, kind: [u8; 32], now: Timestamp) {
        self.0.insert(kind, now);
    }
}

const MAX_PAGELESS_URLS: usize = 1024;
const PAGELESS_FOR: SignedDuration = SignedDuration::from_mins(10);
