//! The ready-made policies do what their names say.

use http::Method;

use super::{assert_passes_check, read, repository};
use crate::support::{Doorward, Origin, Visitor};

#[tokio::test]
async fn each_passes_check_without_a_warning() {
    let files: Vec<_> =
        std::fs::read_dir(repository("policies")).unwrap().map(|f| f.unwrap().path()).collect();
    assert!(!files.is_empty());
    for file in files {
        assert_passes_check(&file).await;
    }
}

#[tokio::test]
async fn all_but_the_shop_allow_reading_and_searching_and_no_writing() {
    for name in ["blog", "docs", "paywalled", "read-only"] {
        let (_origin, _doorward, agent) = visit(name).await;
        assert_eq!(agent.get("/search?q=tea").await.status(), 200, "{name}");
        assert_eq!(agent.post_form("/comments", &[("text", "Nice")]).await.status(), 403, "{name}");
        assert_eq!(
            agent.request(Method::DELETE, "/api/posts/1").send().await.unwrap().status(),
            403,
            "{name}"
        );
    }
}

#[tokio::test]
async fn the_shop_allows_a_cart_and_wants_a_person_at_the_checkout() {
    let (_origin, _doorward, agent) = visit("shop").await;
    assert_eq!(agent.post_form("/cart", &[("item", "1")]).await.status(), 200);
    assert_eq!(agent.post_form("/checkout", &[("address", "Here")]).await.status(), 428);
    assert_eq!(agent.post_form("/comments", &[("text", "Nice")]).await.status(), 403);
    assert_eq!(agent.post_form("/cart/preview", &[("item", "1")]).await.status(), 200);
    assert_eq!(agent.get("/?add-to-cart=1").await.status(), 403);
}

#[tokio::test]
async fn the_paywalled_site_withholds_what_is_paid_for() {
    let (_origin, _doorward, agent) = visit("paywalled").await;
    let page = agent.text("/").await;
    assert!(page.contains("The opening") && !page.contains("The rest"), "{page}");
}

#[tokio::test]
async fn a_closed_section_closes_no_page_that_only_begins_with_its_name() {
    for (name, closed, open) in [
        ("paywalled", "/account", "/accounting-tips"),
        ("shop", "/admin", "/administration-guide"),
        ("shop", "/wp-admin", "/wp-admin-tips"),
        ("blog", "/wp-admin", "/2027/wp-admin-tips"),
    ] {
        let (_origin, _doorward, agent) = visit(name).await;
        for rest in ["", "/", "/orders", "?tab=1"] {
            assert_eq!(agent.get(&format!("{closed}{rest}")).await.status(), 403, "{name} {closed}{rest}");
        }
        assert_eq!(agent.get(open).await.status(), 200, "{name} {open}");
    }
}

/// An agent that has read the front page.
async fn visit(name: &str) -> (Origin, Doorward, Visitor) {
    let page = "<p>The opening</p><div class=paywall><p>The rest</p></div>
        <form action=/search><input name=q><button>Search</button></form>
        <form action=/comments method=POST><textarea name=text></textarea><button>Post</button></form>
        <form action=/cart method=post><input name=item><button>Add</button></form>
        <form action=/cart/preview method=post><input name=item></form>
        <form action=/checkout method=post><input name=address><button>Pay</button></form>";
    let origin = Origin::serving(&[("/", page)]).await;
    let policy = serde_json::from_str(&read(&format!("policies/{name}.json"))).unwrap();
    let doorward = Doorward::start(&origin, &policy).await;
    let agent = doorward.agent();
    assert_eq!(agent.get("/").await.status(), 200);
    (origin, doorward, agent)
}
