//! Robots, tools and disguised clients: watched by default, and treated only when named.

use http::Method;
use serde_json::Value;

use super::{behind_proxy, mirror, verdict, visit};
use crate::support::{Doorward, PERSON, Setup, deny, limit, policy, run};

const ROBOT: &str = "Mozilla/5.0 (compatible; QuuxBot/1.0; +https://quux.example/bot)";
const TOOL: &str = "python-requests/2.32.3";
const DISGUISED: &str = "Mozilla/5.0 (Windows NT 11.0; Win64; x64; rv:140.0) Gecko/20100101 Firefox/140.0";

async fn counted(proxy: &Doorward, label: &str) -> f64 {
    proxy.metric("doorward_undeclared_requests_total", &[label]).await
}

#[tokio::test]
async fn they_are_counted_by_signal_and_no_treatment_reaches_them_unless_it_names_them() {
    let origin = mirror().await;
    let setup = Setup::new(&origin, &policy(&[deny("read_content", "*")]));
    let proxy = setup.top("trusted_proxies = 'private'\n[[treatment]]\naction = 'refuse'").start().await;
    for name in [ROBOT, TOOL, TOOL, DISGUISED, PERSON, "git/2.47.3", "Feedbin feed-id:1 - 2 subscribers"] {
        assert_eq!(proxy.visitor(name).text("/").await, "person", "{name}");
    }
    let secure = || proxy.person().request(Method::GET, "/").header("x-forwarded-proto", "https");
    assert_eq!(verdict(secure()).await, "person");
    assert_eq!(verdict(secure().header("sec-fetch-site", "none")).await, "person");

    for (label, count) in [
        (r#"category="robot",signal="robot-word""#, 1.0),
        (r#"category="tool",signal="http-library""#, 2.0),
        (r#"signal="impossible-name""#, 1.0),
        (r#"signal="no-fetch-metadata""#, 1.0),
        ("", 5.0),
    ] {
        assert_eq!(counted(&proxy, label).await, count, "{label}");
    }
    assert_eq!(proxy.metric("doorward_people_requests_total", &[]).await, 9.0);
}

#[tokio::test]
async fn a_treatment_governs_refuses_or_spares_a_category() {
    let origin = mirror().await;
    let treatments = "trusted_proxies = 'private'
        treatment = [
          { category = 'robot', action = 'govern' },
          { category = 'tool', action = 'refuse' },
          { category = 'tool', path = '/api/{*rest}', action = 'exempt' },
        ]";
    let proxy = Setup::new(&origin, &policy(&[limit("read_content", "*", 1)])).top(treatments).start().await;
    assert_eq!(verdict(visit(&proxy, ROBOT, "192.0.2.1")).await, "robot claimed");
    assert_eq!(visit(&proxy, ROBOT, "192.0.2.1").send().await.unwrap().status(), 429);
    assert_eq!(verdict(visit(&proxy, ROBOT, "192.0.2.2")).await, "robot claimed");

    let refusal: Value = proxy.visitor(TOOL).get("/").await.json().await.unwrap();
    assert_eq!(refusal["reason"], "denied");
    assert_eq!(proxy.visitor(TOOL).text("/api/items").await, "person");
    assert_eq!(proxy.visitor(DISGUISED).text("/").await, "person");
    assert_eq!(proxy.metric("doorward_requests_total", &[r#"category="robot""#]).await, 3.0);
    assert_eq!(counted(&proxy, r#"category="tool""#).await, 2.0);
}

#[tokio::test]
async fn the_dashboard_shows_the_evidence_what_governing_would_change_and_how() {
    let origin = mirror().await;
    let setup = Setup::new(&origin, &policy(&[deny("read_content", "*")]));
    let proxy = setup.top("[[treatment]]\ncategory = 'tool'\naction = 'refuse'").start().await;
    for name in ["Quux<script>Bot/1.0", "Quux<script>Bot/1.0", TOOL] {
        proxy.visitor(name).get("/page?token=private").await;
    }
    let page = proxy.operator().text("/").await;
    let panel = page.split_once(r#"id="undeclared""#).unwrap().1.split_once("</section>").unwrap().0;
    for expected in ["a word such as bot", "Quux&lt;script&gt;Bot", "2 of 2", r#"category = "robot""#] {
        assert!(panel.contains(expected), "{expected} in {panel}");
    }
    assert!(!panel.contains(r#"category = "tool""#) && !panel.contains("private"), "{panel}");
}

#[tokio::test]
async fn explain_gives_the_evidence() {
    let origin = mirror().await;
    let setup = behind_proxy(&origin).top("[[treatment]]\ncategory = 'tool'\naction = 'refuse'");
    let config = setup.config();
    for (name, expected) in [(ROBOT, ["robot", "a word such as bot"]), (TOOL, ["HTTP library", "403"])] {
        let said = run(["explain", "GET", "/", "-A", name, "--config", config.to_str().unwrap()]).await;
        assert!(expected.iter().all(|text| said.stdout.contains(text)), "{said:?}");
    }
}

#[tokio::test]
async fn a_person_who_comes_over_plain_http_to_an_https_site_is_not_disguised() {
    let origin = mirror().await;
    let setup = behind_proxy(&origin).top("[[treatment]]\ncategory = 'disguised'\naction = 'refuse'");
    let proxy = setup.site("public_url = 'https://shop.example'").start().await;
    assert_eq!(proxy.person().text("/").await, "person");
    let secure = proxy.person().request(Method::GET, "/").header("x-forwarded-proto", "https");
    assert_eq!(secure.send().await.unwrap().status(), 403);
}
