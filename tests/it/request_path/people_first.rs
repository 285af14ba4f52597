//! Agents wait for the origin, and people do not. How long each waits is for the benchmark.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use futures_util::future::join_all;
use tokio::sync::{Semaphore, watch};

use crate::support::{Doorward, Origin, Setup, deny, eventually, policy};

/// Answers `/held` only once it is released.
async fn holding_origin() -> (Origin, watch::Sender<bool>) {
    let (release, released) = watch::channel(false);
    let held = async move || drop(released.clone().wait_for(|released| *released).await);
    (
        Origin::start(
            Router::new().route("/held", get(held)).route("/held.json", get(axum::Json(1))).fallback("ok"),
        )
        .await,
        release,
    )
}

async fn queued(proxy: &Doorward) -> f64 {
    proxy.metric("doorward_queue_length", &[]).await
}

#[tokio::test]
async fn a_person_passes_the_queue_and_an_origin_that_is_merely_slow_refuses_nobody() {
    let (origin, release) = holding_origin().await;
    let proxy = Doorward::start(&origin, &policy(&[])).await;
    let agent = proxy.agent();
    let (answers, ()) = tokio::join!(join_all((0..300).map(|_| agent.get("/held"))), async {
        eventually("agents queue", async || queued(&proxy).await > 0.0).await;
        assert_eq!(proxy.person().text("/").await, "ok");
        assert!(proxy.operator().text("/").await.contains("id=\"people-first\""));
        release.send_replace(true);
    });
    assert!(answers.iter().all(|answer| answer.status() == 200));
    assert_eq!(proxy.metric("doorward_queue_in_flight", &[]).await + queued(&proxy).await, 0.0);
}

#[tokio::test]
async fn the_page_that_is_fetched_to_mask_data_takes_a_place_at_the_origin() {
    let (origin, release) = holding_origin().await;
    let proxy = Doorward::start(&origin, &policy(&[deny("read_content", ".paywall")])).await;
    let agent = proxy.agent();
    let (data, ()) = tokio::join!(agent.text("/held.json"), async {
        eventually("the page is asked for", async || origin.seen().len() == 2).await;
        assert_eq!(proxy.metric("doorward_queue_in_flight", &[]).await, 1.0);
        release.send_replace(true);
    });
    assert_eq!(data, "1");
}

#[tokio::test]
async fn nobody_queues_when_it_is_off_or_in_shadow_mode() {
    for setting in ["people_first = false", "mode = 'shadow'"] {
        let (origin, release) = holding_origin().await;
        let proxy = Setup::new(&origin, &policy(&[])).site(setting).start().await;
        let agent = proxy.agent();
        tokio::join!(join_all((0..50).map(|_| agent.get("/held"))), async {
            eventually("all reach the origin", async || origin.seen().len() == 50).await;
            release.send_replace(true);
        });
        assert_eq!(proxy.metric("doorward_queue_waits_total", &[]).await, 0.0, "{setting}");
    }
}

#[tokio::test]
async fn crawlers_that_crowd_the_origin_get_503_while_an_assistant_is_served() {
    let workers = Arc::new(Semaphore::new(4));
    let page = async move || {
        let _worker = workers.acquire().await;
        tokio::time::sleep(Duration::from_millis(150)).await;
    };
    let origin = Origin::start(Router::new().fallback(page)).await;
    let proxy = Doorward::start(&origin, &policy(&[])).await;
    let crawler = proxy.visitor("GPTBot/1.2");
    let (answers, assistants) = tokio::join!(join_all((0..700).map(|_| crawler.get("/"))), async {
        eventually("crawlers queue", async || queued(&proxy).await > 400.0).await;
        (proxy.agent().get("/").await.status().as_u16(), queued(&proxy).await > 0.0)
    });
    assert_eq!(assistants, (200, true));
    let refused = answers.into_iter().find(|answer| answer.status() == 503).expect("some crawler is refused");
    assert!(refused.headers().contains_key("retry-after"));
    assert_eq!(refused.json::<serde_json::Value>().await.unwrap()["reason"], "overloaded");
    assert!(proxy.metric("doorward_requests_total", &["decision=\"overloaded\""]).await > 0.0);
}
