//! Questions about an account, with tokens from the site's own OAuth server.

use std::collections::HashMap;

use axum::response::IntoResponse;
use axum::{Form, Json, Router};
use http::{HeaderMap, StatusCode};
use serde_json::json;

use super::{Caller, Database, Webhook, start};
use crate::support::{Doorward, Origin};

on_both_databases!(a_token_is_checked_and_bound_to_its_caller, a_message_is_visible_only_with_its_account);

async fn oauth_server() -> Origin {
    let introspect = async |headers: HeaderMap, Form(form): Form<HashMap<String, String>>| {
        // doorward:s3cret
        assert_eq!(headers["authorization"], "Basic ZG9vcndhcmQ6czNjcmV0");
        let mut facts = json!({ "active": true, "client_id": "agent:a", "sub": "ann", "aud": ["shop"] });
        let (member, value) = match form["token"].as_str() {
            "ann" => ("scope", json!("read")),
            "ann-renewed" => ("scope", json!("read write")),
            "bob" => ("sub", json!("bob")),
            "expired" => ("exp", json!(1_000_000_000)),
            "for-another-service" => ("aud", json!("bank")),
            "for-no-account" => ("sub", json!(null)),
            "crash" => return StatusCode::INTERNAL_SERVER_ERROR.into_response(),
            _ => ("active", json!(false)),
        };
        facts[member] = value;
        Json(facts).into_response()
    };
    Origin::start(Router::new().fallback(introspect)).await
}

async fn site(database: &Database, webhook: &Webhook, oauth: &Origin, more: &str) -> Doorward {
    let settings = format!(
        "[site.concierge.oauth]
        issuer = 'https://login.shop.example'
        introspection = '{}/introspect'
        client_id = 'doorward'
        audience = 'shop'
        {more}",
        oauth.url()
    );
    start(&webhook.setup(database, &settings).env("DOORWARD_OAUTH_CLIENT_SECRET", "s3cret")).await
}

fn bearing(caller: &Caller, token: &str) -> Caller {
    caller.with("authorization", &format!("Bearer {token}"))
}

async fn a_token_is_checked_and_bound_to_its_caller(database: Database) {
    let (webhook, oauth) = (Webhook::open().await, oauth_server().await);
    let doorward = site(&database, &webhook, &oauth, "required = true").await;
    let caller = Caller::new(&doorward, "a");
    assert!(doorward.person().text("/agent.txt").await.contains("\nOAuth: https://login.shop.example\n"));

    let anonymous = caller.ask("My orders?").await;
    assert_eq!(anonymous.error(), (200, "login_required"));
    for token in ["", "revoked", "expired", "for-another-service", "for-no-account"] {
        assert_eq!(bearing(&caller, token).ask("My orders?").await.error(), (401, "unauthorized"), "{token}");
    }
    assert_eq!(
        bearing(&Caller::new(&doorward, "b"), "ann").ask("My orders?").await.error(),
        (403, "forbidden")
    );
    assert_eq!(bearing(&caller, "crash").ask("My orders?").await.error(), (503, "unavailable"));
    assert_eq!(webhook.calls(), 0);

    let got = Webhook::got(&bearing(&caller, "ann").follow_up(&anonymous, "Now?").await);
    assert_eq!((&got["account"], &got["scope"]), (&json!("ann"), &json!("read")));
    assert_eq!(got["history"], json!([{ "message": "My orders?", "context": {}, "reply": null }]));
    assert_eq!(Webhook::got(&bearing(&caller, "ann-renewed").ask("Cancel it").await)["scope"], "write");
}

async fn a_message_is_visible_only_with_its_account(database: Database) {
    let (webhook, oauth) = (Webhook::open().await, oauth_server().await);
    let doorward = site(&database, &webhook, &oauth, "").await;
    let public = Caller::new(&doorward, "a").with("idempotency-key", "k");

    let private = bearing(&public, "ann").ask("My orders?").await;
    assert_eq!(bearing(&public, "ann-renewed").read(private.id()).await.json, private.json);
    for other in [public.clone(), bearing(&public, "bob")] {
        assert_eq!(other.read(private.id()).await.error(), (404, "not_found"));
        assert_eq!(other.follow_up(&private, "And?").await.error(), (404, "not_found"));
        assert_ne!(Webhook::got(&other.ask("My orders?").await)["account"], "ann");
    }
}
