//! The signed text that serves as puzzle, pass and ticket.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jiff::Timestamp;
use ring::digest::{SHA256, digest};

use super::keyring::SigningKey;

/// A pass keeps the id of its puzzle, so answering one puzzle again earns no second budget.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ChallengeToken {
    /// In Unix seconds.
    issued: u32,
    id: [u8; 12],
}

impl ChallengeToken {
    pub fn new(id: [u8; 12], now: Timestamp) -> Self {
        Self { issued: now.as_second().try_into().unwrap_or_default(), id }
    }

    /// `None` unless one of `keys` sealed it for this site and purpose, and it is still good.
    pub fn open(
        text: &[u8],
        keys: &[SigningKey],
        site: &str,
        purpose: TokenPurpose,
        now: Timestamp,
    ) -> Option<Self> {
        let bytes: [u8; 32] = BASE64_URL_SAFE_NO_PAD.decode(text).ok()?.try_into().ok()?;
        let (issued, rest) = bytes.split_first_chunk()?;
        let (id, tag) = rest.split_first_chunk()?;
        let token = Self { issued: u32::from_be_bytes(*issued), id: *id };
        // One comparison of whole numbers, whose time says nothing of where they differ.
        let tag = u128::from_le_bytes(tag.try_into().ok()?);
        let is_genuine = keys.iter().any(|key| token.tag(key, site, purpose) == tag);
        (is_genuine && (-CLOCK_SKEW_SECONDS..purpose.lifetime_seconds()).contains(&token.age(now)))
            .then_some(token)
    }

    pub fn seal(&self, key: &SigningKey, site: &str, purpose: TokenPurpose) -> String {
        let tag = self.tag(key, site, purpose).to_le_bytes();
        BASE64_URL_SAFE_NO_PAD.encode([&self.issued.to_be_bytes()[..], &self.id, &tag].concat())
    }

    /// In seconds.
    pub fn age(&self, now: Timestamp) -> i64 {
        now.as_second() - i64::from(self.issued)
    }

    pub fn renewed(&self, now: Timestamp) -> Self {
        Self::new(self.id, now)
    }

    /// Names its budget.
    pub fn account(&self) -> String {
        format!("pass {}", BASE64_URL_SAFE_NO_PAD.encode(self.id))
    }

    fn tag(&self, key: &SigningKey, site: &str, purpose: TokenPurpose) -> u128 {
        let mut hasher = blake3::Hasher::new_keyed(key);
        hasher.update(&[purpose as u8]).update(&self.issued.to_be_bytes()).update(&self.id);
        let mut tag = [0; 16];
        hasher.update(site.as_bytes()).finalize_xof().fill(&mut tag);
        u128::from_le_bytes(tag)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TokenPurpose {
    Puzzle,
    /// In a cookie.
    Pass,
    /// In a URL, for a browser that keeps no cookie.
    Ticket,
}

impl TokenPurpose {
    pub fn lifetime_seconds(self) -> i64 {
        match self {
            Self::Puzzle => 30 * 60,
            Self::Pass => 7 * 24 * 60 * 60,
            Self::Ticket => 2 * 60,
        }
    }
}

/// Whether the SHA-256 of the sealed puzzle followed by `nonce` begins with enough zero bits.
pub fn solves(puzzle: &str, nonce: &str) -> bool {
    let hash = digest(&SHA256, [puzzle, nonce].concat().as_bytes());
    hash.as_ref().first_chunk().is_some_and(|start| u32::from_be_bytes(*start).leading_zeros() >= ZERO_BITS)
}

/// 16,384 tries on average. More would cost an old phone seconds, and a native solver still nothing.
pub const ZERO_BITS: u32 = 14;
const CLOCK_SKEW_SECONDS: i64 = 5 * 60;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_opens_only_unaltered_in_time_and_for_its_key_site_and_purpose() {
        let at = |second: i64| Timestamp::from_second(1_800_000_000 + second).unwrap();
        let (token, keys) = (ChallengeToken::new([7; 12], at(0)), [[1; 32], [2; 32]]);
        let sealed = token.seal(&keys[1], "shop", TokenPurpose::Ticket);
        let open = |text: &[u8], keys, site, purpose, second| {
            ChallengeToken::open(text, keys, site, purpose, at(second))
        };
        let text = sealed.as_bytes();
        assert_eq!(open(text, &keys, "shop", TokenPurpose::Ticket, 119), Some(token));
        assert_eq!(open(text, &keys, "shop", TokenPurpose::Ticket, 120), None);
        assert_eq!(open(text, &keys, "shop", TokenPurpose::Ticket, -3600), None);
        assert_eq!(open(text, &keys, "shop", TokenPurpose::Pass, 0), None);
        assert_eq!(open(text, &keys, "blog", TokenPurpose::Ticket, 0), None);
        assert_eq!(open(text, &keys[..1], "shop", TokenPurpose::Ticket, 0), None);
        for at in 0..text.len() {
            let mut altered = text.to_vec();
            altered[at] = if altered[at] == b'A' { b'B' } else { b'A' };
            for faulty in [&altered, &text[..at]] {
                assert_eq!(
                    ChallengeToken::open(
                        faulty,
                        &keys,
                        "shop",
                        TokenPurpose::Ticket,
                        Timestamp::from_second(1_800_000_000).unwrap()
                    ),
                    None
                );
            }
        }
    }
}
