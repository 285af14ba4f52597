//! The page shown as a person and as an agent sees it.

use axum::Router;
use axum::response::{Html, Redirect};
use axum::routing::get;

use super::shop_policy;
use crate::browser::Browser;
use crate::support::{Doorward, Origin};

#[tokio::test]
async fn both_copies_are_shown_styled_and_can_reach_nothing() {
    let elsewhere = Origin::serving(&[]).await;
    let url = elsewhere.url();
    let page = format!(
        r#"<link rel=stylesheet href="/a.css?x=1&amp;y=2"><meta http-equiv=refresh content="0; url={url}">
        <h1>Café "Shop"</h1><p class=secret>Hidden</p><script>document.body.textContent = "ran"</script>
        <img src="{url}/pixel"><iframe src="{url}"></iframe><div style="background: url({url})">x</div>"#
    );
    let site = Router::new()
        .route("/old", get(Redirect::to("/new")))
        .route("/new", get(Html(page)))
        .route("/a.css", get(([("content-type", "text/css")], "h1 { color: rgb(1, 2, 3) }")));
    let (origin, policy) = (Origin::start(site).await, shop_policy());
    let (proxy, browser) = tokio::join!(Doorward::start(&origin, &policy), Browser::person());
    browser.visit(&format!("http://{}/preview", proxy.admin_address)).await;
    browser.fill("[name=path]", "/old").await;
    browser.press("button.primary").await;

    for (frame, secret) in [("#person", "Hidden"), ("#agent", "")] {
        browser.element(frame).await.enter_frame().await.unwrap();
        assert_eq!(browser.text("h1").await, "Café \"Shop\"");
        assert_eq!(browser.element("h1").await.css_value("color").await.unwrap(), "rgba(1, 2, 3, 1)");
        assert_eq!(browser.text(".secret").await, secret);
        browser.enter_parent_frame().await.unwrap();
    }
    let markdown = browser.text("#markdown").await;
    assert!(markdown.contains("# Café") && !markdown.contains("Hidden"), "{markdown}");
    assert!(origin.seen().iter().any(|seen| seen.target == "/a.css?x=1&y=2"));
    assert!(elsewhere.seen().is_empty());
    assert_eq!(proxy.metric("doorward_requests_total", &[]).await, 0.0);
}

#[tokio::test]
async fn only_the_sites_own_upstream_is_asked() {
    let elsewhere = Origin::serving(&[]).await;
    let (url, address) = (elsewhere.url(), elsewhere.address);
    let away = url.replace("127.0.0.1", "elsewhere.localhost");
    let site = Router::new().route("/away", get(Redirect::to(&away))).fallback(Html("<p>Ours"));
    let origin = Origin::start(site).await;
    let proxy = Doorward::start(&origin, &shop_policy()).await;
    for path in [
        url,
        format!("//{address}"),
        format!("@{address}"),
        format!("\\\\{address}"),
        "/away".into(),
        "file:///x".into(),
    ] {
        assert_eq!(proxy.operator().post_form("/preview", &[("path", &path)]).await.status(), 200, "{path}");
    }
    assert!(elsewhere.seen().is_empty() && origin.seen().len() >= 5);
}

#[tokio::test]
async fn what_cannot_be_shown_is_explained() {
    let site = Router::new()
        .route("/account", get(Html("<p>Yours")))
        .route("/data", get("text"))
        .route("/huge", get(Html("x".repeat(5 << 20))))
        .route("/loop", get(Redirect::to("/loop")));
    let origin = Origin::start(site).await;
    let proxy = Doorward::start(&origin, &shop_policy()).await;
    for (path, expected) in [
        ("/account", "is refused"),
        ("/data", "not HTML"),
        ("/huge", "larger than 4096 KiB"),
        ("/loop", "redirects more"),
    ] {
        let page = proxy.operator().post_form("/preview", &[("path", path)]).await.text().await.unwrap();
        assert!(page.contains(expected), "{path}");
    }
}

#[tokio::test]
async fn a_link_inside_it_leads_to_the_preview_of_its_page() {
    let origin =
        Origin::serving(&[("/", "<a href='/next?a=1&amp;b=2'>Next</a>"), ("/next", "<h1>Next page")]).await;
    let policy = shop_policy();
    let (proxy, browser) = tokio::join!(Doorward::start(&origin, &policy), Browser::person());
    proxy.operator().get("/preview?path=/next&key=guess").await;
    assert!(origin.seen().is_empty());

    browser.visit(&format!("http://{}/preview", proxy.admin_address)).await;
    browser.press("button.primary").await;
    browser.element("#person").await.enter_frame().await.unwrap();
    let _ = browser.element("a").await.click().await;
    browser.switch_to_window(browser.window().await.unwrap()).await.unwrap();
    browser.element("[name=path][value='/next?a=1&b=2']").await;
}
