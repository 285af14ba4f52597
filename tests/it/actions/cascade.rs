//! Which rule wins, as an agent finds out.

use http::Method;
use serde_json::json;

use super::refusal;
use crate::support::{Doorward, Origin, allow, allow_with, deny, limit, policy};

#[tokio::test]
async fn rank_inheritance_and_clicks_decide_links_and_forms() {
    let page = "<div class=staff><a href=/rota>a</a><a class=open href=/jobs>b</a></div>\
        <a id=promo href=/promo>c</a><a class=tap href=/tap>d</a>\
        <section id=vault><div><a class=open href=/vault>e</a></div></section>\
        <form id=pay method=post action=/pay><button>Pay</button></form>\
        <form id=note method=post action=/note></form><aside><button form=note>Send</button></aside>";
    let origin = Origin::serving(&[("/", page)]).await;
    let rules = policy(&[
        allow("follow_link", "a"),
        deny("follow_link", ".staff, #vault, section div"),
        allow("follow_link", ".staff a.open"),
        deny("all", "#promo"),
        deny("click_element", ".tap"),
        allow_with("submit_form", "#pay", json!({ "human_in_the_loop": true })),
        allow("submit_form", "button"),
        deny("submit_form", "#note"),
    ]);
    let doorward = Doorward::start(&origin, &rules).await;
    let agent = doorward.agent();
    agent.get("/").await;

    for (method, target, expected) in [
        (Method::GET, "/rota", "403 denied follow_link"),
        (Method::GET, "/jobs", "200 - -"),
        (Method::GET, "/promo", "200 - -"),
        (Method::GET, "/tap", "403 denied click_element"),
        (Method::GET, "/vault", "403 denied follow_link"),
        (Method::POST, "/pay", "428 approval_required submit_form"),
        (Method::POST, "/note", "403 denied submit_form"),
    ] {
        assert_eq!(refusal(agent.request(method, target).send().await.unwrap()).await, expected, "{target}");
    }
}

#[tokio::test]
async fn a_request_is_charged_to_all_of_its_rules_or_to_none() {
    let origin = Origin::serving(&[]).await;
    let rules = policy(&[
        limit("read_content", "*", 3),
        limit("follow_link", "a[href^='/dear']", 1),
        deny("follow_link", "a[href^='/shut']"),
    ]);
    let doorward = Doorward::start(&origin, &rules).await;
    for (target, status) in [
        ("/dear", 200),
        ("/dear", 429),
        ("/dear", 429),
        ("/shut", 403),
        ("/a", 200),
        ("/b", 200),
        ("/c", 429),
    ] {
        assert_eq!(doorward.agent().get(target).await.status(), status, "{target}");
    }
}
