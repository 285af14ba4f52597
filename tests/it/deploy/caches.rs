//! The recipes for what stands in front of doorward: cache bypass rules, and a fallback to the site.

use axum::Router;
use axum::response::Html;
use doorward::identity::Catalogue;
use http::Method;
use serde_json::Value;

use super::front::Front;
use super::{read, substitute};
use crate::support::{Doorward, Origin, deny, policy};

#[tokio::test]
async fn nginx_never_hands_an_agent_a_cached_page() {
    let (origin, doorward) = paywalled_site().await;
    let config = substitute(
        &read("deploy/cache/nginx.conf"),
        &[("127.0.0.1:8080", &doorward.address), ("/var/cache/nginx/site", "cache")],
    );
    let Some(front) = Front::nginx(&config).await else { return };
    only_people_are_served_from_cache(&front, &origin).await;
}

#[tokio::test]
async fn varnish_never_hands_an_agent_a_cached_page() {
    let (origin, doorward) = paywalled_site().await;
    let vcl = substitute(&read("deploy/cache/varnish.vcl"), &[("127.0.0.1:8080", &doorward.address)]);
    let Some(front) = Front::varnish(&vcl).await else { return };
    only_people_are_served_from_cache(&front, &origin).await;
}

#[test]
fn the_cloudflare_rule_covers_the_catalogue_and_fits_its_limit() {
    let rule: Value = serde_json::from_str(&read("deploy/cache/cloudflare.json")).unwrap();
    let expression = rule["expression"].as_str().unwrap();
    assert!(expression.len() <= 4096, "{} characters", expression.len());

    let terms = expression.split("lower(http.user_agent) contains \"").skip(1);
    let words: Vec<_> = terms.map(|rest| rest.split('"').next().unwrap()).collect();
    let mut missed = catalogued_tokens();
    missed.retain(|token| !words.iter().any(|word| token.to_lowercase().contains(word)));
    assert!(missed.is_empty(), "add these to the files in deploy/cache: {missed:?}");
}

#[tokio::test]
async fn nginx_goes_round_doorward_only_while_it_is_down() {
    let (origin, mut doorward) = paywalled_site().await;
    let addresses = [("127.0.0.1:8080", &*doorward.address), ("127.0.0.1:3000", &origin.address.to_string())];
    let config = substitute(&read("deploy/nginx-fallback.conf"), &addresses);
    let Some(front) = Front::nginx(&config).await else { return };
    assert!(!front.agent().text("/").await.contains(SECRET));

    doorward.process.kill();
    assert!(front.person().text("/").await.contains(SECRET));
    let post =
        front.person().request(Method::POST, "/order").header("Doorward-Trust", "verified").body("tea");
    assert_eq!(post.send().await.unwrap().status(), 200);
    let seen = origin.last();
    assert_eq!(seen.body.unwrap(), "tea");
    assert!(!seen.headers.contains_key("doorward-trust"));
}

const SECRET: &str = "For subscribers only";

async fn paywalled_site() -> (Origin, Doorward) {
    let page = async || {
        ([("cache-control", "public, max-age=600")], Html(format!("<p>Free</p><p class=paid>{SECRET}</p>")))
    };
    let origin = Origin::start(Router::new().fallback(page)).await;
    let doorward = Doorward::start(&origin, &policy(&[deny("read_content", ".paid")])).await;
    (origin, doorward)
}

async fn only_people_are_served_from_cache(front: &Front, origin: &Origin) {
    let person = front.person();
    // An agent's copy must not fill the cache either.
    assert!(!front.agent().text("/").await.contains(SECRET));
    assert!(person.text("/").await.contains(SECRET));
    let reached = origin.seen().len();
    assert!(person.text("/").await.contains(SECRET));
    assert_eq!(origin.seen().len(), reached, "the page was not cached, so this test proves nothing");

    let by_header = [
        ("Signature-Agent", "\"https://agent.example\""),
        ("CAP-From", "agent:example"),
        ("Accept", "text/markdown, text/html;q=0.9"),
    ];
    let by_name = catalogued_tokens()
        .into_iter()
        .map(|token| ("User-Agent", format!("{}/1.0", token.trim_end_matches('/'))));
    for (name, value) in by_name.chain(by_header.map(|(name, value)| (name, value.to_owned()))) {
        let answer = person.request(Method::GET, "/").header(name, &value).send().await.unwrap();
        let page = answer.text().await.unwrap();
        assert!(page.contains("Free") && !page.contains(SECRET), "{name}: {value} was sent {page}");
    }
}

fn catalogued_tokens() -> Vec<String> {
    let catalogue = Catalogue::new(&[], &[]).unwrap();
    let agents = catalogue.entries().iter().enumerate().filter(|(_, entry)| entry.category.is_some());
    agents.flat_map(|(index, _)| catalogue.tokens_of(index)).map(|token| token.replace('*', "any")).collect()
}
