use axum::Router;
use axum::routing::get;
use doorward::discovery::Robots;
use http::StatusCode;

use super::agenticweb;
use crate::support::{Doorward, Origin, Setup, policy};

const CRAWLER: &str = "Mozilla/5.0 (compatible; GPTBot/1.2; +https://openai.com/gptbot)";

const RESOURCES: &str = "
organization: { website: 'https://shop.example' }
links:
  - { name: staff, url: 'https://shop.example/staff', permissions: { read: false } }
  - { name: jobs, url: 'https://shop.example/staff/jobs' }
  - { name: archive, url: 'https://shop.example/archive/', permissions: { train: false, cache: false } }
  - { name: partner, url: 'https://partner.example/', permissions: { read: false } }
capabilities:
  - { kind: api, id: stock, description: d, url: 'https://shop.example/stock', permissions: { execute: false, train: true } }
  - { kind: commerce, id: buy, description: d, url: 'https://shop.example/buy', requires_user_confirmation: true }";

async fn start(origin: &Origin, more: &str) -> Doorward {
    let setup = Setup::new(origin, &policy(&[])).site("discovery_dir = 'public'").site(more);
    setup.file("public/agenticweb.md", agenticweb(RESOURCES)).start().await
}

#[tokio::test]
async fn an_explicit_false_refuses_by_longest_prefix() {
    let origin = Origin::serving(&[]).await;
    let doorward = start(&origin, "").await;
    let (agent, crawler) = (doorward.agent(), doorward.visitor(CRAWLER));
    for path in ["/staff", "/staff/1", "/%73taff//1", "/staff/photo.png"] {
        assert_eq!(agent.get(path).await.status(), 403, "{path}");
    }
    assert_eq!(crawler.get("/archive/1").await.status(), 403);
    assert_eq!(agent.post_form("/stock/1", &[("n", "1")]).await.status(), 403);
    assert_eq!(agent.post_form("/buy", &[("n", "1")]).await.status(), 428);
    assert!(origin.seen().is_empty());

    for path in ["/", "/staffing", "/staff/jobs/1", "/archive/1", "/stock/1", "/buy"] {
        assert_eq!(agent.get(path).await.status(), 200, "{path}");
    }
    // `train` and `execute` default to false, but only a stated false refuses.
    assert_eq!(crawler.get("/staff/jobs").await.status(), 200);
    assert_eq!(agent.post_form("/staff/jobs", &[("n", "1")]).await.status(), 200);
    assert_eq!(doorward.person().get("/staff").await.status(), 200);
}

#[tokio::test]
async fn permissions_are_stated_to_agents_with_their_defaults() {
    let origin = Origin::serving(&[("/archive/1", "<p>Old news")]).await;
    let doorward = start(&origin, "").await;
    for path in ["/archive/1", "/archive/1.txt"] {
        let answer = doorward.agent().get(path).await;
        assert_eq!(answer.headers()["content-usage"], "train-ai=n, search=y, ai-use=y");
        assert_eq!(answer.headers()["content-signal"], "ai-train=no, search=yes, ai-input=yes");
        assert!(answer.headers()["cache-control"].to_str().unwrap().contains("no-store"));
    }
    assert_eq!(
        doorward.agent().get("/stock").await.headers()["content-usage"],
        "train-ai=y, search=y, ai-use=y"
    );
    assert!(!doorward.agent().get("/").await.headers().contains_key("content-usage"));
    assert!(!doorward.person().get("/archive/1").await.headers().contains_key("content-usage"));
}

#[tokio::test]
async fn robots_txt_is_amended_only_on_request_and_keeps_the_origins_rules() {
    const OWN: &str = "User-agent: *\nDisallow: /admin\n";
    let origin = Origin::start(Router::new().route("/robots.txt", get(OWN))).await;
    assert_eq!(start(&origin, "").await.visitor(CRAWLER).text("/robots.txt").await, OWN);

    let doorward =
        start(&origin, "robots_txt = true\n[[site.treatment]]\nname = 'CCBot'\naction = 'refuse'").await;
    let text = doorward.visitor(CRAWLER).text("/robots.txt").await;
    assert!(text.starts_with(OWN) && text.contains("Content-Usage: /archive/ train-ai=n"), "{text}");
    let robots = Robots::parse(&text);
    let allowed = |token| ["/", "/admin", "/archive/1", "/staff/1"].map(|path| robots.allows(token, path));
    assert_eq!(allowed("GPTBot"), [true, false, false, false]);
    assert_eq!(allowed("CCBot"), [false; 4]);
    assert_eq!(allowed("Googlebot"), [true, false, true, true]);
}

#[tokio::test]
async fn a_missing_robots_txt_is_supplied_but_a_failing_one_is_not() {
    for (own, expected) in [(StatusCode::NOT_FOUND, 200), (StatusCode::SERVICE_UNAVAILABLE, 503)] {
        let origin = Origin::start(Router::new().fallback(async move || own)).await;
        let doorward = start(&origin, "robots_txt = true").await;
        let answer = doorward.visitor(CRAWLER).get("/robots.txt").await;
        assert_eq!(answer.status(), expected);
        assert_eq!(answer.text().await.unwrap().contains("Disallow: /staff/"), expected == 200);
    }
}
