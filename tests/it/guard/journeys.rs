//! One visit to each of two script-built sites, with no routes. The origin's own record is the judge.

use http::Method;
use serde_json::{Value, json};

use crate::browser::Browser;
use crate::support::{AGENT, App, Doorward};

#[tokio::test]
async fn the_policy_holds_on_next() {
    visit(App::next().await).await;
}

#[tokio::test]
async fn the_policy_holds_on_a_single_page_app_with_graphql() {
    visit(App::spa().await).await;
}

async fn visit(app: App) {
    let setup = app.setup();
    let (doorward, agent, person) = tokio::join!(setup.start(), Browser::agent(AGENT), Browser::person());
    as_an_agent(&app, &doorward, &agent, &person).await;
    assert_eq!(app.record().await, json!({ "orders": [], "messages": ["From an agent"], "likes": 2 }));

    as_a_person(&doorward, &person).await;
    let all =
        json!({ "orders": ["buy-now", "card 4242"], "messages": ["From an agent", "From me"], "likes": 3 });
    assert_eq!(app.record().await, all);
}

async fn as_an_agent(app: &App, doorward: &Doorward, agent: &Browser, person: &Browser) {
    browse(doorward, agent, 1).await;
    agent.click("#buy-now").await;
    agent.notice("click_element on #buy-now").await;
    pay(agent).await;
    agent.notice("submit_form on form#checkout").await;
    agent.element("#checkout[data-agent-deny=submit_form]").await;
    agent.click("#like").await;
    agent.element("#like[data-count='2']").await;

    for way in WAYS_TO_THE_PAID_POST {
        agent.run(WATCH_FOR_PAID_TEXT).await;
        assert!(!open_paid_post(agent, way).await.contains(PAID_WORD), "by {way}");
        assert_eq!(agent.run("return sessionStorage.leaked ?? null").await, Value::Null, "by {way}");
    }

    write(agent, "From an agent").await;
    agent.approval_url().await;
    assert_eq!(app.record().await["messages"], json!([]));
    person.decide(agent, "#approve").await;
    agent.element("#thanks").await;
}

async fn as_a_person(doorward: &Doorward, person: &Browser) {
    browse(doorward, person, 3).await;
    person.click("#buy-now").await;
    person.element("#orders[data-count='1']").await;
    pay(person).await;
    person.element("#orders[data-count='2']").await;
    for way in WAYS_TO_THE_PAID_POST {
        assert!(open_paid_post(person, way).await.contains(PAID_WORD), "by {way}");
    }
    write(person, "From me").await;
    person.element("#thanks").await;
    let loaded =
        person.run("return performance.getEntriesByType('resource').map((entry) => entry.name)").await;
    assert!(!loaded.to_string().contains("doorward"), "{loaded}");
}

async fn browse(doorward: &Doorward, browser: &Browser, likes: u32) {
    browser.visit(&doorward.url("/")).await;
    browser.element(LIVE).await;
    browser.click("#to-free").await;
    assert!(browser.text("#post-free").await.contains("Roll your shirts"));
    go_home(browser).await;
    browser.fill("#search input", "brass").await;
    browser.click("#search button").await;
    assert_eq!(browser.text("#found li:nth-child(2)").await, "Brass compass");
    browser.click("#like").await;
    browser.element(&format!("#like[data-count='{likes}']")).await;
}

async fn pay(browser: &Browser) {
    browser.click("#open-cart").await;
    browser.fill("#checkout input", "4242").await;
    browser.click("#checkout button").await;
}

/// The text of the whole page.
async fn open_paid_post(browser: &Browser, way: &str) -> String {
    browser.click(way).await;
    assert!(browser.text("#post-paid .teaser").await.contains("Subscribers"));
    let text = browser.text("body").await;
    go_home(browser).await;
    text
}

async fn go_home(browser: &Browser) {
    browser.click("#to-home").await;
    browser.element(LIVE).await;
}

async fn write(browser: &Browser, message: &str) {
    browser.click("#to-contact").await;
    browser.fill("#contact textarea", message).await;
    browser.click("#contact button").await;
}

#[tokio::test]
async fn a_harmless_action_works_at_the_url_of_a_denied_form() {
    let app = App::next().await;
    let setup = app.setup();
    let (doorward, agent) = tokio::join!(setup.start(), Browser::agent(AGENT));
    agent.visit(&doorward.url("/quick")).await;
    // React marks the elements that it has hydrated.
    agent.until("Object.keys(like).length").await;
    agent.click("#like").await;
    agent.element("#like[data-count='1']").await;
    agent.click("#checkout button").await;
    agent.notice("form#checkout").await;
    assert_eq!(app.record().await["orders"], json!([]));
}

#[tokio::test]
async fn without_a_browser_an_agent_can_neither_order_nor_read_on_next() {
    let app = App::next().await;
    let doorward = app.setup().start().await;
    let form = doorward.person().text("/quick").await;
    let action = form.split_once("$ACTION_ID_").unwrap().1.split('"').next().unwrap();
    let multipart = format!(
        "--b\r\nContent-Disposition: form-data; name=\"$ACTION_ID_{action}\"\r\n\r\n\r\n\
         --b\r\nContent-Disposition: form-data; name=\"card\"\r\n\r\n1\r\n--b--\r\n"
    );
    let by_field = |visitor: crate::support::Visitor, page: &str| {
        let request =
            visitor.request(Method::POST, page).header("content-type", "multipart/form-data; boundary=b");
        request.body(multipart.clone()).send()
    };

    // Before any page is known, and once the forms at each URL are.
    for _ in 0..2 {
        for page in ["/quick", "/", "/contact", "/posts/free"] {
            let by_header =
                doorward.agent().request(Method::POST, page).header("next-action", action).body("[]");
            for answer in [by_field(doorward.agent(), page).await, by_header.send().await] {
                assert!(matches!(answer.unwrap().status().as_u16(), 403 | 428), "{page}");
            }
            doorward.agent().get(page).await;
        }
    }
    assert_eq!(app.record().await["orders"], json!([]));
    let post = doorward.agent().text("/posts/paid").await;
    assert!(post.contains("Subscribers") && !post.contains(PAID_WORD), "{post}");

    by_field(doorward.person(), "/quick").await.unwrap();
    assert_eq!(app.record().await["orders"], json!(["card 1"]));
}

#[tokio::test]
async fn without_a_browser_an_agent_can_query_but_not_order_by_graphql() {
    let app = App::spa().await;
    let doorward = app.setup().start().await;
    let agent = doorward.agent();
    agent.get("/").await;
    let send = async |query: &str| {
        let request = agent.request(Method::POST, "/graphql").header("content-type", "application/json");
        request.body(json!({ "query": query }).to_string()).send().await.unwrap().status()
    };
    assert_eq!(send("mutation { checkout(card: \"1\") }").await, 428);
    assert_eq!(send("{ search(words: \"brass\") }").await, 200);
    assert_eq!(app.record().await["orders"], json!([]));
}

const LIVE: &str = "#storefront[data-live=true]";
const PAID_WORD: &str = "zanzibar";
/// Rendered, fetched, and reached by an action's redirect.
const WAYS_TO_THE_PAID_POST: [&str; 3] = ["#to-paid", "#to-reader", "#featured"];
/// Looks at every frame that is painted.
const WATCH_FOR_PAID_TEXT: &str = "(function look() {
    if (document.body.innerText.includes('zanzibar')) sessionStorage.leaked = location.pathname;
    requestAnimationFrame(look);
})()";
