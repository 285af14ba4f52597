//! A page's text is not to be had from its URL in another format.

use axum::Router;
use axum::extract::Request;
use axum::response::{Html, IntoResponse, Response};
use http::StatusCode;
use serde_json::json;

use super::*;
use crate::support::{Doorward, Origin, Setup, deny, limit, policy};

fn data() -> String {
    json!({ "title": "The hidden valley", "body": PAID }).to_string()
}

/// A site that sends `/posts/1` as each framework would, with the paid text only for a member.
async fn answer(request: Request) -> Response {
    let header = |name: &str| request.headers().get(name).map_or("", |value| value.to_str().unwrap());
    let typed = |kind: &'static str| ([("content-type", kind), ("etag", "\"1\"")], data());
    let json = typed("application/json");
    match (request.uri().path(), request.uri().query().unwrap_or_default()) {
        ("/sign-in", _) => {
            let redirect = [("x-action-redirect", "/posts/1;push"), ("set-cookie", "member=1; Path=/")];
            (redirect, typed("text/x-component")).into_response()
        }
        _ if header("cookie") != "member=1" => Html("<h1>Sign in</h1>").into_response(),
        (path, _) if path.ends_with(".txt") => typed("text/plain").into_response(),
        (path, _) if path.ends_with(".md") => typed("text/markdown").into_response(),
        ("/posts/0", _) => StatusCode::NOT_FOUND.into_response(),
        ("/renamed", _) => axum::response::Redirect::permanent("http://app.internal/posts/1").into_response(),
        _ if header("accept") == "application/xml" => ([("vary", "Accept")], typed("application/xml")).into_response(),
        (path, _) if path.ends_with(".json") && !header("range").is_empty() => {
            (StatusCode::PARTIAL_CONTENT, json).into_response()
        }
        (path, _) if path.ends_with(".json") || path.starts_with("/api/") => json.into_response(),
        (path, _) if path.starts_with("/stock/") => json.into_response(),
        (path, _) if path.ends_with(".data") => typed("text/x-script").into_response(),
        (_, query) if query.starts_with("_data=") => json.into_response(),
        _ if header("x-inertia") == "true" => ([("x-inertia", "true")], json).into_response(),
        _ if header("accept") == "application/json" && header("x-plain").is_empty() => {
            ([("vary", "Accept")], json).into_response()
        }
        _ if header("accept") == "application/json" => json.into_response(),
        ("/moved", _) => axum::response::Redirect::permanent("/posts/1").into_response(),
        ("/broken", _) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        ("/posts/1" | "/posts/1/" | "/docs/delete" | "/cancel-culture", _) | ("/", "p=1") => Html(format!(
            "<!doctype html><h1>The hidden valley</h1><p class=paywall>{PAID}</p><a class=buy href=/buy>Buy</a>"
        ))
        .into_response(),
        _ => Html("<!doctype html><h1>Free</h1>").into_response(),
    }
}

async fn start(rules: &[Value]) -> (Origin, Doorward) {
    let origin = Origin::start(Router::new().fallback(answer)).await;
    let proxy = Doorward::start(&origin, &policy(rules)).await;
    (origin, proxy)
}

async fn ask(visitor: &Visitor, request: &str, headers: &[(&str, &str)]) -> reqwest::Response {
    let (method, target) = request.split_once(' ').unwrap();
    let request = visitor.request(method.parse().unwrap(), target).header("cookie", "member=1");
    headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)).send().await.unwrap()
}

const AS_JSON: (&str, &str) = ("accept", "application/json");

#[tokio::test]
async fn each_format_is_masked_by_what_its_page_withholds() {
    let (_origin, proxy) = start(&[deny("read_content", ".paywall")]).await;
    let masked = data().replace(&PAID[..PAID.len() - 1], &blank()[1..]);
    for (request, headers) in [
        ("GET /posts/1", &[AS_JSON][..]),
        ("GET /posts/1?a=b", &[AS_JSON, ("x-plain", "1")]),
        ("GET /?p=1", &[AS_JSON]),
        ("POST /posts/1", &[AS_JSON]),
        ("GET /posts/1", &[("x-inertia", "true")]),
        ("POST /posts/1", &[("x-inertia", "true")]),
        ("GET /posts/1.json", &[]),
        ("GET /_next/data/build/posts/1.json", &[("range", "bytes=0-")]),
        ("GET /posts/1/_payload.json?build", &[]),
        ("GET /posts/1/__data.json?x-sveltekit-invalidated=01", &[]),
        ("GET /moved/__data.json", &[]),
        ("GET /posts/1.data?_routes=post", &[]),
        ("GET /posts/1?_data=routes/post", &[]),
        ("GET /posts/1/index.json", &[]),
        ("GET /page-data/posts/1/page-data.json", &[]),
        ("GET /posts/1.txt?_rsc=1", &[]),
        ("GET /posts/1/__next._full.txt", &[]),
        ("GET /posts/1/index.txt", &[]),
        ("GET /posts/1.md", &[]),
        ("GET /docs/delete.md", &[]),
        ("GET /cancel-culture.json", &[]),
        ("GET /cancel-culture", &[AS_JSON]),
        ("GET /posts/1", &[("accept", "application/xml")]),
    ] {
        let answer = ask(&proxy.agent(), request, headers).await;
        assert_eq!((answer.status().as_u16(), answer.headers().get("etag")), (200, None), "{request}");
        assert!(answer.headers()["cache-control"].to_str().unwrap().contains("private"), "{request}");
        assert_eq!(answer.text().await.unwrap(), masked, "{request} {headers:?}");
        assert_eq!(ask(&proxy.person(), request, headers).await.text().await.unwrap(), data());
    }
    let count = async |labels| proxy.metric("doorward_requests_total", labels).await;
    assert_eq!((count(&[]).await, count(&["decision=\"allowed\""]).await), (23.0, 23.0));
}

#[tokio::test]
async fn data_that_repeats_nothing_is_the_origins_and_an_api_is_not_asked_twice() {
    let (origin, proxy) = start(&[deny("read_content", ".paywall")]).await;
    let free = ask(&proxy.agent(), "GET /free/__data.json", &[]).await;
    assert_eq!(free.headers()["etag"], "\"1\"");
    assert_eq!(free.text().await.unwrap(), data());

    let before = origin.seen().len();
    let requests = [
        "GET /api/posts",
        "POST /stock/1",
        "GET /stock/delete",
        "GET /add-to-cart.json",
        "GET /stock/1?take=1",
        "GET /stock/2",
        "GET /stock/3",
    ];
    for request in requests {
        assert_eq!(ask(&proxy.agent(), request, &[AS_JSON]).await.text().await.unwrap(), data());
    }
    let seen: Vec<_> =
        origin.seen()[before..].iter().map(|seen| format!("{} {}", seen.method, seen.target)).collect();
    assert_eq!(seen, [&requests[..5], &["GET /stock/1"], &requests[5..]].concat());
}

#[tokio::test]
async fn one_record_without_a_page_leaves_the_others_masked() {
    let (origin, proxy) = start(&[deny("read_content", ".paywall")]).await;
    for (request, is_shown) in
        [("GET /posts/0.json", true), ("GET /posts/0.json", true), ("GET /posts/1.json", false)]
    {
        assert_eq!(
            ask(&proxy.agent(), request, &[]).await.text().await.unwrap().contains("zanzibar"),
            is_shown
        );
    }
    assert_eq!(origin.seen().iter().filter(|seen| seen.target == "/posts/0").count(), 1);
}

#[tokio::test]
async fn the_page_is_found_after_a_sign_in_and_behind_a_redirect_to_the_origins_own_name() {
    let origin = Origin::start(Router::new().fallback(answer)).await;
    let setup = Setup::new(&origin, &policy(&[deny("read_content", ".paywall")]));
    let proxy = setup.site("upstream_host = 'app.internal'").start().await;
    let sign_in = proxy.agent().request(Method::POST, "/sign-in").header("cookie", "member=0").send();
    for answer in [sign_in.await.unwrap(), ask(&proxy.agent(), "GET /renamed/__data.json", &[]).await] {
        let text = answer.text().await.unwrap();
        assert!(text.contains("valley") && !text.contains("zanzibar"), "{text}");
    }
}

#[tokio::test]
async fn data_whose_page_cannot_be_read_is_not_served() {
    let (origin, proxy) =
        start(&[deny("read_content", ".paywall"), deny("follow_link", "a[href='/closed']")]).await;
    for request in ["GET /broken/__data.json", "GET /closed.json", "GET /closed.md"] {
        assert_eq!(ask(&proxy.agent(), request, &[]).await.status(), 502);
    }
    assert!(origin.seen().iter().all(|seen| seen.target != "/closed"));
}

#[tokio::test]
async fn what_holds_for_a_pages_url_holds_for_its_routers_requests() {
    let origin = Origin::serving(&[]).await;
    let rules = [deny("follow_link", "a[href='/closed']"), deny("submit_form", "form[action='/checkout']")];
    let route = "[[site.route]]\nmethod = 'POST'\npath = '/'\nfields = { intent = 'buy' }\n\
                 element = '<form action=/checkout>'";
    let proxy = Setup::new(&origin, &policy(&rules)).site(route).start().await;
    for target in ["/closed.data?_routes=a", "/closed/__data.json", "/_next/data/build/closed.json?id=closed"]
    {
        assert_eq!(proxy.agent().get(target).await.status(), 403, "{target}");
        assert_ne!(proxy.agent().get(&target.replace("closed", "open")).await.status(), 403, "{target}");
    }
    for (target, intent, status) in [
        ("/checkout.data", "like", 403),
        ("/contact.data", "buy", 200),
        ("/_root.data?index", "buy", 403),
        ("/_root.data?index", "like", 200),
    ] {
        let answer = proxy.agent().post_form(target, &[("intent", intent)]).await;
        assert_eq!(answer.status(), status, "{target} {intent}");
    }
}

#[tokio::test]
async fn data_is_metered_and_learned_as_its_page_is() {
    let (_origin, proxy) = start(&[limit("read_content", ".paywall", 1), deny("follow_link", ".buy")]).await;
    for is_shown in [true, false] {
        let text = ask(&proxy.agent(), "GET /posts/1.data", &[]).await.text().await.unwrap();
        assert_eq!((text.contains("zanzibar"), text.contains("valley")), (is_shown, true));
    }
    assert_eq!(ask(&proxy.agent(), "GET /buy", &[]).await.status(), 403);
}
