//! A site's TLS certificate.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use serde::Deserialize;

use crate::diagnostic::Source;

pub enum Tls {
    Files(Arc<CertifiedKey>),
    /// One for each of the site's hosts, from the authority.
    Acme,
}

/// A site's `tls`, as it is written.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum TlsSource {
    Files(TlsFiles),
    Acme,
}

impl TlsSource {
    /// `locate` says where to read a file.
    pub fn load(self, hosts: &[String], mut locate: impl FnMut(PathBuf) -> PathBuf) -> anyhow::Result<Tls> {
        if let Self::Files(files) = self {
            return load(&locate(files.cert), &locate(files.key)).map(Tls::Files);
        }
        ensure!(!hosts.is_empty(), "`tls = \"acme\"` needs `hosts`, to order certificates for");
        for host in hosts {
            let is_name =
                !host.starts_with('*') && matches!(url::Host::parse(host), Ok(url::Host::Domain(_)));
            ensure!(
                is_name,
                "`tls = \"acme\"` can certify names, but not `{host}`; list each, or give `cert` and `key`"
            );
        }
        Ok(Tls::Acme)
    }
}

impl TryFrom<toml::Value> for TlsSource {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        match value {
            toml::Value::String(word) if word.trim().eq_ignore_ascii_case("acme") => Ok(Self::Acme),
            toml::Value::Table(_) => {
                TlsFiles::deserialize(value).map(Self::Files).map_err(|e| e.message().to_owned())
            }
            _ => Err(r#"`tls` is "acme", or { cert = "chain.pem", key = "key.pem" }"#.to_owned()),
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TlsFiles {
    /// The certificate and its chain, in PEM.
    pub cert: PathBuf,
    pub key: PathBuf,
}

fn load(cert: &Path, key: &Path) -> anyhow::Result<Arc<CertifiedKey>> {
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
