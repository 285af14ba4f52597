//! The headers around a rewritten page: what the origin is asked, which responses are pages, and how
//! the copy is described.

use http::header::{
    ACCEPT, ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE,
    IF_MODIFIED_SINCE, IF_NONE_MATCH, IF_RANGE, LINK, RANGE, VARY,
};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use smallvec::SmallVec;

use super::Arrival;
use crate::header::members;
use crate::identity::prefers_markdown;
use crate::page::{self, Coding, PageFormat, RewriteOptions, Withhold};
use crate::policy::RuleId;

/// Sets a request header, or removes it.
pub type HeaderChange = (HeaderName, Option<HeaderValue>);

/// The copy that a request is to get, should the response be a page.
#[derive(Debug, Clone)]
pub struct PageRequest {
    url: String,
    pub format: PageFormat,
    wanted: Coding,
    /// An agent's copy withholds, and a person's does not.
    for_agent: bool,
    /// Whether the unrewritten page would give something away.
    pub guarded: bool,
    names_a_file: bool,
    link: Option<HeaderValue>,
}

impl PageRequest {
    pub fn new(arrival: &Arrival<'_>, head: &Parts) -> Self {
        let (rules, for_agent) = (arrival.book.rules, arrival.agent.is_some());
        let target = head.uri.path_and_query().map_or("/", |target| target.as_str());
        let markdown = for_agent && arrival.site.config.markdown && prefers_markdown(&head.headers);
        Self {
            url: [arrival.scheme, "://", arrival.host(), target].concat(),
            format: if markdown { PageFormat::Markdown } else { PageFormat::Html },
            wanted: Coding::negotiate(head.headers.get(ACCEPT_ENCODING).map_or(b"", HeaderValue::as_bytes)),
            for_agent,
            guarded: for_agent && rules.rewriter.may_withhold(Withhold::Denied { spent: &[] }),
            names_a_file: names_a_file(head.uri.path()),
            link: rules.link.clone(),
        }
    }

    /// The same page as plain HTML, which is the cheapest way to learn it.
    pub fn for_learning(self) -> Self {
        Self { format: PageFormat::Html, wanted: Coding::Identity, ..self }
    }

    /// Makes sure that a page comes back whole, as HTML, in a coding that can be read.
    pub fn changes(&self, head: &Parts) -> SmallVec<[HeaderChange; 4]> {
        let (mut changes, headers) = (SmallVec::new(), &head.headers);
        let several_ranges = headers.get_all(RANGE).iter().any(|ranges| ranges.as_bytes().contains(&b','));
        let conditions = match (self.names_a_file, several_ranges, head.method.is_safe()) {
            (true, false, _) => &[][..],
            // On a write, the other two guard against overwriting.
            (true, true, _) | (false, _, false) => &CONDITIONS[..3],
            (false, _, true) => &CONDITIONS[..],
        };
        changes.extend(
            conditions.iter().filter(|&name| headers.contains_key(name)).map(|name| (name.clone(), None)),
        );

        let is_readable = |coding: &str| Coding::from_header(coding.as_bytes()).is_some();
        let codings = without(headers, ACCEPT_ENCODING, |coding| !is_readable(coding), "identity;q=0.1");
        // Without the header, any coding would be acceptable.
        let unstated = || {
            (!headers.contains_key(ACCEPT_ENCODING)).then_some(const { HeaderValue::from_static("identity") })
        };
        changes.extend(codings.or_else(unstated).map(|codings| (ACCEPT_ENCODING, Some(codings))));

        let is_text = |kind: &str| {
            ["text/markdown", "text/x-markdown", "text/plain"]
                .iter()
                .any(|text| kind.eq_ignore_ascii_case(text))
        };
        let kinds = match (self.guarded, self.format) {
            (true, _) => without(headers, ACCEPT, is_text, "text/html;q=0.9, */*;q=0.8"),
            (false, PageFormat::Markdown) => {
                Some(HeaderValue::from_static("text/markdown, text/html;q=0.9, */*;q=0.8"))
            }
            (false, PageFormat::Html) => None,
        };
        changes.extend(kinds.map(|kinds| (ACCEPT, Some(kinds))));
        changes
    }

    pub fn content(&self, status: StatusCode, headers: &HeaderMap) -> Content {
        // Clients differ over which of several labels counts, so any may.
        let labels = || {
            headers
                .get_all(CONTENT_TYPE)
                .iter()
                .map(|label| str::from_utf8(label.as_bytes()).unwrap_or_default())
        };
        let is = |kind: &str| {
            labels()
                .any(|label| label.get(..kind.len()).is_some_and(|start| start.eq_ignore_ascii_case(kind)))
        };
        let content = if labels().any(page::is_html) {
            Content::Page
        } else if !self.guarded || is("text/event-stream") {
            Content::Other
        } else if labels().any(|label| {
            label.split(';').next().is_some_and(|kind| kind.to_ascii_lowercase().contains("html"))
        }) {
            Content::Markup
        } else if labels().all(|label| !label.contains('/')) || VAGUE_TYPES.into_iter().any(is) {
            Content::Unlabelled
        } else {
            Content::Labelled
        };
        match content {
            _ if status != StatusCode::PARTIAL_CONTENT => content,
            _ if is("multipart/byteranges") => Content::Fragment,
            Content::Unlabelled if self.names_a_file => Content::Other,
            Content::Labelled | Content::Other => Content::Other,
            _ => Content::Fragment,
        }
    }

    /// The origin's coding, if it is one that can be read.
    pub fn coding(headers: &HeaderMap) -> Option<Coding> {
        let mut lines = headers.get_all(CONTENT_ENCODING).iter();
        let coding = lines.next().map_or(Some(Coding::Identity), |name| Coding::from_header(name.as_bytes()));
        coding.filter(|_| lines.next().is_none())
    }

    /// The label that says the most about a page's markup and charset.
    pub fn content_type(headers: &HeaderMap) -> HeaderValue {
        let labels = headers.get_all(CONTENT_TYPE);
        let html = labels.iter().rfind(|label| label.to_str().is_ok_and(page::is_html));
        html.or(labels.iter().next_back()).cloned().unwrap_or(const { HeaderValue::from_static("text/html") })
    }

    /// `spent` are the narrow read rules whose elements go too.
    pub fn options<'a>(
        &'a self,
        content_type: &'a HeaderValue,
        coding: Coding,
        spent: &'a [RuleId],
    ) -> RewriteOptions<'a> {
        RewriteOptions {
            url: &self.url,
            content_type: content_type.to_str().unwrap_or("text/html"),
            coding,
            wanted: self.wanted,
            format: self.format,
            withhold: if self.for_agent { Withhold::Denied { spent } } else { Withhold::Nothing },
        }
    }

    /// Turns the origin's headers into the copy's.
    pub fn describe(&self, headers: &mut HeaderMap, length: Option<usize>, tokens: Option<usize>) {
        let stale = |name: &&HeaderName| {
            describes_the_original(name) || self.for_agent && instructs_shared_caches(name)
        };
        let stale: SmallVec<[HeaderName; 8]> = headers.keys().filter(stale).cloned().collect();
        stale.into_iter().for_each(|name| drop(headers.remove(name)));

        if let Some(length) = length {
            headers.insert(CONTENT_LENGTH, length.into());
        }
        if let Some(coding) = self.wanted.name() {
            headers.insert(CONTENT_ENCODING, HeaderValue::from_static(coding));
        }
        if self.format == PageFormat::Markdown {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/markdown; charset=utf-8"));
            headers
                .extend(tokens.map(|tokens| (HeaderName::from_static("x-markdown-tokens"), tokens.into())));
        }
        if let Some(link) = &self.link {
            headers.append(LINK, link.clone());
        }
        if !self.for_agent {
            headers.append(VARY, HeaderValue::from_static("Accept-Encoding"));
            return;
        }
        headers.append(VARY, const { HeaderValue::from_static("User-Agent, Accept, Accept-Encoding") });
        let forbids_storing =
            members(headers, CACHE_CONTROL).any(|directive| directive.eq_ignore_ascii_case("no-store"));
        headers.insert(
            CACHE_CONTROL,
            HeaderValue::from_static(if forbids_storing { "private, no-store" } else { "private, no-cache" }),
        );
    }
}

/// What a response holds, going by its head.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Page,
    /// Part of a page, which cannot be rewritten.
    Fragment,
    /// Some other kind of HTML, such as a Turbo stream. It is left alone unless it has something to withhold.
    Markup,
    /// The same, if it starts like a page.
    Unlabelled,
    /// Said to be something else, which is believed unless it starts like a page.
    Labelled,
    Other,
}

/// A list header without its `unwanted` members and with `fallback` added, or `None` if it has none.
fn without(
    headers: &HeaderMap,
    name: HeaderName,
    unwanted: impl Fn(&str) -> bool,
    fallback: &str,
) -> Option<HeaderValue> {
    let is_unwanted = |member: &&str| unwanted(member.split(';').next().unwrap_or_default().trim_end());
    members(headers, name.clone()).find(is_unwanted)?;
    let kept: Vec<_> =
        members(headers, name).filter(|member| !is_unwanted(member)).chain([fallback]).collect();
    kept.join(", ").try_into().or_else(|_| fallback.try_into()).ok()
}

/// Whether a path's extension promises something other than a page. A broken promise gets a 502, never the page.
fn names_a_file(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| {
        FILE_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
    })
}

fn describes_the_original(name: &HeaderName) -> bool {
    matches!(
        name.as_str(),
        "content-length"
            | "content-encoding"
            | "accept-ranges"
            | "etag"
            | "last-modified"
            | "content-md5"
            | "digest"
            | "content-digest"
            | "repr-digest"
            | "use-as-dictionary"
    )
}

/// Caches obey these ahead of `Cache-Control`.
fn instructs_shared_caches(name: &HeaderName) -> bool {
    let name = name.as_str();
    name.ends_with("-cache-control")
        || matches!(name, "surrogate-control" | "edge-control" | "x-accel-expires" | "expires")
}

static CONDITIONS: [HeaderName; 5] =
    [RANGE, IF_RANGE, HeaderName::from_static("request-range"), IF_NONE_MATCH, IF_MODIFIED_SINCE];

/// What servers send when they do not know.
const VAGUE_TYPES: [&str; 6] = [
    "text/plain",
    "application/octet-stream",
    "binary/octet-stream",
    "application/unknown",
    "unknown/unknown",
    "*/*",
];

const FILE_EXTENSIONS: [&str; 44] = [
    "7z", "aac", "atom", "avif", "bz2", "css", "csv", "deb", "dmg", "exe", "flac", "gif", "gz", "ico", "iso",
    "jpeg", "jpg", "js", "json", "m4a", "m4s", "m4v", "mjs", "mkv", "mov", "mp3", "mp4", "ogg", "opus",
    "parquet", "pdf", "png", "rss", "svg", "tar", "ttf", "wasm", "wav", "webm", "webp", "woff2", "xz", "zip",
    "zst",
];
