//! Why a request is turned away.

use std::borrow::Cow;
use std::time::Duration;

use http::StatusCode;

use crate::policy::{RuleId, Verb};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    pub reason: Reason,
    pub verb: Verb,
    /// `None` when `strict` or the operator's config decides.
    pub rule: Option<RuleId>,
    pub retry_after: Option<Duration>,
    /// A sentence for whoever reads the refusal, where the reason and rule do not say enough.
    pub detail: Option<Cow<'static, str>>,
}

impl Refusal {
    pub fn new(reason: Reason, verb: Verb, rule: Option<RuleId>) -> Self {
        Self { reason, verb, rule, retry_after: None, detail: None }
    }

    pub fn retry_after(self, wait: Duration) -> Self {
        Self { retry_after: Some(wait), ..self }
    }

    pub fn detail(self, detail: impl Into<Cow<'static, str>>) -> Self {
        Self { detail: Some(detail.into()), ..self }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reason {
    Denied,
    Impostor,
    OutsideWindow,
    RateLimited,
    TooConcurrent,
    ApprovalRequired,
    PageRequired,
    /// A body that must be judged is over the limit.
    BodyTooLarge,
    /// A body that must be judged is malformed or encoded.
    BodyUnreadable,
}

impl Reason {
    pub const EVERY: [Self; 9] = [
        Self::Denied,
        Self::Impostor,
        Self::OutsideWindow,
        Self::RateLimited,
        Self::TooConcurrent,
        Self::ApprovalRequired,
        Self::PageRequired,
        Self::BodyTooLarge,
        Self::BodyUnreadable,
    ];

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
        }
    }

    pub fn status(self) -> StatusCode {
        match self {
            Self::Denied | Self::Impostor | Self::OutsideWindow => StatusCode::FORBIDDEN,
            Self::RateLimited | Self::TooConcurrent => StatusCode::TOO_MANY_REQUESTS,
            Self::ApprovalRequired | Self::PageRequired => StatusCode::PRECONDITION_REQUIRED,
            Self::BodyTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::BodyUnreadable => StatusCode::BAD_REQUEST,
        }
    }
}
