//! Why a request is turned away.

use std::borrow::Cow;
use std::time::Duration;

use http::StatusCode;

use crate::limit::{Exceeded, Excess, Quotas};
use crate::policy::{RuleId, Verb};

/// The verdict on a request that may not go on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    pub(crate) reason: Reason,
    pub(crate) verb: Verb,
    /// `None` when `strict` or the operator's config decides.
    pub(crate) rule: Option<RuleId>,
    pub(crate) retry_after: Option<Duration>,
    /// A sentence for whoever reads the refusal, where the reason and rule do not say enough.
    pub(crate) detail: Option<Cow<'static, str>>,
    /// Where the agent stands against the budgets that turned it away.
    pub(crate) quotas: Option<Box<Quotas>>,
    /// The id of the approval that would let the same request through.
    pub approval: Option<Box<str>>,
    /// The field names of a write that nothing accounts for.
    pub(crate) unmatched_fields: Option<Box<[String]>>,
    /// It named a GraphQL query by its hash alone, and would be judged by the query's text.
    pub(crate) wants_graphql_text: bool,
}

impl Refusal {
    /// One with no wait and no detail.
    pub fn new(reason: Reason, verb: Verb, rule: Option<RuleId>) -> Self {
        Self {
            reason,
            verb,
            rule,
            retry_after: None,
            detail: None,
            quotas: None,
            approval: None,
            unmatched_fields: None,
            wants_graphql_text: false,
        }
    }

    pub(crate) fn retry_after(self, wait: Duration) -> Self {
        Self { retry_after: Some(wait), ..self }
    }

    pub(crate) fn detail(self, detail: impl Into<Cow<'static, str>>) -> Self {
        Self { detail: Some(detail.into()), ..self }
    }
}

impl From<Exceeded> for Refusal {
    fn from(exceeded: Exceeded) -> Self {
        let (reason, detail) = match exceeded.excess {
            Excess::Rate => (Reason::RateLimited, None),
            Excess::Concurrency => (Reason::TooConcurrent, None),
            Excess::Accounts => (Reason::RateLimited, Some("Too many agents are visiting at once.".into())),
        };
        let refusal = Self::new(reason, exceeded.verb, Some(exceeded.rule)).retry_after(exceeded.retry_after);
        Self { detail, quotas: Some(exceeded.quotas.into()), ..refusal }
    }
}

/// The kind of a refusal, which sets its status.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reason {
    /// A rule, `strict` or the operator forbids it.
    Denied,
    /// The agent's name is disproven, and the operator refuses such agents.
    Impostor,
    /// A `time_window` is closed.
    OutsideWindow,
    /// A `rate_limit` or a ceiling is spent.
    RateLimited,
    /// A `burst` is full.
    TooConcurrent,
    /// A person must approve it first.
    ApprovalRequired,
    /// The form cannot be judged until its page has been loaded.
    PageRequired,
    /// A body that must be judged is over the limit.
    BodyTooLarge,
    /// A body that must be judged is malformed or encoded.
    BodyUnreadable,
    /// A prefetch would use up a limit. Nobody asked for the page, so this counts as no refusal.
    PrefetchDeclined,
    /// The origin is short of capacity, and the request has waited long enough.
    Overloaded,
}

impl Reason {
    /// As refusals, logs and metrics write it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Denied => "denied",
            Self::Impostor => "impostor",
            Self::OutsideWindow => "outside_window",
            Self::RateLimited => "rate_limited",
            Self::TooConcurrent => "too_concurrent",
            Self::ApprovalRequired => "approval_required",
            Self::PageRequired => "page_required",
            Self::BodyTooLarge => "body_too_large",
            Self::BodyUnreadable => "body_unreadable",
            Self::PrefetchDeclined => "prefetch_declined",
            Self::Overloaded => "overloaded",
        }
    }

    /// The status that it is sent with.
    pub fn status(self) -> StatusCode {
        match self {
            Self::Denied | Self::Impostor | Self::OutsideWindow => StatusCode::FORBIDDEN,
            Self::RateLimited | Self::TooConcurrent | Self::PrefetchDeclined => StatusCode::TOO_MANY_REQUESTS,
            Self::Overloaded => StatusCode::SERVICE_UNAVAILABLE,
            Self::ApprovalRequired | Self::PageRequired => StatusCode::PRECONDITION_REQUIRED,
            Self::BodyTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::BodyUnreadable => StatusCode::BAD_REQUEST,
        }
    }
}
