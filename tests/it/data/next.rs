//! A real Next.js site, asked without a browser.

use super::*;
use crate::support::{App, Doorward};

async fn payload(
    proxy: &Doorward,
    visitor: Visitor,
    method: Method,
    target: &str,
    action: Option<&str>,
) -> String {
    let mut target = target.to_owned();
    // Next.js redirects to the address that it wants a payload cached under.
    loop {
        let request = visitor.request(method.clone(), &target).header("origin", proxy.url(""));
        let request = match action {
            Some(action) => request.header("next-action", action).body("[]"),
            None => request.header("rsc", "1"),
        };
        let answer = request.send().await.unwrap();
        match answer.headers().get("location") {
            Some(location) => target = location.to_str().unwrap().to_owned(),
            None => {
                assert_eq!(answer.headers()["content-type"], "text/x-component", "{}", answer.status());
                return answer.text().await.unwrap();
            }
        }
    }
}

#[tokio::test]
async fn paid_text_is_in_no_payload_and_free_text_is() {
    let app = App::next().await;
    // Without it, these POSTs are refused before there is anything to mask.
    let proxy = app.setup().site("unknown_writes = 'judge'").start().await;
    let page = proxy.agent().text("/posts/paid").await;
    assert!(!page.contains("zanzibar") && page.matches("Subscribers learn").count() == 2, "{page}");

    let actions = std::fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/apps/next/.next/server/server-reference-manifest.json"
    ));
    let actions: Value = serde_json::from_str(&actions.unwrap()).unwrap();
    let mut actions = actions["node"].as_object().unwrap().iter();
    let (featured, _) = actions.find(|(_, action)| action.to_string().contains("\"openFeatured\"")).unwrap();
    for (method, target, action) in [
        (Method::GET, "/posts/paid", None),
        (Method::POST, "/posts/paid", None),
        (Method::POST, "/", Some(featured.as_str())),
    ] {
        assert!(payload(&proxy, proxy.person(), method.clone(), target, action).await.contains("zanzibar"));
        let masked = payload(&proxy, proxy.agent(), method, target, action).await;
        assert!(!masked.contains("zanzibar") && masked.contains("Subscribers learn"), "{masked}");
    }
    assert!(
        payload(&proxy, proxy.agent(), Method::GET, "/posts/free", None).await.contains("Roll your shirts")
    );
}

#[tokio::test]
async fn a_slow_page_keeps_all_that_its_scripts_say() {
    let app = App::next().await;
    let proxy = app.setup().start().await;
    let (agent, person) = (proxy.agent(), proxy.person());
    let (copy, original) = tokio::join!(agent.text("/slow"), person.text("/slow"));
    let payload = |page: &str| -> String {
        let pieces = page.split("self.__next_f.push([1,\"").skip(1);
        pieces.map(|piece| piece.split_once("\"])</script>").unwrap().0).collect()
    };
    // Rows come in any order, and some hold an id of the request.
    let spaced = |page| {
        payload(page)
            .split('"')
            .filter(|text| text.contains(' '))
            .map(str::to_owned)
            .collect::<std::collections::BTreeSet<_>>()
    };
    assert!(!spaced(&original).is_empty());
    assert_eq!(spaced(&copy), spaced(&original));
}
