//! How a refusal looks on the wire: RFC 9457 JSON, or a page for those who prefer one.

use std::borrow::Cow;
use std::sync::LazyLock;
use std::time::Duration;

use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_TYPE, LINK, RETRY_AFTER};
use http::request::Parts;
use http::{HeaderName, HeaderValue, Response, StatusCode};
use serde::Serialize;

use super::Arrival;
use super::resend::Resend;
use crate::approval::{self, Approver};
use crate::config::Backend;
use crate::gate::{Reason, Refusal};
use crate::html::{self, Templates};
use crate::identity::{ACCEPT_SIGNATURE, Trust, prefers_html};
use crate::policy::{Api, Guideline, Verb, WELL_KNOWN_PATH};
use crate::telemetry::RequestId;

#[derive(Serialize)]
pub(super) struct RefusalProblem<'a> {
    title: &'static str,
    status: u16,
    detail: &'a str,
    reason: &'static str,
    verb: Verb,
    selector: Option<&'a str>,
    policy: Cow<'static, str>,
    request_id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_after: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    approval_url: Option<String>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    api: &'a [Api],
    #[serde(skip_serializing_if = "Option::is_none")]
    concierge: Option<Cow<'static, str>>,
    /// What a GraphQL client looks for.
    #[serde(skip_serializing_if = "Option::is_none")]
    errors: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    action_guidelines: &'a [Guideline],
}

impl<'a> RefusalProblem<'a> {
    /// In the form that the request prefers.
    pub fn respond(
        arrival: &Arrival<'_>,
        head: &Parts,
        body: &[u8],
        refusal: &Refusal,
        id: RequestId,
    ) -> Response<Bytes> {
        let (status, problem) = (refusal.reason.status(), RefusalProblem::new(arrival, refusal, &id));
        // nginx carries the problem in a header.
        let needs_json =
            matches!(arrival.site.config.backend, Backend::ForwardAuth(proxy) if proxy.is_nginx());
        let mut response = if prefers_html(&head.headers) && !needs_json {
            problem.page(status, head, body)
        } else {
            let mut body = Vec::with_capacity(512);
            // Strings and numbers always serialise.
            let _ = serde_json::to_writer(&mut body, &problem);
            body.push(b'\n');
            uncached(status, "application/problem+json", body.into())
        };
        let headers = response.headers_mut();
        let approval_url = problem.approval_url.as_deref();
        crate::guard::announce_refusal(
            &head.headers,
            headers,
            problem.detail,
            problem.retry_after,
            approval_url,
        );
        if let Some(seconds) = problem.retry_after {
            headers.insert(RETRY_AFTER, seconds.into());
        }
        if let Some(link) = &arrival.policy.compiled.link {
            headers.insert(LINK, link.clone());
        }
        if arrival.visitor.agent().is_some_and(|agent| agent.trust != Trust::Verified) {
            headers.insert(const { HeaderName::from_static("accept-signature") }, ACCEPT_SIGNATURE);
        }
        headers.extend(refusal.quotas.iter().flat_map(|quotas| quotas.headers()));
        response
    }

    fn page(&self, status: StatusCode, head: &Parts, body: &[u8]) -> Response<Bytes> {
        #[derive(Serialize)]
        struct RefusalPage<'p> {
            #[serde(flatten)]
            problem: &'p RefusalProblem<'p>,
            resend: Option<Resend>,
        }
        let resend = self.approval_url.as_ref().and_then(|_| Resend::of(head, body));
        let mut page = PAGE.respond(status, "refusal.html", RefusalPage { problem: self, resend });
        if self.approval_url.is_some() {
            html::allow_script(&mut page, RESEND_SCRIPT);
        }
        page
    }

    pub fn new(arrival: &'a Arrival<'_>, refusal: &'a Refusal, id: &'a RequestId) -> Self {
        let (site, policy) = (&arrival.site.config, &arrival.policy.compiled.policy);
        let status = refusal.reason.status();
        let url = |path: &'static str| {
            site.public_url.as_ref().map_or(path.into(), |base| [base, path].concat().into())
        };
        // Rounded up, so that an agent that waits this long is let in.
        let seconds = |wait: Duration| wait.as_secs().saturating_add((wait.subsec_nanos() > 0).into()).max(1);
        Self {
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            detail: refusal.detail.as_deref().unwrap_or(explanation(refusal.reason, site.approver)),
            reason: refusal.reason.name(),
            verb: refusal.verb,
            selector: refusal.rule.map(|rule| policy[rule].selector.text()),
            policy: url(WELL_KNOWN_PATH),
            request_id: id.as_str(),
            retry_after: refusal.retry_after.map(seconds),
            approval_url: refusal.approval.as_ref().map(|id| approval::url(&arrival.base_url(), id)),
            api: &policy.api,
            errors: refusal.wants_graphql_text.then(|| {
                let extensions = serde_json::json!({ "code": "PERSISTED_QUERY_NOT_SUPPORTED" });
                serde_json::json!([{ "message": "PersistedQueryNotSupported", "extensions": extensions }])
            }),
            concierge: site.concierge.as_ref().map(|_| url("/agent.txt")),
            action_guidelines: &policy.guidelines,
        }
    }
}

/// For a request that failed, whoever sent it.
pub fn failure_response(status: StatusCode, explanation: &str) -> Response<Bytes> {
    uncached(status, "text/plain; charset=utf-8", format!("{status}\n{explanation}\n").into())
}

fn uncached(status: StatusCode, content_type: &'static str, body: Bytes) -> Response<Bytes> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.reserve(USUAL_HEADERS);
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    headers.insert(CACHE_CONTROL, const { HeaderValue::from_static("no-store") });
    response
}

fn explanation(reason: Reason, approver: Approver) -> &'static str {
    match (reason, approver) {
        (Reason::Denied, _) => "This site's policy does not let agents do this.",
        (Reason::Impostor, _) => "This request is not from the agent that it names.",
        (Reason::OutsideWindow, _) => "Agents may do this only at other hours.",
        (Reason::RateLimited, _) => "This agent has reached the rate that the policy allows.",
        (Reason::TooConcurrent, _) => "This agent has as many such requests under way as the policy allows.",
        (Reason::ApprovalRequired, Approver::Visitor) => {
            "A person must approve this. Have them open the approval URL, then send the same request again."
        }
        (Reason::ApprovalRequired, Approver::Operator) => {
            "The site's operator must approve this. Send the same request again once they have."
        }
        (Reason::PageRequired, _) => "Load the page that holds this form first, then submit it.",
        (Reason::PrefetchDeclined, _) => "Prefetches are declined, so that they do not use up the limit.",
        (Reason::Overloaded, _) => "This site is busy, and serves people first. Try again later.",
        (Reason::BodyTooLarge, _) => {
            "This body must be checked against the policy, and is too large for that."
        }
        (Reason::BodyUnreadable, _) => "This body must be checked against the policy, and cannot be read.",
    }
}

static PAGE: LazyLock<Templates> = LazyLock::new(|| {
    Templates::new(&[("refusal.html", include_str!("refusal.html")), ("resend.js", RESEND_SCRIPT)])
});
const RESEND_SCRIPT: &str = include_str!("resend.js");

/// With those that the connection adds.
const USUAL_HEADERS: usize = 10;
