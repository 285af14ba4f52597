//! Web Bot Auth: the profile of RFC 9421 that agents sign their requests with.
//!
//! A key counts only for the directory it came from, and only listed signers have a directory, so a
//! visitor can neither bring its own key nor make doorward fetch a URL.

mod base;
mod claim;
mod digest;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use http::{HeaderName, HeaderValue};
use jiff::Timestamp;
use quick_cache::sync::Cache;
use sfv::{Dictionary, InnerList, ListEntry};

pub use base::SignedRequest;
pub use digest::{body_matches_digest, signs_body};

use self::claim::SignerClaim;
use super::agent::Trust;
use super::catalogue::ListedSigner;
use super::evidence::{Evidence, Feed, FeedKind};
use super::keys::{KeySet, PublicKey};
use super::ranges::is_private;
use super::settings::SettingsError;
use crate::diagnostic::Source;

/// The `Accept-Signature` value that invites an unverified agent to sign its requests.
pub const ACCEPT_SIGNATURE: HeaderValue = HeaderValue::from_static(
    r#"sig1=("@authority" "signature-agent";key="sig1");created;expires;tag="web-bot-auth""#,
);

pub static SIGNATURE_AGENT: HeaderName = HeaderName::from_static("signature-agent");

pub struct Verifier {
    by_directory: HashMap<String, Signer>,
    /// The outcome of the mathematics alone, under a hash of key, base and signature. Whatever a
    /// signature covers is in the base, and time and keys are checked afresh on every request.
    outcomes: Cache<[u8; 32], bool>,
}

impl Verifier {
    pub(super) fn new(
        signers: &[ListedSigner],
        base: &Path,
        evidence: &Evidence,
    ) -> Result<Self, SettingsError> {
        let by_directory = signers.iter().enumerate().map(|(index, listed)| {
            let keys = KeySource::new(listed, base, evidence)
                .map_err(|cause| SettingsError::new("signer", &listed.settings.name.0, cause))?;
            let signer = Signer { index, keys, max_lifetime: listed.settings.max_lifetime };
            Ok((listed.directory.to_string(), signer))
        });
        Ok(Self {
            by_directory: by_directory.collect::<Result<_, _>>()?,
            outcomes: Cache::new(MAX_REMEMBERED),
        })
    }

    /// The listed signer that the request names, and what its signatures show. One good one is enough.
    pub fn check(&self, message: &SignedRequest, now: Timestamp) -> Option<SignatureVerdict> {
        let claims = SignerClaim::parse_all(&message.field(SIGNATURE_AGENT.as_str())?);
        let mut best: Option<SignatureVerdict> = None;
        for claim in &claims {
            let Some(signer) = self.by_directory.get(claim.directory.as_str()) else { continue };
            let judge = |keys: &KeySet| self.judge(message, claim, signer, keys, now);
            let trust = match &signer.keys {
                KeySource::File(keys) => judge(keys),
                KeySource::Directory(feed) => {
                    feed.read(|copy| copy.keys().map(judge)).unwrap_or(Trust::Claimed)
                }
            };
            if trust == Trust::Verified {
                return Some(SignatureVerdict { signer: signer.index, trust });
            }
            best.get_or_insert(SignatureVerdict { signer: signer.index, trust });
        }
        best
    }

    fn judge(
        &self,
        message: &SignedRequest,
        claim: &SignerClaim,
        signer: &Signer,
        keys: &KeySet,
        now: Timestamp,
    ) -> Trust {
        let (Some(inputs), Some(signatures)) = (message.field("signature-input"), message.field("signature"))
        else {
            return Trust::Claimed;
        };
        let parse = |field: &str| sfv::Parser::new(field).parse::<Dictionary>();
        let (Ok(inputs), Ok(signatures)) = (parse(&inputs), parse(&signatures)) else {
            return Trust::Impostor;
        };

        let ours = inputs.iter().filter_map(|(label, input)| match input {
            ListEntry::InnerList(input) if text(input, "tag") == Some("web-bot-auth") => Some((label, input)),
            _ => None,
        });
        let mut trust = Trust::Claimed;
        for (label, input) in ours.take(MAX_SIGNATURES) {
            if !claim.is_covered_by(label.as_str(), input) {
                continue;
            }
            let Some(key) = text(input, "keyid").and_then(|id| keys.find(id, now)) else {
                // The signer may have rotated its keys since the last fetch.
                signer.keys.doubt();
                continue;
            };
            let signature = match signatures.get(label) {
                Some(ListEntry::Item(item)) => item.bare_item.as_byte_sequence(),
                _ => None,
            };
            if fits_profile(input, key, signer.max_lifetime, now)
                && let (Some(base), Some(signature)) = (message.signature_base(input), signature)
                && self.verifies(key, &base, signature)
            {
                return Trust::Verified;
            }
            trust = Trust::Impostor;
        }
        trust
    }

    fn verifies(&self, key: &PublicKey, base: &str, signature: &[u8]) -> bool {
        let mut hasher = blake3::Hasher::new();
        hasher.update(key.thumbprint().as_bytes()).update(&base.len().to_le_bytes());
        let digest = hasher.update(base.as_bytes()).update(signature).finalize().into();
        self.outcomes.get::<[u8; 32]>(&digest).unwrap_or_else(|| {
            let outcome = key.verifies(base, signature);
            self.outcomes.insert(digest, outcome);
            outcome
        })
    }
}

/// What a request's signatures show about the signer at this index of the catalogue.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SignatureVerdict {
    pub signer: usize,
    pub trust: Trust,
}

struct Signer {
    index: usize,
    keys: KeySource,
    max_lifetime: Option<Duration>,
}

enum KeySource {
    File(KeySet),
    Directory(Arc<Feed>),
}

impl KeySource {
    fn new(signer: &ListedSigner, base: &Path, evidence: &Evidence) -> Result<Self, String> {
        let Some(path) = &signer.settings.keys else {
            let url = &signer.directory;
            let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
            if url.scheme() != "https" && host != "localhost" && !host.parse().is_ok_and(is_private) {
                return Err("keys fetched over plain http prove nothing; use https or a `keys` file".into());
            }
            return Ok(Self::Directory(evidence.feed(FeedKind::Keys, url)));
        };
        let file = Source::read(&base.join(path)).map_err(|error| error.to_string())?;
        match KeySet::parse(&file.text) {
            Ok(keys) if keys.is_empty() => {
                Err(format!("{}: it holds no Ed25519, RSA or P-256 key for signatures", file.name))
            }
            parsed => parsed.map(Self::File).map_err(|cause| format!("{}: {cause}", file.name)),
        }
    }

    fn doubt(&self) {
        if let Self::Directory(feed) = self {
            feed.doubt();
        }
    }
}

/// Whether a signature is current, is tied to this site, and names the key's algorithm.
fn fits_profile(input: &InnerList, key: &PublicKey, max_lifetime: Option<Duration>, now: Timestamp) -> bool {
    let time = |name: &str| input.params.get(name)?.as_integer().map(i64::from);
    let (Some(created), Some(expires)) = (time("created"), time("expires")) else { return false };
    // The cap limits replay, which means nothing for a key that anyone can sign with.
    let max_lifetime = max_lifetime.unwrap_or(if key.is_test_key() { Duration::MAX } else { MAX_LIFETIME });
    let mut components = input.items.iter().filter_map(|item| item.bare_item.as_string());

    u64::try_from(expires - created).is_ok_and(|lifetime| lifetime <= max_lifetime.as_secs())
        && (created - CLOCK_SKEW_SECONDS..=expires).contains(&now.as_second())
        && components.any(|name| matches!(name.as_str(), "@authority" | "@target-uri"))
        && (!input.params.contains_key("alg") || text(input, "alg") == Some(key.algorithm()))
}

fn text<'a>(input: &'a InnerList, parameter: &str) -> Option<&'a str> {
    Some(input.params.get(parameter)?.as_string()?.as_str())
}

const MAX_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
/// How far a signer's clock may run ahead. An expired signature gets no grace.
const CLOCK_SKEW_SECONDS: i64 = 60;
/// Further `web-bot-auth` signatures on one request are ignored.
const MAX_SIGNATURES: usize = 3;
const MAX_REMEMBERED: usize = 16_384;
