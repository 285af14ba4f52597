//! What the listed APIs open, and the rules that this goes round.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Context;
use serde::{Serialize, Serializer};

use crate::audit::site::{SiteClient, text_at};
use crate::audit::words::counted;
use crate::diagnostic::{Diagnostic, quote};
use crate::discovery::{ApiDocument, ApiListings, ApiOperation, DiscoveryFile};
use crate::gate::Gate;
use crate::policy::{Api, RuleId};

/// An entry of the policy's `api`, or the tools of `agents.json`.
#[derive(Debug, Serialize)]
pub struct OpenedApi {
    pub endpoint: String,
    #[serde(serialize_with = "as_text")]
    pub operations: Vec<ApiOperation>,
    /// The documents that may open more, each with the reason that it was not read.
    pub unread: Vec<String>,
}

impl OpenedApi {
    /// Every API of `gate`, which from then on judges with them open, as `serve` does. Their documents come
    /// from `site`, and `agents_json` is that file's text.
    pub async fn all_of(gate: &Gate, agents_json: Option<&str>, site: Option<&SiteClient>) -> Vec<Self> {
        let (mut listings, mut opened) = (ApiListings::new(), Vec::new());
        for api in &gate.policy().api {
            opened.push(Self::of(gate, api, site, &mut listings).await);
        }
        if let Some((document, text)) = ApiDocument::of_file(DiscoveryFile::AgentsJson).zip(agents_json)
            && let Some(listing) = document.read(text).ok().filter(|listing| !listing.operations.is_empty())
        {
            let (endpoint, operations) = (document.target.clone(), listing.operations.clone());
            opened.push(Self { endpoint, operations, unread: Vec::new() });
            listings.insert(document, Arc::new(listing));
        }
        gate.open_apis(&listings);
        opened
    }

    async fn of(gate: &Gate, api: &Api, site: Option<&SiteClient>, listings: &mut ApiListings) -> Self {
        let mut unread = Vec::new();
        loop {
            let listing = gate.opened_by(api, listings);
            let Some(document) = listing.documents.into_iter().find(|wanted| !listings.contains_key(wanted))
            else {
                return Self { endpoint: api.endpoint.clone(), operations: listing.operations, unread };
            };
            let read = async {
                let site = site.context(
                    "only a check of the site's URL, or of a config with an HTTP upstream, reads it",
                )?;
                let text = text_at(site, &site.url(&document.target)).await?.context("it is not there")?;
                document.read(&text).map_err(anyhow::Error::msg)
            };
            let listing = read.await.unwrap_or_else(|cause| {
                unread.extend((!document.is_optional()).then(|| format!("{}: {cause}", document.target)));
                Default::default()
            });
            listings.insert(document, Arc::new(listing));
        }
    }

    /// By rule and by whether that is evident, the operations that go round it.
    pub fn bypasses(&self, gate: &Gate) -> BTreeMap<(RuleId, bool), Vec<&ApiOperation>> {
        let mut bypasses = BTreeMap::<_, Vec<_>>::new();
        // An operation with a fixed query is the API's own document, or its bare endpoint.
        for operation in self.operations.iter().filter(|operation| operation.query.is_none()) {
            for bypass in gate.bypassed_by(operation) {
                bypasses.entry((bypass.rule, bypass.evident)).or_default().push(operation);
            }
        }
        bypasses
    }

    /// Located in the policy's file.
    pub fn diagnostics(&self, gate: &Gate) -> Vec<Diagnostic> {
        let api = quote(&self.endpoint);
        let describe = |((rule, evident), operations): ((RuleId, bool), Vec<&ApiOperation>)| {
            let (first, rule) = (quote(&operations[0].to_string()), &gate.policy()[rule]);
            let others = operations.len() - 1;
            let all = if others == 0 {
                first
            } else {
                format!("{first} and {}", counted(others, "more operation"))
            };
            let found = match evident {
                true => Diagnostic::warning(format!("{api} opens {all}, which goes round this rule")),
                false => {
                    Diagnostic::note(format!("{api} opens {all}, which may return what this rule withholds"))
                }
            };
            let help =
                "a route still holds at a listed API: declare one for the operation, or do not list the API";
            found.at(rule.span.clone()).help(help)
        };
        self.bypasses(gate).into_iter().map(describe).collect()
    }
}

fn as_text<S: Serializer>(operations: &[ApiOperation], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(operations.iter().map(ToString::to_string))
}
