//! The cryptography behind every TLS connection, in or out.

use std::sync::{Arc, LazyLock};

use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;

/// Also makes it the process's default, which the HTTP, Redis and Postgres clients use.
pub fn provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "Pingora links ring, and a second provider would need aws-lc")]
    let provider = rustls::crypto::ring::default_provider();
    // Fails only when a provider is installed already.
    let _ = provider.clone().install_default();
    Arc::new(provider)
}

/// Unguessable bytes.
#[expect(clippy::expect_used, reason = "nothing can be kept secret on a system without randomness")]
pub fn random<const BYTES: usize>() -> [u8; BYTES] {
    ring::rand::generate(&ring::rand::SystemRandom::new()).expect("the system's randomness").expose()
}

/// The system's certificate authorities, or those in `SSL_CERT_FILE`. A machine may have none, which
/// must fail only the connections that need one.
pub fn authorities() -> &'static [CertificateDer<'static>] {
    static AUTHORITIES: LazyLock<Vec<CertificateDer<'static>>> = LazyLock::new(|| {
        let mut found = rustls_native_certs::load_native_certs().certs;
        found.retain(|certificate| rustls::RootCertStore::empty().add(certificate.clone()).is_ok());
        found
    });
    &AUTHORITIES
}
