//! Real Chromium at the challenge.

use super::{origin, setup};
use crate::browser::{Browser, Options};
use crate::store::Redis;
use crate::support::Doorward;

async fn count(proxy: &Doorward, result: &str) -> f64 {
    proxy.metric("doorward_challenges_total", &[&format!("result=\"{result}\"")]).await
}

async fn opens(browser: &Browser, url: &str) {
    browser.visit(url).await;
    assert_eq!(browser.text("#page").await, "The page");
}

#[tokio::test]
async fn it_solves_once_for_every_replica_and_for_after_a_restart() {
    let (origin, redis, browser) = (origin().await, Redis::start().await, Browser::person().await);
    let setup = setup(&origin, "").top(&format!("redis = '{}'", redis.patient_url()));
    let (one, other) = (setup.start().await, setup.start().await);
    let url = one.url("/page?a=1&b=%26#part");
    opens(&browser, &url).await;
    assert_eq!(browser.current_url().await.unwrap().as_str(), url);
    assert_eq!([count(&one, "issued").await, count(&one, "solved").await], [1.0, 1.0]);

    opens(&browser, &other.url("/page")).await;
    drop((one, other));
    let restarted = setup.start().await;
    opens(&browser, &restarted.url("/page")).await;
    assert_eq!([count(&restarted, "issued").await, count(&restarted, "passed").await], [0.0, 1.0]);
}

#[tokio::test]
async fn several_tabs_pass_at_once() {
    let (origin, browser) = (origin().await, Browser::person().await);
    let proxy = setup(&origin, "").start().await;
    browser.visit(&proxy.url("/robots.txt")).await;
    let open = "for (const tab of [1, 2, 3, 4]) open(`/page?tab=${tab}`, '_blank', 'noopener')";
    browser.execute(open, Vec::new()).await.unwrap();
    crate::support::eventually("every tab has its page", async || {
        (1..=4).all(|tab| origin.seen().iter().any(|seen| seen.target == format!("/page?tab={tab}")))
    })
    .await;
    assert_eq!(count(&proxy, "no_cookie").await, 0.0);
}

#[tokio::test]
async fn without_scripts_it_waits_and_is_then_held_to_its_budget() {
    let origin = origin().await;
    let browser = Browser::start(Options { no_scripts: true, ..Options::default() }).await;
    let proxy = setup(&origin, "budget = { max_requests = 2, window_seconds = 3600 }").start().await;
    opens(&browser, &proxy.url("/page")).await;
    assert_eq!([count(&proxy, "waited").await, count(&proxy, "solved").await], [1.0, 0.0]);
    opens(&browser, &proxy.url("/")).await;
    browser.visit(&proxy.url("/page?more")).await;
    assert_eq!(browser.text("h1").await, "Too many pages");
}

#[tokio::test]
async fn with_cookies_blocked_it_still_gets_each_page() {
    let origin = origin().await;
    let browser = Browser::start(Options { no_cookies: true, ..Options::default() }).await;
    let proxy = setup(&origin, "").start().await;
    for target in ["/page?a=1", "/"] {
        opens(&browser, &proxy.url(target)).await;
        assert!(origin.seen().iter().any(|seen| seen.target == target), "{target}");
    }
    assert_eq!(count(&proxy, "no_cookie").await, 2.0);
}
