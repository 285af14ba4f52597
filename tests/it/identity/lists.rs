//! `agent_lists`, and ranges in SAIL.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::name_server::NameServer;
use super::{behind_proxy, mirror, online, verdict, visit};
use crate::support::{Doorward, Origin, PERSON, eventually};

fn robots_json(names: &[&str]) -> String {
    Value::from_iter(names.iter().map(|&name| (name, json!({ "function": "AI Data Scrapers" })))).to_string()
}

async fn seen_as(proxy: &Doorward, name: &str) -> String {
    verdict(visit(proxy, name, "192.0.2.1")).await
}

#[tokio::test]
async fn a_fetched_list_adds_agents_and_its_last_good_copy_outlasts_a_restart() {
    let text = Arc::new(Mutex::new(robots_json(&["Zorblax", "Quux"])));
    let served = text.clone();
    let publisher = Origin::start(axum::Router::new().fallback(async move || served.lock().clone())).await;
    let (origin, dns) = (mirror().await, NameServer::start(Vec::new(), [].into()).await);
    let setup = online(behind_proxy(&origin))
        .top(&format!("state_dir = 'state'\ndns_servers = '{}'", dns.address))
        .top(&format!("agent_lists = '{}/robots.json'", publisher.url()))
        .top("[[treatment]]\nname = 'quux'\naction = 'refuse'");
    let mut proxy = setup.start().await;
    eventually("the list applies", async || seen_as(&proxy, "Zorblax/1.0").await == "Zorblax claimed").await;
    assert_eq!(proxy.visitor("Mozilla/5.0 (compatible; Quux/2)").get("/").await.status(), 403);
    proxy.process.prints("fetched agents").await;
    drop(proxy);

    *text.lock() = r#"{"message": "rate limit exceeded"}"#.to_owned();
    let mut proxy = setup.start().await;
    assert_eq!(seen_as(&proxy, "Zorblax/1.0").await, "Zorblax claimed");
    proxy.process.prints("keeping the last good copy").await;
    assert_eq!(seen_as(&proxy, "Zorblax/1.0").await, "Zorblax claimed");

    *text.lock() = robots_json(&["Quux"]);
    eventually("the new list applies", async || seen_as(&proxy, "Zorblax/1.0").await == "person").await;
}

#[tokio::test]
async fn a_list_cannot_make_an_agent_of_a_browser_a_search_engine_or_a_service() {
    let names = [
        "Mozilla",
        "Firefox",
        "Instagram",
        "Spider",
        "Lynx",
        "Googlebot-News",
        "Twitterbot",
        "Yandex",
        "Zorblax",
    ];
    let ours = "\u{feff}[[agent]]\r\nname = 'GPTBot'\r\ncategory = 'not-ai'\r\n\
        [[agent]]\r\nname = 'Any'\r\ntokens = ['Ge*', 'bingbot', 'Quux']\r\nranges = ['192.0.2.0/24']";
    let origin = mirror().await;
    let setup = behind_proxy(&origin).top("agent_lists = ['robots.json', 'ours.toml']");
    let setup = setup.file("robots.json", robots_json(&names)).file("ours.toml", ours);
    let proxy = setup.start().await;
    for (name, expected) in [
        (PERSON, "person"),
        ("Mozilla/5.0 (Linux; Android 13; Spider 8) Chrome/150.0.0.0 Instagram 400.0", "person"),
        ("Instagram 400.0 Android (33/13; 420dpi)", "person"),
        ("Lynx/2.9.0", "person"),
        ("Googlebot-News", "person"),
        ("Mozilla/5.0 (compatible; bingbot/2.0)", "person"),
        ("Twitterbot/1.0", "person"),
        ("Yandex/1.01", "person"),
        ("GPTBot/1.2", "GPTBot claimed"),
        ("Mozilla/5.0 (compatible; Zorblax/1.0)", "Zorblax claimed"),
        ("Quux/1.0", "Any verified"),
    ] {
        assert_eq!(seen_as(&proxy, name).await, expected, "{name}");
    }
    setup.write("robots.json", robots_json(&["Newcomer"]));
    eventually("the file is read again", async || seen_as(&proxy, "Newcomer").await == "Newcomer claimed")
        .await;
}

#[tokio::test]
async fn a_sail_file_proves_each_service_by_its_own_addresses() {
    let sail = "schema = 'draft-kelley-webbotauth-sail-00'
        prefix_sets = [{ name = 'a', ipv4_prefixes = ['192.0.2.1'] }, { name = 'b', ipv4_prefixes = ['192.0.2.2'] }]
        services = [
          { name = 'Claude-Agent', exhaustive = true, prefix_sets = ['a'] },
          { name = 'GPTBot', prefix_sets = ['b'] },
        ]";
    let origin = mirror().await;
    let agents =
        "agent = [{ name = 'Claude-Agent', ranges = ['sail'] }, { name = 'GPTBot', ranges = ['sail'] }]";
    let proxy = behind_proxy(&origin).top(agents).file("sail", sail).start().await;
    let claude =
        "Mozilla/5.0 (X11) AppleWebKit/537.36 (KHTML, like Gecko; compatible; Claude-Agent/1.0) Chrome/154.0";
    for (name, address, expected) in [
        (claude, "192.0.2.1", "Claude-Agent verified"),
        (claude, "192.0.2.2", "Claude-Agent impostor"),
        ("GPTBot", "192.0.2.2", "GPTBot verified"),
        ("GPTBot", "192.0.2.1", "GPTBot claimed"),
    ] {
        assert_eq!(verdict(visit(&proxy, name, address)).await, expected);
    }
}
