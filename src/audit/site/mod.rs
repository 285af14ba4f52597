//! Reading a live site: politely, within bounds, and without changing anything on it.

mod address;
mod client;
mod crawl;
mod fetched;
mod files;
mod form;
mod link;
mod page;
mod purpose;
mod route;
mod unlinked;

pub use address::{is_this_machine, moved_to, parse_address};
pub use client::{ClientSettings, SiteClient, Visitor};
pub use crawl::{Crawl, CrawlSettings, Visit};
pub use fetched::Fetched;
pub use files::{Found, discover};
pub use form::{Form, FormIdentity};
pub use link::looks_like_action;
pub use page::Page;
pub use purpose::Purpose;
pub use route::{Example, Route};
