//! Reading a live site: politely, within bounds, and without changing anything on it.

mod address;
mod client;
mod crawl;
mod fetched;
mod files;
mod form;
mod frontier;
mod input;
mod listings;
mod page;
mod purpose;
mod route;

pub use address::{is_this_machine, moved_to, parse_address};
pub use client::{AskAs, ClientSettings, NotFollowed, SiteClient, block_on};
pub use crawl::{Crawl, CrawlSettings};
pub use fetched::Fetched;
pub use files::{FoundFile, discover};
pub use form::{FormIdentity, ObservedForm};
pub use listings::text_at;
pub use page::ParsedPage;
pub use purpose::FormPurpose;
pub use route::{ExampleRequest, ProposedRoute, shortest_snippet};
