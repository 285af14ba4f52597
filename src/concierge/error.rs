//! Why a request was not carried out. A question that was taken but not answered is a failed message instead.

use std::time::Duration;

use http::StatusCode;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum ConciergeError {
    #[error("{0}")]
    Invalid(&'static str),
    #[error("Send the header CAP-Version: 1.0.")]
    Version,
    #[error("The token is invalid, expired or revoked.")]
    Unauthorized,
    #[error("That needs a login.")]
    LoginRequired,
    #[error("The token was issued to another caller.")]
    Forbidden,
    #[error("This address takes no requests from other sites' pages.")]
    CrossOrigin,
    #[error("{0}")]
    NotFound(&'static str),
    /// Holds the methods that are allowed.
    #[error("This address takes {0}.")]
    Method(&'static str),
    #[error("{0}")]
    Conflict(&'static str),
    #[error("Too many requests. Try again later.")]
    RateLimited(Duration),
    #[error("The concierge is not answering at the moment.")]
    Unavailable,
}

impl ConciergeError {
    pub fn status_and_code(self) -> (StatusCode, &'static str) {
        match self {
            Self::Invalid(_) => (StatusCode::BAD_REQUEST, "invalid_request"),
            Self::Version => (StatusCode::BAD_REQUEST, "version_not_supported"),
            Self::Unauthorized | Self::LoginRequired => (StatusCode::UNAUTHORIZED, "unauthorized"),
            Self::Forbidden | Self::CrossOrigin => (StatusCode::FORBIDDEN, "forbidden"),
            Self::NotFound(_) => (StatusCode::NOT_FOUND, "not_found"),
            Self::Method(_) => (StatusCode::METHOD_NOT_ALLOWED, "invalid_request"),
            Self::Conflict(_) => (StatusCode::CONFLICT, "conflict"),
            Self::RateLimited(_) => (StatusCode::TOO_MANY_REQUESTS, "rate_limited"),
            Self::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
        }
    }
}

impl From<sqlx::Error> for ConciergeError {
    fn from(cause: sqlx::Error) -> Self {
        tracing::warn!(%cause, "the concierge's database failed");
        Self::Unavailable
    }
}
