//! A signer's public keys, from a JSON Web Key Set.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use ring::digest::{SHA256, digest};
use ring::signature::{
    ECDSA_P256_SHA256_FIXED, ED25519, RSA_PSS_2048_8192_SHA512, RsaPublicKeyComponents, UnparsedPublicKey,
};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::diagnostic::parse_json;

/// Where the keys of the signer at `url` are: a bare origin stands for its well-known directory.
pub fn directory_of(url: &Url) -> Option<Url> {
    if !matches!(url.scheme(), "https" | "http") || !url.username().is_empty() || url.password().is_some() {
        return None;
    }
    let mut directory = url.clone();
    directory.set_query(None);
    directory.set_fragment(None);
    if directory.path() == "/" {
        directory.set_path("/.well-known/http-message-signatures-directory");
    }
    Some(directory)
}

/// The keys of one signer that can verify a request.
pub struct KeySet(Vec<PublicKey>);

impl KeySet {
    /// Keys that are malformed, of another type or not for signatures are left out. A set may be
    /// empty: that is how a signer revokes its last key.
    pub fn parse(text: &str) -> Result<Self, String> {
        let json = parse_json(text)?;
        let keys = match json.get("keys") {
            Some(Value::Array(keys)) => keys.as_slice(),
            None if json.get("kty").is_some() => std::slice::from_ref(&json),
            _ => return Err("not a JSON Web Key Set: it has no \"keys\" array".to_owned()),
        };
        if keys.len() > MAX_KEYS {
            return Err(format!("it holds more than {MAX_KEYS} keys"));
        }
        Ok(Self(keys.iter().filter_map(|key| PublicKey::new(Jwk::deserialize(key).ok()?)).collect()))
    }

    pub(crate) fn without_test_keys(mut self) -> Self {
        self.0.retain(|key| !key.is_test_key());
        self
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The key in force with this thumbprint or, as some signers use short ids, this `kid`.
    pub fn find(&self, id: &str, now: Timestamp) -> Option<&PublicKey> {
        self.0.iter().find(|key| {
            (key.thumbprint == id || key.id.as_deref() == Some(id)) && key.in_force.contains(&now.as_second())
        })
    }
}

pub struct PublicKey {
    id: Option<String>,
    /// Per RFC 7638.
    thumbprint: String,
    in_force: std::ops::Range<i64>,
    material: KeyMaterial,
}

impl PublicKey {
    fn new(jwk: Jwk) -> Option<Self> {
        if jwk.purpose.is_some_and(|purpose| purpose != "sig") {
            return None;
        }
        let (canonical, material) = match (jwk.kty.as_str(), jwk.crv.as_deref()) {
            ("OKP", Some("Ed25519")) => {
                let (x, point) = decode(&jwk.x).filter(|(_, point)| point.len() == 32)?;
                (format!(r#"{{"crv":"Ed25519","kty":"OKP","x":"{x}"}}"#), KeyMaterial::Ed25519(point))
            }
            ("EC", Some("P-256")) => {
                let ((x, left), (y, right)) = (decode(&jwk.x)?, decode(&jwk.y)?);
                let uncompressed = [vec![4], left, right].concat();
                (
                    format!(r#"{{"crv":"P-256","kty":"EC","x":"{x}","y":"{y}"}}"#),
                    KeyMaterial::P256(uncompressed),
                )
            }
            ("RSA", _) => {
                let ((n, modulus), (e, exponent)) = (decode(&jwk.n)?, decode(&jwk.e)?);
                // Some libraries write a sign byte, which ring rejects.
                let modulus = modulus.into_iter().skip_while(|&byte| byte == 0).collect();
                let material = KeyMaterial::Rsa(RsaPublicKeyComponents { n: modulus, e: exponent });
                (format!(r#"{{"e":"{e}","kty":"RSA","n":"{n}"}}"#), material)
            }
            _ => return None,
        };
        Some(Self {
            id: jwk.kid,
            thumbprint: BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, canonical.as_bytes())),
            in_force: jwk.nbf.map_or(i64::MIN, unix_seconds)..jwk.exp.map_or(i64::MAX, unix_seconds),
            material,
        })
    }

    pub fn thumbprint(&self) -> &str {
        &self.thumbprint
    }

    /// The name that a signature's `alg` parameter must give.
    pub fn algorithm(&self) -> &'static str {
        match self.material {
            KeyMaterial::Ed25519(_) => "ed25519",
            KeyMaterial::P256(_) => "ecdsa-p256-sha256",
            KeyMaterial::Rsa(_) => "rsa-pss-sha512",
        }
    }

    /// Whether this is one of RFC 9421's example keys, whose private halves are printed in it.
    pub fn is_test_key(&self) -> bool {
        TEST_KEYS.contains(&self.thumbprint.as_str())
    }

    pub fn verifies(&self, base: &str, signature: &[u8]) -> bool {
        let base = base.as_bytes();
        match &self.material {
            KeyMaterial::Ed25519(point) => UnparsedPublicKey::new(&ED25519, point).verify(base, signature),
            KeyMaterial::P256(point) => {
                UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, point).verify(base, signature)
            }
            KeyMaterial::Rsa(key) => key.verify(&RSA_PSS_2048_8192_SHA512, base, signature),
        }
        .is_ok()
    }
}

enum KeyMaterial {
    Ed25519(Vec<u8>),
    P256(Vec<u8>),
    Rsa(RsaPublicKeyComponents<Vec<u8>>),
}

#[derive(Deserialize)]
struct Jwk {
    kty: String,
    kid: Option<String>,
    crv: Option<String>,
    x: Option<String>,
    y: Option<String>,
    n: Option<String>,
    e: Option<String>,
    #[serde(rename = "use")]
    purpose: Option<String>,
    nbf: Option<f64>,
    exp: Option<f64>,
}

/// A member's text without padding, and its bytes.
fn decode(member: &Option<String>) -> Option<(&str, Vec<u8>)> {
    let text = member.as_deref()?.trim_end_matches('=');
    Some((text, BASE64_URL_SAFE_NO_PAD.decode(text).ok()?))
}

/// Directories written in JavaScript often give milliseconds; in seconds such a date is past the year 5000.
fn unix_seconds(time: f64) -> i64 {
    (if time > 1e11 { time / 1000.0 } else { time }) as i64
}

const MAX_KEYS: usize = 256;

const TEST_KEYS: [&str; 4] = [
    "BHj8s0GPnMEQtkaULIM-PLgEhLBbuGUQ1vMxmBWZzEo",
    "oD0HwocPBSfpNy5W3bpJeyFGY_IQ_YpqxSjQ3Yd-CLA",
    "poqkLGiymh_W0uP6PZFw-dvez3QJT5SolqXBCW38r0U",
    "ydQXMtvbsOsZyFir-Y7A8t7fKEM1gbKPvyFkdpu4fvI",
];
