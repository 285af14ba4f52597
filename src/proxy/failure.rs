//! The ways a request can fail, and what the visitor is told of each.

use bytes::Bytes;
use http::{Response, StatusCode};
use pingora::ErrorType;

use crate::gate::Refusal;
use crate::pipeline::{Site, failure_response};
use crate::telemetry::OriginFailure;

#[derive(Debug)]
pub enum Failure {
    /// Nobody is left to tell.
    ClientGone,
    ClientStalled,
    BadRequest(&'static str),
    HeadTooLarge,
    UnsupportedMethod,
    UnsupportedTransferCoding,
    UnknownHost,
    /// The memory for held bodies and pages stayed taken.
    Busy,
    Origin(OriginFault, String),
    Refused(Box<Refusal>),
}

impl Failure {
    pub fn origin(fault: OriginFault, cause: impl ToString) -> Self {
        Self::Origin(fault, cause.to_string())
    }

    /// Of a read from the client or a write to it.
    #[expect(clippy::boxed_local, reason = "Pingora boxes its errors")]
    pub fn of_client(error: Box<pingora::Error>) -> Self {
        match error.etype {
            ErrorType::Custom(_) => Self::BadRequest("The chunked body is malformed."),
            _ => Self::ClientGone,
        }
    }

    /// Whether what follows on the connection can no longer be trusted to be a request.
    pub fn ends_connection(&self) -> bool {
        matches!(
            self,
            Self::ClientStalled
                | Self::BadRequest(_)
                | Self::UnsupportedMethod
                | Self::UnsupportedTransferCoding
        )
    }

    /// Whether the origin cannot have seen the request.
    pub fn left_request_unsent(&self) -> bool {
        matches!(self, Self::Origin(OriginFault::Unreachable | OriginFault::ConnectTimeout, _))
    }

    /// Logs and counts what is the origin's doing.
    pub fn record(&self, site: &Site) {
        let Self::Origin(fault, cause) = self else { return };
        let (kind, what) = match fault {
            OriginFault::Unreachable => (Some(OriginFailure::Connect), "cannot connect to the origin"),
            OriginFault::ConnectTimeout | OriginFault::Timeout => {
                (Some(OriginFailure::Timeout), "the origin timed out")
            }
            OriginFault::Broken => {
                (Some(OriginFailure::Response), "the origin's response broke off or is invalid")
            }
            OriginFault::Unrewritable => (None, "cannot rewrite a page"),
        };
        if let Some(kind) = kind {
            site.telemetry.origin_failed(kind);
        }
        tracing::warn!(site = site.config.name, cause, "{what}");
    }

    /// What the visitor is told, which never names an internal address.
    pub fn response(&self) -> Option<Response<Bytes>> {
        let (status, explanation) = match self {
            Self::ClientGone | Self::Refused(_) => return None,
            Self::ClientStalled => (StatusCode::REQUEST_TIMEOUT, "The request did not arrive in time."),
            Self::BadRequest(why) => (StatusCode::BAD_REQUEST, *why),
            Self::HeadTooLarge => {
                (StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, "The request's head is too large.")
            }
            Self::UnsupportedMethod => (StatusCode::METHOD_NOT_ALLOWED, "CONNECT is not supported."),
            Self::UnsupportedTransferCoding => {
                (StatusCode::NOT_IMPLEMENTED, "The only supported transfer coding is chunked.")
            }
            Self::UnknownHost => (StatusCode::MISDIRECTED_REQUEST, "No site is configured for this host."),
            Self::Busy => (StatusCode::SERVICE_UNAVAILABLE, "Too many agent requests are under way."),
            Self::Origin(OriginFault::Unreachable, _) => {
                (StatusCode::BAD_GATEWAY, "The proxy could not connect to the site's origin server.")
            }
            Self::Origin(OriginFault::ConnectTimeout | OriginFault::Timeout, _) => {
                (StatusCode::GATEWAY_TIMEOUT, "The site's origin server timed out.")
            }
            Self::Origin(OriginFault::Broken, _) => {
                (StatusCode::BAD_GATEWAY, "The site's origin server broke off, or sent an invalid response.")
            }
            Self::Origin(OriginFault::Unrewritable, _) => (
                StatusCode::BAD_GATEWAY,
                "The site's origin server sent a page that the policy cannot be applied to.",
            ),
        };
        Some(failure_response(status, explanation))
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal.into())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OriginFault {
    Unreachable,
    ConnectTimeout,
    Timeout,
    Broken,
    Unrewritable,
}
