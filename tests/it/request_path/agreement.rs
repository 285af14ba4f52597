//! `serve`, `explain`, `report` and the preview give one verdict, which outlasts a restart and an unrelated edit.

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use http::Method;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::support::{Doorward, Origin, Setup, allow, allow_with, deny, limit, policy, run};

#[tokio::test]
async fn every_way_of_asking_gives_one_verdict_and_it_lasts() {
    let (mut runner, mut verdicts) = (TestRunner::deterministic(), Vec::new());
    for _ in 0..12 {
        let case = cases().new_tree(&mut runner).unwrap().current();
        verdicts.extend(check(&case).await);
    }
    for expected in ["allowed", "denied", "approval_required"] {
        assert!(verdicts.iter().any(|verdict| verdict == expected), "no case was {expected}");
    }
}

async fn check(case: &Case) -> Vec<String> {
    let site = Router::new().route("/", get(Html(case.page.clone()))).fallback(Html("<p>Nothing to learn"));
    let origin = Origin::start(site).await;
    let setup = Setup::new(&origin, &policy(&case.rules)).top("state_dir = 'state'").site(case.treatment);
    let setup = setup.file("page.html", &case.page);
    let mut proxy = setup.start().await;

    // A log holds no page and no body, so `report` is held to the others before any page is known.
    for request in case.requests.iter().filter(|request| request.body.is_empty()) {
        let served = request.served(&proxy).await;
        assert_eq!(request.explained(&setup, false).await, served, "explain: {request:?} in {case:#?}");
        assert_eq!(request.reported(&setup).await, served, "report: {request:?} in {case:#?}");
    }

    proxy.agent().get("/").await;
    let is_known = proxy.agent().get("/").await.status() == 200;
    let mut verdicts = Vec::new();
    for request in &case.requests {
        let served = request.served(&proxy).await;
        assert_eq!(request.explained(&setup, is_known).await, served, "explain: {request:?} in {case:#?}");
        if request.method == Method::GET && !request.target.contains(".well-known") {
            assert_eq!(request.previewed(&proxy).await, served, "preview: {request:?} in {case:#?}");
        }
        verdicts.push(served);
    }

    let unrelated = [limit("scroll_page", "*", 7), deny("mute_media", "video")];
    for rules in [case.rules.clone(), [&unrelated[..], &case.rules].concat()] {
        proxy.process.signal("TERM");
        proxy.process.exit().await;
        setup.write("policy.json", policy(&rules).to_string());
        proxy = setup.start().await;
        for (request, before) in case.requests.iter().zip(&verdicts) {
            assert_eq!(&request.served(&proxy).await, before, "restarted: {request:?} in {case:#?}");
        }
    }
    verdicts
}

#[derive(Debug)]
struct Case {
    rules: Vec<Value>,
    treatment: &'static str,
    page: String,
    requests: Vec<Request>,
}

fn cases() -> impl Strategy<Value = Case> {
    let on_links = (select(&["follow_link", "click_element", "all"][..]), select(&LINK_SELECTORS[..]));
    let on_forms = (select(&["submit_form", "set_input_value", "all"][..]), select(&FORM_SELECTORS[..]));
    let rule = (prop_oneof![on_links, on_forms], 0..4).prop_map(|((verb, selector), effect)| match effect {
        0 => allow(verb, selector),
        1 => allow_with(verb, selector, json!({ "human_in_the_loop": true })),
        _ => deny(verb, selector),
    });
    let part = (select(&["private", "public"][..]), select(&ELEMENTS[..]))
        .prop_map(|(class, element)| format!("<div class={class}>{element}</div>"));
    let request = select(&REQUESTS[..]).prop_map(|(method, target, body)| Request {
        method: method.parse().unwrap(),
        target,
        body,
    });
    let treatment = prop_oneof![5 => Just(""), 1 => Just("[[site.treatment]]\ncategory = 'assistant'\naction = 'refuse'")];
    (
        prop::collection::vec(rule, 1..5),
        treatment,
        prop::collection::vec(part, 3..7),
        prop::collection::vec(request, 8),
    )
        .prop_map(|(rules, treatment, parts, requests)| Case {
            rules,
            treatment,
            page: parts.concat(),
            requests,
        })
}

#[derive(Debug, Clone)]
struct Request {
    method: Method,
    target: &'static str,
    body: &'static str,
}

/// Each gives `allowed` or the reason of a refusal.
impl Request {
    async fn served(&self, proxy: &Doorward) -> String {
        let mut request = proxy.agent().request(self.method.clone(), self.target);
        if !self.body.is_empty() {
            request = request.header("content-type", "application/x-www-form-urlencoded").body(self.body);
        }
        let response = request.send().await.unwrap();
        if response.status() == 200 {
            return "allowed".to_owned();
        }
        response.json::<Value>().await.unwrap()["reason"].as_str().unwrap().to_owned()
    }

    async fn explained(&self, setup: &Setup, with_page: bool) -> String {
        let (config, page) = (setup.config(), setup.path("page.html"));
        let mut args =
            vec!["explain", "--config", config.to_str().unwrap(), self.method.as_str(), self.target];
        args.extend(["--body", self.body]);
        if with_page {
            args.extend(["--page", page.to_str().unwrap(), "--page-url", "/"]);
        }
        let output = run(args).await;
        let verdict =
            output.stdout.lines().find_map(|line| line.strip_prefix("Verdict")).expect(&output.stderr);
        let mut words = verdict.split([' ', ':']).filter(|word| !word.is_empty());
        words.find(|word| word.parse::<u16>().is_err()).unwrap().to_owned()
    }

    async fn reported(&self, setup: &Setup) -> String {
        let (method, target) = (&self.method, self.target);
        let line = format!(
            "192.0.2.1 - - [02/Jan/2027:10:00:00 +0000] \"{method} {target} HTTP/1.1\" 200 5 \"-\" \"ChatGPT-User/1.0\"\n"
        );
        setup.write("access.log", line);
        let (config, log) = (setup.config(), setup.path("access.log"));
        let output =
            run(["report", "--format=json", "-c", config.to_str().unwrap(), log.to_str().unwrap()]).await;
        let report: Value = serde_json::from_str(&output.stdout).expect(&output.stderr);
        assert_eq!(report["agent_requests"], 1);
        report["refusals"][0]["reason"].as_str().unwrap_or("allowed").to_owned()
    }

    async fn previewed(&self, proxy: &Doorward) -> String {
        let page =
            proxy.operator().post_form("/preview", &[("path", self.target)]).await.text().await.unwrap();
        assert!(!page.contains("id=\"fault\""), "{page}");
        let refusal = page.split_once("is refused: <code>").map_or("allowed<", |(_, rest)| rest);
        refusal.split([' ', '<']).next().unwrap().to_owned()
    }
}

const LINK_SELECTORS: [&str; 5] =
    ["a", ".private", ".private a", "a[href^='/account']", "a[href*='add-to-cart']"];
const FORM_SELECTORS: [&str; 6] =
    ["form", "#checkout", "#search", ".private form", "[name=card]", "form[action='/contact']"];

const ELEMENTS: [&str; 7] = [
    "<a href=/account/orders>Orders</a>",
    "<a href=/about>About</a>",
    "<a href='/shop?add-to-cart=5'>Buy</a>",
    "<form id=checkout method=post action=/checkout><input name=card><button>Pay</button></form>",
    "<form id=contact method=post action=/contact><input name=email><textarea name=message></textarea></form>",
    "<form id=search action=/search><input name=q></form>",
    "<form method=post action=/cart><button name=remove value=1>x</button><button name=update>ok</button></form>",
];

const REQUESTS: [(&str, &str, &str); 13] = [
    ("GET", "/account/orders", ""),
    ("GET", "/about", ""),
    ("GET", "/shop?add-to-cart=5", ""),
    ("GET", "/search?q=rope", ""),
    ("GET", "/checkout?card=4242", ""),
    ("GET", "/robots.txt", ""),
    ("GET", "/.well-known/agent-permissions.json", ""),
    ("POST", "/checkout", "card=4242"),
    ("POST", "/checkout", ""),
    ("POST", "/contact", "email=a&message=b"),
    ("POST", "/cart", "remove=1"),
    ("POST", "/elsewhere", "x=1"),
    ("DELETE", "/cart", ""),
];
