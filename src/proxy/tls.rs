//! Choosing the certificate for a handshake, from the sites as they are configured now.

use std::fmt;
use std::sync::Arc;

use pingora::listeners::tls::Acceptor;
use rustls::ServerConfig;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

use crate::pipeline::Pipeline;

pub fn acceptor(pipeline: Arc<Pipeline>) -> Result<Arc<Acceptor>, rustls::Error> {
    let builder = ServerConfig::builder_with_provider(crate::crypto::provider())
        .with_safe_default_protocol_versions()?;
    let mut config = builder.with_no_client_auth().with_cert_resolver(Arc::new(BySite(pipeline)));
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(Acceptor::from_server_config(Arc::new(config))))
}

struct BySite(Arc<Pipeline>);

impl ResolvesServerCert for BySite {
    /// A client that names no known host, such as a health check, gets the first certificate.
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let config = &self.0.current().config;
        let named = hello.server_name().and_then(|host| config.site_for(host));
        named.into_iter().chain(&config.sites).find_map(|site| site.certificate.clone())
    }
}

impl fmt::Debug for BySite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("BySite")
    }
}
