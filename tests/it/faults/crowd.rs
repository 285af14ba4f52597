//! Many requests at once, and some that never end.

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use futures_util::future::join_all;
use http::{HeaderMap, Method};
use tokio::io::AsyncWriteExt;

use super::{CHUNKED, PAGE, SECRET, agent_request};
use crate::proxy::scripted::{Scripted, chunk, html, send};
use crate::support::{Doorward, Origin, deny, policy};

#[tokio::test]
async fn people_and_quick_pages_are_served_beside_a_hundred_stalled_pages() {
    let (origin, proxy) = Scripted::behind(&policy(&[deny("read_content", ".paywall")]), "").await;
    let mut stalled = Vec::new();
    for _ in 0..100 {
        let agent = send(&proxy, &agent_request("/stalled")).await;
        let (mut upstream, _) = origin.accept().await;
        upstream.write_all((CHUNKED.to_owned() + &chunk(PAGE)).as_bytes()).await.unwrap();
        stalled.push((agent, upstream));
    }

    let (person, agent) = (proxy.person(), proxy.agent());
    assert_eq!(tokio::join!(person.text("/"), origin.reply(html("", PAGE))).0, PAGE);
    let (copy, _) = tokio::join!(agent.text("/"), origin.reply(html("", PAGE)));
    assert!(copy.contains("Open to all") && !copy.contains(SECRET), "{copy}");
}

#[tokio::test]
async fn pages_that_differ_only_in_a_token_each_reach_their_own_visitor() {
    let page = async |headers: HeaderMap| {
        let cookie = headers["cookie"].to_str().unwrap();
        Html(format!("{PAGE}<p>Signed in as {cookie}.</p>{}", "<p>More.</p>".repeat(500)))
    };
    let origin = Origin::start(Router::new().route("/", get(page))).await;
    let proxy = Doorward::start(&origin, &policy(&[deny("read_content", ".paywall")])).await;

    let agent = proxy.agent();
    join_all((0..120).map(async |turn| {
        let cookie = format!("visitor{:04}", turn % 40);
        let response = agent.request(Method::GET, "/").header("cookie", &cookie).send().await.unwrap();
        let copy = response.text().await.unwrap();
        assert!(copy.contains(&cookie) && !copy.contains(SECRET), "{copy}");
    }))
    .await;
}
