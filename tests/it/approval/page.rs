//! Who can use the approval page, and what it shows.

use super::*;
use crate::browser::Browser;
use crate::support::policy;

async fn site() -> (Origin, Doorward) {
    let origin = contact_origin().await;
    let doorward = start(&Setup::new(&origin, &policy(&[needs_approval()]))).await;
    (origin, doorward)
}

#[tokio::test]
async fn a_person_approves_in_a_browser_and_an_agents_text_stays_text() {
    let (origin, doorward) = site().await;
    let message = [("email", "ann@example.com"), ("message", "<img src=x> </td>{{ 1 }} \u{202E}evil")];
    let url = approval_url(contact(&doorward.agent(), &message)).await;

    let browser = Browser::person().await;
    browser.visit(&url).await;
    assert_eq!(browser.text("h1").await, "ChatGPT-User wants to send this");
    assert_eq!(browser.text(".fields tr:last-child td").await, "<img src=x> </td>{{ 1 }} \u{FFFD}evil");
    browser.press("#approve").await;
    assert_eq!(browser.text("h1").await, "ChatGPT-User may now send this");
    assert_eq!((status_of(contact(&doorward.agent(), &message)).await, posts(&origin)), (200, 1));
}

#[tokio::test]
async fn only_a_persons_post_from_the_page_itself_decides() {
    let (origin, doorward) = site().await;
    let (agent, person) = (doorward.agent(), doorward.person());
    let link = ask(&agent, &MESSAGE).await;
    let approve = async || button(&person, &link, "approve").await;

    let for_agent = agent.get(&link).await;
    assert_eq!(for_agent.status(), 403);
    assert!(!for_agent.text().await.unwrap().contains("name=\"token\""));
    for refused in [
        approve().await.header("user-agent", crate::support::AGENT),
        approve().await.header("sec-fetch-site", "cross-site"),
        approve().await.header("sec-fetch-site", "same-site"),
        approve().await.header("origin", "https://elsewhere.example"),
        approve().await.header("origin", "null"),
        person.request(Method::POST, &link).form(&[("decision", "approve")]),
        person.request(Method::POST, &link).form(&[("decision", "approve"), ("token", "guess")]),
    ] {
        assert_eq!(status_of(refused).await, 403);
    }
    assert_eq!(status_of(button(&person, &link, "maybe").await).await, 400);
    assert_eq!(status_of(person.request(Method::PUT, &link)).await, 405);

    let page = person.get(&format!("{link}?decision=approve")).await;
    assert_eq!(page.headers()["x-frame-options"], "DENY");
    assert!(page.headers()["content-security-policy"].to_str().unwrap().contains("frame-ancestors 'none'"));
    assert_eq!(page.headers()["cache-control"], "no-store");
    for unknown in ["", "x", &"A".repeat(32)] {
        assert_eq!(person.get(&format!("/.doorward/approve/{unknown}")).await.status(), 404);
    }
    assert_eq!((ask(&agent, &MESSAGE).await, origin.seen().len()), (link, 1));
}

#[tokio::test]
async fn padding_hides_no_other_field() {
    let (_origin, doorward) = site().await;
    let link =
        ask(&doorward.agent(), &[("message", &"é".repeat(100_000)), ("email", "eve@example.com")]).await;

    let page = doorward.person().text(&link).await;
    assert!(page.contains("eve@example.com") && page.contains("too large to show in full"));
}

#[tokio::test]
async fn links_work_under_a_base_path() {
    let origin = contact_origin().await;
    let setup =
        Setup::new(&origin, &policy(&[needs_approval()])).site("public_url = 'https://shop.example/en/'");
    let doorward = start(&setup).await;

    let url = approval_url(contact(&doorward.agent(), &MESSAGE)).await;
    assert!(url.starts_with("https://shop.example/en/.doorward/approve/"), "{url}");
    assert!(!doorward.person().text(&path_of(&url)).await.contains("action="));
    let approve = button(&doorward.person(), &path_of(&url), "approve").await;
    assert_eq!(status_of(approve.header("origin", "https://shop.example")).await, 200);
}
