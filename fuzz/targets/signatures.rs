//! Input: a target, then `Signature-Agent`, `Signature-Input` and `Signature`. A signature proves the
//! request that it was made for, and no other.
#![no_main]

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use doorward::identity::{Evidence, Identifier, Trust};
use doorward_fuzz::{HOST, NOW, head, lines};
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::json;

const SIGNER: &str = "\"https://agent.example\"";
const PARAMETERS: &str = "(\"@authority\" \"@path\" \"signature-agent\");created=1800000000;expires=1800000600;\
                          keyid=\"one\";tag=\"web-bot-auth\"";

static KEY: LazyLock<Ed25519KeyPair> =
    LazyLock::new(|| Ed25519KeyPair::from_seed_unchecked(&[7; 32]).unwrap());

static IDENTIFIER: LazyLock<Identifier> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let key = json!({ "kty": "OKP", "crv": "Ed25519", "kid": "one", "x": BASE64_URL_SAFE_NO_PAD.encode(KEY.public_key()) });
    std::fs::write(folder.path().join("keys.json"), json!({ "keys": [key] }).to_string()).unwrap();
    let signer = json!({ "name": "Example", "url": "https://agent.example", "keys": "keys.json" });
    Identifier::new(&[], &[serde_json::from_value(signer).unwrap()], folder.path(), &Evidence::default())
        .unwrap()
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [target, agent, parameters, signature, _] = lines(input);
    let Some(request) = head("GET", target, &[]) else { return };
    let path = request.uri.path();
    let verifies = |agent: &[u8], parameters: &[u8], signature: &[u8]| {
        let headers: [(&[u8], _); 3] =
            [(b"signature-agent", agent), (b"signature-input", parameters), (b"signature", signature)];
        let agent = head("GET", target, &headers)
            .and_then(|head| IDENTIFIER.identify(&head, HOST, "https", true, None, NOW).agent().cloned());
        agent.is_some_and(|agent| agent.trust == Trust::Verified)
    };

    if path.is_ascii() {
        let honest = format!("sig={PARAMETERS}");
        assert!(verifies(SIGNER.as_bytes(), honest.as_bytes(), sign(path).as_bytes()), "{path}");
    }
    // With a real signature in hand, but for another path, no headers at all make this one verify.
    let borrowed = sign(&format!("{path}x"));
    for signature in [borrowed.as_bytes(), signature, &[signature, b", ", borrowed.as_bytes()].concat()] {
        assert!(!verifies(agent, parameters, signature));
    }
});

fn sign(path: &str) -> String {
    let base = format!(
        "\"@authority\": {HOST}\n\"@path\": {path}\n\"signature-agent\": {SIGNER}\n\"@signature-params\": {PARAMETERS}"
    );
    format!("sig=:{}:", BASE64_STANDARD.encode(KEY.sign(base.as_bytes())))
}
