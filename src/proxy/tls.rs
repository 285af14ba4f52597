//! Choosing the certificate for a handshake, from the sites as they are configured now.

use std::fmt;
use std::sync::Arc;

use pingora::listeners::tls::Acceptor;
use rustls::ServerConfig;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

use crate::acme::TLS_ALPN_PROTOCOL;
use crate::pipeline::Pipeline;

pub fn acceptor(pipeline: Arc<Pipeline>) -> Result<Arc<Acceptor>, rustls::Error> {
    let builder = ServerConfig::builder_with_provider(crate::crypto::provider())
        .with_safe_default_protocol_versions()?;
    let mut config = builder.with_no_client_auth().with_cert_resolver(Arc::new(BySite(pipeline)));
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec(), TLS_ALPN_PROTOCOL.to_vec()];
    Ok(Arc::new(Acceptor::from_server_config(Arc::new(config))))
}

struct BySite(Arc<Pipeline>);

impl ResolvesServerCert for BySite {
    /// A client that names no known host, such as a health check, gets the first certificate.
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let (pipeline, host) = (&self.0, hello.server_name());
        if hello.alpn().is_some_and(|mut offered| offered.any(|protocol| protocol == TLS_ALPN_PROTOCOL)) {
            return pipeline.certificates.tls_challenge(host?);
        }
        let config = &pipeline.current().config;
        let named = host.and_then(|host| pipeline.certificate(config.site_for(host)?, host));
        named.or_else(|| {
            config
                .sites
                .iter()
                .find_map(|site| pipeline.certificate(site, site.hosts.first().map_or("", |host| host)))
        })
    }
}

impl fmt::Debug for BySite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("BySite")
    }
}
