//! Several replicas on one Redis.

use serde_json::{Value, json};

use super::{Redis, SlowOrigin, admitted, redis_is, status};
use crate::approval::{CONTACT_PAGE, ask, decide, needs_approval};
use crate::support::{
    AGENT, Doorward, Origin, Setup, Visitor, allow_with, client, deny, eventually, free_port, limit, policy,
};

pub const SHOP: &str = "<form id=checkout method=post action=/pay><input name=card></form>
    <form method=post action=/search><input name=q></form>
    <nav class=private><a href=/orders>Orders</a></nav>";

pub fn shop_rules() -> Vec<Value> {
    vec![deny("submit_form", "#checkout"), deny("follow_link", ".private")]
}

pub async fn checkout_refusal(doorward: &Doorward) -> Value {
    doorward.agent().post_form("/pay", &[("card", "1")]).await.json::<Value>().await.unwrap()["reason"].take()
}

pub fn on_redis(url: &str, origin: &Origin, rules: &[Value]) -> Setup {
    Setup::new(origin, &policy(rules)).top(&format!("redis = '{url}'"))
}

#[tokio::test]
async fn three_replicas_admit_exactly_n_of_a_thousand_concurrent_requests() {
    let (redis, origin) = (Redis::start().await, Origin::serving(&[("/", "<p>Hello")]).await);
    let setup = on_redis(&redis.patient_url(), &origin, &[limit("read_content", "*", 137)]);
    let replicas = [setup.start().await, setup.start().await, setup.start().await];

    // A thousand HTTP/1.1 connections would pass the usual limit of open files.
    let agents = replicas.each_ref().map(|replica| {
        let client = client().user_agent(AGENT).http2_prior_knowledge();
        Visitor { client: client.build().unwrap(), base: replica.url("") }
    });
    assert_eq!(admitted(&agents, 1000).await, 137);
    assert_eq!(origin.seen().len(), 137);
}

#[tokio::test]
async fn a_limited_request_takes_one_trip_and_a_persons_takes_none() {
    let (redis, origin) = (Redis::start().await, Origin::serving(&[("/", SHOP)]).await);
    let rules = [shop_rules(), vec![limit("read_content", "*", 1000)]].concat();
    let doorward = on_redis(&redis.patient_url(), &origin, &rules).start().await;
    assert_eq!(status(&doorward.agent(), "/").await, 200);

    // Every script that serves a request reads the clock once, and the upkeep never does.
    let before = redis.calls_of("time");
    assert_eq!(admitted(&[doorward.person()], 20).await, 20);
    assert_eq!(redis.calls_of("time") - before, 0);
    assert_eq!(admitted(&[doorward.agent()], 20).await, 20);
    assert_eq!(redis.calls_of("time") - before, 20);
}

#[tokio::test]
async fn a_page_seen_through_one_replica_governs_the_others_at_once() {
    let (redis, origin) = (Redis::start().await, Origin::serving(&[("/", SHOP)]).await);
    let rules = [shop_rules(), vec![limit("read_content", "*", 2)]].concat();
    let setup = on_redis(&redis.patient_url(), &origin, &rules);
    let (a, b, c) = (setup.start().await, setup.start().await, setup.start().await);
    assert_eq!(checkout_refusal(&b).await, "page_required");

    a.agent().text("/").await;
    assert_eq!(status(&c.agent(), "/orders").await, 403);
    assert_eq!(b.agent().post_form("/search", &[("q", "rope")]).await.status(), 200);
    assert_eq!(checkout_refusal(&b).await, "denied");
    // The link was charged as a read before the replica caught up, and given back.
    assert_eq!(admitted(&[c.agent()], 5).await, 1);

    drop((a, b, c));
    assert_eq!(checkout_refusal(&setup.start().await).await, "denied");
    let changed = on_redis(&redis.patient_url(), &origin, &[deny("submit_form", "#other")]);
    assert_eq!(checkout_refusal(&changed.start().await).await, "page_required");
}

#[tokio::test]
async fn a_ceiling_is_smooth_and_shared() {
    let (redis, origin) = (Redis::start().await, Origin::serving(&[("/", "<p>Hello")]).await);
    let ceiling =
        "[[treatment]]\ncategory = 'assistant'\nceiling = { max_requests = 600, window_seconds = 6000000 }";
    let setup = on_redis(&redis.patient_url(), &origin, &[]).top(ceiling);
    let (a, b) = (setup.start().await, setup.start().await);
    assert_eq!(admitted(&[a.agent(), b.agent()], 40).await, 10);
    let wait: u32 = a.agent().get("/").await.headers()["retry-after"].to_str().unwrap().parse().unwrap();
    assert!((9000..=10_000).contains(&wait), "{wait}");
}

#[tokio::test]
async fn a_crashed_replicas_places_expire_while_a_long_request_keeps_its_own() {
    let (redis, slow) = (Redis::start().await, SlowOrigin::start().await);
    let rules = [allow_with("read_content", "*", json!({ "burst": 2 }))];
    let setup = on_redis(&redis.patient_url(), &slow.origin, &rules);
    let (lasting, mut crashing) = (setup.start().await, setup.start().await);
    let _long = slow.occupy(&lasting).await;
    let _lost = slow.occupy(&crashing).await;
    assert_eq!(status(&lasting.agent(), "/").await, 429);

    crashing.process.kill();
    let other = setup.start().await;
    eventually("the crashed replica's place is free", async || status(&other.agent(), "/").await == 200)
        .await;
    let _second = slow.occupy(&other).await;
    assert_eq!(status(&other.agent(), "/").await, 429);
}

/// Limits, learned forms and approvals each cross from one replica to another.
async fn everything_is_shared(setup: impl Fn(&Origin, &[Value]) -> Setup) -> [Doorward; 2] {
    let origin = Origin::serving(&[("/", &format!("{SHOP}{CONTACT_PAGE}"))]).await;
    let setup =
        setup(&origin, &[shop_rules(), vec![limit("read_content", "*", 5), needs_approval()]].concat());
    let (a, b) = (setup.start().await, setup.start().await);
    tokio::join!(redis_is(true, &a), redis_is(true, &b));

    a.agent().text("/").await;
    assert_eq!(checkout_refusal(&b).await, "denied");
    assert_eq!(admitted(&[a.agent(), b.agent()], 20).await, 4);
    let message = [("email", "ann@example.com"), ("message", "Hello")];
    let link = ask(&a.agent(), &message).await;
    assert_eq!(decide(&b.person(), &link, "approve").await.status(), 200);
    assert_eq!(b.agent().post_form("/contact", &message).await.status(), 200);
    assert_eq!(a.agent().post_form("/contact", &message).await.status(), 428);
    assert_eq!(a.metric("doorward_redis_fallbacks_total", &[]).await, 0.0);
    [a, b]
}

#[tokio::test]
async fn a_cluster_is_recognised_from_any_of_its_nodes() {
    let nodes = Redis::cluster().await;
    everything_is_shared(|origin, rules| on_redis(&nodes[0].patient_url(), origin, rules)).await;
}

#[tokio::test]
async fn tls_and_a_password_work_and_the_password_is_never_logged() {
    let folder = tempfile::tempdir().unwrap();
    let [certificate, key] =
        ["cert.pem", "key.pem"].map(|name| folder.path().join(name).display().to_string());
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    std::fs::write(&certificate, identity.cert.pem()).unwrap();
    std::fs::write(&key, identity.signing_key.serialize_pem()).unwrap();
    let port = free_port().to_string();
    let tls = ["--tls-port", &port, "--tls-cert-file", &certificate, "--tls-key-file", &key];
    let _redis =
        Redis::with(0, &[&tls[..], &["--tls-auth-clients", "no", "--requirepass", "hunter2/"]].concat())
            .await;
    let setup = |password: &str, origin: &Origin, rules: &[Value]| {
        on_redis(&format!("rediss://:{password}@127.0.0.1:{port}?timeout=30s"), origin, rules)
    };

    let trusting = |origin: &Origin, rules: &[Value]| {
        setup("hunter2%2F", origin, rules).env("SSL_CERT_FILE", &certificate)
    };
    let [replica, _] = everything_is_shared(trusting).await;
    assert!(!replica.process.output().contains("hunter2"));

    let origin = Origin::serving(&[]).await;
    let wrong_password = setup("hunter2", &origin, &[]).env("SSL_CERT_FILE", &certificate);
    for setup in [wrong_password, setup("hunter2%2F", &origin, &[])] {
        let mut doorward = setup.start().await;
        doorward.process.prints("Redis is unavailable").await;
        assert!(!doorward.process.output().contains("hunter2"));
    }
}
