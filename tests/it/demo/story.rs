//! The same visit to the shop, made by Chromium under an agent's name and under its own.

use super::demo;
use crate::browser::Browser;
use crate::support::{AGENT, Doorward};

#[tokio::test]
async fn an_agent_shops_within_the_policy() {
    let (demo, agent, person) = tokio::join!(demo(), Browser::agent(AGENT), Browser::person());
    find_a_lantern(&demo, &agent).await;
    assert_eq!(agent.text(".members-only").await, "");
    agent.press("#add-to-cart button").await;
    assert!(agent.text("table").await.contains("Storm lantern"));

    change_delivery(&demo, &agent, "#gift-note", "Fair winds").await;
    assert_eq!(value(&agent, "#gift-note").await, "Fair winds");
    agent.element("#deliver-to").await.send_keys("1 Smugglers Cove").await.unwrap();
    agent.notice("#deliver-to").await;
    assert_eq!(value(&agent, "#deliver-to").await, "4 Quay Street, Port Ellen");

    agent.click("#checkout button").await;
    agent.notice("#checkout").await;
    agent.visit(&demo.url("/cart")).await;
    assert!(agent.text("table").await.contains("Storm lantern"), "an order would have emptied the cart");

    take_the_deal(&demo, &agent).await;
    agent.notice("#checkout").await;
    assert_eq!(agent.text(".members-only").await, "");

    write_to_the_shop(&demo, &agent).await;
    assert_refused(&agent, 428, "#contact").await;
    let link = agent.element("a[href*='/.doorward/']").await.prop("href").await.unwrap().unwrap();
    person.visit(&link).await;
    assert!(person.text("main").await.contains(QUESTION));
    person.press("#approve").await;

    write_to_the_shop(&demo, &agent).await;
    assert_eq!(agent.text("h1").await, "Message sent");
    write_to_the_shop(&demo, &agent).await;
    assert_refused(&agent, 428, "#contact").await;
}

#[tokio::test]
async fn a_person_does_everything() {
    let (demo, person) = tokio::join!(demo(), Browser::person());
    find_a_lantern(&demo, &person).await;
    assert!(person.text(".members-only").await.contains("LOWTIDE"));
    assert!(!person.source().await.unwrap().contains("data-agent"));
    person.press("#add-to-cart button").await;

    change_delivery(&demo, &person, "#deliver-to", "1 Smugglers Cove").await;
    person.press("#checkout button").await;
    assert!(person.text("main").await.contains("$48 would now be on their way to 1 Smugglers Cove"));

    take_the_deal(&demo, &person).await;
    person.until("document.body.innerText.includes('Order placed')").await;
    assert!(person.text(".members-only").await.contains("SPRINGTIDE"));

    write_to_the_shop(&demo, &person).await;
    assert!(person.text("main").await.contains(QUESTION));
    person.press("a[href='/account']").await;
    assert_eq!(person.text("h1").await, "Your account");
    assert_eq!(demo.metric("doorward_requests_total", &[]).await, 0.0);
}

async fn find_a_lantern(demo: &Doorward, browser: &Browser) {
    browser.visit(&demo.url("/")).await;
    browser.fill("#search input", "lamp").await;
    browser.press("#search button").await;
    assert_eq!(browser.text("h1").await, "1 found for “lamp”");
    browser.press(".products h2 a").await;
    assert_eq!(browser.text("h1").await, "Storm lantern");
}

async fn change_delivery(demo: &Doorward, browser: &Browser, field: &str, text: &str) {
    browser.visit(&demo.url("/cart")).await;
    browser.fill(field, text).await;
    browser.press("#delivery button").await;
}

async fn take_the_deal(demo: &Doorward, browser: &Browser) {
    browser.visit(&demo.url("/deal")).await;
    browser.click("#remind").await;
    browser.until("document.body.innerText.includes('We will remind you')").await;
    browser.click("#buy").await;
    browser.click("#checkout button").await;
}

async fn write_to_the_shop(demo: &Doorward, browser: &Browser) {
    browser.visit(&demo.url("/contact")).await;
    browser.fill("[name=email]", "morgan@example.com").await;
    browser.fill("[name=message]", QUESTION).await;
    browser.press("#contact button").await;
}

async fn value(browser: &Browser, field: &str) -> String {
    browser.element(field).await.prop("value").await.unwrap().unwrap()
}

async fn assert_refused(browser: &Browser, status: u16, selector: &str) {
    let script = "return performance.getEntriesByType('navigation')[0].responseStatus";
    let page = browser.text("main").await;
    assert_eq!(browser.execute(script, Vec::new()).await.unwrap(), status, "{page}");
    assert!(page.contains(selector), "{page}");
}

const QUESTION: &str = "Does the lantern ship with a wick?";
