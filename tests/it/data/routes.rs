//! `json` and `graphql` routes.

use axum::Router;
use axum::routing::{any, get};
use serde_json::json;

use super::*;
use crate::support::{App, Origin, Setup, allow_with, deny, limit, policy, run};

const JSON_ROUTE: &str = r#"
[[site.route]]
path = "/api/posts/{id}"
json = ["$.body", "$.related[?@.paid == true].parts"]
element = '<div class="paywall">'
"#;

async fn api() -> Origin {
    let post = format!(
        r#"{{ "id": 12345678901234567890123, "price": 1.10, "body": "{PAID}", "related": [
            {{ "paid": true, "parts": [{{ "type": "p", "text": "caf\u00e9", "words": -1.5e3 }}] }},
            {{ "paid": false, "parts": "Free" }}] }}"#
    );
    let router = Router::new()
        .route("/api/posts/csv", get(PAID))
        .route("/api/posts/gone", get((http::StatusCode::NOT_FOUND, "No such post")))
        .route("/api/posts/1", any(([("content-type", "application/json")], post)));
    Origin::start(router).await
}

#[tokio::test]
async fn a_json_route_masks_its_parts_and_no_other_byte() {
    let origin = api().await;
    let confirm = allow_with("read_content", ".paywall", json!({ "human_in_the_loop": true }));
    for rule in [deny("read_content", ".paywall"), confirm] {
        let proxy = Setup::new(&origin, &policy(&[rule])).site(JSON_ROUTE).start().await;
        let original = proxy.person().text("/api/posts/1").await;
        let masked =
            original.replace(PAID, &blank()).replace("caf\\u00e9", "         ").replace("-1.5e3", "0     ");
        assert_eq!(proxy.agent().text("/api/posts/1").await, masked);
        assert_eq!(proxy.agent().get("/api/posts/csv").await.status(), 502);
        assert_eq!(proxy.agent().text("/api/posts/gone").await, "No such post");
    }
}

#[tokio::test]
async fn a_json_route_is_charged_to_a_limit_on_its_element() {
    let origin = api().await;
    let proxy =
        Setup::new(&origin, &policy(&[limit("read_content", ".paywall", 1)])).site(JSON_ROUTE).start().await;
    assert!(proxy.agent().text("/api/posts/1").await.contains(PAID));
    assert_eq!(proxy.agent().get("/api/posts/1").await.status(), 429);
}

#[tokio::test]
async fn a_json_route_also_masks_what_an_empty_shell_embeds_or_mislabels() {
    let json = json!({ "props": { "title": "Fish & <chips>", "body": PAID } }).to_string();
    let attribute =
        format!("<!doctype html><div id=app data-page=\"{}\"></div>", htmlize::escape_attribute(&json));
    let script = format!(
        "<!doctype html><script data-page=app type=application/json>{json}</script><div id=app></div>"
    );
    let origin =
        Origin::serving(&[("/posts/1", &attribute), ("/posts/2", &script), ("/posts/3", &json)]).await;
    let route = "[[site.route]]\npath = '/posts/{id}'\njson = '$.props.body'\nelement = '<p class=paywall>'";
    let proxy = Setup::new(&origin, &policy(&[deny("read_content", ".paywall")])).site(route).start().await;
    for (target, original) in [("/posts/1", attribute), ("/posts/2", script), ("/posts/3", json)] {
        let copy = proxy.agent().text(target).await;
        assert!(copy.ends_with(&original.replace(PAID, &blank()).replace("<!doctype html>", "")), "{copy}");
    }
}

const GRAPHQL_ROUTES: &str = r#"
[[site.route]]
path = "/graphql"
graphql = "query post.body"
element = '<div class="paywall">'

[[site.route]]
path = "/graphql"
graphql = ["mutation checkout", "mutation buyNow"]
element = '<form id="checkout"><button>'

[[site.route]]
path = "/graphql"
graphql = "mutation like"
element = '<button id="like">'
"#;

#[tokio::test]
async fn graphql_routes_hold_however_a_field_is_asked_for() {
    let app = App::spa().await;
    let proxy = app.setup().site(GRAPHQL_ROUTES).start().await;
    let agent = proxy.agent();
    let ask = async |query: &str| post_json(&agent, "/graphql", json!({ "query": query })).await;

    let query = r#"{ a: post(id: "paid") { ...Text title } } fragment Text on Post { b: body body: teaser }"#;
    let answer: Value = ask(query).await.json().await.unwrap();
    let post = &answer["data"]["a"];
    assert_eq!(post["b"].as_str().unwrap().trim(), "");
    assert_eq!(
        (&post["body"], &post["title"]),
        (&json!("Subscribers learn where it is."), &json!("The hidden valley"))
    );

    assert_eq!(ask("mutation { like }").await.status(), 200);
    for query in [
        "mutation { like pay: checkout(card: \"1\") }",
        "mutation { ...F } fragment F on Mutation { buyNow }",
    ] {
        assert_eq!(ask(query).await.status(), 403, "{query}");
    }
    let batch = json!([{ "query": "{ featured }" }, { "query": "mutation { buyNow }" }]);
    assert_eq!(post_json(&agent, "/graphql", batch).await.status(), 403);
    assert_eq!(agent.get("/graphql?query=mutation%7BbuyNow%7D").await.status(), 403);
    let raw = agent.request(Method::POST, "/graphql").header("content-type", "application/graphql");
    assert_eq!(raw.body("mutation { buyNow }").send().await.unwrap().status(), 403);
    assert_eq!(post_json(&agent, "/graphql", json!({ "documentId": "stored" })).await.status(), 403);

    let hashed = json!({ "extensions": { "persistedQuery": { "version": 1, "sha256Hash": "ab" } } });
    let asked: Value = post_json(&agent, "/graphql", hashed).await.json().await.unwrap();
    assert_eq!(asked["errors"][0]["message"], "PersistedQueryNotSupported");
    assert_eq!(app.record().await, json!({ "orders": [], "messages": [], "likes": 1 }));
}

#[tokio::test]
async fn a_graphql_query_is_a_read_without_a_route() {
    let origin = Origin::serving(&[]).await;
    let proxy = Setup::new(&origin, &policy(&[deny("submit_form", "*"), limit("read_content", "*", 1)]))
        .start()
        .await;
    for (query, status) in
        [("mutation { buy }", 403), ("{ posts { title } }", 200), ("{ posts { title } }", 429)]
    {
        assert_eq!(
            post_json(&proxy.agent(), "/graphql", json!({ "query": query })).await.status(),
            status,
            "{query}"
        );
    }
}

#[tokio::test]
async fn a_rule_on_reading_holds_for_a_query_with_no_rule_on_forms() {
    let origin = Origin::serving(&[]).await;
    for (rule, expected) in [
        (deny("read_content", "*"), [403, 403, 200]),
        (limit("read_content", "*", 1), [200, 429, 200]),
        (deny("click_element", "*"), [200, 200, 403]),
    ] {
        let proxy = Setup::new(&origin, &policy(&[rule])).start().await;
        for (query, status) in ["{ posts }", "{ posts }", "mutation { like }"].into_iter().zip(expected) {
            assert_eq!(
                post_json(&proxy.agent(), "/graphql", json!({ "query": query })).await.status(),
                status,
                "{query}"
            );
        }
        // Looking for a query turns no other body away.
        let lines = proxy.agent().request(Method::POST, "/bulk").header("content-type", "application/json");
        assert_eq!(lines.body("{}\n{}").send().await.unwrap().status(), expected[2]);
    }
}

#[tokio::test]
async fn the_most_specific_route_decides_a_mutation_or_a_stored_document() {
    let origin = Origin::serving(&[]).await;
    let routes = r#"route = [
        { path = "/q", graphql = "mutation *", element = '<button id="buy">' },
        { path = "/q", graphql = "mutation like", element = "<button>" },
        { path = "/q", fields = { id = "search" }, element = "<button>" },
        { path = "/old", fields = { query = "mutation*" }, element = '<button id="buy">' },
    ]"#;
    let proxy = Setup::new(&origin, &policy(&[deny("click_element", "#buy")])).site(routes).start().await;
    for (target, body, status) in [
        ("/q", json!({ "query": "mutation { like }" }), 200),
        ("/q", json!({ "query": "mutation { like other }" }), 403),
        ("/q", json!({ "query": "{ other }" }), 200),
        ("/q", json!({ "id": "search" }), 200),
        ("/q", json!({ "id": "other" }), 403),
        ("/old", json!({ "query": " Mutation { other }" }), 403),
        ("/old", json!({ "query": "{ mutation }" }), 200),
    ] {
        assert_eq!(post_json(&proxy.agent(), target, body.clone()).await.status(), status, "{body}");
    }
}

#[tokio::test]
async fn a_faulty_route_is_named_with_its_line() {
    for (keys, complaint) in [
        ("json = 'body'", "`body` is no JSONPath"),
        ("graphql = 'checkout'", "`checkout` names no GraphQL field"),
        ("graphql = ['query a', 'mutation b']", "each needs its own route"),
        ("json = '$.a'\nverb = 'click_element'", "goes with no `twin` or `verb`"),
    ] {
        let route =
            format!("upstream = 'http://127.0.0.1:1'\n[[site.route]]\npath = '/a'\nelement = '<p>'\n{keys}");
        let setup = Setup::for_policy(&policy(&[])).site(&route);
        let checked = run(["serve", "--config", setup.config().to_str().unwrap()]).await;
        assert!(
            checked.code == 1
                && checked.stderr.contains(complaint)
                && checked.stderr.contains("doorward.toml:5"),
            "{checked:?}"
        );
    }
}
