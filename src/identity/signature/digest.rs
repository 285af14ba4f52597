//! `Content-Digest` (RFC 9530), the only way a signature reaches a request's body.

use http::HeaderMap;
use ring::digest::{SHA256, SHA512, digest};
use sfv::{Dictionary, ListEntry, Parser};

/// Whether a signature on the request covers its `Content-Digest`.
pub fn signs_body(headers: &HeaderMap) -> bool {
    let mut inputs = headers.get_all("signature-input").iter();
    inputs.any(|line| memchr::memmem::find(line.as_bytes(), b"\"content-digest\"").is_some())
}

/// Whether `Content-Digest` has a SHA-256 or SHA-512 digest, and `body` has each. The others are forgeable.
pub fn body_matches_digest(headers: &HeaderMap, body: &[u8]) -> bool {
    let algorithms = [("sha-256", &SHA256), ("sha-512", &SHA512)];
    let lines: Vec<_> = headers.get_all("content-digest").iter().map(|line| line.as_bytes()).collect();
    let Ok(digests) = Parser::new(&lines.join(&b',')).parse::<Dictionary>() else { return false };
    let is_checkable = algorithms.iter().any(|(name, _)| digests.contains_key(*name));
    is_checkable
        && algorithms.into_iter().all(|(name, algorithm)| match digests.get(name) {
            Some(ListEntry::Item(item)) => {
                item.bare_item.as_byte_sequence() == Some(digest(algorithm, body).as_ref())
            }
            Some(ListEntry::InnerList(_)) => false,
            None => true,
        })
}
