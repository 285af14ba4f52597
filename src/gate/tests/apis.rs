//! What a listed API opens, and which rules that goes round.

use std::sync::Arc;

use serde_json::json;

use super::{Sending, TestSite, policy};
use crate::discovery::{ApiListing, ApiListings, Resources};
use crate::policy::Api;

/// A site that lists one API, and whose upstream serves these documents.
fn listing(
    rules: &str,
    config: &str,
    kind: &str,
    endpoint: &str,
    served: &[(&str, &str)],
) -> (TestSite, ApiListing) {
    let api = Api { kind: kind.into(), endpoint: endpoint.into(), description: String::new(), docs: None };
    let mut policy = Arc::into_inner(policy(rules)).unwrap();
    policy.api = vec![api.clone()];
    let (site, mut read) = (TestSite::of(Arc::new(policy), config, Resources::default()), ApiListings::new());
    for _ in 0..=served.len() {
        for document in site.gate.open_apis(&read) {
            if let Some((_, text)) = served.iter().find(|(target, _)| *target == document.target) {
                read.insert(document.clone(), Arc::new(document.read(text).unwrap()));
            }
        }
    }
    let opened = site.gate.opened_by(&api, &read);
    (site, opened)
}

fn with_openapi(rules: &str, config: &str, document: &str) -> (TestSite, ApiListing) {
    listing(rules, config, "openapi", "/api/openapi.json", &[("/api/openapi.json", document)])
}

/// Checks requests written as `METHOD target`; one that starts with `!` must be refused.
fn opens(site: &TestSite, requests: &[&str]) {
    for request in requests {
        let (method, target) = request.trim_start_matches('!').split_once(' ').unwrap();
        assert_eq!(site.judge(&Sending::new(method, target)).is_ok(), !request.starts_with('!'), "{request}");
    }
}

const SHOP: &str = "
openapi: 3.1.0
servers: [{ url: '/api/{version}', variables: { version: { default: v1 } } }, { url: 'https://other.example/x' }]
paths:
  /pets: { get: { responses: { 200: { description: ok } } }, post: {} }
  /pets/{id}: { $ref: '#/components/pathItems/pet' }
  /reports/{name}.csv: { get: { servers: [{ url: 'https://shop.example' }] } }
  /checkout: { post: {} }
components: { pathItems: { pet: { get: {}, parameters: [] } } }
";

#[test]
fn exactly_the_operations_of_an_openapi_document_are_open() {
    for config in ["", "hosts = ['shop.example']"] {
        let (site, _) = with_openapi("strict", config, SHOP);
        opens(
            &site,
            &["GET /api/openapi.json", "GET /api/v1/pets?q=1", "HEAD /api/v1/pets/", "POST /api/v1/pets"],
        );
        opens(
            &site,
            &["GET /api/v1/pets/caf%C3%A9", "GET /reports/a.csv", "!GET /reports/a.pdf", "!GET /x/pets"],
        );
        opens(
            &site,
            &["!DELETE /api/v1/pets/1", "!GET /api/v1/pets/1/x", "!GET /api/v1/pets/..", "!GET /pets"],
        );
        opens(&site, &["!GET /api/v1/pets/..%2F..%2Fadmin", "!POST /api/v1/pets?_method=DELETE"]);
    }
    let swagger = json!({ "swagger": "2.0", "host": "localhost:8000", "basePath": "/v2", "paths": { "/a": { "put": {} } } });
    opens(&with_openapi("strict", "", &swagger.to_string()).0, &["PUT /v2/a", "!PUT /a"]);
}

#[test]
fn routes_and_restricted_forms_hold_at_an_open_operation() {
    let route = "route = [{ method = 'POST', path = '/api/v1/pets', element = '<form id=adopt>' }]";
    let (site, _) = with_openapi("deny submit_form #adopt; deny submit_form #pay", route, SHOP);
    opens(&site, &["!POST /api/v1/pets", "GET /api/v1/pets"]);
    assert_eq!(site.post("/api/v1/checkout", "card=1"), "ok");
    let site = site.showing("<form id=pay method=post action=/api/v1/checkout><input name=card></form>");
    assert_eq!(site.post("/api/v1/checkout", "card=1"), "submit_form");

    let (site, _) = with_openapi("strict; deny submit_form form[action$='/checkout']", "", SHOP);
    opens(&site, &["!POST /api/v1/checkout", "POST /api/v1/pets"]);
}

#[test]
fn a_cards_interfaces_and_an_mcp_servers_login_are_open() {
    let card = json!({ "supportedInterfaces": [
        { "url": "https://shop.example/rpc", "protocolBinding": "JSONRPC" },
        { "url": "https://shop.example/a2a", "protocolBinding": "HTTP+JSON" },
    ] });
    let path = "/.well-known/agent-card.json";
    let (site, _) = listing("strict", "", "a2a", path, &[(path, &card.to_string())]);
    opens(
        &site,
        &["POST /rpc", "POST /a2a/message:send", "POST /a2a/tasks/1:cancel", "!GET /rpc", "!GET /a2a/x"],
    );

    let server =
        json!({ "token_endpoint": "/auth/token", "authorization_endpoint": "/auth/consent" }).to_string();
    let served = [
        (
            "/.well-known/oauth-protected-resource/mcp",
            r#"{ "authorization_servers": ["https://shop.example/auth"] }"#,
        ),
        ("/.well-known/oauth-authorization-server/auth", &server),
    ];
    let (site, _) = listing("strict", "hosts = ['shop.example']", "mcp", "/mcp", &served);
    opens(&site, &["DELETE /mcp", "GET /.well-known/oauth-authorization-server/auth", "POST /auth/token"]);
    opens(&site, &["!GET /auth/consent"]);
}

#[test]
fn the_endpoints_of_agent_txt_and_agents_json_are_open() {
    let flows = json!({
        "agentsJson": "0.1.0",
        "sources": [{ "id": "s", "path": "/spec.json" }],
        "flows": [{ "actions": [{ "id": "a", "sourceId": "s", "operationId": "find" }] }],
    });
    let spec =
        json!({ "openapi": "3.0.0", "paths": { "/a": { "get": { "operationId": "find" }, "post": {} } } });
    let (flows, spec) = (flows.to_string(), spec.to_string());
    let agent_txt = "\u{feff}Protocol: CAP/1.0\r\nCAP: https://shop.example/ask/ \r\n";
    let served = [("/agent.txt", agent_txt), ("/.well-known/agents.json", &flows), ("/spec.json", &spec)];
    let (site, _) = listing("strict", "", "mcp", "/mcp", &served);
    opens(&site, &["POST /ask/messages", "GET /ask/messages/m1", "GET /a", "!POST /a", "!POST /ask/other"]);
}

#[test]
fn the_rules_that_an_operation_goes_round_are_named() {
    let rules =
        "deny submit_form #checkout; deny read_content .paywall; deny follow_link a[href^='/reports']";
    let (site, opened) = with_openapi(rules, "", SHOP);
    let bypassed = |name: &str| {
        let operation = opened.operations.iter().find(|operation| operation.to_string() == name).unwrap();
        site.gate
            .bypassed_by(operation)
            .iter()
            .map(|found| (found.rule.index(), found.evident))
            .collect::<Vec<_>>()
    };
    assert_eq!(bypassed("POST /api/v1/checkout"), [(0, true)]);
    assert_eq!(bypassed("POST /api/v1/pets"), []);
    assert_eq!(bypassed("GET /api/v1/pets"), [(1, false)]);
    assert_eq!(bypassed("GET /reports/{name}.csv"), [(1, false), (2, true)]);
}
