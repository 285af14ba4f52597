//! Judging a site from outside the request path: its files, its pages and its logs.

pub mod access_log;
mod check;
pub mod explain;
mod init;
mod scan;
mod site;
mod words;

pub use check::Checker;
pub use init::{InitSettings, init};
pub use scan::{Scan, ScanSettings};
pub use site::{ClientSettings, CrawlSettings, block_on, parse_address, shortest_snippet};
pub use words::printable;
