//! What becomes of a response. Nothing else can let a governed agent's through unread.

use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};

use super::copy::{CopyPurpose, PageRequest};

use crate::data::DataFormat;
use crate::header::{essence, has_body};
use crate::page::{self, Coding, PageError};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Disposition {
    /// As the origin sent it.
    Relay,
    /// The same, and learned on its way.
    Learn(OriginPage),
    Rewrite(OriginPage),
    /// Data that may repeat what a page withholds, or of which a route withholds a part.
    Mask(OriginData),
    /// The head of a copy, for a response that has no body.
    Describe,
    /// The copy that the agent holds is still good.
    Unchanged,
    /// Without its body: no rule refuses OPTIONS, and some origins answer it as if it were GET.
    Truncate,
    /// `robots.txt`, which gains the site's own lines. `None` if the origin has no such file.
    Amend(Option<OriginPage>),
    /// It takes more of the body to tell. If it is `likely_relayed`, its head need not wait for that.
    Undecided {
        likely_relayed: bool,
    },
    Fail(&'static str),
}

/// How the origin sent a body that doorward reads.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OriginPage {
    /// The label that says the most about its markup and charset.
    pub content_type: HeaderValue,
    pub coding: Coding,
    /// One that is not labelled as a page is left alone unless it has something to withhold.
    pub is_labelled: bool,
}

impl OriginPage {
    /// `None` if its coding cannot be read.
    pub(super) fn of(headers: &HeaderMap) -> Option<Self> {
        let labels = headers.get_all(CONTENT_TYPE);
        let html = labels.iter().rfind(|label| str::from_utf8(label.as_bytes()).is_ok_and(page::is_html));
        let label = html.or(labels.iter().next_back()).cloned();
        let content_type = label.unwrap_or(const { HeaderValue::from_static("text/html") });
        Some(Self { content_type, coding: coding(headers)?, is_labelled: html.is_some() })
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OriginData {
    pub(super) described: OriginPage,
    /// `None` if only a route takes it for data.
    pub(super) format: Option<DataFormat>,
}

/// The part of a response that has arrived.
#[derive(Clone, Copy)]
pub struct ResponseStart<'r> {
    pub status: StatusCode,
    pub headers: &'r HeaderMap,
    pub body: &'r [u8],
    pub has_ended: bool,
}

pub fn disposition(request: &PageRequest, response: ResponseStart<'_>) -> Disposition {
    let ResponseStart { status, headers, body, has_ended } = response;
    if request.purpose == CopyPurpose::Untouched && !request.amends_robots_txt {
        return Disposition::Relay;
    }
    let content = BodyKind::of(request, status, headers);
    let origin_page = OriginPage::of(headers);
    if request.amends_robots_txt {
        match (status, &origin_page) {
            (StatusCode::OK, Some(_)) => return Disposition::Amend(origin_page),
            (StatusCode::NOT_FOUND | StatusCode::GONE, _) => return Disposition::Amend(None),
            // Any other answer but a server's error would tell it that everything is allowed.
            _ if request.site_is_closed && !status.is_server_error() => return Disposition::Amend(None),
            _ => {}
        }
    }
    match request.purpose {
        CopyPurpose::Untouched => return Disposition::Relay,
        CopyPurpose::Learn => {
            return origin_page
                .filter(|_| content == BodyKind::Page)
                .map_or(Disposition::Relay, Disposition::Learn);
        }
        CopyPurpose::Govern if status == StatusCode::NOT_MODIFIED && request.revalidation.is_some() => {
            return Disposition::Unchanged;
        }
        CopyPurpose::Govern if request.method == Method::OPTIONS => return Disposition::Truncate,
        CopyPurpose::Govern | CopyPurpose::Advertise => {}
    }
    let bodiless = request.method == Method::HEAD || !has_body(status);
    let format = data_format(request, headers);
    let is_structured = format.is_some_and(|format| format != DataFormat::Text);
    let has_parts = !request.parts.is_empty() && (status.is_success() || is_structured);
    // A text that cannot be read is not known to be any page's.
    let is_readable = status == StatusCode::OK && origin_page.is_some();
    let format = format.filter(|_| request.may_mask && (is_structured || is_readable));
    let is_data = !bodiless && (format.is_some() && content != BodyKind::Page || has_parts);
    match (content, origin_page) {
        (BodyKind::Other | BodyKind::Fragment, _) if is_data => Disposition::Fail("data in pieces"),
        (_, None) if is_data => Disposition::Fail("an unknown content coding"),
        (_, Some(described)) if is_data => Disposition::Mask(OriginData { described, format }),
        (BodyKind::Fragment, _) if request.purpose == CopyPurpose::Govern => {
            Disposition::Fail("a part of a page")
        }
        (BodyKind::Page, _) if bodiless => Disposition::Describe,
        _ if bodiless => Disposition::Relay,
        (BodyKind::Fragment | BodyKind::Other, _) | (BodyKind::Labelled, None) => Disposition::Relay,
        (_, None) if request.withholds => Disposition::Fail("an unknown content coding"),
        (_, None) => Disposition::Relay,
        (BodyKind::Page | BodyKind::Markup, Some(page)) => Disposition::Rewrite(page),
        (BodyKind::Unlabelled | BodyKind::Labelled, Some(page)) => {
            match page::starts_like_html(body, page.coding) {
                Some(true) => Disposition::Rewrite(page),
                None if !has_ended => {
                    Disposition::Undecided { likely_relayed: content == BodyKind::Labelled }
                }
                _ => Disposition::Relay,
            }
        }
    }
}

/// What becomes of a whole page of which there is no copy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fallback {
    Stream,
    Relay,
    /// The fault is the visitor's.
    BadHost,
    Fail,
}

pub fn fallback(request: &PageRequest, error: &PageError) -> Fallback {
    match error {
        PageError::TooLarge => Fallback::Stream,
        PageError::Url(_) if request.purpose == CopyPurpose::Govern => Fallback::BadHost,
        _ if request.withholds => Fallback::Fail,
        _ => Fallback::Relay,
    }
}

/// What a response holds, going by its head.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum BodyKind {
    Page,
    /// Part of a page, which cannot be rewritten.
    Fragment,
    /// Some other kind of HTML.
    Markup,
    /// The same, if it starts like a page.
    Unlabelled,
    /// Said to be something else, which is believed unless it starts like a page.
    Labelled,
    Other,
}

impl BodyKind {
    fn of(request: &PageRequest, status: StatusCode, headers: &HeaderMap) -> Self {
        // Clients differ over which of several labels counts, so any may.
        let labels = || {
            let labels = headers.get_all(CONTENT_TYPE).iter();
            labels.map(|label| str::from_utf8(label.as_bytes()).unwrap_or_default())
        };
        let is = |kind: &str| {
            labels()
                .any(|label| label.get(..kind.len()).is_some_and(|start| start.eq_ignore_ascii_case(kind)))
        };
        let content = if labels().any(page::is_html) {
            Self::Page
        } else if !request.withholds || is("text/event-stream") {
            Self::Other
        } else if labels().any(|label| {
            label.split(';').next().is_some_and(|kind| kind.to_ascii_lowercase().contains("html"))
        }) {
            Self::Markup
        } else if labels().all(|label| !label.contains('/')) || VAGUE_TYPES.into_iter().any(is) {
            Self::Unlabelled
        } else {
            Self::Labelled
        };
        match content {
            _ if status != StatusCode::PARTIAL_CONTENT => content,
            _ if is("multipart/byteranges") => Self::Fragment,
            Self::Unlabelled if request.names_a_file => Self::Other,
            Self::Labelled | Self::Other => Self::Other,
            _ => Self::Fragment,
        }
    }
}

fn data_format(request: &PageRequest, headers: &HeaderMap) -> Option<DataFormat> {
    let label = headers.get_all(CONTENT_TYPE).iter().next_back().map(|label| essence(label.as_bytes()));
    DataFormat::of(&label.unwrap_or_default(), &request.url)
}

/// The origin's coding, if it is one that can be read.
fn coding(headers: &HeaderMap) -> Option<Coding> {
    let mut lines = headers.get_all(CONTENT_ENCODING).iter();
    let coding = lines.next().map_or(Some(Coding::Identity), |name| Coding::from_header(name.as_bytes()));
    coding.filter(|_| lines.next().is_none())
}

/// What servers send when they do not know.
const VAGUE_TYPES: [&str; 6] = [
    "text/plain",
    "application/octet-stream",
    "binary/octet-stream",
    "application/unknown",
    "unknown/unknown",
    "*/*",
];
