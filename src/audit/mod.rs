//! Crawling and judging a site.

pub mod access_log;
