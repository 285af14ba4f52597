//! What the dashboard says of proof: verified agents, impostors, and the feeds behind them.

use fantoccini::Locator;
use http::{Method, StatusCode};

use super::feeds::{Answer, FEED, INSIDE, OUTSIDE, Publisher};
use super::signer::Signer;
use super::{mirror, verdict, visit};
use crate::browser::Browser;
use crate::support::{Doorward, eventually};

async fn open(browser: &Browser, proxy: &Doorward, requests: u32) {
    let counted = async || proxy.metric("doorward_requests_total", &[]).await == f64::from(requests);
    eventually("the requests are counted", counted).await;
    browser.visit(&format!("http://{}/?split=trust", proxy.admin_address)).await;
}

#[tokio::test]
async fn it_tells_verified_agents_from_impostors_and_from_claims() {
    let (origin, publisher) = (mirror().await, Publisher::start(Answer::Text(FEED.into())).await);
    let setup = publisher.setup(&origin).top("[[treatment]]\ntrust = 'impostor'\naction = 'refuse'");
    let (mut proxy, browser) = tokio::join!(setup.start(), Browser::person());
    assert_eq!(verdict(visit(&proxy, "FeedBot", INSIDE)).await, "FeedBot claimed");
    proxy.process.prints("fetched ranges").await;
    for address in [INSIDE; 7].into_iter().chain([OUTSIDE; 2]) {
        verdict(visit(&proxy, "FeedBot", address)).await;
    }
    open(&browser, &proxy, 10).await;

    assert_eq!(browser.text("#verified").await, "Verified\n70%\n2 from impostors");
    assert_eq!(browser.text("#refused .stat").await, "2");
    let meter = browser.element("#agents .meter").await.attr("aria-label").await.unwrap();
    assert_eq!(meter.unwrap(), "7 verified, 1 claimed, 2 impostor");
    for (trust, requests) in [("verified", 7), ("claimed", 1), ("impostor", 2)] {
        let mut drawn = 0;
        for bar in browser.find_all(Locator::Css(&format!("#traffic rect.is-{trust}"))).await.unwrap() {
            drawn += bar.attr("height").await.unwrap().unwrap().parse::<u32>().unwrap();
        }
        assert_eq!(drawn, requests, "{trust}");
    }
    assert!(browser.text("#refusals tbody tr").await.contains(&format!("impostor · {OUTSIDE}")));
    assert!(
        browser.text("#feeds code").await.starts_with(&format!("{}/ranges.json", publisher.server.url()))
    );
    assert!(browser.text("#feeds .badge.ok").await.ends_with(" old"));
    assert!(!browser.source().await.unwrap().contains("secret"));
}

#[tokio::test]
async fn it_says_why_a_signer_is_not_verified_until_its_keys_arrive() {
    let (origin, publisher) = (mirror().await, Publisher::start(Answer::Status(StatusCode::NOT_FOUND)).await);
    let (setup, signer) = (publisher.setup(&origin), Signer::new(&publisher.server.url()));
    let (proxy, browser) = tokio::join!(setup.start(), Browser::person());
    let signed = async || {
        verdict(proxy.person().request(Method::GET, "/").headers(signer.draft(&proxy.address).sign())).await
    };
    let shows = async |text: &str| proxy.operator().text("/").await.contains(text);
    assert_eq!(signed().await, "Shopper claimed");
    eventually("the fetch fails", async || shows("404 Not Found").await).await;
    open(&browser, &proxy, 1).await;
    assert!(browser.text("#feeds .sub").await.contains("404 Not Found"));
    assert_eq!(browser.text("#feeds .badge.bad").await, "no copy");
    assert_eq!(browser.text("#verified .stat").await, "0%");

    *publisher.answer.lock() = Answer::Text(signer.directory());
    eventually("the keys arrive", async || signed().await == "Shopper verified").await;
    eventually("it is counted", async || shows("\"1 verified").await).await;
    browser.refresh().await.unwrap();
    assert!(browser.text("#feeds .badge.ok").await.ends_with(" old"));
    assert!(!browser.text("#feeds").await.contains("404 Not Found"));
}
