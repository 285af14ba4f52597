//! Judging a site from outside the request path: its files, its pages and its logs.

pub mod access_log;
mod check;
mod init;
mod scan;
mod site;
mod words;

pub use check::Checker;
pub use init::{InitSettings, init};
pub use scan::{Scan, ScanSettings};
pub use site::{ClientSettings, CrawlSettings, Page, parse_address};
use words::counted;
pub use words::printable;

/// For a command that runs once, and so brings its own runtime.
pub fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}
