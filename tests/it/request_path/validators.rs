//! A polite crawler gets 304 for a copy that has not changed, and only then.

use axum::Router;
use axum::response::{Html, IntoResponse};
use axum::routing::get;
use http::{HeaderMap, Method, StatusCode};
use serde_json::Value;

use crate::support::{Doorward, Origin, Setup, Visitor, deny, limit, policy};

const PAGE: &str = "<!doctype html><p>Free</p><p class=paid>Paid</p><a class=private href=/private>x</a>";
const DATE: &str = "Sat, 02 Jan 2027 10:00:00 GMT";

async fn site() -> Origin {
    let validated = |validator: &'static str, condition: &'static str, value: &'static str| {
        get(async move |headers: HeaderMap| match headers.get(condition) {
            Some(sent) if sent == value => (StatusCode::NOT_MODIFIED, [(validator, value)]).into_response(),
            _ => ([(validator, value)], Html(PAGE)).into_response(),
        })
    };
    let by_date = validated("last-modified", "if-modified-since", DATE);
    Origin::start(
        Router::new().route("/", validated("etag", "if-none-match", "\"v1\"")).route("/dated", by_date),
    )
    .await
}

async fn tag_of(visitor: &Visitor, target: &str) -> Option<String> {
    Some(visitor.get(target).await.headers().get("etag")?.to_str().unwrap().to_owned())
}

async fn revalidate(proxy: &Doorward, target: &str, tag: &str, accept: &str) -> reqwest::Response {
    let request = proxy.agent().request(Method::GET, target).header("if-none-match", tag);
    request.header("accept", accept).send().await.unwrap()
}

async fn start(origin: &Origin, rules: &[Value]) -> Doorward {
    Setup::new(origin, &policy(rules)).start().await
}

#[tokio::test]
async fn the_origin_is_asked_by_its_own_validator_and_any_replica_can_ask() {
    let (origin, rules) = (site().await, [deny("read_content", ".paid")]);
    let (proxy, replica) = tokio::join!(start(&origin, &rules), start(&origin, &rules));
    for target in ["/", "/dated"] {
        let tag = tag_of(&proxy.agent(), target).await.unwrap();
        for proxy in [&proxy, &replica] {
            let response = revalidate(proxy, target, &format!("\"other\", {tag}"), "*/*").await;
            assert_eq!(response.status(), 304, "{target}");
            assert_eq!(response.headers()["etag"], tag);
            assert_eq!(response.headers()["cache-control"], "private, no-cache");
        }
        assert_eq!(revalidate(&proxy, target, &tag, "text/markdown").await.status(), 200);
    }
}

#[tokio::test]
async fn another_policy_a_persons_validator_or_a_forgotten_page_gets_the_page() {
    let (origin, rules) = (site().await, [deny("follow_link", ".private")]);
    let proxy = start(&origin, &rules).await;
    let tag = tag_of(&proxy.agent(), "/").await.unwrap();
    assert_eq!(
        revalidate(&proxy, "/", &tag_of(&proxy.person(), "/").await.unwrap(), "*/*").await.status(),
        200
    );
    assert_eq!(revalidate(&proxy, "/", "*", "*/*").await.status(), 200);

    let restarted = start(&origin, &rules).await;
    for expected in [200, 304] {
        assert_eq!(revalidate(&restarted, "/", &tag, "*/*").await.status(), expected);
        assert_eq!(restarted.agent().get("/private").await.status(), 403);
    }
    let stricter = start(&origin, &[deny("read_content", ".paid")]).await;
    assert_eq!(revalidate(&stricter, "/", &tag, "*/*").await.status(), 200);
}

#[tokio::test]
async fn a_metered_copy_has_no_validator_and_a_304_is_still_a_read() {
    let origin = site().await;
    let metered = start(&origin, &[limit("read_content", ".paid", 1)]).await;
    assert_eq!((tag_of(&metered.agent(), "/").await, tag_of(&metered.agent(), "/").await), (None, None));

    let limited = start(&origin, &[limit("read_content", "*", 2)]).await;
    let tag = tag_of(&limited.agent(), "/").await.unwrap();
    for expected in [304, 429] {
        assert_eq!(revalidate(&limited, "/", &tag, "*/*").await.status(), expected);
    }
}
