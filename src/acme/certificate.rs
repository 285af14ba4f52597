//! The certificates that an authority issues, and those that answer its challenges.

use std::sync::Arc;

use anyhow::Context;
use jiff::Timestamp;
use rcgen::{CertificateParams, CustomExtension, KeyPair};
use ring::digest::{SHA256, digest};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

#[derive(Clone)]
pub struct IssuedCertificate {
    /// The private key, then the chain.
    pub pem: String,
    pub key: Arc<CertifiedKey>,
    /// When two thirds of its life are over, as Let's Encrypt advises whatever its length.
    pub renew_at: Timestamp,
}

impl IssuedCertificate {
    pub fn parse(pem: String) -> anyhow::Result<Self> {
        let chain = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<_, _>>()?;
        let secret = PrivateKeyDer::from_pem_slice(pem.as_bytes())?;
        let key = Arc::new(CertifiedKey::from_der(chain, secret, &crate::crypto::provider())?);
        let (from, until) = validity(&key).context("its dates cannot be read")?;
        Ok(Self { pem, key, renew_at: Timestamp::from_second(until - (until - from) / 3)? })
    }
}

/// In seconds since 1970.
pub fn expiry(key: &CertifiedKey) -> Option<i64> {
    validity(key).map(|(_, until)| until)
}

fn validity(key: &CertifiedKey) -> Option<(i64, i64)> {
    let (_, certificate) = x509_parser::parse_x509_certificate(key.cert.first()?).ok()?;
    Some((certificate.validity.not_before.timestamp(), certificate.validity.not_after.timestamp()))
}

/// The answer to a challenge, for HTTP-01 and for TLS-ALPN-01.
pub struct AcmeChallenge {
    pub key_authorization: String,
    pub certificate: Arc<CertifiedKey>,
}

impl AcmeChallenge {
    pub fn new(host: &str, key_authorization: String) -> anyhow::Result<Self> {
        let (mut parameters, key) = (CertificateParams::new([host.to_owned()])?, KeyPair::generate()?);
        let proof = digest(&SHA256, key_authorization.as_bytes());
        parameters.custom_extensions.push(CustomExtension::new_acme_identifier(proof.as_ref()));
        let chain = vec![parameters.self_signed(&key)?.into()];
        // Not `from_der`, which turns away a certificate with an extension that it does not know.
        let secret = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        let signer = crate::crypto::provider().key_provider.load_private_key(secret)?;
        Ok(Self { key_authorization, certificate: Arc::new(CertifiedKey::new(chain, signer)) })
    }
}
