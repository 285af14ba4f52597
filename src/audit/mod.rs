//! Crawling and judging a site.
