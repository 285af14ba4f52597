//! Web Bot Auth, with keys from a file.

use base64::prelude::{BASE64_STANDARD, Engine};
use doorward::identity::{Evidence, Trust};
use http::{HeaderMap, HeaderValue, Method};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::signer::Signer;
use super::{behind_proxy, identifier, mirror, verdict};
use crate::support::{Doorward, Origin};

const URL: &str = "https://agent.example";
const SIGNERS: &str = "
    [[signer]]
    name = 'Shopper'
    url = 'https://agent.example'
    keys = 'keys.json'
    agents = ['ExaUser']";

async fn start() -> (Origin, Doorward, Signer) {
    let (origin, signer) = (mirror().await, Signer::new(URL));
    let proxy = behind_proxy(&origin)
        .top(SIGNERS)
        .top("[[signer]]\nname = 'Other'\nurl = 'https://other.example'\nkeys = 'other.json'")
        .file("keys.json", format!("\u{feff}{}\r\n", signer.directory()))
        .file("other.json", Signer::new("").directory())
        .start()
        .await;
    (origin, proxy, signer)
}

async fn send(proxy: &Doorward, target: &str, headers: HeaderMap) -> String {
    verdict(proxy.person().request(Method::GET, target).headers(headers)).await
}

#[tokio::test]
async fn every_form_that_signers_send_verifies() {
    let (origin, proxy, signer) = start().await;
    let plain = signer.draft(&proxy.address);
    let member = |component, key: &str, value: &str| {
        plain.with(|draft| {
            draft.agent = format!("x=\"https://unknown.example\", {key}={value}");
            draft.components[1] = (component, value.to_owned());
        })
    };
    let well_known = r#""https://AGENT.example:443/.well-known/http-message-signatures-directory?v=2""#;
    for draft in [
        plain.clone(),
        plain.with(|draft| draft.parameters = r#";nonce="bm9uY2U=";tag="web-bot-auth""#),
        plain.with(|draft| draft.created += 30),
        plain.with(|draft| draft.components[0] = (r#""@target-uri""#, proxy.url("/a%2Fb?q=x+y"))),
        plain
            .covering(r#""@method""#, "GET")
            .covering(r#""@path""#, "/a%2Fb")
            .covering(r#""@query""#, "?q=x+y"),
        plain.covering(r#""@query-param";name="q""#, "x%20y").covering(r#""@scheme""#, "http"),
        plain.covering(r#""accept";sf"#, "*/*").covering(r#""accept";bs"#, ":Ki8q:"),
        member(r#""signature-agent";key="sig1""#, "sig1", r#""https://agent.example""#),
        member(r#""signature-agent";key="g""#, "g", r#""https://agent.example/";type=directory"#),
        member(r#""signature-agent";key="sig1""#, "sig1", well_known),
        plain.with(|draft| {
            draft.agent = format!("a={URL:?}");
            draft.components[1].1 = draft.agent.clone();
        }),
    ] {
        let headers = draft.sign();
        assert_eq!(send(&proxy, "/a%2Fb?q=x+y", headers.clone()).await, "Shopper verified", "{headers:?}");
        assert!(headers.iter().all(|(name, value)| origin.last().headers[name] == value));
    }
}

#[tokio::test]
async fn a_p256_key_verifies_its_own_signatures_under_its_own_algorithm() {
    let (origin, signer) = (mirror().await, Signer::p256(URL));
    let proxy = behind_proxy(&origin).top(SIGNERS).file("keys.json", signer.directory()).start().await;
    let named = |parameters| signer.draft(&proxy.address).with(|draft| draft.parameters = parameters);
    let good = named(r#";alg="ecdsa-p256-sha256";tag="web-bot-auth""#);
    for (draft, trust) in [
        (good.clone(), "verified"),
        (named(r#";tag="web-bot-auth""#), "verified"),
        (named(r#";alg="ed25519";tag="web-bot-auth""#), "impostor"),
        (good.covering(r#""@path""#, "/other"), "impostor"),
        (Signer::p256(URL).draft(&proxy.address), "claimed"),
    ] {
        assert_eq!(send(&proxy, "/", draft.sign()).await, format!("Shopper {trust}"), "{}", draft.parameters);
    }
}

#[tokio::test]
async fn a_signature_that_fails_makes_an_impostor() {
    let (_origin, proxy, signer) = start().await;
    let good = signer.draft(&proxy.address);
    for (fault, draft) in [
        ("expired", good.with(|d| (d.created, d.expires) = (d.created - 100, d.created - 2))),
        ("future", good.with(|d| d.created += 1800)),
        ("ends before it starts", good.with(|d| (d.created, d.expires) = (d.created + 50, d.created + 40))),
        ("over a day", good.with(|d| d.expires = d.created + 86_401)),
        ("another host", signer.draft("elsewhere.example")),
        ("no host", good.with(|d| drop(d.components.remove(0)))),
        ("repeated component", good.covering(r#""@authority""#, &proxy.address)),
        ("missing header", good.covering(r#""x-absent""#, "")),
        ("another method", good.covering(r#""@method""#, "POST")),
        ("another algorithm", good.with(|d| d.parameters = r#";alg="hmac-sha256";tag="web-bot-auth""#)),
    ] {
        assert_eq!(send(&proxy, "/", draft.sign()).await, "Shopper impostor", "{fault}");
    }
    for (header, value) in [("signature", "sig1=:AAAA:"), ("signature", "sig1=1"), ("signature-input", "((")]
    {
        let mut headers = good.sign();
        headers.insert(header, HeaderValue::from_static(value));
        assert_eq!(send(&proxy, "/", headers).await, "Shopper impostor", "{header}: {value}");
    }
}

#[tokio::test]
async fn a_signature_that_says_nothing_of_the_signer_leaves_a_claim() {
    let (_origin, proxy, signer) = start().await;
    let good = signer.draft(&proxy.address);
    let naming = |url: &str| {
        good.with(|draft| {
            draft.agent = format!("{url:?}");
            draft.components[1].1 = draft.agent.clone();
        })
    };
    let stranger = Signer::new(URL);
    for (draft, expected) in [
        (stranger.draft(&proxy.address), "Shopper claimed"),
        (good.with(|draft| draft.parameters = r#";tag="payments""#), "Shopper claimed"),
        (good.with(|draft| drop(draft.components.pop())), "Shopper claimed"),
        (naming("https://other.example"), "Other claimed"),
        (naming("https://agent.example/users/eve"), "unlisted-signer claimed"),
        (naming("http://agent.example"), "unlisted-signer claimed"),
        (naming("https://agent.example.evil.example"), "unlisted-signer claimed"),
    ] {
        assert_eq!(send(&proxy, "/", draft.sign()).await, expected, "{:?}", draft.sign());
    }
}

#[tokio::test]
async fn a_remembered_signature_does_not_carry_an_altered_request() {
    let (_origin, proxy, signer) = start().await;
    let headers = signer.draft(&proxy.address).covering(r#""@path""#, "/a").sign();
    for (path, trust) in [("/a", "verified"), ("/a", "verified"), ("/b", "impostor"), ("/a", "verified")] {
        assert_eq!(send(&proxy, path, headers.clone()).await, format!("Shopper {trust}"));
    }
}

#[tokio::test]
async fn a_signed_digest_must_be_the_bodys() {
    let (origin, proxy, signer) = start().await;
    let digest = ring::digest::digest(&ring::digest::SHA256, b"{\"count\":1}");
    let digest = format!("sha-256=:{}:", BASE64_STANDARD.encode(digest));
    let headers = signer.draft(&proxy.address).covering(r#""content-digest""#, &digest).sign();
    for (body, trust) in [(r#"{"count":1}"#, "verified"), (r#"{"count":9}"#, "impostor"), ("", "impostor")] {
        let request = proxy.person().request(Method::POST, "/cart").header("content-digest", &digest);
        assert_eq!(verdict(request.headers(headers.clone()).body(body)).await, format!("Shopper {trust}"));
        assert_eq!(origin.last().body.unwrap(), body);
    }

    let weak = "md5=:1B2M2Y8AsgTpgAmY7PhCfg==:";
    let headers = signer.draft(&proxy.address).covering(r#""content-digest""#, weak).sign();
    let request = proxy.person().request(Method::POST, "/cart").header("content-digest", weak);
    assert_eq!(verdict(request.headers(headers).body("another body")).await, "Shopper impostor");
}

#[tokio::test]
async fn a_signature_proves_only_the_names_of_its_signer() {
    let (_origin, proxy, signer) = start().await;
    for (user_agent, expected) in [("ExaUser/1.0", "ExaUser verified"), ("GPTBot/1.0", "Shopper verified")] {
        let request = proxy.visitor(user_agent).request(Method::GET, "/");
        assert_eq!(verdict(request.headers(signer.draft(&proxy.address).sign())).await, expected);
    }
}

#[test]
fn damaged_headers_never_panic_and_never_verify() {
    let (signer, folder) = (Signer::new(URL), tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("keys.json"), signer.directory()).unwrap();
    let identifier = identifier(SIGNERS, folder.path(), &Evidence::default());
    let trust = |headers| {
        let mut request = http::Request::new(()).into_parts().0;
        request.headers = headers;
        identifier
            .identify(&request, "shop.example", "https", true, None, jiff::Timestamp::now())
            .agent()
            .unwrap()
            .trust
    };
    let good = signer.draft("shop.example").sign();
    assert_eq!(trust(good.clone()), Trust::Verified);

    let config =
        Config { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::with_cases(2000) };
    let header = prop::sample::select(&["signature", "signature-input", "signature-agent"]);
    let damage = (header, any::<prop::sample::Index>(), r#"([();="\\:,@*?%-]|[0-9]{1,16}|é){2,6}"#);
    let outcome = TestRunner::new(config).run(&damage, |(header, place, junk)| {
        let mut value = good[header].as_bytes().to_vec();
        let at = place.index(value.len());
        value.splice(at..=at, junk.bytes().chain(*b"~"));
        let mut headers = good.clone();
        headers.insert(header, value.try_into().unwrap());
        prop_assert_ne!(trust(headers), Trust::Verified);
        Ok(())
    });
    outcome.unwrap();
}
