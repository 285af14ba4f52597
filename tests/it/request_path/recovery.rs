//! A page that is not known is fetched when a request's `Referer` names it.

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use http::{HeaderMap, Method};
use serde_json::Value;

use crate::support::{Doorward, Origin, Setup, deny, limit, policy};

const CART: &str = "<form id=checkout method=post action=/pay><input name=card></form>
    <form id=note method=post action=/note><input name=text></form><a class=remove href=/remove/5>x</a>";

async fn shop(more: &[Value]) -> (Origin, Setup) {
    let cart =
        async |headers: HeaderMap| Html(if headers.contains_key("cookie") { CART } else { "<p>Empty" });
    let origin = Origin::start(Router::new().route("/cart", get(cart)).fallback("ok")).await;
    let rules = [&[deny("submit_form", "#checkout"), deny("follow_link", ".remove")], more].concat();
    let setup = Setup::new(&origin, &policy(&rules));
    (origin, setup)
}

async fn status(proxy: &Doorward, target: &str, body: &[(&str, &str)], referer: &str) -> u16 {
    let request = match body {
        [] => proxy.agent().request(Method::GET, target),
        _ => proxy.agent().request(Method::POST, target).form(body),
    };
    let referer = if referer.starts_with('/') { proxy.url(referer) } else { referer.to_owned() };
    request.header("cookie", "basket=1").header("referer", referer).send().await.unwrap().status().as_u16()
}

fn targets(origin: &Origin) -> Vec<String> {
    origin.seen().into_iter().map(|seen| seen.target).collect()
}

#[tokio::test]
async fn each_request_gets_the_verdict_that_its_page_gives() {
    for (target, body, expected) in
        [("/pay", &[("card", "4242")][..], 403), ("/note", &[("text", "hi")], 200), ("/remove/5", &[], 403)]
    {
        let (origin, setup) = shop(&[]).await;
        let proxy = setup.start().await;
        assert_eq!(status(&proxy, target, body, "/cart").await, expected, "{target}");
        assert_eq!(origin.seen()[0].headers["cookie"], "basket=1");
        assert_eq!(origin.seen().len(), if expected == 200 { 2 } else { 1 });
    }
}

#[tokio::test]
async fn nothing_is_fetched_that_may_act_or_that_the_agent_could_not_read() {
    let (origin, setup) = shop(&[deny("follow_link", "a[href^='/account']")]).await;
    let (proxy, elsewhere) = (setup.start().await, Origin::serving(&[]).await);
    let away = format!("{}/cart", elsewhere.url().replace("127.0.0.1", "elsewhere.localhost"));
    for referer in ["/account/orders", &away] {
        assert_eq!(status(&proxy, "/note", &[("text", "hi")], referer).await, 428, "{referer}");
    }
    assert!(origin.seen().is_empty() && elsewhere.seen().is_empty());

    assert_eq!(status(&proxy, "/note", &[("text", "hi")], "/cart?add-to-cart=5").await, 200);
    assert_eq!(targets(&origin), ["/cart", "/note"]);
}

#[tokio::test]
async fn the_fetch_counts_as_a_read_and_is_not_repeated() {
    let (origin, setup) = shop(&[limit("read_content", "*", 3)]).await;
    let proxy = setup.start().await;
    // That one is no page, so it never becomes known.
    for expected in [200, 200, 429] {
        assert_eq!(status(&proxy, "/about", &[], "/data").await, expected);
    }
    assert_eq!(targets(&origin), ["/data", "/about", "/about"]);
}

#[tokio::test]
async fn shadow_mode_sends_the_origin_nothing_of_its_own() {
    let (origin, setup) = shop(&[]).await;
    let proxy = setup.site("mode = 'shadow'").start().await;
    assert_eq!(status(&proxy, "/note", &[("text", "hi")], "/cart").await, 200);
    assert_eq!(targets(&origin), ["/note"]);
}
