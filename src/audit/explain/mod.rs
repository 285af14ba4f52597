//! `doorward explain` and `doorward test`: requests judged as `serve` would judge them, with no network.

mod case;
mod contest;
mod element;
mod explanation;
mod suite;

pub use case::{DEFAULT_AGENT, RequestCase, parse_header, parse_method, parse_url};
pub use suite::Suite;
