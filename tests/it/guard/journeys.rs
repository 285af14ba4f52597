//! One visit to each of two script-built sites. The origin's own record is the judge.

use serde_json::json;

use crate::browser::Browser;
use crate::support::App;

#[tokio::test]
async fn a_person_does_everything_on_next() {
    person(App::next().await).await;
}

#[tokio::test]
async fn a_person_does_everything_on_a_single_page_app() {
    person(App::spa().await).await;
}

async fn person(app: App) {
    let (doorward, browser) = (app.setup().start().await, Browser::person().await);
    browser.visit(&doorward.url("/")).await;
    browser.element("#storefront[data-live=true]").await;
    browser.element("#buy-now").await.click().await.unwrap();
    browser.element("#orders[data-count='1']").await;
    assert_eq!(app.record().await["orders"], json!(["buy-now"]));
}
