//! An operator browses through `doorward record`, and curl is then held to what it wrote.

use std::path::Path;

use axum::Router;
use axum::response::Html;
use axum::routing::{get, post};
use serde_json::json;

use super::*;
use crate::browser::Browser;
use crate::support::{App, Doorward, Origin, Process, Setup, command, deny, eventually, policy};

struct Recording {
    process: Process,
    url: String,
    browser: Browser,
}

impl Recording {
    async fn start(config: &Path) -> Self {
        let mut record = command();
        record.args(["record", "--listen", "127.0.0.1:0", "--config"]).arg(config);
        let mut process = Process::spawn(record);
        Self { url: process.prints("Recording on ").await, process, browser: Browser::person().await }
    }

    async fn open(&self, target: &str, ready: &str) {
        self.browser.visit(&format!("{}{target}", self.url)).await;
        self.browser.element(ready).await;
    }

    async fn click(&self, selector: &str) {
        self.browser.element(selector).await.click().await.unwrap();
    }

    async fn hears(&self, news: &str, times: usize) {
        eventually(news, async || self.process.output().matches(news).count() >= times).await;
    }

    async fn finish(mut self) -> String {
        self.process.signal("INT");
        assert!(self.process.exit().await.success());
        self.hears("Routes added", 1).await;
        self.process.output()
    }
}

async fn serve(config: &Path) -> Doorward {
    let mut serve = command();
    serve.args(["serve", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0", "--config"]).arg(config);
    Doorward::spawn(serve).await
}

/// Likes, tries both ways to order, and reads the paid post.
async fn browse_the_shop(config: &Path) -> String {
    let recording = Recording::start(config).await;
    recording.open("/", "[data-live=true]").await;
    recording.click("#like").await;
    recording.browser.element("#like[data-count='1']").await;
    recording.click("#buy-now").await;
    recording.hears("kept from the site", 1).await;
    recording.open("/", "[data-live=true]").await;
    recording.click("#open-cart").await;
    recording.browser.fill("#checkout input", "4242").await;
    recording.click("#checkout button").await;
    recording.hears("kept from the site", 2).await;
    recording.open("/reader", ".paywall").await;
    recording.hears("fills a restricted element", 1).await;
    recording.finish().await
}

#[tokio::test]
async fn recorded_graphql_routes_stop_an_order_and_mask_the_paid_text() {
    let app = App::spa().await;
    let setup = app.setup().site("unknown_writes = 'judge' # So that only a route refuses.");
    let config = setup.config();
    let before = std::fs::read_to_string(&config).unwrap();
    let output = browse_the_shop(&config).await;
    assert!(output.contains("/graphql query post.body fills <div class=\"paywall\">"), "{output}");
    assert!(std::fs::read_to_string(&config).unwrap().starts_with(&before));

    let proxy = serve(&config).await;
    let ask = async |query: &str| post_json(&proxy.agent(), "/graphql", json!({ "query": query })).await;
    let post = ask(r#"{ post(id: "paid") { title text: body } }"#).await.text().await.unwrap();
    assert!(post.contains("The hidden valley") && !post.contains("zanzibar"), "{post}");
    for (query, status) in
        [("mutation{buyNow}", 403), ("mutation{checkout(card:\"1\")}", 403), ("mutation{like}", 200)]
    {
        assert_eq!(ask(query).await.status(), status, "{query}");
    }
    assert_eq!(app.record().await, json!({ "orders": [], "messages": [], "likes": 2 }));
}

#[tokio::test]
async fn recorded_routes_on_next_name_its_actions_and_its_api() {
    let app = App::next().await;
    let setup = app.setup().site("unknown_writes = 'judge'");
    let config = setup.config();
    browse_the_shop(&config).await;

    let proxy = serve(&config).await;
    let post = proxy.agent().text("/api/posts/paid").await;
    assert!(post.contains("The hidden valley") && !post.contains("zanzibar"), "{post}");
    let written = std::fs::read_to_string(&config).unwrap();
    let actions: Vec<_> =
        written.split("next-action = \"").skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    assert_eq!(actions.len(), 2, "{written}");
    for action in actions {
        let order = proxy.agent().request(Method::POST, "/").header("next-action", action).body("[]");
        assert_eq!(order.send().await.unwrap().status(), 403);
    }
    assert_eq!(app.record().await["orders"], json!([]));
}

const PAGE: &str = r#"<!doctype html><meta http-equiv=Content-Security-Policy content="script-src 'nonce-n'"><main></main>
<button id=buy>Buy</button><button id=save>Save</button><button id=pay>Pay</button>
<script nonce=n>
const send = (url, body) => fetch(url, { method: "POST", body: new URLSearchParams(body) }).then(() => document.body.className += "s");
buy.onclick = () => send("/items/17.data", { action: "buy" });
save.onclick = () => (send("/items/17.data", { action: "save" }), send("/track", { event: "save" }));
pay.onclick = () => send("/track", { event: "pay" });
for (const id of [1, 2]) fetch(`/api/posts/${id}`).then((answer) => answer.json()).then(({ post }) => {
  document.querySelector("main").innerHTML += `<div class="${post.paid ? "paywall" : "free"}">${post.html}</div>`;
});
</script>"#;

#[tokio::test]
async fn free_text_and_free_writes_are_told_from_restricted_ones() {
    let post_of =
        |paid, text| get(axum::Json(json!({ "post": { "paid": paid, "html": format!("<p>{text}</p>") } })));
    let router = Router::new()
        .route("/", get(Html(PAGE)))
        .route("/api/posts/1", post_of(true, PAID))
        .route("/api/posts/2", post_of(false, "Roll your shirts, and leave the boots at home."))
        .route("/{*any}", post("ok"));
    let origin = Origin::start(router).await;
    let setup = Setup::new(
        &origin,
        &policy(&[deny("read_content", ".paywall"), deny("click_element", "#buy, #pay")]),
    );
    let config = setup.config();
    // As Notepad saves it.
    let saved =
        format!("\u{feff}# The shop.{}", std::fs::read_to_string(&config).unwrap()).replace('\n', "\r\n");
    std::fs::write(&config, &saved).unwrap();

    for added in ["2. Already there: 0", "0. Already there: 2"] {
        let recording = Recording::start(&config).await;
        recording.open("/", ".paywall ~ .free, .free ~ .paywall").await;
        recording.click("#save").await;
        recording.browser.element("body.ss").await;
        recording.click("#pay").await;
        recording.hears("kept from the site", 1).await;
        recording.browser.element("doorward-recorder").await;
        let tick = "document.querySelector('doorward-recorder').shadowRoot.querySelector('input').click()";
        recording.browser.execute(tick, Vec::new()).await.unwrap();
        recording.click("#buy").await;
        recording.browser.element("body.ssss").await;
        assert_eq!(origin.last().body.unwrap(), "action=buy");
        let output = recording.finish().await;
        assert!(
            output.contains(added) && output.contains("POST /track was also sent by another element"),
            "{output}"
        );
    }
    let written = std::fs::read_to_string(&config).unwrap();
    assert!(written.starts_with(&saved) && !written.replace("\r\n", "").contains('\n'), "{written:?}");

    let agent = serve(&config).await;
    assert!(!agent.agent().text("/api/posts/1").await.contains("zanzibar"), "{written}");
    assert!(agent.agent().text("/api/posts/2").await.contains("Roll your shirts"), "{written}");
    assert!(written.contains("click_element is denied by rule 2"), "{written}");
    for target in ["/items/99", "/items/99.data"] {
        assert_eq!(agent.agent().post_form(target, &[("action", "buy")]).await.status(), 403);
    }
}
