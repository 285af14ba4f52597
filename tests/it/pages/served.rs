//! Copies as an agent gets them from the proxy.

use reqwest::Method;

use super::{SECRET, page};
use crate::support::{Doorward, Origin, deny, limit, policy};

#[tokio::test]
async fn a_spent_narrow_rule_withholds_its_part_of_the_page() {
    let origin =
        Origin::serving(&[("/", &page(&format!("Free<p class=metered>{SECRET}</p>"))), ("/free", "Free")])
            .await;
    let doorward = Doorward::start(&origin, &policy(&[limit("read_content", ".metered", 2)])).await;
    let mut seen = Vec::new();
    for target in ["/free", "/free", "/", "/", "/"] {
        let copy = doorward.agent().text(target).await;
        assert!(copy.contains("Free"), "{copy}");
        seen.push(copy.contains(SECRET));
    }
    assert_eq!(seen, [false, false, true, true, false]);
}

#[tokio::test]
async fn markdown_is_served_on_request_and_html_when_it_cannot_be_made() {
    let article = page(&format!("<h1>News</h1><p class=paywall>{SECRET}</p>"));
    let deep = article.replace("<h1>", &format!("{}<h1>", "<div>".repeat(400)));
    let origin = Origin::serving(&[("/", &article), ("/deep", &deep)]).await;
    let doorward = Doorward::start(&origin, &policy(&[deny("read_content", ".paywall")])).await;
    for (target, kind, heading) in [("/", "text/markdown", "# News"), ("/deep", "text/html", "<h1>News")] {
        let request = doorward.agent().request(Method::GET, target).header("accept", "text/markdown");
        let response = request.send().await.unwrap();
        assert!(response.headers()["content-type"].to_str().unwrap().starts_with(kind), "{response:?}");
        assert_eq!(response.headers().contains_key("x-markdown-tokens"), target == "/");
        let copy = response.text().await.unwrap();
        assert!(copy.contains(heading) && !copy.contains("vault"), "{copy}");
    }
}
