//! Each way in which a page can write is tied to its element, judged, and held for approval.

use axum::Router;
use axum::response::{Html, Redirect};
use axum::routing::{get, post};
use serde_json::{Value, json};

use super::{LivePage, SHELL};
use crate::browser::Browser;
use crate::support::{Origin, allow, allow_with, deny, eventually, limit};

/// Each sends `message=hi` to `url`, and resolves to the status if it can tell.
const SENDERS: &str = "window.send = {
    fetch: (url) => fetch(url, { method: 'POST', body: 'message=hi' }).then((answer) => answer.status),
    xhr: (url) => new Promise((resolve) => {
      const [call, states] = [new XMLHttpRequest(), new Set()];
      call.onreadystatechange = () => call.status && states.add(call.status);
      call.onloadend = () => resolve(+[...states].join(''));
      call.open('POST', url);
      call.setRequestHeader('X-Token', 'kept');
      call.send('message=hi');
    }),
    beacon: (url) => navigator.sendBeacon(url, 'message=hi'),
    form: (url) => {
      const frame = document.body.appendChild(Object.assign(document.createElement('iframe'), { name: url }));
      const form = Object.assign(document.createElement('form'), { method: 'post', action: url, target: frame.name });
      form.innerHTML = '<input name=message value=hi>';
      document.body.appendChild(form).submit();
    },
}";

async fn page_with(rules: &[Value]) -> LivePage {
    let page = LivePage::open(rules).await;
    page.build("<button id=free>Free</button><button id=ruled>Ruled</button>").await;
    page.browser.run(SENDERS).await;
    page
}

async fn send_on_click(browser: &Browser, button: &str, way: &str, url: &str) {
    browser.run(&format!("{button}.onclick = () => {{ window.outcome = send.{way}({url:?}) }}")).await;
    browser.click(&format!("#{button}")).await;
}

fn needs_approval() -> Value {
    allow_with("click_element", "#ruled", json!({ "human_in_the_loop": true }))
}

#[tokio::test]
async fn every_carrier_is_charged_to_its_element_and_the_origin_sees_no_claim() {
    let page = page_with(&[limit("click_element", "#ruled", 4)]).await;
    let browser = &page.browser;
    browser.run("document.cookie = 'session=1'; await send.fetch('/unprompted')").await;
    let mut expected = vec!["/unprompted".to_owned()];
    for button in ["ruled", "free"] {
        for way in ["fetch", "xhr", "beacon", "form"] {
            expected.push(format!("/{button}/{way}"));
            send_on_click(browser, button, way, expected.last().unwrap()).await;
            eventually("the write arrives", async || page.writes() == expected).await;
        }
    }
    send_on_click(browser, "ruled", "xhr", "/over").await;
    assert_eq!(browser.run("return outcome").await, 429);
    browser.notice("Try again in").await;

    for seen in page.origin.seen().iter().filter(|seen| !seen.method.is_safe()) {
        assert!(!seen.headers.contains_key("doorward-element"));
        assert_eq!(seen.headers["cookie"], "session=1", "{}", seen.target);
    }
}

#[tokio::test]
async fn a_call_waits_for_approval_and_is_then_sent_once() {
    let rules = [needs_approval()];
    let (page, person) = tokio::join!(page_with(&rules), Browser::person());
    let browser = &page.browser;
    for (way, button, status) in [
        ("fetch", "#approve", 200),
        ("xhr", "#approve", 200),
        ("fetch", "#decline", 428),
        ("xhr", "#decline", 428),
    ] {
        send_on_click(browser, "ruled", way, &format!("/{way}/{status}")).await;
        browser.approval_url().await;
        browser.click("#ruled").await;
        person.decide(browser, button).await;
        assert_eq!(browser.run("return outcome").await, status, "{way}");
    }
    browser.notice("declined").await;
    assert_eq!(page.writes(), ["/fetch/200", "/xhr/200"]);
    let resent = page.origin.seen().into_iter().find(|seen| seen.target == "/xhr/200").unwrap();
    assert_eq!(
        (&resent.body.unwrap()[..], resent.headers["x-token"].as_bytes()),
        (&b"message=hi"[..], &b"kept"[..])
    );
}

#[tokio::test]
async fn a_form_that_a_script_built_is_sent_by_the_browser_once_approved() {
    let rules = [allow_with("submit_form", "#contact", json!({ "human_in_the_loop": true }))];
    let (page, person) = tokio::join!(LivePage::open(&rules), Browser::person());
    page.build("<form id=contact method=post action=/contact><input name=message value=hi><button>Send</button></form>").await;
    page.browser.press("button").await;
    let link = page.browser.element("a[href*='/.doorward/']").await.prop("href").await.unwrap().unwrap();
    assert_eq!(page.writes(), [""; 0]);
    person.visit(&link).await;
    person.press("#approve").await;
    page.browser.refresh().await.unwrap();
    eventually("the form arrives", async || page.writes() == ["/contact"]).await;
}

#[tokio::test]
async fn a_write_to_another_host_is_judged_first() {
    let rules = [needs_approval(), deny("submit_form", "#pay"), limit("submit_form", "#letter", 1)];
    let (page, person, other) = tokio::join!(page_with(&rules), Browser::person(), Origin::serving(&[]));
    let (browser, url) = (&page.browser, |path: &str| format!("{}{path}", other.url()));
    let arrived = || other.seen().into_iter().filter(|seen| !seen.method.is_safe()).map(|seen| seen.target);
    let forms = format!(
        "<form id=pay><button type=button id=widget>Pay</button></form><iframe name=answer></iframe>
         <form id=letter method=post target=answer action={}><button id=join>Join</button></form>",
        url("/letter")
    );
    browser.run(&format!("document.body.insertAdjacentHTML('beforeend', {forms:?})")).await;

    send_on_click(browser, "widget", "fetch", &url("/charge")).await;
    browser.notice("Refused").await;
    browser.click("#join").await;
    eventually("the form arrives", async || arrived().count() == 1).await;
    browser.click("#join").await;
    browser.notice("Try again in").await;
    send_on_click(browser, "ruled", "fetch", &url("/message")).await;
    browser.approval_url().await;
    assert_eq!(arrived().count(), 1);
    person.decide(browser, "#approve").await;
    eventually("the message arrives", async || arrived().eq(["/letter", "/message"])).await;
    assert_eq!(page.writes(), [""; 0]);
}

#[tokio::test]
async fn a_search_that_only_reads_is_charged_to_its_form() {
    let page = LivePage::open(&[limit("submit_form", "#search", 1)]).await;
    page.build("<form id=search><input name=q value='brass lamp'></form>").await;
    let search = "search.onsubmit = () => false;
        search.requestSubmit();
        const urls = ['/suggestions', `/find?${new URLSearchParams(new FormData(search))}`];
        return Promise.all(urls.map(async (url) => (await fetch(url)).status));";
    assert_eq!(page.browser.run(search).await, json!([200, 200]));
    assert_eq!(page.browser.run(search).await, json!([200, 429]));
}

#[tokio::test]
async fn the_redirect_after_a_forms_call_does_not_submit_it_again() {
    let router = Router::new().route("/contact", post(Redirect::to("/thanks"))).fallback(get(Html(SHELL)));
    let page = LivePage::at(Origin::start(router).await, &[limit("submit_form", "#contact", 1)]).await;
    page.build("<form id=contact><input name=message value=hi></form>").await;
    let send = "contact.onsubmit = () => false;
        contact.requestSubmit();
        const answer = await fetch('/contact', { method: 'POST', body: JSON.stringify({ message: 'hi' }) });
        return [answer.status, answer.redirected];";
    assert_eq!(page.browser.run(send).await, json!([200, true]));
    assert_eq!(page.browser.run(send).await, json!([429, false]));
}

#[tokio::test]
async fn a_form_is_charged_for_the_fields_that_were_changed() {
    let page = page_with(&[
        limit("set_input_value", "#address", 1),
        deny("submit_form", "form"),
        allow("submit_form", "#profile"),
    ])
    .await;
    page.build("<form id=profile><input id=address><input id=nickname><button>Save</button></form>").await;
    page.browser.run("profile.onsubmit = () => ((window.outcome = send.fetch('/profile')), false)").await;
    for (field, status) in [("#address", 200), ("#nickname", 200), ("#address", 429)] {
        page.browser.fill(field, "new").await;
        page.browser.click("button").await;
        assert_eq!(page.browser.run("return outcome").await, status, "{field}");
    }
}
