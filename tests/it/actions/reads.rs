use axum::Router;
use axum::response::Html;
use axum::routing::get;
use http::Method;

use super::{SHOP, refusal};
use crate::support::{Doorward, Origin, Setup, deny, limit, policy};

#[tokio::test]
async fn what_is_learned_from_one_agents_page_holds_for_every_agent() {
    let origin = Origin::serving(&[("/", SHOP)]).await;
    let doorward = Doorward::start(&origin, &policy(&[deny("follow_link", ".private")])).await;
    doorward.agent().get("/").await;

    let other = doorward.visitor("ClaudeBot/1.0");
    let under_another_host = other.request(Method::GET, "//orders/?x").header("host", "other.example");
    assert_eq!(refusal(under_another_host.send().await.unwrap()).await, "403 denied follow_link");
    assert_eq!(origin.seen().len(), 1);
    assert_eq!(other.get("/about").await.status(), 200);
    assert_eq!(doorward.person().get("/orders").await.status(), 200);
}

#[tokio::test]
async fn assets_and_prefetches_leave_the_read_limit_alone() {
    let image = get(async || ([("content-type", "image/png")], "png"));
    let app =
        Router::new().route("/a.png", image.clone()).route("/thumbnail", image).fallback(async || Html(SHOP));
    let origin = Origin::start(app).await;
    let doorward = Doorward::start(&origin, &policy(&[limit("read_content", "*", 1)])).await;
    let agent = doorward.agent();

    for target in ["/a.png", "/thumbnail", "/thumbnail"] {
        assert_eq!(agent.get(target).await.status(), 200, "{target}");
    }
    let prefetch = agent.request(Method::GET, "/next").header("sec-purpose", "prefetch");
    assert_eq!(prefetch.send().await.unwrap().status(), 429);
    assert_eq!(agent.get("/article/disguised.css").await.status(), 200);
    for target in ["/article", "/article/disguised.css"] {
        assert_eq!(refusal(agent.get(target).await).await, "429 rate_limited read_content", "{target}");
    }
    assert_eq!(agent.get("/a.png").await.status(), 200);
}

#[tokio::test]
async fn a_page_that_answers_an_open_request_is_still_withheld() {
    let origin = Origin::start(Router::new().fallback(async || Html("<p class=paywall>Secret"))).await;
    let mut rules = policy(&[deny("read_content", ".paywall")]);
    rules["api"] = serde_json::json!([{ "type": "mcp", "endpoint": "https://shop.example/mcp", "description": "Tools" }]);
    let doorward = Setup::new(&origin, &rules).site("open = ['/raw/']").start().await;
    let agent = doorward.agent();

    let preflight = agent.request(Method::OPTIONS, "/story").header("origin", "http://a.example");
    let preflight = preflight.header("access-control-request-method", "GET").send().await.unwrap();
    assert!(preflight.status() == 200 && !preflight.text().await.unwrap().contains("Secret"));
    for target in ["/llms.txt", "/robots.txt", "/mcp"] {
        assert!(!agent.text(target).await.contains("Secret"), "{target}");
    }
    assert!(agent.text("/raw/story").await.contains("Secret"));
}

#[tokio::test]
async fn a_page_fetched_with_another_method_counts_as_a_read() {
    let origin = Origin::start(Router::new().fallback(async || Html("<p>Story"))).await;
    let doorward = Doorward::start(&origin, &policy(&[limit("read_content", "*", 1)])).await;
    let agent = doorward.agent();

    assert!(agent.post_form("/story", &[]).await.text().await.unwrap().contains("Story"));
    assert_eq!(refusal(agent.post_form("/story", &[]).await).await, "429 rate_limited read_content");
    let options = agent.request(Method::OPTIONS, "/story").send().await.unwrap();
    assert!(!options.text().await.unwrap().contains("Story"));
}

#[tokio::test]
async fn an_attachment_is_a_download() {
    let export = async || ([("content-disposition", "attachment; filename=all.csv")], "a,b");
    let origin = Origin::start(Router::new().fallback(export)).await;
    let doorward = Doorward::start(&origin, &policy(&[deny("download_file", "*")])).await;
    assert_eq!(refusal(doorward.agent().get("/export").await).await, "403 denied download_file");
    assert_eq!(doorward.person().text("/export").await, "a,b");
}

#[tokio::test]
async fn a_spent_narrow_read_rule_withholds_only_its_elements() {
    let pages = [("/free", "<p>Free text"), ("/story", "<p>Teaser<p class=metered>The whole story")];
    let origin = Origin::serving(&pages).await;
    let doorward = Doorward::start(&origin, &policy(&[limit("read_content", ".metered", 1)])).await;
    let agent = doorward.agent();

    assert!(agent.text("/free").await.contains("Free text"));
    let prefetch = agent.request(Method::GET, "/story").header("purpose", "Prefetch");
    assert_eq!(refusal(prefetch.send().await.unwrap()).await, "429 prefetch_declined read_content");
    assert!(agent.text("/story").await.contains("The whole story"));
    let again = agent.text("/story").await;
    assert!(again.contains("Teaser") && !again.contains("The whole story"), "{again}");
}

#[tokio::test]
async fn agenticweb_permissions_are_enforced() {
    let file = "---\nagenticweb: \"1\"\ndescription: A shop\nlinks:\n\
        - { name: blog, url: 'https://shop.example/blog', permissions: { train: false, execute: false } }\n\
        organization: { website: 'https://shop.example' }\n---\n";
    let origin = Origin::serving(&[]).await;
    let setup =
        Setup::new(&origin, &policy(&[])).site("discovery_dir = 'public'").file("public/agenticweb.md", file);
    let doorward = setup.start().await;

    assert_eq!(refusal(doorward.visitor("GPTBot/1.0").get("/blog/1").await).await, "403 denied read_content");
    assert_eq!(refusal(doorward.agent().post_form("/blog/1", &[]).await).await, "403 denied submit_form");
    assert!(origin.seen().is_empty());
    assert_eq!(doorward.agent().get("/blog/1").await.status(), 200);
}
