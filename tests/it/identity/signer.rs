//! An agent with a fresh key. It writes its signature bases by hand, apart from doorward's code.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use http::HeaderMap;
use ring::digest::{SHA256, digest};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as P256, EcdsaKeyPair, Ed25519KeyPair, KeyPair};
use serde_json::json;

pub struct Signer {
    key: Key,
    url: String,
}

enum Key {
    Ed25519(Ed25519KeyPair),
    P256(EcdsaKeyPair),
}

impl Signer {
    pub fn new(url: &str) -> Self {
        let document = Ed25519KeyPair::generate_pkcs8(&SystemRandom::new()).unwrap();
        Self {
            key: Key::Ed25519(Ed25519KeyPair::from_pkcs8(document.as_ref()).unwrap()),
            url: url.to_owned(),
        }
    }

    pub fn p256(url: &str) -> Self {
        let random = SystemRandom::new();
        let document = EcdsaKeyPair::generate_pkcs8(&P256, &random).unwrap();
        let key = EcdsaKeyPair::from_pkcs8(&P256, document.as_ref(), &random).unwrap();
        Self { key: Key::P256(key), url: url.to_owned() }
    }

    pub fn directory(&self) -> String {
        json!({ "keys": [{ "kty": "oct" }, self.jwk()] }).to_string()
    }

    fn jwk(&self) -> serde_json::Value {
        let encode = |bytes: &[u8]| BASE64_URL_SAFE_NO_PAD.encode(bytes);
        match &self.key {
            Key::Ed25519(key) => {
                json!({ "crv": "Ed25519", "kty": "OKP", "x": encode(key.public_key().as_ref()) })
            }
            Key::P256(key) => {
                let (x, y) = key.public_key().as_ref()[1..].split_at(32);
                json!({ "crv": "P-256", "kty": "EC", "x": encode(x), "y": encode(y) })
            }
        }
    }

    /// A signature over the host and the string form of `Signature-Agent`, good for an hour.
    pub fn draft(&self, host: &str) -> Draft<'_> {
        let agent = format!("{:?}", self.url);
        let now = jiff::Timestamp::now().as_second();
        Draft {
            signer: self,
            components: vec![(r#""@authority""#, host.into()), (r#""signature-agent""#, agent.clone())],
            agent,
            created: now,
            expires: now + 3600,
            parameters: r#";alg="ed25519";tag="web-bot-auth""#,
        }
    }
}

#[derive(Clone)]
pub struct Draft<'a> {
    signer: &'a Signer,
    pub agent: String,
    pub components: Vec<(&'static str, String)>,
    pub created: i64,
    pub expires: i64,
    pub parameters: &'static str,
}

impl Draft<'_> {
    pub fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut changed = self.clone();
        change(&mut changed);
        changed
    }

    pub fn covering(&self, component: &'static str, value: &str) -> Self {
        self.with(|draft| draft.components.push((component, value.to_owned())))
    }

    pub fn sign(&self) -> HeaderMap {
        let Self { signer, created, expires, parameters, .. } = self;
        let id = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, signer.jwk().to_string().as_bytes()));
        let names: Vec<_> = self.components.iter().map(|(name, _)| *name).collect();
        let input =
            format!("({});created={created};expires={expires};keyid={id:?}{parameters}", names.join(" "));
        let lines: String =
            self.components.iter().map(|(name, value)| format!("{name}: {value}\n")).collect();
        let base = format!("{lines}\"@signature-params\": {input}");
        let signature = match &signer.key {
            Key::Ed25519(key) => key.sign(base.as_bytes()),
            Key::P256(key) => key.sign(&SystemRandom::new(), base.as_bytes()).unwrap(),
        };
        [
            ("signature-agent", self.agent.clone()),
            ("signature-input", format!("sig1={input}")),
            ("signature", format!("sig1=:{}:", BASE64_STANDARD.encode(signature))),
        ]
        .into_iter()
        .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
        .collect()
    }
}
