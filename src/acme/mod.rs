//! Certificates from an ACME authority such as Let's Encrypt: one for each host, renewed in good time.
//!
//! Replicas share certificates and challenges through [`Storage`]. One of them orders, and any can answer
//! the authority. Both are served from memory, so no visitor can cause a look-up.

mod certificate;
mod order;
mod renewal;
mod storage;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::RwLock;
use rustls::sign::CertifiedKey;
use serde::Deserialize;
use url::Url;

pub use certificate::expiry;
use certificate::{AcmeChallenge, IssuedCertificate};
pub use renewal::Renewal;
pub use storage::Storage;

/// The `[acme]` table.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AcmeSettings {
    pub email: Option<String>,
    pub directory: Url,
}

impl Default for AcmeSettings {
    fn default() -> Self {
        #[expect(clippy::expect_used, reason = "a constant")]
        let directory = instant_acme::LetsEncrypt::Production.url().parse().expect("a URL");
        Self { email: None, directory }
    }
}

/// What this process has of each host. It outlives reloads.
#[derive(Default)]
pub struct Certificates {
    issued: RwLock<HashMap<String, IssuedCertificate>>,
    challenges: RwLock<HashMap<String, AcmeChallenge>>,
    succeeded: AtomicU64,
    failed: AtomicU64,
}

impl Certificates {
    pub fn of(&self, host: &str) -> Option<Arc<CertifiedKey>> {
        self.issued.read().get(host).map(|issued| issued.key.clone())
    }

    /// For a handshake that offers [`TLS_ALPN_PROTOCOL`].
    pub fn tls_challenge(&self, host: &str) -> Option<Arc<CertifiedKey>> {
        self.challenges.read().get(host).map(|challenge| challenge.certificate.clone())
    }

    /// The body for a request of this path, if it is that of a pending challenge.
    pub fn http_challenge(&self, path: &str) -> Option<String> {
        let token = path.strip_prefix("/.well-known/acme-challenge/")?;
        let challenges = self.challenges.read();
        let mut answers = challenges.values().map(|challenge| &challenge.key_authorization);
        answers.find(|answer| answer.split_once('.').is_some_and(|(own, _)| own == token)).cloned()
    }

    /// How many orders have succeeded, and how many failed.
    pub fn orders(&self) -> (u64, u64) {
        (self.succeeded.load(Relaxed), self.failed.load(Relaxed))
    }
}

pub const TLS_ALPN_PROTOCOL: &[u8] = b"acme-tls/1";
