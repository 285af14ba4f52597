//! Who counts as an agent, and what proves it.
//!
//! A test that is not offline names only agents of its own, with loopback feeds and DNS servers, so
//! that no built-in feed is ever fetched.

mod browsers;
mod corpus;
mod dashboard;
mod feeds;
mod lists;
pub mod name_server;
mod report;
mod reverse_dns;
mod search_engines;
mod settings;
mod signatures;
mod signer;
mod treatments;
mod undeclared;
mod vectors;
mod visitors;

use std::path::Path;

use doorward::identity::{AgentSettings, Evidence, Identifier, SignerSettings};
use http::Method;
use reqwest::RequestBuilder;

use crate::support::{Doorward, Origin, Setup, policy};

/// An origin that answers with doorward's verdict, as `name trust`, or with `person`.
async fn mirror() -> Origin {
    Origin::start(axum::Router::new().fallback(async |headers: http::HeaderMap| {
        let values = |name| headers.get_all(name).iter().map(|value| value.to_str().unwrap().to_owned());
        let verdict: Vec<_> = values("doorward-agent").chain(values("doorward-trust")).collect();
        if verdict.is_empty() { "person".to_owned() } else { verdict.join(" ") }
    }))
    .await
}

/// A doorward with no rules, which believes the test's `X-Forwarded-For`.
fn behind_proxy(origin: &Origin) -> Setup {
    Setup::new(origin, &policy(&[])).top("trusted_proxies = ['127.0.0.1']")
}

fn online(setup: Setup) -> Setup {
    setup.env("DOORWARD_OFFLINE", "false").env("NO_PROXY", "*")
}

fn visit(proxy: &Doorward, user_agent: &str, address: &str) -> RequestBuilder {
    proxy.visitor(user_agent).request(Method::GET, "/").header("x-forwarded-for", address)
}

async fn verdict(request: RequestBuilder) -> String {
    request.send().await.unwrap().text().await.unwrap()
}

/// An identifier for `[[agent]]` and `[[signer]]` tables, for tests that set the clock or run a corpus.
fn identifier(toml: &str, base: &Path, evidence: &Evidence) -> Identifier {
    #[derive(Default, serde::Deserialize)]
    #[serde(default)]
    struct Tables {
        agent: Vec<AgentSettings>,
        signer: Vec<SignerSettings>,
    }
    let tables: Tables = toml::from_str(toml).unwrap();
    Identifier::new(&tables.agent, &tables.signer, base, evidence).unwrap()
}
