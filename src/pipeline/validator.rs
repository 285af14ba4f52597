//! A copy's `ETag`. It holds the origin's own validator, beside a digest of all else that shaped the copy.
//!
//! So nothing is stored, any replica can honour it, and a person's validator is never mistaken for one.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use http::header::{ETAG, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED};
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::header::members;
use crate::page::Coding;

/// Stands for one way of making copies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CopyVariant(u64);

/// The condition to put to the origin for a visitor that holds the copy with this `tag`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Revalidation {
    pub tag: HeaderValue,
    pub condition: (HeaderName, HeaderValue),
}

impl CopyVariant {
    pub fn new(policy_digest: u64, markdown: bool, coding: Coding) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64_with_seed(&[markdown.into(), coding as u8], policy_digest))
    }

    /// For the copy of a response with these headers. Weak, since compression may differ between runs.
    pub fn tag(self, origin: &HeaderMap) -> Option<HeaderValue> {
        let by_tag = origin.get(ETAG).map(|tag| ('e', tag));
        let (kind, validator) = by_tag.or_else(|| origin.get(LAST_MODIFIED).map(|date| ('m', date)))?;
        let tag = || format!("{}{kind}{}\"", self.prefix(), BASE64.encode(validator)).try_into().ok();
        (validator.len() <= MAX_VALIDATOR_BYTES).then(tag)?
    }

    /// `None` unless the request names a copy of this variant.
    pub fn revalidation(self, request: &HeaderMap) -> Option<Revalidation> {
        request.get(IF_NONE_MATCH)?;
        let prefix = self.prefix();
        let tag = members(request, IF_NONE_MATCH).find(|tag| tag.starts_with(&prefix))?;
        let (kind, encoded) = tag.strip_prefix(&prefix)?.strip_suffix('"')?.split_at_checked(1)?;
        let name = if kind == "e" { IF_NONE_MATCH } else { IF_MODIFIED_SINCE };
        let validator = BASE64.decode(encoded).ok()?.try_into().ok()?;
        Some(Revalidation { tag: tag.try_into().ok()?, condition: (name, validator) })
    }

    fn prefix(self) -> String {
        format!("W/\"{:016x}", self.0)
    }
}

const MAX_VALIDATOR_BYTES: usize = 512;
