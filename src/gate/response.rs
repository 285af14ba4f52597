//! What only the response can tell: whether it is an asset, an attachment or a page.

use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use http::{HeaderMap, Method, StatusCode};
use jiff::Timestamp;

use super::asset::is_asset_type;
use super::evaluation::{PendingVerdict, decide_attachment};
use super::submission::ParsedRequest;
use super::{Gate, Pass, Reason, Refusal, Request};
use crate::action::Learned;
use crate::header::{content_length, essence, media_type};
use crate::page;
use crate::policy::Verb;

/// What becomes of a pass's charges once the response is known.
#[derive(Debug, Clone, PartialEq)]
pub enum Settlement {
    Keep,
    /// It was an asset after all.
    Refund,
    /// These charges and this approval are due as well, before the agent gets the response.
    Due(Box<Pass>),
}

impl Gate {
    /// Judges the head of the origin's response to a request that had `pass`.
    pub(crate) fn judge_response(
        &self,
        request: &Request<'_>,
        pass: &Pass,
        status: StatusCode,
        headers: &HeaderMap,
        learned: &Learned,
        now: Timestamp,
    ) -> Result<Settlement, Refusal> {
        let checks = &pass.checks;
        let attachment = is_attachment(headers);
        let is_options = request.head.method == Method::OPTIONS;
        // An origin that ignores the method answers these with the page at their URL.
        let may_read =
            (is_options || pass.unmatched_fields.is_some()) && !self.read_rules.page.modifiers.is_empty();
        let settled = checks.unless_asset.is_none() && !checks.html_only && pass.charges.is_empty();
        if pass.open || pass.ungoverned && !is_options || settled && !attachment && !may_read {
            return Ok(Settlement::Keep);
        }

        let asset = is_asset(status, headers, checks.unless_asset.is_some());
        let is_html =
            headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).is_some_and(page::is_html);
        if checks.html_only && status.is_success() && !(asset || is_html || status == StatusCode::NO_CONTENT)
        {
            let refusal = Refusal::new(Reason::Denied, Verb::ReadContent, self.read_rules.page.rule);
            return Err(refusal.detail("Only parts of HTML pages may be read, and this is not one."));
        }

        let mut due = match &checks.unless_asset {
            Some(verdict) if !asset => (**verdict).clone()?,
            _ => Pass::default(),
        };
        if attachment || may_read {
            let judged_as_download = checks.download && !(asset && checks.unless_asset.is_some());
            let has_page = is_html && status == StatusCode::OK && content_length(headers) != Some(0);
            let mut late = PendingVerdict::default();
            if attachment && status.is_success() && !judged_as_download {
                let download = decide_attachment(self, &learned.under(&self.interest), &request.target());
                late.add(&self.policy, Verb::DownloadFile, &download);
            }
            if may_read && has_page {
                late.add(&self.policy, Verb::ReadContent, &self.read_rules.page);
            }
            due.add_late(self.conclude_late(&late, request, now)?, pass);
        }
        Ok(if !due.charges.is_empty() || due.approval.is_some() {
            Settlement::Due(Box::new(due))
        } else if asset && checks.refundable && !attachment && !checks.download {
            Settlement::Refund
        } else {
            Settlement::Keep
        })
    }

    fn conclude_late(
        &self,
        late: &PendingVerdict,
        request: &Request<'_>,
        now: Timestamp,
    ) -> Result<Pass, Refusal> {
        let body = request.body.fields(&request.head.headers).unwrap_or_default();
        let methods = [request.head.method.clone()];
        late.conclude(self, &ParsedRequest { request, methods: &methods, body: &body, passwords: &[] }, now)
    }
}

impl Pass {
    /// Adds what the response showed to be due, less what the request has `paid`.
    fn add_late(&mut self, late: Self, paid: &Self) {
        self.verb = late.verb.or(self.verb);
        self.rules.extend(late.rules);
        for rule in late.charges {
            if !paid.charges.contains(&rule) && !self.charges.contains(&rule) {
                self.charges.push(rule);
            }
        }
        // One approval covers the whole request.
        self.approval = self.approval.take().or(late.approval).filter(|_| paid.approval.is_none());
    }
}

pub fn is_asset_response(headers: &HeaderMap) -> bool {
    let label = headers.get(CONTENT_TYPE).filter(|label| !label.as_bytes().starts_with(b"text/html"));
    label.is_some_and(|label| is_asset_type(&essence(label.as_bytes())))
}

/// A WebSocket or a feed of events.
pub fn is_open_stream(status: StatusCode, headers: &HeaderMap) -> bool {
    let label = headers.get(CONTENT_TYPE).and_then(|label| label.as_bytes().get(..EVENTS.len()));
    status == StatusCode::SWITCHING_PROTOCOLS || label.is_some_and(|label| label.eq_ignore_ascii_case(EVENTS))
}

/// Browsers save whatever has a disposition that they do not know.
fn is_attachment(headers: &HeaderMap) -> bool {
    headers.get_all(CONTENT_DISPOSITION).iter().any(|value| {
        let kind = essence(value.as_bytes());
        !(kind.is_empty() || kind == "inline" || kind.contains('='))
    })
}

fn is_asset(status: StatusCode, headers: &HeaderMap, has_asset_path: bool) -> bool {
    let declared = media_type(headers);
    // Servers often have no type for fonts, and none is sent with a 304.
    let untyped = declared == "application/octet-stream" || status == StatusCode::NOT_MODIFIED;
    is_asset_type(&declared) || untyped && has_asset_path
}

const EVENTS: &[u8] = b"text/event-stream";
