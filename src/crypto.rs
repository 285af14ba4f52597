//! The cryptography behind every TLS connection, in or out.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

/// Also makes it the process's default, which the HTTP, Redis and Postgres clients use.
pub fn provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "Pingora links ring, and a second provider would need aws-lc")]
    let provider = rustls::crypto::ring::default_provider();
    // Fails only when a provider is installed already.
    let _ = provider.clone().install_default();
    Arc::new(provider)
}
