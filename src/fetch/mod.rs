//! Everything doorward fetches for itself: address feeds, key directories and DNS.

mod client;

pub use client::http_client;
