//! The proxy that the operator browses through. It stands for the site at an address on this machine.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Context;
use axum::body::Body;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::request::Parts;
use http::{Method, StatusCode};
use jiff::Timestamp;
use lol_html::html_content::ContentType;
use parking_lot::Mutex;
use url::{Host, Url};

use super::Recording;
use crate::action::{self, Field};
use crate::config::SiteConfig;
use crate::data::{DataFormat, PageOfData};
use crate::fetch::read_body;
use crate::header::{media_type, path_and_query};
use crate::page::{Document, MAX_PAGE_BYTES, is_html};
use crate::pipeline::OriginClient;

const ENDPOINT: &str = "/.doorward/record/";
const MAX_REQUEST_BYTES: usize = 64 << 20;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(600);

pub struct RecordingProxy {
    pub recording: Mutex<Recording>,
    origin: OriginClient,
    /// The scheme and host that the origin expects, if the config names any.
    public: Option<String>,
    /// Whether the operator has asked for restricted writes to reach the site.
    forwards: AtomicBool,
    latest: Mutex<String>,
    tell: fn(&str),
}

impl RecordingProxy {
    /// `tell` hears of each thing that is recorded.
    pub fn new(site: &SiteConfig, recording: Recording, tell: fn(&str)) -> anyhow::Result<Arc<Self>> {
        let by_host =
            || site.hosts.iter().find(|host| !host.contains('*')).map(|host| format!("https://{host}"));
        let public = site.public_url.clone().or_else(by_host).map(|url| Url::parse(&url)).transpose()?;
        let upstream = site.backend.upstreams().first().context(
            "the site uses forward-auth; record with a copy of the config that has its `upstream`",
        )?;
        Ok(Arc::new(Self {
            recording: Mutex::new(recording),
            origin: OriginClient::new(site, upstream)?,
            public: public.map(|url| url.origin().ascii_serialization()),
            forwards: AtomicBool::new(false),
            latest: Mutex::default(),
            tell,
        }))
    }

    pub fn router(self: Arc<Self>) -> Router {
        Router::new().fallback(async move |request: Request| {
            let answer = self.answer(request).await;
            answer.unwrap_or_else(|error| (StatusCode::BAD_GATEWAY, format!("{error:#}\n")).into_response())
        })
    }

    async fn answer(&self, request: Request) -> anyhow::Result<Response> {
        let (head, body) = request.into_parts();
        let Some(own) = own_origin(&head.headers) else {
            return Ok((
                StatusCode::MISDIRECTED_REQUEST,
                "Open the recorder by its address, or as localhost.\n",
            )
                .into_response());
        };
        let body = axum::body::to_bytes(body, MAX_REQUEST_BYTES).await?;
        // No other site can make a browser send the header.
        if let Some(report) =
            head.uri.path().strip_prefix(ENDPOINT).filter(|_| head.headers.contains_key("doorward-record"))
        {
            return Ok(self.take_report(report, &String::from_utf8_lossy(&body)));
        }
        let mut fields: Vec<_> = Field::parse_all(head.uri.query().unwrap_or_default().as_bytes()).collect();
        fields.extend(action::Body::Whole(&body).fields(&head.headers).unwrap_or_default());
        let restricted = self.recording.lock().request(&head, &fields, Timestamp::now());
        match restricted {
            Some(write) if self.forwards.load(Ordering::Relaxed) => {
                self.announce(format!("{write} reached the site"))
            }
            Some(write) => {
                self.announce(format!("{write} was kept from the site"));
                let text = "doorward recorded this request and did not forward it. Go back to continue.\n";
                return Ok((StatusCode::FORBIDDEN, text).into_response());
            }
            None => {}
        }

        let public = self.public.as_deref().unwrap_or(&own);
        let url = Url::parse(&format!("{public}{}", path_and_query(&head.uri)))?;
        let request = self.origin.request(head.method.clone(), &url, relayed(&head.headers, &own, public))?;
        let answer =
            request.body(body).timeout(ANSWER_TIMEOUT).send().await.map_err(reqwest::Error::without_url)?;
        let (status, headers) = (answer.status(), relayed(answer.headers(), public, &own));
        Ok((status, headers, self.body_for(&head, &fields, answer, (public, &own)).await?).into_response())
    }

    fn take_report(&self, report: &str, page: &str) -> Response {
        match report {
            "forward" | "hold" => self.forwards.store(report == "forward", Ordering::Relaxed),
            _ if page.is_empty() => {}
            _ => self
                .recording
                .lock()
                .page(page, Timestamp::now())
                .into_iter()
                .for_each(|news| self.announce(news)),
        }
        let forwards = self.forwards.load(Ordering::Relaxed);
        Json(serde_json::json!({ "latest": *self.latest.lock(), "forwards": forwards })).into_response()
    }

    fn announce(&self, news: String) {
        (self.tell)(&news);
        *self.latest.lock() = news;
    }

    /// A page gains the script, JSON is kept, and anything else passes as it comes.
    async fn body_for(
        &self,
        head: &Parts,
        fields: &[Field],
        answer: reqwest::Response,
        (public, own): (&str, &str),
    ) -> anyhow::Result<Body> {
        let kind = media_type(answer.headers());
        let is_json = DataFormat::of(&kind, head.uri.path()) == Some(DataFormat::Json);
        if !is_json && !is_html(&kind) || answer.headers().contains_key(header::CONTENT_ENCODING) {
            return Ok(Body::new(http::Response::from(answer).into_body()));
        }
        // A router's data is masked by its page. But Inertia's page is mostly an empty shell.
        let is_page_data = PageOfData::of(&head.uri.to_string(), answer.headers(), DataFormat::Json)
            .is_certain
            && !answer.headers().contains_key("x-inertia");
        let body = read_body(answer, MAX_PAGE_BYTES).await?;
        let json =
            serde_json::from_slice(&body).ok().or_else(|| inertia_page(&String::from_utf8_lossy(&body)));
        if let Some(json) = json.filter(|_| !is_page_data) {
            self.recording.lock().answers.add(head, fields, json);
        }
        let spellings = |origin: &str| [origin.to_owned(), origin.replace('/', "\\/")];
        let body =
            aho_corasick::AhoCorasick::new(spellings(public))?.replace_all_bytes(&body, &spellings(own));
        let is_document = head.headers.get("sec-fetch-mode").is_none_or(|mode| mode == "navigate");
        Ok(if !is_json && is_document && head.method != Method::HEAD { with_script(&body)? } else { body }
            .into())
    }
}

/// What an Inertia page is built from: an attribute, or since version 3 a script.
fn inertia_page(html: &str) -> Option<serde_json::Value> {
    let document = Document::parse(html);
    let holders = document.elements().filter_map(|element| Some((element, element.attr("data-page")?)));
    let texts = holders.map(
        |(element, value)| if element.is_code() { element.own_text().collect() } else { value.to_owned() },
    );
    texts.filter_map(|json: String| serde_json::from_str(&json).ok()).find(serde_json::Value::is_object)
}

/// The scheme and host that the browser used. A name other than `localhost` could be another site's.
fn own_origin(headers: &HeaderMap) -> Option<String> {
    let url = Url::parse(&format!("http://{}", headers.get(header::HOST)?.to_str().ok()?)).ok()?;
    let is_foreign = matches!(url.host()?, Host::Domain(name) if name != "localhost");
    (!is_foreign).then(|| url.origin().ascii_serialization())
}

/// The headers of a request or an answer, with one origin in place of another.
fn relayed(headers: &HeaderMap, from: &str, to: &str) -> HeaderMap {
    let relay = |(name, value): (&HeaderName, &HeaderValue)| {
        let value = match (name.as_str(), value.to_str()) {
            ("origin" | "referer" | "location", Ok(url)) => url.replacen(from, to, 1).try_into().ok()?,
            ("set-cookie", Ok(cookie)) => {
                let is_domain = |part: &&str| part.trim_start().to_ascii_lowercase().starts_with("domain=");
                cookie
                    .split(';')
                    .filter(|part| !is_domain(part))
                    .collect::<Vec<_>>()
                    .join(";")
                    .try_into()
                    .ok()?
            }
            _ => value.clone(),
        };
        (!DROPPED_HEADERS.contains(&name.as_str())).then(|| (name.clone(), value))
    };
    let mut relayed: HeaderMap = headers.iter().filter_map(relay).collect();
    // An answer from the browser's cache would not be seen.
    relayed.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    relayed
}

/// Those of one hop, those that would hide an answer, and those that would keep the script out.
const DROPPED_HEADERS: [&str; 10] = [
    "connection",
    "content-length",
    "keep-alive",
    "transfer-encoding",
    "upgrade",
    "accept-encoding",
    "if-modified-since",
    "if-none-match",
    "content-security-policy",
    "strict-transport-security",
];

fn with_script(page: &[u8]) -> anyhow::Result<Vec<u8>> {
    let mut script = Some(concat!("<script>", include_str!("record.js"), "</script>"));
    let edit = lol_html::element!("*", |element| {
        let is_policy = |name: String| name.eq_ignore_ascii_case("content-security-policy");
        // After the charset, which must come early.
        let is_early = matches!(&*element.tag_name(), "html" | "head" | "meta");
        if let Some(script) = script.take_if(|_| !is_early) {
            element.before(script, ContentType::Html);
        }
        if element.get_attribute("http-equiv").is_some_and(is_policy) {
            element.remove();
        }
        Ok(())
    });
    let mut copy = Vec::new();
    let settings = lol_html::Settings::new().append_element_content_handler(edit).with_strict(false);
    let mut rewriter = lol_html::HtmlRewriter::new(settings, |bytes: &[u8]| copy.extend_from_slice(bytes));
    rewriter.write(page)?;
    rewriter.end()?;
    Ok(copy)
}
