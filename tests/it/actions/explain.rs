use serde_json::json;

use super::SHOP;
use crate::support::{Setup, allow, allow_with, deny, policy, run};

async fn explain(setup: &Setup, args: &[&str]) -> String {
    let config = setup.config();
    let finished = run([&["explain", "--config", config.to_str().unwrap()], args].concat()).await;
    assert_eq!(finished.code, 0, "{finished:?}");
    finished.stdout
}

fn setup(rules: &[serde_json::Value]) -> Setup {
    Setup::for_policy(&policy(rules)).site("upstream = 'http://127.0.0.1:9'").file("page.html", SHOP)
}

#[tokio::test]
async fn it_names_the_element_the_winner_and_why_the_others_lost() {
    let setup =
        setup(&[allow("submit_form", "form"), deny("submit_form", "#checkout"), allow("all", "button")]);
    let page = setup.path("page.html");
    let text =
        explain(&setup, &["--page", page.to_str().unwrap(), "-d", "card=1", "post", "/checkout"]).await;
    for line in [
        "Visitor    ChatGPT-User: assistant, claimed",
        "submit_form on <button>: learned from the page",
        "denied by rule 2 (deny submit_form #checkout)",
        "inherited from <form id=\"checkout\"",
        "rule 3 (allow all button) lost: a named verb beats `all`",
        "rule 1 (allow submit_form form) lost: its selector is less specific",
        "Verdict    403 denied (submit_form)",
    ] {
        assert!(text.contains(line), "{line}\n{text}");
    }
    let unseen = explain(&setup, &["-d", "card=1", "POST", "/checkout"]).await;
    assert!(unseen.contains("428 page_required") && unseen.contains("try --page"), "{unseen}");
}

#[tokio::test]
async fn it_applies_routes_treatments_and_the_clock() {
    let hours = allow_with("click_element", "#buy", json!({ "time_window": "08:00-20:00 UTC" }));
    let setup = setup(&[hours]).site(
        "[[site.route]]\npath = '/buy'\nelement = '<button id=buy>'\n\
         [[site.treatment]]\ncategory = 'training-crawler'\naction = 'refuse'",
    );
    let late = explain(&setup, &["--at", "2027-01-02T23:00:00Z", "POST", "https://shop.example/buy"]).await;
    assert!(late.contains("the route `/buy`") && late.contains("retry after 32400 s"), "{late}");
    assert!(explain(&setup, &["-A", "GPTBot/1.0", "GET", "/"]).await.contains("Treatment  refused"));
    assert!(explain(&setup, &["-A", "curl/8", "GET", "/"]).await.contains("not an agent"));
}

#[tokio::test]
async fn a_policy_alone_is_enough() {
    let setup = setup(&[deny("follow_link", "a[href^='/account']")]);
    let path = setup.path("policy.json");
    let finished = run(["explain", "--policy", path.to_str().unwrap(), "GET", "/%61ccount/x"]).await;
    assert!(finished.stdout.contains("403 denied (follow_link)"), "{finished:?}");
    assert_eq!(run(["explain", "--policy", path.to_str().unwrap(), "/account"]).await.code, 2);
}
