use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::response::{Html, IntoResponse};
use axum::routing::post;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{POLICY_PATH, findings, json_of, router, site};
use crate::discovery::agenticweb;
use crate::support::{Doorward, Origin, Setup, allow, client, deny, limit, policy, run};

const HOME: &str = r#"<link rel=alternate type=application/rss+xml href=/news.xml>
<a href=/story>Story</a> <a href=/login>Log in</a> <a href=/cart>Cart</a>
<p>Our teaser repeats how the story begins.</p>
<form id=search action=/search><input name=q><button>Go</button></form>"#;
const STORY: &str = "<div class=paid><p>Our teaser repeats how the story begins.<p>The keeper’s café was never on the island.</div>";
const LOGIN: &str =
    "<form id=login method=post action=/session><input name=user><input type=password name=pw></form>";
const CART: &str = "<div id=till><form method=post action=/orders/17/3/pay><input name=card_number><button>Pay</button></form></div>";

fn pages<'a>(more: &[(&'a str, &'a str)]) -> Vec<(&'a str, &'a str)> {
    [&[("/", HOME), ("/story", STORY), ("/login", LOGIN), ("/cart", CART)], more].concat()
}

fn sound_policy() -> Value {
    policy(&[deny("read_content", ".paid"), deny("submit_form", "#login"), deny("submit_form", "#till form")])
}

fn flow(name: &str, page: &str, button: &str) -> Value {
    json!({ "name": name, "steps": [{ "action": "navigate", "target": page }, { "action": "click", "selector": button }] })
}

async fn faulty_site() -> Origin {
    let mut policy = policy(&[
        deny("read_content", ".paid"),
        deny("submit_form", "#serach"),
        deny("submit_form", "form[action='/search']"),
        allow("submit_form", "[action]:has([name=q]).none, [id=search]"),
        deny("follow_link", "#till"),
        deny("click_element", "#till button"),
        deny("click_element", "#till button"),
    ]);
    policy["api"] = json!([{ "type": "openapi", "endpoint": "/openapi.json", "description": "<script>" }]);
    let flows = [flow("find", "/", "#search .go"), flow("pay", "/cart", "button"), flow("old", "/gone", "a")];
    let capability = "capabilities:\n  - { kind: mcp, id: m, description: d, url: 'mcp://shop.example/mcp' }";
    site(&pages(&[
        (POLICY_PATH, &policy.to_string()),
        ("/.well-known/agents.json", &json!({ "flows": flows }).to_string()),
        ("/agenticweb.md", &agenticweb(&format!("organization: {{ website: 'https://shop.example' }}\n{capability}"))),
        ("/llms.txt", "<b>no title"),
        ("/news.xml", "<rss><description>&lt;p&gt;The keeper&amp;#8217;s caf&#233; was\nnever on the island.</description></rss>"),
        ("/story.json", r#"{"body": "The keeper\u2019s caf\u00e9 was never on the island."}"#),
    ]))
    .await
}

#[tokio::test]
async fn each_seeded_fault_is_found() {
    let origin = faulty_site().await;
    let (code, scan) = json_of(&["scan", &origin.url()]).await;
    let found = findings(&scan);
    let expected = [
        "invalid-file: the file must start with the site's name",
        "leaked-text: /news.xml gives agents text that is withheld on /story",
        "leaked-text: /story.json gives",
        "dead-endpoint: the api endpoint `/openapi.json` is dead: it answers 404",
        "dead-endpoint: the capability `mcp://shop.example/mcp` is dead",
        "broken-flow: the flow `old` opens",
        "uncovered-form: no rule covers the login form `form#login`",
        "broken-flow: the selector `#search .go` of the flow `find` is missing",
        "forbidden-step: a step of the flow `pay` is forbidden by the rule `deny click_element #till button`",
        "unmatched-selector: the selector `#serach` matches nothing on the 4 pages",
        "contradictory-rule: the rule `allow submit_form [action]",
        "no-op-rule: the rule `deny follow_link #till`",
        "doubtful-rule: this rule is shadowed",
    ];
    assert_eq!((code, found.len()), (1, expected.len()), "{found:#?}");
    for (found, expected) in found.iter().zip(expected) {
        assert!(found.starts_with(expected), "{found}\n{expected}");
    }
    assert!(origin.seen().iter().all(|request| request.method.is_safe()));
}

#[tokio::test]
async fn a_clean_site_has_no_findings_and_its_proposed_routes_work() {
    let tools = json!({ "tools": [{ "name": "ask", "endpoint": "/ask", "method": "POST" }] });
    let teaser = "<rss><description>Our teaser repeats how the story begins.</description></rss>";
    let origin = Origin::start(router(&pages(&[("/news.xml", teaser)])).route("/ask", post("ok"))).await;
    let setup = Setup::new(&origin, &sound_policy())
        .site("discovery_dir = 'public'")
        .file("public/agents.json", tools.to_string());
    let doorward = setup.start().await;
    let (code, scan) = json_of(&["scan", &doorward.url("")]).await;
    assert_eq!((code, &scan["findings"], &scan["notes"]), (0, &json!([]), &json!([])));
    assert_eq!((&scan["pages"], &scan["rules"][2]["coverage"]), (&json!(4), &json!("guarded")));
    drop(doorward);

    let routes = scan["rules"].as_array().unwrap().iter().flat_map(|rule| rule["routes"].as_array().unwrap());
    let setup = routes.fold(setup, |setup, route| setup.site(route.as_str().unwrap()));
    let doorward = setup.start().await;
    for path in ["/session", "/orders/99/1/pay"] {
        assert_eq!(doorward.agent().post_form(path, &[("any", "1")]).await.status(), 403, "{path}");
    }
    let (_, scan) = json_of(&["scan", &doorward.url(""), "--config", setup.config().to_str().unwrap()]).await;
    let mut on_actions =
        scan["rules"].as_array().unwrap().iter().filter(|rule| rule["verb"] != "read_content");
    assert!(on_actions.all(|rule| rule["coverage"] == "enforced"), "{scan}");
}

#[tokio::test]
async fn a_site_without_a_policy_has_each_sensitive_form_listed() {
    let join =
        "<form method=post action=/users><input type=password name=a><input type=password name=b></form>";
    let origin = site(&pages(&[("/story", join)])).await;
    let found = findings(&json_of(&["scan", &origin.url()]).await.1).join("\n");
    for part in [
        "missing-policy",
        "payment form `form[action*='/orders/'][action*='/pay']`",
        "sign-up form",
        "login form",
    ] {
        assert!(found.contains(part) && !found.contains("search"), "{part}\n{found}");
    }
    let setup = Setup::for_policy(&sound_policy());
    let (_, scan) =
        json_of(&["scan", &origin.url(), "--policy", setup.path("policy.json").to_str().unwrap()]).await;
    assert!(
        !findings(&scan).join("\n").contains("login form")
            && scan["notes"].to_string().contains("nothing enforces"),
        "{scan}"
    );
}

#[tokio::test]
async fn a_cache_that_ignores_who_asks_is_found() {
    behind_a_cache(true).await;
    behind_a_cache(false).await;
}

async fn behind_a_cache(heeds_queries: bool) {
    let origin = site(&pages(&[])).await;
    let doorward = Doorward::start(&origin, &sound_policy()).await;
    let (behind, stored) = (doorward.url(""), Arc::new(Mutex::new(HashMap::<String, String>::new())));
    let cache = Origin::start(Router::new().fallback(async move |request: Request| {
        let target = if heeds_queries { request.uri().to_string() } else { request.uri().path().to_owned() };
        if let Some(page) = stored.lock().get(&target) {
            return ([("age", "1")], Html(page.clone())).into_response();
        }
        let forwarded = client().build().unwrap().get(format!("{behind}{target}"));
        let answer = forwarded.header("user-agent", &request.headers()["user-agent"]).send().await.unwrap();
        let (status, headers, body) =
            (answer.status(), answer.headers().clone(), answer.text().await.unwrap());
        if status.is_success() && !headers.contains_key("cache-control") {
            stored.lock().insert(target, body.clone());
        }
        (status, headers, body).into_response()
    }))
    .await;
    let found = findings(&json_of(&["scan", &cache.url()]).await.1);
    assert!(found.len() == 1 && found[0].starts_with("cache-bypass"), "{found:?}");
}

#[tokio::test]
async fn an_endpoint_that_only_gets_the_catch_all_page_is_dead() {
    let mut policy = policy(&[]);
    policy["api"] = json!([{ "type": "mcp", "endpoint": "/mcp", "description": "d" }]);
    let origin = Origin::start(Router::new().fallback(Html("<div id=app></div>"))).await;
    let setup = Setup::for_policy(&policy);
    let (_, scan) =
        json_of(&["scan", &origin.url(), "--policy", setup.path("policy.json").to_str().unwrap()]).await;
    let found = findings(&scan);
    assert!(found.len() == 1 && found[0].contains("any unknown path"), "{found:?}");
}

#[tokio::test]
async fn the_text_and_html_reports_carry_the_findings_as_text() {
    let policy = policy(&[
        deny("submit_form", "[title='<script>']"),
        deny("submit_form", "#login"),
        deny("read_content", ".none"),
    ]);
    let origin = site(&pages(&[(POLICY_PATH, &policy.to_string())])).await;
    let text = run(["scan", &origin.url()]).await;
    assert!(
        text.code == 1
            && text.stdout.contains("warning[unmatched-selector]")
            && text.stdout.contains("[[site.route]]"),
        "{text:?}"
    );
    let html = run(["scan", &origin.url(), "--format", "html", "--fail-on", "error"]).await;
    assert!(
        html.code == 0 && html.stdout.contains("&lt;script&gt;") && !html.stdout.contains("<script"),
        "{html:?}"
    );
    assert_eq!(html.stdout.matches("repeats the text needs a route").count(), 1);
}

#[tokio::test]
async fn a_form_that_agenticweb_md_guards_is_covered() {
    let guard = "capabilities:\n  - { kind: commerce, id: a, description: d, url: /cart, requires_user_confirmation: true }";
    let cart = "<form method=post><input name=cvv></form>";
    let files =
        [("/cart", cart), ("/agenticweb.md", &agenticweb(guard)), (POLICY_PATH, &policy(&[]).to_string())];
    let origin = site(&pages(&files)).await;
    let found = findings(&json_of(&["scan", &origin.url()]).await.1);
    assert!(found.len() == 1 && found[0].contains("login form"), "{found:?}");
}

#[tokio::test]
async fn an_excerpt_that_gives_a_withheld_passage_away_is_found() {
    let passage =
        "The harbour lies beyond the northern lighthouse, where nobody has looked for a great many years.";
    let story = format!("<div class=paid>{passage}</div>");
    let scan = async |rules: &[Value], excerpt: &str| {
        let home = format!("<a href=/story>Story</a><main>{excerpt}</main>");
        let origin =
            site(&[("/", &home), ("/story", &story), (POLICY_PATH, &policy(rules).to_string())]).await;
        json_of(&["scan", &origin.url()]).await.1
    };
    let paywall = [deny("read_content", ".paid")];
    let found = findings(&scan(&paywall, passage).await);
    assert!(
        found.len() == 1
            && found[0].starts_with("leaked-text: / shows agents text that is withheld on /story"),
        "{found:?}"
    );

    let teaser = scan(&paywall, &passage[..60]).await;
    assert!(
        findings(&teaser).is_empty() && teaser["notes"].to_string().contains("some of a passage"),
        "{teaser}"
    );
    let lists = "<a href=/story>Story</a><a href=/older>Older</a><a href=/free>Free</a>";
    let paywall = policy(&paywall).to_string();
    let free = site(&[
        ("/", lists),
        ("/story", &story),
        ("/older", &story),
        ("/free", passage),
        (POLICY_PATH, &paywall),
    ])
    .await;
    assert_eq!(findings(&json_of(&["scan", &free.url()]).await.1), [""; 0]);
    // What a blanket rule withholds is whatever surrounds the content, which pages share.
    let blanket = scan(&[deny("read_content", "body"), allow("read_content", "body main")], passage).await;
    assert_eq!(findings(&blanket), [""; 0]);
}

#[tokio::test]
async fn a_policy_can_be_tried_with_a_configs_routes() {
    let origin = site(&pages(&[])).await;
    let setup = Setup::new(&origin, &policy(&[]))
        .site("[[site.route]]\npath = '/session'\nelement = '<form id=login>'")
        .file("next.json", sound_policy().to_string());
    let [config, next] = [setup.config(), setup.path("next.json")].map(|path| path.display().to_string());
    let (_, scan) = json_of(&["scan", &origin.url(), "--config", &config, "--policy", &next]).await;
    assert_eq!(
        (&scan["rules"][1]["selector"], &scan["rules"][1]["coverage"]),
        (&json!("#login"), &json!("enforced"))
    );
}

#[tokio::test]
async fn a_check_that_could_not_run_is_no_all_clear() {
    let origin =
        site(&pages(&[("/news.xml", "<rss>The keeper’s café was never on the island.</rss>")])).await;
    let mut policy = sound_policy();
    policy["resource_rules"].as_array_mut().unwrap().push(limit("read_content", "*", 25));
    let doorward = Doorward::start(&origin, &policy).await;
    let (code, first) = json_of(&["scan", &doorward.url("")]).await;
    assert!(code == 1 && findings(&first)[0].starts_with("leaked-text"), "{first}");
    assert_eq!(first["rules"][0]["coverage"], "leaking");
    let (code, second) = json_of(&["scan", &doorward.url("")]).await;
    assert!(
        code == 1 && second["complete"] == false && findings(&second)[0].starts_with("unchecked"),
        "{second}"
    );
}

#[tokio::test]
async fn an_applications_own_cache_is_no_bypass() {
    let files = pages(&[]);
    let hit = axum::middleware::map_response(async |page: axum::response::Response| {
        ([("x-nextjs-cache", "HIT")], page)
    });
    let origin = Origin::start(router(&files).layer(hit)).await;
    let setup = Setup::new(&origin, &sound_policy());
    let (code, bare) = json_of(&["scan", &origin.url(), "--config", setup.config().to_str().unwrap()]).await;
    assert_eq!((code, &bare["enforcing"]), (0, &json!(false)), "{bare}");
    let doorward = setup.start().await;
    let (code, behind) = json_of(&["scan", &doorward.url("")]).await;
    assert_eq!((code, &behind["enforcing"]), (0, &json!(true)), "{behind}");
}

#[tokio::test]
async fn a_site_that_scripts_build_is_neither_complete_nor_enforced() {
    let policy = policy(&[deny("read_content", ".paid")]).to_string();
    let origin =
        site(&[("/", "<div id=app></div><script src=/a.js></script>"), (POLICY_PATH, &policy)]).await;
    let (_, scan) = json_of(&["scan", &origin.url()]).await;
    assert_eq!((&scan["complete"], &scan["rules"][0]["coverage"]), (&json!(false), &json!("unseen")));
    assert!(scan["notes"].to_string().contains("doorward record"), "{scan}");
}
