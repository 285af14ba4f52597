//! Interfaces that a site has for programs, found at their customary paths.

use http::Method;
use http::header::CONTENT_TYPE;
use url::Url;

use crate::audit::site::{Fetched, SiteClient, Visitor};
use crate::discovery::{DiscoveryFile, Document};
use crate::policy::Api;

/// Only those that answer as what they should be. `documents` are the files that the site's pages link to.
pub async fn find(client: &SiteClient, documents: &[Url]) -> Vec<Api> {
    let linked =
        documents.iter().map(Url::path).filter(|path| path.contains("openapi") || path.contains("swagger"));
    let descriptions = linked.take(MAX_LINKED).chain(OPENAPI_PATHS.split(' ')).collect();
    let kinds: [(_, _, Vec<&str>, Test); 3] = [
        ("openapi", "The OpenAPI description of the site's API.", descriptions, is_openapi),
        ("mcp", "The site's MCP server.", vec!["/mcp", "/api/mcp"], is_mcp),
        ("a2a", "The card of the site's A2A agent.", vec![DiscoveryFile::AgentCard.path()], is_agent_card),
    ];
    let mut found = Vec::new();
    for (kind, description, paths, is_one) in kinds {
        for path in paths {
            if client
                .send(Method::GET, &client.url(path), Visitor::Person)
                .await
                .is_ok_and(|answer| is_one(&answer))
            {
                found.push(Api {
                    kind: kind.into(),
                    endpoint: path.into(),
                    description: description.into(),
                    docs: None,
                });
                break;
            }
        }
    }
    found
}

type Test = fn(&Fetched) -> bool;

fn is_openapi(answer: &Fetched) -> bool {
    let text = answer.text();
    let json: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
    let declares =
        |key| json.get(key).is_some() || text.lines().any(|line| line.starts_with(&format!("{key}:")));
    answer.status.is_success() && (declares("openapi") || declares("swagger"))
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
    Document::check(DiscoveryFile::AgentCard, &answer.text(), &mut faults);
    answer.status.is_success() && !faults.iter().any(|fault| fault.is_error())
}

const OPENAPI_PATHS: &str = "/openapi.json /openapi.yaml /api/openapi.json /api/v1/openapi.json /swagger.json \
    /swagger.v1.json /swagger/v1/swagger.json /v3/api-docs";
const MAX_LINKED: usize = 4;
