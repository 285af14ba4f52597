//! Everything doorward fetches for itself: address feeds, key directories and DNS.
//!
//! It all happens in the background, on demand, and fills the [`Evidence`](crate::identity::Evidence)
//! that requests read.

mod client;
mod dns;
mod download;
mod fetcher;
mod saved;

pub(crate) use client::read_body;
pub use client::{http_client, plain_http_client};
pub(crate) use dns::{DnsServer, text_records};
pub(crate) use fetcher::{FetchSettings, Fetcher};
pub(crate) use saved::restore_saved_feeds;
