//! The headers around a rewritten page: what the origin is asked, and how the copy is described.

use std::sync::Arc;

use http::header::{
    ACCEPT, ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, COOKIE, ETAG,
    IF_MODIFIED_SINCE, IF_NONE_MATCH, IF_RANGE, LINK, RANGE, VARY,
};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use smallvec::SmallVec;

use super::admission::asks_for_robots_txt;
use super::validator::{CopyVariant, Revalidation};
use super::{Arrival, OriginPage, VerdictMode};
use crate::action::AnswerPart;
use crate::config::{Advertise, Upstream};
use crate::file_kind::FileKind;
use crate::gate::is_for_asset;
use crate::guard::{self, Guard};
use crate::header::{members, path_and_query};
use crate::identity::{Handling, prefers_markdown};
use crate::page::{AgentCopy, Coding, PageFormat, RewriteOptions, Withhold};
use crate::policy::RuleId;

/// Sets a request header, or removes it.
pub type HeaderChange = (HeaderName, Option<HeaderValue>);

/// The copy that a request is to get, should the response be a page.
#[derive(Debug, Clone)]
pub struct PageRequest {
    pub(super) purpose: CopyPurpose,
    pub(super) method: Method,
    pub(super) url: String,
    pub format: PageFormat,
    wanted: Coding,
    /// Inflating a page costs more than reading it whole from this host.
    asks_uncompressed: bool,
    /// Whether the unrewritten page would give something away.
    pub withholds: bool,
    /// The narrow read rules whose elements go too.
    pub(super) spent: Vec<RuleId>,
    /// Whether data could repeat a page's withheld text. It cannot once it has proved to have no page.
    pub(super) may_mask: bool,
    /// What routes say fills a withheld element.
    pub(super) parts: Vec<AnswerPart>,
    /// Whether the path's extension promises something else. A broken promise gets a 502, never the page.
    pub(super) names_a_file: bool,
    pub(super) amends_robots_txt: bool,
    /// To this visitor.
    pub(super) site_is_closed: bool,
    /// `None` unless the copy is to have a validator.
    variant: Option<CopyVariant>,
    /// Whether a rule meters some part of pages.
    may_be_metered: bool,
    pub(super) revalidation: Option<Box<Revalidation>>,
    link: Option<HeaderValue>,
    /// That which the copy loads.
    guard: Option<Arc<Guard>>,
}

/// Why a page is read on its way to a visitor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum CopyPurpose {
    Untouched,
    /// Shadow mode only learns from it.
    Learn,
    /// A person's copy is tagged.
    Advertise,
    /// An agent's copy also withholds.
    Govern,
}

impl CopyPurpose {
    fn of(arrival: &Arrival<'_>, is_open: bool) -> Self {
        let advertises = arrival.site.config.advertise == Advertise::Everyone;
        match (arrival.treatment.handling, arrival.mode) {
            (Handling::Exempt | Handling::Challenge, VerdictMode::Enforce)
                if advertises && arrival.visitor.agent().is_none() =>
            {
                Self::Advertise
            }
            (Handling::Exempt | Handling::Challenge, _) => Self::Untouched,
            _ if is_open => Self::Untouched,
            (_, VerdictMode::Shadow) => Self::Learn,
            _ => Self::Govern,
        }
    }
}

impl PageRequest {
    /// `is_open` if the request is under one of the site's `open` prefixes.
    pub(super) fn new(arrival: &Arrival<'_>, head: &Parts, is_open: bool) -> Self {
        let (policy, purpose) = (arrival.policy.compiled, CopyPurpose::of(arrival, is_open));
        let target = path_and_query(&head.uri);
        let markdown =
            purpose == CopyPurpose::Govern && arrival.site.config.markdown && prefers_markdown(&head.headers);
        // Plain HTML is the cheapest to learn from.
        let codings = head.headers.get(ACCEPT_ENCODING).filter(|_| purpose != CopyPurpose::Learn);
        let wanted = Coding::negotiate(codings.map_or(b"", HeaderValue::as_bytes));
        let is_read = matches!(head.method, Method::GET | Method::HEAD) && !amends_robots_txt(arrival, head);
        let variant = (purpose == CopyPurpose::Govern && is_read)
            .then(|| CopyVariant::new(policy.copy_digest, markdown, wanted));
        // After a 304 there would be no page to learn from.
        let (interest, learned) = (policy.gate.interest(), arrival.policy.state.learned());
        let revalidation = variant.and_then(|variant| variant.revalidation(&head.headers));
        Self {
            purpose,
            variant,
            may_be_metered: !policy.gate.narrow_read_rules().is_empty(),
            revalidation: revalidation
                .filter(|_| interest.is_empty() || learned.knows_page(interest, target))
                .map(Box::new),
            method: head.method.clone(),
            url: [arrival.scheme, "://", arrival.host(), target].concat(),
            format: if markdown { PageFormat::Markdown } else { PageFormat::Html },
            wanted,
            asks_uncompressed: purpose == CopyPurpose::Govern
                && codings.is_some()
                && may_ask_for_page(head)
                && arrival.site.config.backend.upstreams().iter().all(Upstream::is_on_this_host),
            withholds: purpose == CopyPurpose::Govern
                && policy.rewriter.may_withhold(Withhold::Denied { spent: &[] }),
            spent: Vec::new(),
            may_mask: purpose == CopyPurpose::Govern && policy.rewriter.may_withhold_text(),
            parts: Vec::new(),
            names_a_file: FileKind::of(head.uri.path()).is_some(),
            amends_robots_txt: amends_robots_txt(arrival, head),
            site_is_closed: arrival.treatment.handling == Handling::Refuse,
            link: policy.link.clone(),
            guard: policy.gate.guard().filter(|_| purpose == CopyPurpose::Govern && !markdown).cloned(),
        }
    }

    /// Whether a visitor who is outside the policy may get something other than the origin's bytes.
    pub(super) fn changes_ungoverned(arrival: &Arrival<'_>, head: &Parts) -> bool {
        CopyPurpose::of(arrival, false) != CopyPurpose::Untouched || amends_robots_txt(arrival, head)
    }

    pub fn is_for_agent(&self) -> bool {
        matches!(self.purpose, CopyPurpose::Govern | CopyPurpose::Learn)
    }

    /// Makes sure that a page comes back whole, as HTML, in a coding that can be read.
    pub(super) fn changes(&self, head: &Parts) -> SmallVec<[HeaderChange; 4]> {
        let (mut changes, headers) = (SmallVec::new(), &head.headers);
        changes.extend(guard::cookies_without_claim(headers).map(|cookies| (COOKIE, cookies)));
        if matches!(self.purpose, CopyPurpose::Untouched | CopyPurpose::Learn) && !self.amends_robots_txt {
            return changes;
        }
        let several_ranges = headers.get_all(RANGE).iter().any(|ranges| ranges.as_bytes().contains(&b','));
        let may_be_masked = !self.parts.is_empty() || self.may_mask && head.uri.path().ends_with(".json");
        let conditions = match (self.names_a_file && !may_be_masked, several_ranges, head.method.is_safe()) {
            (true, false, _) => &[][..],
            // On a write, the other two guard against overwriting.
            (true, true, _) | (false, _, false) => &CONDITIONS[..3],
            (false, _, true) if is_for_asset(head) => &CONDITIONS[..3],
            (false, _, true) => &CONDITIONS[..],
        };
        let condition = self.revalidation.as_ref().map(|revalidation| revalidation.condition.clone());
        let conditions = if condition.is_some() { &CONDITIONS[..] } else { conditions };
        let is_dropped = |name: &&HeaderName| {
            headers.contains_key(*name) && condition.as_ref().is_none_or(|(own, _)| own != *name)
        };
        changes.extend(conditions.iter().filter(is_dropped).map(|name| (name.clone(), None)));
        changes.extend(condition.map(|(name, validator)| (name, Some(validator))));

        let is_readable = |coding: &str| Coding::from_header(coding.as_bytes()).is_some();
        // Without the header, any coding would be acceptable.
        let codings =
            match self.asks_uncompressed && !self.names_a_file || !headers.contains_key(ACCEPT_ENCODING) {
                true => Some(const { HeaderValue::from_static("identity") }),
                false => without(headers, ACCEPT_ENCODING, |coding| !is_readable(coding), "identity;q=0.1"),
            };
        changes.extend(codings.map(|codings| (ACCEPT_ENCODING, Some(codings))));

        let is_text = |kind: &str| {
            ["text/markdown", "text/x-markdown", "text/plain"]
                .iter()
                .any(|text| kind.eq_ignore_ascii_case(text))
        };
        let kinds = match (self.withholds, self.format) {
            (true, _) => without(headers, ACCEPT, is_text, "text/html;q=0.9, */*;q=0.8"),
            (false, PageFormat::Markdown) => {
                Some(HeaderValue::from_static("text/markdown, text/html;q=0.9, */*;q=0.8"))
            }
            (false, PageFormat::Html) => None,
        };
        changes.extend(kinds.map(|kinds| (ACCEPT, Some(kinds))));
        changes
    }

    pub fn options<'a>(&'a self, page: &'a OriginPage) -> RewriteOptions<'a> {
        RewriteOptions {
            url: &self.url,
            content_type: page.content_type.to_str().unwrap_or("text/html"),
            coding: page.coding,
            wanted: self.wanted,
            format: self.format,
            withhold: if self.is_for_agent() {
                Withhold::Denied { spent: &self.spent }
            } else {
                Withhold::Nothing
            },
        }
    }

    /// Turns the origin's headers into those of the `copy`, which is `None` while its length is unknown.
    pub fn describe(&self, headers: &mut HeaderMap, copy: Option<&AgentCopy>) {
        // What a meter lets through changes while the page does not.
        let is_metered =
            !self.spent.is_empty() || copy.map_or(self.may_be_metered, |copy| !copy.narrow_reads.is_empty());
        let tag = self.variant.filter(|_| !is_metered).and_then(|variant| variant.tag(headers));
        let stale = |name: &&HeaderName| {
            describes_the_original(name) || self.is_for_agent() && instructs_shared_caches(name)
        };
        let stale: SmallVec<[HeaderName; 8]> = headers.keys().filter(stale).cloned().collect();
        stale.into_iter().for_each(|name| drop(headers.remove(name)));

        headers.extend(tag.map(|tag| (ETAG, tag)));
        if let Some(copy) = copy {
            headers.insert(CONTENT_LENGTH, copy.body.len().into());
        }
        if let Some(coding) = self.wanted.name() {
            headers.insert(CONTENT_ENCODING, HeaderValue::from_static(coding));
        }
        if self.format == PageFormat::Markdown {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/markdown; charset=utf-8"));
            let tokens = copy.and_then(|copy| copy.tokens);
            headers
                .extend(tokens.map(|tokens| (HeaderName::from_static("x-markdown-tokens"), tokens.into())));
        }
        if let Some(guard) = &self.guard {
            guard.admit_to_page(headers, self.url.split('/').nth(2).unwrap_or_default());
        }
        if let Some(link) = &self.link {
            headers.append(LINK, link.clone());
        }
        if !self.is_for_agent() {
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

    /// Turns the origin's 304 into one for the copy that the agent holds.
    pub fn describe_unchanged(&self, headers: &mut HeaderMap) {
        self.describe(headers, None);
        headers.remove(CONTENT_ENCODING);
        headers.remove(CONTENT_TYPE);
        headers.extend(self.revalidation.as_ref().map(|revalidation| (ETAG, revalidation.tag.clone())));
    }
}

/// Anything else is passed on as it comes, so the origin had better compress it.
fn may_ask_for_page(head: &Parts) -> bool {
    let admits_page = |kinds: &str| {
        ["html", "markdown"].iter().any(|kind| kinds.contains(kind)) || kinds.starts_with("*/*")
    };
    head.method == Method::GET
        && head.headers.get(ACCEPT).is_none_or(|kinds| kinds.to_str().is_ok_and(admits_page))
}

fn amends_robots_txt(arrival: &Arrival<'_>, head: &Parts) -> bool {
    arrival.site.config.robots.is_some() && asks_for_robots_txt(head)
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
