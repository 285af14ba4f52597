//! Interfaces that a site has for programs, found at their customary paths.

use std::sync::Arc;

use http::Method;
use http::header::CONTENT_TYPE;
use serde_json::Value;
use url::Url;

use super::agents_json::tools;
use super::rules::ProposedRule;
use crate::audit::check::{OpenedApi, gate_for};
use crate::audit::site::{AskAs, Fetched, FormPurpose, SiteClient};
use crate::diagnostic::quote;
use crate::discovery::{DiscoveryDocument, DiscoveryFile, OpenApi};
use crate::policy::{Api, Policy};

#[derive(Default)]
pub struct Apis {
    pub listed: Vec<Api>,
    /// For `agents.json`, from the OpenAPI document.
    pub tools: Vec<Value>,
    /// Why each of the others is not listed.
    pub left_out: Vec<String>,
}

impl Apis {
    /// Only those that answer as what they should be. `documents` are the files that the site's pages link to.
    pub async fn find(client: &SiteClient, documents: &[Url]) -> Self {
        let linked = documents
            .iter()
            .map(Url::path)
            .filter(|path| path.contains("openapi") || path.contains("swagger"));
        let descriptions = linked.take(MAX_LINKED).chain(OPENAPI_PATHS.split(' ')).collect();
        let kinds: [(_, _, Vec<&str>, AnswerCheck); 3] = [
            ("openapi", "The OpenAPI description of the site's API.", descriptions, is_openapi),
            ("mcp", "The site's MCP server.", vec!["/mcp", "/api/mcp"], is_mcp),
            (
                "a2a",
                "The card of the site's A2A agent.",
                vec![DiscoveryFile::AgentCard.path()],
                is_agent_card,
            ),
        ];
        let mut apis = Self::default();
        for (kind, description, paths, is_one) in kinds {
            for path in paths {
                let answer = client.send(Method::GET, &client.url(path), AskAs::Person).await;
                let Some(answer) = answer.ok().filter(is_one) else { continue };
                apis.tools
                    .extend(OpenApi::parse(&answer.text()).iter().flat_map(|api| tools(api, &answer.url)));
                apis.listed.push(Api {
                    kind: kind.into(),
                    endpoint: path.into(),
                    description: description.into(),
                    docs: None,
                });
                break;
            }
        }
        apis
    }

    /// A listed API is open to agents, so one that does what a rule forbids would undo the rule. `policy` lists them all.
    pub async fn leave_out_bypasses(
        &mut self,
        client: &SiteClient,
        policy: Policy,
        proposals: &[ProposedRule<'_>],
    ) {
        let gate = gate_for(&Arc::new(policy), &[], client.start.host_str().as_slice());
        let opened = OpenedApi::all_of(&gate, None, Some(client)).await;
        for (api, opened) in std::mem::take(&mut self.listed).into_iter().zip(opened) {
            let mut evident = opened.bypasses(&gate).into_iter().filter(|((_, evident), _)| *evident);
            let by_rule =
                evident.next().map(|((rule, _), all)| (all[0], gate.policy()[rule].selector.text()));
            let writes = opened
                .operations
                .iter()
                .filter(|each| each.method.as_ref().is_some_and(|own| !own.is_safe()));
            let mut by_purpose = writes.filter_map(|operation| {
                let purpose = FormPurpose::of_path(&operation.path)?;
                Some((
                    operation,
                    proposals.iter().find(|proposal| proposal.form.purpose == purpose)?.selector,
                ))
            });
            let Some((operation, selector)) = by_rule.or_else(|| by_purpose.next()) else {
                self.listed.push(api);
                continue;
            };
            self.tools.retain(|_| api.kind != "openapi");
            self.left_out.push(format!(
                "the API at {} is left out: listing it would open {}, which goes round the rule on {}",
                api.endpoint,
                quote(&operation.to_string()),
                quote(selector)
            ));
        }
    }
}

type AnswerCheck = fn(&Fetched) -> bool;

fn is_openapi(answer: &Fetched) -> bool {
    answer.status.is_success() && OpenApi::parse(&answer.text()).is_ok()
}

/// A GET opens its event stream, or is turned down in JSON-RPC.
fn is_mcp(answer: &Fetched) -> bool {
    answer.status.is_success() && answer.header(CONTENT_TYPE).starts_with("text/event-stream")
        || matches!(answer.status.as_u16(), 200 | 400 | 405 | 406)
            && !answer.is_html()
            && answer.text().contains("\"jsonrpc\"")
}

fn is_agent_card(answer: &Fetched) -> bool {
    let mut faults = Vec::new();
    DiscoveryDocument::check(DiscoveryFile::AgentCard, &answer.text(), &mut faults);
    answer.status.is_success() && !faults.iter().any(|fault| fault.is_error())
}

const OPENAPI_PATHS: &str = "/openapi.json /openapi.yaml /api/openapi.json /api/v1/openapi.json /swagger.json \
    /swagger.v1.json /swagger/v1/swagger.json /v3/api-docs";
const MAX_LINKED: usize = 4;
