//! Reading an origin's HTTP/1 response as leniently as browsers do.
//!
//! Leniency is safe in this direction: the visitor gets a head and a framing that doorward wrote anew,
//! and a connection is used again only after a response whose end was beyond doubt.

mod body;
mod head;

pub use body::BodyDecoder;
pub use head::{HeadSearch, ResponseHead};

/// Why some bytes are no response.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(&'static str);

#[cfg(test)]
mod tests;
