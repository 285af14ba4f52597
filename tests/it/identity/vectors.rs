//! The published Web Bot Auth and RFC 9421 vectors, and captures of live key directories.

use doorward::identity::{Evidence, FeedKind, Identifier, KeySet, SignedRequest, Trust};
use http::request::Parts;
use jiff::Timestamp;
use serde_json::{Value, json};
use sfv::{Dictionary, ListEntry, Parser};

use super::identifier;
use crate::support::corpus;

struct Vector {
    json: Value,
    keys: String,
}

impl Vector {
    fn all() -> Option<Vec<Self>> {
        let file = std::fs::read(corpus("web-bot-auth/vectors.json")?).unwrap();
        let file: Value = serde_json::from_slice(&file).unwrap();
        let vectors = file["vectors"].as_array().unwrap().iter().map(|json| {
            let keys = json["response"]["body"].as_str().map(str::to_owned).unwrap_or_else(|| {
                let mut key = file["keys"][json["key"].as_str().unwrap()]["jwk"].clone();
                key["kid"] = json["key"].clone();
                json!({ "keys": [key] }).to_string()
            });
            Self { json: json.clone(), keys }
        });
        Some(vectors.collect())
    }

    fn text(&self, key: &str) -> &str {
        self.json[key].as_str().unwrap_or_default()
    }

    fn time(&self, key: &str, offset: i64) -> Timestamp {
        Timestamp::from_second(self.json[key].as_i64().unwrap() + offset).unwrap()
    }

    fn member(&self, header: &str) -> ListEntry {
        let message = self.json.get("response").unwrap_or(&self.json["request"]);
        let field: Dictionary = Parser::new(message["headers"][header].as_str().unwrap()).parse().unwrap();
        field[self.text("label")].clone()
    }

    fn request(&self) -> Parts {
        let json = &self.json["request"];
        let mut request = http::Request::builder().method(json["method"].as_str().unwrap());
        for (name, value) in json["headers"].as_object().unwrap() {
            request = request.header(name, value.as_str().unwrap());
        }
        request.uri(json["url"].as_str().unwrap()).body(()).unwrap().into_parts().0
    }

    fn trust(&self, identifier: &Identifier, host: &str, now: Timestamp) -> Option<Trust> {
        identifier.identify(&self.request(), host, "https", true, None, now).agent().map(|agent| agent.trust)
    }
}

#[test]
fn every_base_is_rebuilt_and_every_signature_verifies() {
    let Some(vectors) = Vector::all() else { return };
    assert!(vectors.len() > 10);
    for vector in vectors {
        let (id, base) = (vector.text("id"), vector.text("signature_base"));
        let (ListEntry::InnerList(input), ListEntry::Item(signature)) =
            (vector.member("signature-input"), vector.member("signature"))
        else {
            panic!("{id} is malformed")
        };
        if vector.text("kind") != "directory-response" {
            let message =
                SignedRequest { request: &vector.request(), host: "Example.com:443", scheme: "https" };
            assert_eq!(message.signature_base(&input).as_deref(), Some(base), "{id}");
        }
        let keys = KeySet::parse(&vector.keys).unwrap();
        let key = keys.find(vector.text("keyid"), vector.time("created", 0)).expect(id);
        let signature = signature.bare_item.as_byte_sequence().unwrap();
        assert_eq!(key.algorithm(), vector.text("alg"), "{id}");
        assert_eq!(key.verifies(base, signature), vector.json["signature_valid"], "{id}");
        assert!(!key.verifies(&format!("{base} "), signature), "{id}");
    }
}

const SIGNER: &str = "[[signer]]\nname = 'Tester'\nurl = 'https://signature-agent.test'\n";

#[test]
fn a_signed_request_verifies_only_in_its_time_and_for_its_host() {
    let (Some(vectors), Some(keys)) = (Vector::all(), corpus("web-bot-auth/keys")) else { return };
    let identifier = identifier(&format!("{SIGNER}keys = 'jwks.json'"), &keys, &Evidence::default());
    for vector in vectors.iter().filter(|vector| vector.text("kind") == "web-bot-auth-request") {
        let trusts = [
            ("example.com", vector.time("created", 0)),
            ("example.com", vector.time("expires", 0)),
            ("example.com", vector.time("created", -61)),
            ("example.com", vector.time("expires", 1)),
            ("example.org", vector.time("created", 0)),
        ]
        .map(|(host, now)| vector.trust(&identifier, host, now));
        let expected = match vector.text("signature_agent_form") {
            // Without a directory, a key id names nobody.
            "absent" => [None; 5],
            _ => [Trust::Verified, Trust::Verified, Trust::Impostor, Trust::Impostor, Trust::Impostor]
                .map(Some),
        };
        assert_eq!(trusts, expected, "{}", vector.text("id"));
    }
}

#[test]
fn a_test_key_in_a_fetched_directory_proves_nothing() {
    let Some(vectors) = Vector::all() else { return };
    let vector = vectors.iter().find(|vector| vector.text("id") == "cloudflare-v1-ed25519-string").unwrap();
    let (evidence, now) = (Evidence::default(), vector.time("created", 0));
    let identifier = identifier(SIGNER, ".".as_ref(), &evidence);
    for feed in evidence.feeds().iter().filter(|feed| feed.kind() == FeedKind::Keys) {
        feed.accept(&vector.keys, now).unwrap();
    }
    assert_eq!(vector.trust(&identifier, "example.com", now), Some(Trust::Claimed));
}
