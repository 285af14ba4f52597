//! What release 0.1 stored. The names, digests and records here were written by its binary.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::Redis;
use crate::approval::{decide, needs_approval};
use crate::support::{Doorward, Origin, Setup, allow_with, deny, policy};

#[tokio::test]
async fn its_state_folder_gives_the_last_good_files_and_the_feeds() {
    let origin = Origin::serving(&[("/", PAGE)]).await;
    let setup = Setup::new(&origin, &policy(&[deny("submit_form", "form")]))
        .top("state_dir = 'state'\n[[agent]]\nname = 'FeedBot'\nranges = ['http://127.0.0.1:26101/r.json']")
        .file(
            "state/feeds/ranges-b3701847bbd8838afd639216a6dd1a44",
            r#"{"prefixes":[{"ipv4Prefix":"127.0.0.0/24"}]}"#,
        );
    for file in [setup.config(), setup.path("policy.json")] {
        setup.write(&format!("state/last-good{}", file.display()), std::fs::read(&file).unwrap());
    }
    let doorward = setup.file("policy.json", "{").start().await;

    let agent = doorward.visitor("FeedBot/1.0");
    assert_eq!(agent.post_form("/contact", &[("msg", "a")]).await.status(), 403);
    agent.text("/").await;
    assert_eq!(doorward.metric("doorward_requests_total", &["trust=\"verified\""]).await, 2.0);
}

#[tokio::test]
async fn a_budget_that_it_spent_stays_spent() {
    let (origin, redis) = (Origin::serving(&[("/", PAGE)]).await, Redis::start().await);
    let until = (Timestamp::now() + SignedDuration::from_hours(1)).as_microsecond();
    for request in ["XBbThNlH9_yi0", "XBbThNlH9_yi1", "XBbThNlH9_yi2"] {
        let key = "doorward:{site:default}:rate:398a0ef9ad987497:@203.0.113.1";
        redis.ask::<()>(redis::cmd("ZADD").arg(key).arg(until).arg(request));
    }
    let limits = json!({ "rate_limit": { "max_requests": 3, "window_seconds": 3600 }, "burst": 2 });
    let doorward = start(&origin, &redis, allow_with("read_content", "*", limits)).await;
    for (address, status) in [("203.0.113.1", 429), ("203.0.113.2", 200)] {
        let read = doorward.agent().request(http::Method::GET, "/").header("x-forwarded-for", address);
        assert_eq!(read.send().await.unwrap().status(), status, "{address}");
    }
}

#[tokio::test]
async fn its_approvals_are_decided_and_spent_once() {
    let (origin, redis) = (Origin::serving(&[("/", PAGE)]).await, Redis::start().await);
    let doorward = start(&origin, &redis, needs_approval()).await;
    doorward.agent().text("/").await;
    for (id, state, message, cookies, by_instance, by_cookies) in APPROVALS {
        let now = Timestamp::now();
        let record = json!({
            "id": id, "site": "default", "agent": "ChatGPT-User", "trust": "claimed", "address": "203.0.113.3",
            "rule": "allow submit_form #contact", "method": "POST", "url": "/contact",
            "fields": [
                { "name": "msg", "value": message, "shortened": false },
                { "name": "pw", "value": null, "shortened": false },
            ],
            "incomplete": false, "asked": now, "expires": now + SignedDuration::from_mins(10),
            "form_token": "VUQSPjISBspaLSf3weTc-dYD", "state": state, "instance": "@203.0.113.3",
            "lookup": { "by_instance": by_instance, "by_cookies": by_cookies },
        });
        let key = |name: &str| format!("doorward:{{approvals}}:{name}");
        let fields = ["state", state, "json", &record.to_string()];
        redis.ask::<()>(redis::cmd("HSET").arg(key(&format!("record:{id}"))).arg(&fields));
        for digest in [by_instance, by_cookies] {
            redis.ask::<()>(redis::cmd("SET").arg(key(&format!("latest:{digest}"))).arg(id));
        }

        if state == "pending" {
            let decided = decide(&doorward.person(), &format!("/.doorward/approve/{id}"), "approve").await;
            assert_eq!(decided.status(), 200);
        }
        for status in [200, 428] {
            let request = doorward.agent().request(http::Method::POST, "/contact");
            let request = request.header("x-forwarded-for", "203.0.113.3").header("cookie", cookies);
            let response = request.form(&[("msg", message), ("pw", "1")]).send().await.unwrap();
            assert_eq!(response.status(), status, "{state}");
        }
    }
}

async fn start(origin: &Origin, redis: &Redis, rule: serde_json::Value) -> Doorward {
    let top = format!("trusted_proxies = ['127.0.0.1']\nredis = '{}'", redis.patient_url());
    Setup::new(origin, &policy(&[rule])).top(&top).start().await
}

const PAGE: &str =
    "<form id=contact method=post action=/contact><input name=msg><input type=password name=pw></form>";

const APPROVALS: [(&str, &str, &str, &str, &str, &str); 2] = [
    (
        "AaW7HBicynet5P6t41t73BAVhpGk3KO_",
        "pending",
        "pend",
        "",
        "6e7665a1611075ed85344e2ed46159f364c026be9c912e12f69edcbe066e2da6",
        "6e7665a1611075ed85344e2ed46159f364c026be9c912e12f69edcbe066e2da6",
    ),
    (
        "OMoMeWSO3jN2jpOUfSBHKtWJnXv-mCCB",
        "approved",
        "apprc",
        "s=1; a=2",
        "e4750b9e0f3c8a9018ae31b0bded5c0c2545bb6438cf9c4f5564cecdab4dc5fb",
        "9a2f51a7805e213f995e7e65c0d521052d806d5218600210a698fc48679447da",
    ),
];
