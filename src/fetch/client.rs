//! The one way outgoing HTTP clients are made.

/// A client builder that names doorward and has a TLS provider.
pub fn http_client() -> reqwest::ClientBuilder {
    // Fails only when a provider is installed already.
    #[expect(deprecated, reason = "Pingora links ring, and a second provider would need aws-lc")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().user_agent(concat!("doorward/", env!("CARGO_PKG_VERSION")))
}
