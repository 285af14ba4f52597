//! What the operator's treatments do, and that a forger gains nothing from a name.

use serde_json::Value;

use super::{mirror, verdict, visit};
use crate::support::{Doorward, Origin, Setup, deny, limit, policy};

const REAL: &str = "192.0.2.1";
const FORGER: &str = "203.0.113.1";

async fn setup(rules: &[Value], treatments: &str) -> (Origin, Setup) {
    let origin = mirror().await;
    let setup = Setup::new(&origin, &policy(rules))
        .top("trusted_proxies = ['private']")
        .top("[[agent]]\nname = 'GPTBot'\nranges = ['192.0.2.0/24']")
        .top(treatments);
    (origin, setup)
}

/// `allowed`, or the reason for the refusal.
async fn outcome(proxy: &Doorward, user_agent: &str, address: &str) -> String {
    let response = visit(proxy, user_agent, address).send().await.unwrap();
    if response.status().is_success() {
        return "allowed".to_owned();
    }
    response.json::<Value>().await.unwrap()["reason"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn the_most_specific_treatment_wins_and_a_sites_own_come_first() {
    let treatments = "
        [[treatment]]
        category = ['training-crawler', 'coding-agent']
        action = 'refuse'
        [[treatment]]
        name = 'gptbot'
        action = 'govern'";
    let (origin, setup) = setup(&[], treatments).await;
    let proxy = setup.site("[[site.treatment]]\ncategory = 'coding-agent'\naction = 'govern'").start().await;
    assert_eq!(outcome(&proxy, "CCBot/2.0", REAL).await, "denied");
    assert_eq!(outcome(&proxy, "GPTBot", FORGER).await, "impostor");
    assert!(origin.seen().is_empty());
    for allowed in ["GPTBot", "ChatGPT-User", "Kiro-CLI", "Googlebot"] {
        assert_eq!(outcome(&proxy, allowed, REAL).await, "allowed", "{allowed}");
    }
}

#[tokio::test]
async fn impostors_are_refused_only_when_configured_and_are_asked_to_sign() {
    let (_origin, lenient) = setup(&[], "").await;
    assert_eq!(outcome(&lenient.start().await, "GPTBot", FORGER).await, "allowed");

    let proxy = lenient.top("[[treatment]]\ntrust = 'impostor'\naction = 'refuse'").start().await;
    assert_eq!(outcome(&proxy, "GPTBot", FORGER).await, "impostor");
    assert_eq!(outcome(&proxy, "GPTBot", REAL).await, "allowed");
    let refusal = visit(&proxy, "GPTBot", FORGER).send().await.unwrap();
    assert_eq!(refusal.status(), 403);
    assert!(refusal.headers()["accept-signature"].to_str().unwrap().contains(r#"tag="web-bot-auth""#));
}

#[tokio::test]
async fn only_a_verified_agent_is_exempt() {
    let treatment = "[[treatment]]\nname = ['GPTBot', 'ClaudeBot']\naction = 'exempt'";
    let (_origin, setup) = setup(&[deny("read_content", "*")], treatment).await;
    let proxy = setup.start().await;
    assert_eq!(verdict(visit(&proxy, "GPTBot", REAL)).await, "GPTBot verified");
    for (name, address) in [("GPTBot", FORGER), ("GPTBot", "10.0.0.1"), ("ClaudeBot", REAL)] {
        assert_eq!(outcome(&proxy, name, address).await, "denied", "{name} from {address}");
    }
}

#[tokio::test]
async fn another_policy_is_enforced_on_and_served_to_its_agent_but_not_an_impostor() {
    let treatment = "[[treatment]]\nname = 'GPTBot'\npolicy = 'partner.json'";
    let (_origin, setup) = setup(&[deny("read_content", "*")], treatment).await;
    let partner = policy(&[deny("submit_form", "#partner")]);
    let proxy = setup.file("partner.json", partner.to_string()).start().await;
    for (address, expected, partners) in [(REAL, "allowed", true), (FORGER, "denied", false)] {
        assert_eq!(outcome(&proxy, "GPTBot", address).await, expected);
        let request =
            proxy.visitor("GPTBot").request(http::Method::GET, "/.well-known/agent-permissions.json");
        assert_eq!(verdict(request.header("x-forwarded-for", address)).await.contains("#partner"), partners);
    }
}

#[tokio::test]
async fn a_forger_cannot_spend_the_real_agents_budget() {
    let (_origin, setup) = setup(&[limit("read_content", "*", 1)], "").await;
    let proxy = setup.start().await;
    for (name, address, expected) in [
        ("GPTBot", FORGER, "allowed"),
        ("ClaudeBot", FORGER, "rate_limited"),
        ("GPTBot", REAL, "allowed"),
        ("GPTBot", "192.0.2.2", "rate_limited"),
        ("ClaudeBot", "2001:db8::1", "allowed"),
        ("CCBot", "2001:db8::ffff:2", "rate_limited"),
    ] {
        assert_eq!(outcome(&proxy, name, address).await, expected, "{name} from {address}");
    }
}

#[tokio::test]
async fn a_ceiling_spans_addresses_and_a_forger_cannot_spend_it() {
    let treatment = "[[treatment]]\nname = 'GPTBot'\nceiling = { max_requests = 1, window_seconds = 3600 }";
    let (_origin, setup) = setup(&[], treatment).await;
    let proxy = setup.start().await;
    for (name, address, expected) in [
        ("GPTBot", FORGER, "allowed"),
        ("GPTBot", "203.0.113.2", "rate_limited"),
        ("GPTBot", REAL, "allowed"),
        ("GPTBot", "192.0.2.2", "rate_limited"),
        ("ClaudeBot", REAL, "allowed"),
    ] {
        assert_eq!(outcome(&proxy, name, address).await, expected, "{name} from {address}");
    }
}

#[tokio::test]
async fn a_treatment_for_a_path_holds_however_the_path_is_spelled_and_needs_no_policy_file() {
    let origin = mirror().await;
    let config = format!(
        "treatment = [
           {{ name = 'GPTBot', action = 'govern' }},
           {{ category = 'training-crawler', path = '/shop/{{*rest}}', action = 'refuse' }},
           {{ category = 'training-crawler', path = '/shop/help/{{*rest}}', action = 'govern' }},
         ]
         site = [{{ upstream = '{}' }}]",
        origin.url()
    );
    let setup = Setup::for_policy(&policy(&[]));
    let command = setup.command();
    setup.write("doorward.toml", config);
    let proxy = Doorward::spawn(command).await;
    for (name, target, status) in [
        ("GPTBot", "/", 200),
        ("GPTBot", "/shopping", 200),
        ("GPTBot", "/shop", 403),
        ("GPTBot", "//%53hop;a=1/cart?b", 403),
        ("GPTBot", "/shop/help/returns", 200),
        ("GPTBot", "/shop/help/%2e%2e/cart", 403),
        ("ChatGPT-User", "/shop/cart", 200),
    ] {
        let request =
            format!("GET {target} HTTP/1.1\r\nHost: a\r\nUser-Agent: {name}\r\nConnection: close\r\n\r\n");
        assert!(proxy.raw(request).await.starts_with(&format!("HTTP/1.1 {status}")), "{name} at {target}");
    }
    assert_eq!(proxy.person().text("/.well-known/agent-permissions.json").await, "person");
}
