//! An answer that is data, and the page that says what in it must not be read.

use std::sync::Arc;

use anyhow::Context;
use bytes::Bytes;
use http::header::{ACCEPT, COOKIE, HOST, SET_COOKIE, VARY};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use jiff::{SignedDuration, Timestamp};
use url::Url;

use super::disposition::{OriginData, OriginPage};
use super::fetch::{credentials, introduced};
use super::origin_client::{MAX_REDIRECTS, local_part, redirect_target};
use super::{Admission, Arrival, PageRequest, admit};
use crate::action::Target;
use crate::data::{DataFormat, PageOfData};
use crate::gate::{Body, Refusal, Request, is_discovery_file};
use crate::guard;
use crate::header::{content_length, media_type, members, path_and_query};
use crate::page::{AgentCopy, Data, MAX_PAGE_BYTES, PageError, RewriteOptions, Rewriter, looks_like_action};
use crate::policy::Verb;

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
            Some(page) => fetch(arrival, headers_for_page(head, answer), &page).await?,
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

/// Plain JSON or text may be an API's, where a second GET could act again. So without the origin's word that it chose
/// the format, only a GET that asked for it is repeated: without its query, and for JSON outside `/api`.
fn page_to_fetch(
    head: &Parts,
    status: StatusCode,
    answer: &HeaderMap,
    format: DataFormat,
) -> Option<PageOfData> {
    let target = path_and_query(&head.uri);
    let mut page = PageOfData::of(target, answer, format);
    if page.is_certain {
        return Some(page);
    }
    let is_larger_than_a_page = content_length(answer).is_some_and(|length| length > MAX_PAGE_BYTES);
    let is_written_text = format == DataFormat::Text && head.method != Method::GET;
    if !status.is_success()
        || is_larger_than_a_page
        || is_written_text
        || is_discovery_file(&Target::new(target))
    {
        return None;
    }
    let is_negotiated = members(answer, VARY).any(|name| name.eq_ignore_ascii_case("accept"));
    if !is_negotiated {
        page.target.truncate(page.target.find('?').unwrap_or(page.target.len()));
    }
    let asks_for_json = page.has_extension
        || members(&head.headers, ACCEPT).any(|kind| kind.contains("json"))
        || head.headers.contains_key("x-requested-with")
        || head.uri.query().is_some_and(|query| query.contains("format=json"));
    let was_asked_for = match format {
        DataFormat::Text => page.has_extension,
        _ => asks_for_json && page.target.split('/').all(|segment| segment != "api"),
    };
    // `/docs/delete.md` is an article, whatever its name.
    let is_document = format == DataFormat::Text && page.has_extension && !page.target.contains('?');
    // So is `/posts/cancel-culture`, where a GET has several formats. Run together, `sign-out` is still a verb.
    let has_formats = head.method == Method::GET && (is_negotiated || page.has_extension);
    let mut url = Url::parse(&["http://site", &page.target].concat()).ok()?;
    if has_formats {
        url.set_path(&url.path().replace('-', ""));
    }
    let may_act = !is_document && looks_like_action(&url);
    (!may_act && (is_negotiated || head.method == Method::GET && was_asked_for)).then_some(page)
}

/// The answer to a write shows the page as it is afterwards, such as once the visitor has signed in.
fn headers_for_page(head: &Parts, answer: &HeaderMap) -> HeaderMap {
    fn until(text: &[u8], end: u8) -> &[u8] {
        text.split(|&byte| byte == end).next().unwrap_or_default().trim_ascii()
    }
    let lines = answer.get_all(SET_COOKIE).iter().filter(|_| !head.method.is_safe());
    let set: Vec<_> = lines.map(|line| until(line.as_bytes(), b';')).collect();
    let is_kept = |cookie: &&[u8]| set.iter().all(|new| until(new, b'=') != until(cookie, b'='));
    let cookies: Vec<_> =
        guard::site_cookies(&head.headers).filter(is_kept).chain(set.iter().copied()).collect();
    let cookies = HeaderValue::try_from(cookies.join(&b"; "[..])).ok().filter(|line| !line.is_empty());

    let mut headers = credentials(head);
    headers.remove(COOKIE);
    headers.extend(cookies.map(|line| (COOKIE, line)));
    headers.extend(head.headers.get(HOST).map(|host| (HOST, host.clone())));
    headers
}

/// As the visitor would get it from the origin. It never reaches the visitor, so it is not charged as a request.
async fn fetch(
    arrival: &Arrival<'_>,
    own: HeaderMap,
    page: &PageOfData,
) -> anyhow::Result<Option<FetchedPage>> {
    let (Some(agent), site) = (arrival.visitor.agent(), arrival.site) else { return Ok(None) };
    let mut url = Url::parse(&[arrival.scheme, "://", arrival.host(), &page.target].concat())?;
    let keys = PagelessUrls::keys_of(arrival.host(), &page.target);
    if !page.is_certain && keys.iter().any(|key| site.pageless_urls.has(key, arrival.time)) {
        return Ok(None);
    }
    for _ in 0..=MAX_REDIRECTS {
        let (mut asked, ()) = http::Request::get(local_part(&url)).body(())?.into_parts();
        asked.headers = own.clone();
        let request = Request { head: &asked, host: arrival.host(), body: Body::Absent };
        let admission =
            admit(&site.config, &arrival.visitor, &request, arrival.policy.state.learned(), arrival.time);
        let admission = admission.unless_approved();
        if !matches!(admission, Admission::Charge(_)) {
            // A rule on links speaks of this very page. `strict` and the like say nothing of whether there is one.
            let is_closed = matches!(admission, Admission::Refuse(Refusal { verb: Verb::FollowLink, .. }));
            anyhow::ensure!(
                !(page.is_certain || page.has_extension && is_closed),
                "the data of a page that the agent may not open"
            );
            return Ok(None);
        }
        let is_page = |headers: &HeaderMap| OriginPage::of(headers).filter(|page| page.is_labelled);
        let turn = match site.config.people_first {
            true => Some(
                site.capacity.turn(agent).await.ok().context("data whose page the origin is too busy for")?,
            ),
            false => None,
        };
        let headers = introduced(agent, own.clone())?;
        let answer = site
            .origin()?
            .get_if(&url, headers, MAX_PAGE_BYTES, |headers| is_page(headers).is_some())
            .await?;
        drop(turn);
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
                // One record that is missing, or is a file, says nothing of the others.
                let [this_url, any_record] = keys;
                let is_json = DataFormat::of(&media_type(answer.headers()), "") == Some(DataFormat::Json);
                match status.as_u16() {
                    200..300 if is_json => site.pageless_urls.add(any_record, arrival.time),
                    405 | 406 => site.pageless_urls.add(any_record, arrival.time),
                    200..300 | 404 => site.pageless_urls.add(this_url, arrival.time),
                    _ => {}
                }
                return Ok(None);
            }
        }
    }
    Ok(None)
}

/// The URLs that have lately proved to have no page, so that an API is not asked everything twice.
pub struct PagelessUrls(quick_cache::sync::Cache<blake3::Hash, Timestamp>);

impl Default for PagelessUrls {
    fn default() -> Self {
        Self(quick_cache::sync::Cache::new(MAX_PAGELESS_URLS))
    }
}

impl PagelessUrls {
    /// That of this URL, and that of all that differ from it only in their numbers.
    fn keys_of(host: &str, target: &str) -> [blake3::Hash; 2] {
        let parts = target.split_inclusive(['/', '?', '&', '=']);
        let is_number = |part: &str| part.trim_end_matches(['/', '?', '&']).parse::<u64>().is_ok();
        let any_record: String = parts.map(|part| if is_number(part) { "{id}" } else { part }).collect();
        [target, &any_record].map(|target| blake3::hash([host, target].concat().as_bytes()))
    }

    fn has(&self, key: &blake3::Hash, now: Timestamp) -> bool {
        self.0.get(key).is_some_and(|since| now.duration_since(since) < PAGELESS_FOR)
    }

    fn add(&self, key: blake3::Hash, now: Timestamp) {
        self.0.insert(key, now);
    }
}

const MAX_PAGELESS_URLS: usize = 1024;
const PAGELESS_FOR: SignedDuration = SignedDuration::from_mins(10);
