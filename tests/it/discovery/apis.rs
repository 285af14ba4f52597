//! Listed APIs, whose documents come from the site's upstream.

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::response::IntoResponse;
use http::{Method, StatusCode};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::{Doorward, Origin, Setup, eventually, policy};

fn listing(api: Value) -> Value {
    let mut policy = policy(&[]);
    (policy["strict"], policy["api"]) = (true.into(), api);
    policy
}

async fn status(doorward: &Doorward, method: Method, path: &str) -> u16 {
    doorward.agent().request(method, path).json(&json!({})).send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn the_operations_open_once_the_origin_serves_the_document_and_stay_open_over_a_reload() {
    let document = Arc::new(Mutex::new(None));
    let served = document.clone();
    let origin =
        Origin::start(Router::new().fallback(async move |request: Request| match request.uri().path() {
            "/openapi.yaml" => served.lock().ok_or(StatusCode::BAD_GATEWAY).into_response(),
            _ => "ok".into_response(),
        }))
        .await;
    let elsewhere = Origin::serving(&[]).await;
    let api = |endpoint: &str| json!({ "type": "openapi", "endpoint": endpoint, "description": "d" });
    let mut policy = listing(json!([api("/openapi.yaml"), api(&(elsewhere.url() + "/other.json"))]));
    let setup = Setup::new(&origin, &policy);
    let mut doorward = setup.start().await;
    doorward.process.prints("502 Bad Gateway").await;
    assert_eq!(status(&doorward, Method::POST, "/api/orders").await, 403);

    *document.lock() = Some("\u{feff}openapi: 3.1.0\r\npaths:\r\n  /api/orders:\r\n    post: {}\r\n");
    eventually("the API is open", async || status(&doorward, Method::POST, "/api/orders").await == 200).await;
    assert_eq!(status(&doorward, Method::DELETE, "/api/orders").await, 403);

    *document.lock() = None;
    policy["metadata"]["author"] = "again".into();
    setup.write("policy.json", policy.to_string());
    doorward.process.prints("reloaded").await;
    assert_eq!(status(&doorward, Method::POST, "/api/orders").await, 200);

    *document.lock() = Some("openapi: 3.1.0\npaths: {}");
    eventually("the API is closed", async || status(&doorward, Method::POST, "/api/orders").await == 403)
        .await;
    assert!(elsewhere.seen().is_empty());
}

#[tokio::test]
async fn what_the_origins_own_agent_txt_names_is_open_to_an_agent_that_has_read_it() {
    let origin = Origin::start(Router::new().fallback(async |request: Request| match request.uri().path() {
        "/agent.txt" => {
            "Protocol: CAP/1.0\nCAP: https://shop.example/ask\nOAuth: https://shop.example/auth\n"
        }
        "/.well-known/oauth-authorization-server/auth" => {
            r#"{ "token_endpoint": "https://shop.example/auth/token" }"#
        }
        _ => "ok",
    }))
    .await;
    let doorward =
        Setup::new(&origin, &listing(json!([]))).site("public_url = 'https://shop.example'").start().await;
    assert_eq!(doorward.agent().get("/agent.txt").await.status(), 200);
    for (path, expected) in [("/ask/messages", 200), ("/auth/token", 200), ("/auth/password", 403)] {
        assert_eq!(status(&doorward, Method::POST, path).await, expected, "{path}");
    }
}

#[tokio::test]
async fn a_published_manifests_tools_are_open_and_oversight_asks_for_approval() {
    let origin = Origin::serving(&[]).await;
    let tools = ["/tools/quote", "/tools/loan"]
        .map(|endpoint| json!({ "name": endpoint, "endpoint": endpoint, "method": "POST" }));
    let agenticweb = "---\nagenticweb: '1'\ndescription: d\ncapabilities:\n\
        - { kind: api, id: loan, description: d, url: /tools/loan, compliance: { human_oversight_required: true } }\n---\n";
    let setup = Setup::new(&origin, &listing(json!([]))).site("discovery_dir = 'public'");
    let setup = setup
        .file("public/agents.json", json!({ "tools": tools }).to_string())
        .file("public/agenticweb.md", agenticweb);
    let doorward = setup.start().await;
    for (path, expected) in [("/tools/quote", 200), ("/tools/loan", 428), ("/tools/other", 403)] {
        assert_eq!(status(&doorward, Method::POST, path).await, expected, "{path}");
    }
}
