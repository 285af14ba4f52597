//! Redis that is absent, killed, frozen or full.

use std::cell::Cell;

use serde_json::json;

use super::fleet::{SHOP, checkout_refusal, on_redis, shop_rules};
use super::{Redis, admitted, redis_is, status};
use crate::approval::{CONTACT_PAGE, ask, decide, needs_approval};
use crate::support::{Origin, allow_with, eventually, limit};

#[tokio::test]
async fn no_request_fails_while_redis_is_killed_frozen_and_restarted() {
    let (mut redis, origin) = (Redis::start().await, Origin::serving(&[("/", SHOP)]).await);
    let generous =
        json!({ "burst": 1000, "rate_limit": { "max_requests": 1_000_000, "window_seconds": 60 } });
    let rules = [shop_rules(), vec![allow_with("read_content", "*", generous)]].concat();
    let doorward = on_redis(&redis.url(), &origin, &rules).start().await;

    let (visitors, done) = ([doorward.person(), doorward.agent()], Cell::new(false));
    let load = async {
        while !done.get() {
            assert_eq!(admitted(&visitors, 8).await, 8);
        }
    };
    let faults = async {
        redis_is(true, &doorward).await;
        redis.process.signal("STOP");
        redis_is(false, &doorward).await;
        assert_eq!(admitted(&visitors, 8).await, 8);
        redis.process.signal("CONT");
        redis_is(true, &doorward).await;
        redis.process.kill();
        redis_is(false, &doorward).await;
        assert_eq!(admitted(&visitors, 8).await, 8);
        redis.restart().await;
        redis_is(true, &doorward).await;
        done.set(true);
    };
    tokio::join!(load, faults);
    assert!(doorward.metric("doorward_redis_fallbacks_total", &[]).await >= 2.0);
}

#[tokio::test]
async fn an_outage_hands_out_no_fresh_budget_and_forgets_no_form() {
    let (mut redis, origin) = (Redis::start().await, Origin::serving(&[("/", SHOP)]).await);
    let rules = [shop_rules(), vec![limit("read_content", "*", 5)]].concat();
    let doorward = on_redis(&redis.patient_url(), &origin, &rules).start().await;
    assert_eq!(admitted(&[doorward.agent()], 3).await, 3);

    redis.process.kill();
    assert_eq!(admitted(&[doorward.agent()], 10).await, 2);
    assert_eq!(checkout_refusal(&doorward).await, "denied");
}

#[tokio::test]
async fn what_the_fleet_has_spent_stays_spent_on_every_replica() {
    let (mut redis, origin) = (Redis::start().await, Origin::serving(&[("/", "<p>Hello")]).await);
    let setup = on_redis(&redis.patient_url(), &origin, &[limit("read_content", "*", 30)]);
    let replicas = [setup.start().await, setup.start().await, setup.start().await];
    let agents = replicas.each_ref().map(|replica| replica.agent());
    assert_eq!(admitted(&agents[..2], 30).await, 30);
    assert_eq!(admitted(&agents, 3).await, 0);

    redis.process.kill();
    assert_eq!(admitted(&agents, 90).await, 0);
}

#[tokio::test]
async fn a_replica_starts_without_redis_and_shares_what_it_learned_once_redis_is_up() {
    let page = format!("{SHOP}{CONTACT_PAGE}");
    let (mut redis, origin) = (Redis::start().await, Origin::serving(&[("/", &page)]).await);
    redis.process.kill();
    let setup = on_redis(&redis.patient_url(), &origin, &[shop_rules(), vec![needs_approval()]].concat());
    let (a, b) = (setup.start().await, setup.start().await);
    redis_is(false, &a).await;
    a.agent().text("/").await;
    let message = [("email", "ann@example.com"), ("message", "Hello")];
    let link = ask(&a.agent(), &message).await;

    redis.restart().await;
    eventually("the form is shared", async || checkout_refusal(&b).await == "denied").await;
    assert_eq!(decide(&a.person(), &link, "approve").await.status(), 200);
    assert_eq!(a.agent().post_form("/contact", &message).await.status(), 200);
}

#[tokio::test]
async fn a_page_is_shared_again_after_redis_has_lost_it() {
    let (redis, origin) = (Redis::start().await, Origin::serving(&[("/", SHOP)]).await);
    let setup = on_redis(&redis.patient_url(), &origin, &shop_rules());
    let first = setup.start().await;
    first.agent().text("/").await;

    redis.ask::<()>(&redis::cmd("FLUSHALL"));
    let later = setup.start().await;
    eventually("the form is back", async || checkout_refusal(&later).await == "denied").await;
}

#[tokio::test]
async fn a_redis_that_takes_no_writes_counts_as_down() {
    let (redis, origin) = (Redis::start().await, Origin::serving(&[("/", "<p>Hello")]).await);
    let doorward = on_redis(&redis.patient_url(), &origin, &[limit("read_content", "*", 1)]).start().await;

    redis.ask::<()>(redis::cmd("CONFIG").arg(&["SET", "maxmemory", "1"]));
    redis_is(false, &doorward).await;
    assert_eq!((status(&doorward.agent(), "/").await, status(&doorward.agent(), "/").await), (200, 429));
    redis.ask::<()>(redis::cmd("CONFIG").arg(&["SET", "maxmemory", "0"]));
    redis_is(true, &doorward).await;
}

#[tokio::test]
async fn a_cluster_is_found_again_when_the_node_in_the_url_is_gone() {
    let (mut nodes, origin) = (Redis::cluster().await, Origin::serving(&[]).await);
    let first_contact = nodes.pop().unwrap();
    let doorward = on_redis(&first_contact.url(), &origin, &[]).start().await;
    redis_is(true, &doorward).await;

    drop(first_contact);
    nodes.iter().for_each(|node| node.process.signal("STOP"));
    redis_is(false, &doorward).await;
    nodes.iter().for_each(|node| node.process.signal("CONT"));
    redis_is(true, &doorward).await;
}
