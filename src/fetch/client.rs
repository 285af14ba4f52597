//! The one way outgoing HTTP clients are made, and their answers read.

/// A client builder that names doorward and trusts the system's certificate authorities.
pub fn http_client() -> reqwest::ClientBuilder {
    let authorities =
        crate::crypto::authorities().iter().filter_map(|der| reqwest::Certificate::from_der(der).ok());
    plain_http_client().tls_certs_only(authorities)
}

/// One that trusts no authority, and so need not load them.
pub fn plain_http_client() -> reqwest::ClientBuilder {
    crate::crypto::provider();
    reqwest::Client::builder().tls_certs_only([]).user_agent(concat!("doorward/", env!("CARGO_PKG_VERSION")))
}

/// The whole body, unless it is over `max_bytes` once decompressed. Errors leave out the URL, which
/// may hold a secret.
pub async fn read_body(mut response: reqwest::Response, max_bytes: usize) -> anyhow::Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        anyhow::ensure!(body.len() + chunk.len() <= max_bytes, "it is larger than {} KiB", max_bytes >> 10);
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
