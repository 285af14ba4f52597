//! A site's TLS certificate.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use serde::Deserialize;

use crate::diagnostic::Source;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TlsFiles {
    /// The certificate and its chain, in PEM.
    pub cert: PathBuf,
    pub key: PathBuf,
}

pub fn load(cert: &Path, key: &Path) -> anyhow::Result<Arc<CertifiedKey>> {
    let (cert, key) = (Source::read(cert)?, Source::read(key)?);
    let chain: Vec<_> = CertificateDer::pem_slice_iter(cert.text.as_bytes())
        .collect::<Result<_, _>>()
        .with_context(|| format!("{} is not valid PEM", cert.name))?;
    ensure!(!chain.is_empty(), "{} holds no PEM certificate", cert.name);
    let secret = PrivateKeyDer::from_pem_slice(key.text.as_bytes())
        .with_context(|| format!("{} holds no unencrypted PEM private key", key.name))?;
    let certified = CertifiedKey::from_der(chain, secret, &crate::crypto::provider())
        .with_context(|| format!("the key {} does not go with the certificate {}", key.name, cert.name))?;
    Ok(Arc::new(certified))
}
