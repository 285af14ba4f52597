//! `rate_limit`, `burst` and ceilings on one replica.

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use http::Method;
use serde_json::{Value, json};

use super::{Backend, SlowOrigin, admitted, status};
use crate::support::{Doorward, Origin, allow_with, deny, eventually, limit, policy};

on_both_stores!(
    exactly_n_of_many_concurrent_requests_reach_the_origin,
    headers_tell_an_agent_where_it_stands,
    the_window_slides,
    a_request_is_charged_to_all_its_rules_or_to_none,
    what_turns_out_to_be_an_asset_is_refunded,
    a_place_in_flight_is_freed_however_the_request_ends,
    an_agent_that_waits_for_each_answer_is_never_too_concurrent,
    a_reload_keeps_the_budget_of_an_unchanged_rule,
    a_ceiling_holds_across_addresses_and_spares_the_verified_agent,
);

async fn from(doorward: &Doorward, address: &str) -> u16 {
    let request = doorward.agent().request(Method::GET, "/").header("x-forwarded-for", address);
    request.send().await.unwrap().status().as_u16()
}

async fn exactly_n_of_many_concurrent_requests_reach_the_origin(backend: Backend) {
    let origin = Origin::serving(&[("/", "<p>Hello")]).await;
    let doorward = backend.setup(&origin, &policy(&[limit("read_content", "*", 10)])).start().await;

    assert_eq!(admitted(&[doorward.agent(), doorward.visitor("ClaudeBot/1.0")], 50).await, 10);
    assert_eq!(origin.seen().len(), 10);
    assert_eq!(admitted(&[doorward.person()], 20).await, 20);
    assert_eq!(from(&doorward, "10.1.1.1").await, 200);
}

async fn headers_tell_an_agent_where_it_stands(backend: Backend) {
    let origin = Origin::serving(&[("/", "<p>Hello")]).await;
    let doorward = backend.setup(&origin, &policy(&[limit("read_content", "*", 2)])).start().await;

    for (status, remaining) in [(200, 1), (200, 0), (429, 0)] {
        let response = doorward.agent().get("/").await;
        let header = |name: &str| response.headers()[name].to_str().unwrap().to_owned();
        assert_eq!(response.status(), status);
        assert_eq!(header("ratelimit-policy"), r#""read_content-1";q=2;w=3600"#);
        let standing = header("ratelimit");
        let reset = standing.strip_prefix(&format!(r#""read_content-1";r={remaining};t="#)).unwrap();
        assert!((3400..=3600).contains(&reset.parse().unwrap()));
        if status == 429 {
            assert_eq!(header("retry-after"), reset);
        }
    }
    assert!(!doorward.person().get("/").await.headers().contains_key("ratelimit"));
}

async fn the_window_slides(backend: Backend) {
    let origin = Origin::serving(&[("/", "<p>Hello")]).await;
    let once_a_second = json!({ "rate_limit": { "max_requests": 1, "window_seconds": 1 } });
    let doorward =
        backend.setup(&origin, &policy(&[allow_with("read_content", "*", once_a_second)])).start().await;
    let agent = doorward.agent();

    eventually("a request is refused", async || status(&agent, "/").await == 429).await;
    // If refusals counted, this polling would keep the window full for ever.
    eventually("the window has room again", async || status(&agent, "/").await == 200).await;
}

async fn a_request_is_charged_to_all_its_rules_or_to_none(backend: Backend) {
    let origin = Origin::serving(&[("/", "<p>Hello"), ("/sale", "<p>Sale")]).await;
    let rules = [limit("read_content", "*", 3), limit("follow_link", "a[href='/sale']", 1)];
    let doorward = backend.setup(&origin, &policy(&rules)).start().await;
    let agent = doorward.agent();

    assert_eq!(status(&agent, "/sale").await, 200);
    for _ in 0..5 {
        assert_eq!(agent.get("/sale").await.json::<Value>().await.unwrap()["selector"], "a[href='/sale']");
    }
    assert_eq!(admitted(&[agent], 10).await, 2);
}

async fn what_turns_out_to_be_an_asset_is_refunded(backend: Backend) {
    let app =
        Router::new().route("/avatar", get(([("content-type", "image/png")], "png"))).fallback(Html("<p>Hi"));
    let origin = Origin::start(app).await;
    let doorward = backend.setup(&origin, &policy(&[limit("read_content", "*", 2)])).start().await;
    let agent = doorward.agent();

    for _ in 0..5 {
        assert_eq!(status(&agent, "/avatar").await, 200);
    }
    assert_eq!(admitted(&[agent], 5).await, 2);
}

async fn a_place_in_flight_is_freed_however_the_request_ends(backend: Backend) {
    let slow = SlowOrigin::start().await;
    let rules = [allow_with("read_content", "*", json!({ "burst": 2 }))];
    let doorward = backend.setup(&slow.origin, &policy(&rules)).start().await;
    let agent = doorward.agent();

    let (abandoned, finished) = (slow.occupy(&doorward).await, slow.occupy(&doorward).await);
    let refusal = agent.get("/").await;
    assert_eq!(refusal.headers()["retry-after"], "1");
    assert_eq!(refusal.json::<Value>().await.unwrap()["reason"], "too_concurrent");

    abandoned.abort();
    eventually("hanging up frees a place", async || status(&agent, "/").await == 200).await;
    slow.go.send_replace(true);
    finished.await.unwrap();
    drop(slow);
    for _ in 0..5 {
        assert_ne!(status(&agent, "/").await, 429);
    }
}

async fn an_agent_that_waits_for_each_answer_is_never_too_concurrent(backend: Backend) {
    let origin = Origin::serving(&[("/", "<p>Hello")]).await;
    let rules = [allow_with("read_content", "*", json!({ "burst": 1 }))];
    let doorward = backend.setup(&origin, &policy(&rules)).top("threads = 4").start().await;

    let connections: Vec<_> = (0..4).map(|_| doorward.agent()).collect();
    for (agent, target) in connections.iter().cycle().zip(["/", "/", "/text"].repeat(40)) {
        let response = agent.get(target).await;
        assert_eq!(response.status(), 200);
        response.bytes().await.unwrap();
    }
}

async fn a_reload_keeps_the_budget_of_an_unchanged_rule(backend: Backend) {
    let origin = Origin::serving(&[("/", "<p>Hello")]).await;
    let setup = backend.setup(&origin, &policy(&[limit("read_content", "*", 3)]));
    let doorward = setup.start().await;
    assert_eq!(admitted(&[doorward.agent()], 2).await, 2);

    setup.write(
        "policy.json",
        policy(&[deny("play_media", "#new"), limit("read_content", "*", 3)]).to_string(),
    );
    let published = async || doorward.person().text("/.well-known/agent-permissions.json").await;
    eventually("the policy is reloaded", async || published().await.contains("#new")).await;
    assert_eq!(admitted(&[doorward.agent()], 5).await, 1);
}

async fn a_ceiling_holds_across_addresses_and_spares_the_verified_agent(backend: Backend) {
    let origin = Origin::serving(&[("/", "<p>Hello")]).await;
    let config = "[[agent]]
        name = 'ChatGPT-User'
        tokens = ['ChatGPT-User']
        category = 'assistant'
        ranges = ['192.0.2.0/24']
        [[treatment]]
        category = 'assistant'
        ceiling = { max_requests = 2, window_seconds = 9000 }";
    let doorward =
        backend.setup(&origin, &policy(&[limit("read_content", "*", 1)])).top(config).start().await;

    // The second request of an address is refused by the policy, and so takes nothing from the ceiling.
    for network in ["10.0.0", "192.0.2"] {
        for (host, status) in [(1, 200), (1, 429), (2, 200), (3, 429)] {
            assert_eq!(from(&doorward, &format!("{network}.{host}")).await, status, "{network}.{host}");
        }
    }
}
