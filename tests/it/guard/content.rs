//! Text and tags follow the page as it changes.

use serde_json::json;

use super::LivePage;
use crate::browser::Browser;
use crate::support::{AGENT, Doorward, Origin, allow, deny, policy};

#[tokio::test]
async fn text_is_blanked_however_it_comes_to_be_in_a_withheld_element() {
    let page = LivePage::open(&[
        deny("read_content", ".paid, [data-tier=gold], .story > p:nth-child(n+2), .box:has(.lock)"),
        allow("read_content", ".paid .teaser"),
        deny("read_metadata", "*"),
    ])
    .await;
    page.build(
        "<div class=paid id=wall>SECRET<img alt=SECRET><b id=later></b><p class=teaser>free</p></div>
         <p id=reclassed>SECRET</p><p id=tiered>SECRET</p><p id=moved>SECRET</p>
         <div class=story id=story><p>SECRET</p></div><div class=box id=box><p>SECRET</p></div>",
    )
    .await;
    let outcome = page
        .browser
        .run(
            "const node = wall.firstChild;
             node.data = later.textContent = later.title = document.title = 'SECRET';
             reclassed.className = 'paid';
             tiered.dataset.tier = 'gold';
             wall.append(moved);
             story.prepend(document.createElement('hr'));
             box.insertAdjacentHTML('beforeend', '<i class=lock></i>');
             document.head.insertAdjacentHTML('beforeend', '<meta name=description content=SECRET>');

             const [inside, around] = [0, 1].map(() => document.createElement('div'));
             const shadow = inside.attachShadow({ mode: 'closed' });
             shadow.innerHTML = '<p>SECRET</p>';
             around.attachShadow({ mode: 'open' }).innerHTML = '<div class=paid><slot></slot></div>';
             around.append('SECRET');
             wall.append(inside);
             document.body.append(around);
             await Promise.resolve();
             return [document.documentElement.outerHTML + shadow.innerHTML, node.isConnected];",
        )
        .await;
    let html = outcome[0].as_str().unwrap();
    assert!(!html.contains("SECRET") && html.contains(">free<"), "{html}");
    assert_eq!(outcome[1], true, "frameworks hold on to their nodes");
}

#[tokio::test]
async fn tags_come_and_go_with_what_selectors_ask_for() {
    let page = LivePage::open(&[deny("click_element", ".open button")]).await;
    page.build("<div id=drawer><button id=buy></button></div>").await;
    let tags = "const tags = [];
        for (const [name, others] of [['open', 0], ['', 0], ['open', 100], ['', 100]]) {
          for (let n = 0; n < others; n++) document.body.append(document.createElement('i'));
          drawer.className = name;
          await Promise.resolve();
          tags.push(buy.getAttribute('data-agent-deny'));
        }
        return tags;";
    assert_eq!(page.browser.run(tags).await, json!(["click_element", null, "click_element", null]));
}

#[tokio::test]
async fn what_a_script_adds_to_a_served_element_is_withheld_too() {
    let served = "<!doctype html><html><head></head><body><div id=wall data-tier=gold>SECRET</div>
        <div id=host><template shadowrootmode=open><p class=paid></p></template></div>";
    let origin = Origin::serving(&[("/", served)]).await;
    let policy = policy(&[deny("read_content", "[data-tier=gold], .paid")]);
    let doorward = Doorward::start(&origin, &policy).await;
    let browser = Browser::agent(AGENT).await;
    browser.visit(&doorward.url("/")).await;
    let fill = "const elements = [wall, host.shadowRoot.firstChild];
        for (const element of elements) element.append('SECRET');
        await Promise.resolve();
        return elements.map((element) => element.textContent);";
    assert_eq!(browser.run(fill).await, json!(["", ""]));
}
