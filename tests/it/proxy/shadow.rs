//! Shadow mode judges everything and changes nothing.

use http::Method;

use super::PAGE;
use crate::support::{Origin, Setup, deny, limit, policy};

#[tokio::test]
async fn it_learns_and_counts_but_refuses_and_changes_nothing() {
    let origin = Origin::serving(&[("/", PAGE)]).await;
    let rules =
        [limit("read_content", "*", 1), deny("read_content", ".paywall"), deny("submit_form", "#pay")];
    let mut proxy = Setup::new(&origin, &policy(&rules)).site("mode = 'shadow'").start().await;
    let names = |response: &reqwest::Response| response.headers().keys().cloned().collect::<Vec<_>>();
    let as_a_person = names(&proxy.person().get("/").await);

    for _ in 0..2 {
        let request = proxy
            .agent()
            .request(Method::GET, "/")
            .header("accept", "text/markdown")
            .header("if-none-match", "\"a\"");
        let response = request.send().await.unwrap();
        assert_eq!(names(&response), as_a_person);
        assert_eq!(response.text().await.unwrap(), PAGE);
        assert_eq!(origin.last().headers["if-none-match"], "\"a\"");
    }
    assert_eq!(proxy.agent().post_form("/pay", &[("card", "4242")]).await.status(), 200);
    assert_eq!(origin.last().body.unwrap(), "card=4242");

    for decision in ["allowed", "rate_limited", "denied"] {
        let labels = ["mode=\"shadow\"", &format!("decision=\"{decision}\"")];
        assert_eq!(proxy.metric("doorward_requests_total", &labels).await, 1.0, "{decision}");
        proxy.process.prints(decision).await;
    }
}

#[tokio::test]
async fn it_passes_bodies_that_it_could_not_judge() {
    let origin = Origin::serving(&[("/", PAGE)]).await;
    let proxy =
        Setup::new(&origin, &policy(&[deny("submit_form", "#pay")])).site("mode = 'shadow'").start().await;
    proxy.agent().get("/").await;
    let padding = "x".repeat(9 << 20);

    assert_eq!(proxy.agent().post_form("/other", &[("pad", &padding)]).await.status(), 200);
    assert_eq!(origin.last().body.unwrap().len(), padding.len() + 4);
}

#[tokio::test]
async fn publishing_is_a_separate_switch() {
    let origin = Origin::serving(&[]).await;
    for (keys, published) in
        [("mode = 'shadow'", true), ("mode = 'shadow'\npublish = false", false), ("publish = false", false)]
    {
        let proxy = Setup::new(&origin, &policy(&[])).site(keys).start().await;
        let served = proxy.agent().text("/.well-known/agent-permissions.json").await;
        assert_eq!(served.contains("resource_rules"), published, "{keys}");
    }
}
