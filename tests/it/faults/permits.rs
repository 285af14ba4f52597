//! A place under `burst` is given back however the request ends.

use serde_json::json;
use tokio::io::AsyncWriteExt;

use super::{CHUNKED, PAGE, agent_request};
use crate::proxy::scripted::{Scripted, chunk, html, read_until, send, until_closed};
use crate::support::{AGENT, Doorward, allow_with, client, deny, policy};

#[tokio::test]
async fn when_the_origin_fails() {
    let (origin, proxy) = one_at_a_time().await;
    let agent = proxy.agent();
    let (unfinished, mislabelled) =
        (CHUNKED.to_owned() + &chunk(PAGE), html("Content-Encoding: br\r\n", PAGE));
    for response in [b"", "not HTTP".as_bytes(), CHUNKED.as_bytes(), unfinished.as_bytes(), &mislabelled] {
        let visit = async { agent.get("/").await.error_for_status()?.text().await };
        assert!(tokio::join!(visit, origin.reply(response)).0.is_err());
        assert_free(&origin, &proxy).await;
    }
}

#[tokio::test]
async fn when_either_side_leaves_a_streamed_page() {
    let (origin, proxy) = one_at_a_time().await;
    for agent_leaves in [true, false] {
        let mut agent = send(&proxy, &agent_request("/")).await;
        let (mut upstream, _) = origin.accept().await;
        upstream.write_all((CHUNKED.to_owned() + &chunk(&PAGE.repeat(20))).as_bytes()).await.unwrap();
        read_until(&mut agent, "Open to all").await;
        assert_eq!(proxy.agent().get("/").await.status(), 429);

        let (leaving, mut staying) = if agent_leaves { (agent, upstream) } else { (upstream, agent) };
        drop(leaving);
        until_closed(&mut staying).await;
        assert_free(&origin, &proxy).await;
    }
}

#[tokio::test]
async fn when_an_http_2_stream_is_reset_and_its_connection_stays() {
    let (origin, proxy) = one_at_a_time().await;
    let agent = client().user_agent(AGENT).http2_prior_knowledge().build().unwrap();
    let (mut upstream, _) = tokio::select! {
        answer = agent.get(proxy.url("/")).send() => panic!("answered without the origin: {answer:?}"),
        accepted = origin.accept() => accepted,
    };
    until_closed(&mut upstream).await;
    assert_free(&origin, &proxy).await;
}

async fn one_at_a_time() -> (Scripted, Doorward) {
    let rules = [allow_with("read_content", "*", json!({ "burst": 1 })), deny("read_content", ".paywall")];
    Scripted::behind(&policy(&rules), "").await
}

async fn assert_free(origin: &Scripted, proxy: &Doorward) {
    let agent = proxy.agent();
    assert_eq!(tokio::join!(agent.get("/"), origin.reply(html("", PAGE))).0.status(), 200);
}
