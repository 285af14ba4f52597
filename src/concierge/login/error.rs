//! OAuth's own errors, which differ from CAP's.

use bytes::Bytes;
use http::Response;
use serde_json::json;

use crate::concierge::error::ConciergeError;
use crate::concierge::wire;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OAuthError {
    /// One of OAuth's codes, and what it means here.
    Rejected(&'static str, &'static str),
    /// A limit was reached, or the database is down.
    Temporary(ConciergeError),
}

impl OAuthError {
    pub fn code(self) -> &'static str {
        match self {
            Self::Rejected(code, _) => code,
            Self::Temporary(_) => "temporarily_unavailable",
        }
    }

    pub fn general(self) -> ConciergeError {
        match self {
            Self::Rejected(_, description) => ConciergeError::Invalid(description),
            Self::Temporary(error) => error,
        }
    }

    pub fn response(self) -> Response<Bytes> {
        let error = self.general();
        let status = error.status_and_code().0;
        let mut response =
            wire::json(status, &json!({ "error": self.code(), "error_description": error.to_string() }));
        response.headers_mut().extend(wire::error_header(error));
        response
    }
}

impl From<ConciergeError> for OAuthError {
    fn from(error: ConciergeError) -> Self {
        Self::Temporary(error)
    }
}

impl From<sqlx::Error> for OAuthError {
    fn from(cause: sqlx::Error) -> Self {
        Self::Temporary(cause.into())
    }
}
