//! Reading a live site: politely, within bounds, and without changing anything on it.

mod client;
mod crawl;
mod files;
mod form;
mod link;
mod page;
mod route;

pub use client::{Client, ClientSettings, Fetched, Visitor, is_this_machine, parse_address};
pub use crawl::{Crawl, CrawlSettings, Visit};
pub use files::{Found, discover};
pub use form::{Form, FormIdentity, Purpose};
pub use link::looks_like_action;
pub use page::{Page, decision_for};
pub use route::{Example, Route};
