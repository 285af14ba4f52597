//! OAuth's own errors, which differ from CAP's.

use bytes::Bytes;
use http::Response;
use serde_json::json;

use crate::concierge::problem::Problem;
use crate::concierge::wire;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OAuthError {
    /// One of OAuth's codes, and what it means here.
    Rejected(&'static str, &'static str),
    /// A limit was reached, or the database is down.
    Temporary(Problem),
}

impl OAuthError {
    pub fn code(self) -> &'static str {
        match self {
            Self::Rejected(code, _) => code,
            Self::Temporary(_) => "temporarily_unavailable",
        }
    }

    pub fn problem(self) -> Problem {
        match self {
            Self::Rejected(_, description) => Problem::Invalid(description),
            Self::Temporary(problem) => problem,
        }
    }

    pub fn response(self) -> Response<Bytes> {
        let problem = self.problem();
        let status = problem.status_and_code().0;
        let mut response =
            wire::json(status, &json!({ "error": self.code(), "error_description": problem.to_string() }));
        response.headers_mut().extend(wire::problem_header(problem));
        response
    }
}

impl From<Problem> for OAuthError {
    fn from(problem: Problem) -> Self {
        Self::Temporary(problem)
    }
}

impl From<sqlx::Error> for OAuthError {
    fn from(cause: sqlx::Error) -> Self {
        Self::Temporary(cause.into())
    }
}
