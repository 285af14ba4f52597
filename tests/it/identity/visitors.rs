//! Who is an agent, and where it comes from.

use http::Method;

use super::{behind_proxy, mirror, verdict, visit};
use crate::support::{Doorward, PERSON, Setup, limit, policy};

#[tokio::test]
async fn tokens_and_headers_make_an_agent_and_nothing_else_does() {
    let origin = mirror().await;
    let proxy = Doorward::start(&origin, &policy(&[])).await;
    let googlebot = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)";
    let markdown = ("accept", "text/markdown, text/html;q=0.9");
    let ahrefs = ("signature-agent", r#""https://ahrefs.com""#);
    let chatgpt = ("signature-agent", r#""https://chatgpt.com""#);
    let nothing = ("accept", "*/*");
    for (user_agent, (header, value), expected) in [
        (PERSON, nothing, "person"),
        ("curl/8.5.0", nothing, "person"),
        (PERSON, ("doorward-trust", "verified"), "person"),
        (PERSON, ("signature", r#"keyId="https://social.example/actor""#), "person"),
        ("GPTBot/1.2", ("doorward-trust", "verified"), "GPTBot claimed"),
        ("Claude-User (claude-code/2.1; +https://support.anthropic.com/)", nothing, "Claude Code claimed"),
        (PERSON, markdown, "markdown-client claimed"),
        ("ClaudeBot/1.0", markdown, "ClaudeBot claimed"),
        (PERSON, ("cap-from", "agent:muse"), "cap-client claimed"),
        (PERSON, chatgpt, "ChatGPT Agent claimed"),
        (PERSON, ("signature-agent", "what?"), "unlisted-signer claimed"),
        (googlebot, markdown, "person"),
        (googlebot, ("signature-agent", r#"g="https://agent.bot.goog""#), "person"),
        (PERSON, ahrefs, "person"),
        ("GPTBot/1.2", ahrefs, "GPTBot claimed"),
        ("Googlebot/2.1 CCBot/2.0", nothing, "CCBot claimed"),
    ] {
        let request = proxy.visitor(user_agent).request(Method::GET, "/").header(header, value);
        assert_eq!(verdict(request).await, expected, "{user_agent} with {header}: {value}");
    }
}

#[tokio::test]
async fn a_token_counts_on_any_user_agent_line_among_any_bytes() {
    let origin = mirror().await;
    let proxy = Doorward::start(&origin, &policy(&[])).await;
    let request = b"GET / HTTP/1.1\r\nHost: a\r\nUser-Agent: Firefox\r\nuser-agent: \xff\xe9 GPTBot/1\r\n\
                    Connection: close\r\n\r\n";
    assert!(proxy.raw(request).await.contains("GPTBot claimed"));
}

#[tokio::test]
async fn the_operator_adds_changes_and_removes_agents() {
    let origin = mirror().await;
    let agents = "
        [[agent]]
        name = 'Scripts'
        tokens = ['curl', 'python-*']
        [[agent]]
        name = 'Applebot'
        [[agent]]
        name = 'ccbot'
        category = 'not-ai'
        [[agent]]
        name = 'markdown-client'
        category = 'not-ai'
        [[agent]]
        name = 'Renamed'
        tokens = ['bytespider']";
    let proxy = behind_proxy(&origin).top(agents).start().await;
    for (user_agent, expected) in [
        ("curl/8.5.0", "Scripts claimed"),
        ("python-requests/2.32", "Scripts claimed"),
        ("Mozilla/5.0 (Applebot/0.1)", "Applebot claimed"),
        ("CCBot/2.0", "person"),
        ("Bytespider", "Renamed claimed"),
    ] {
        assert_eq!(verdict(visit(&proxy, user_agent, "192.0.2.1")).await, expected);
    }
    assert_eq!(verdict(visit(&proxy, PERSON, "192.0.2.1").header("accept", "text/markdown")).await, "person");
}

#[tokio::test]
async fn ranges_verify_and_only_a_public_address_outside_complete_ones_accuses() {
    let origin = mirror().await;
    let agents = "
        [[agent]]
        name = 'GPTBot'
        ranges = ['192.0.2.0/24', 'more/ranges.txt']
        [[agent]]
        name = 'Roamer'
        ranges = ['192.0.2.0/24']
        complete = false";
    let setup =
        behind_proxy(&origin).top(agents).file("more/ranges.txt", "\u{feff}# ours\r\n2001:db8::/48 \r\n");
    let proxy = setup.start().await;
    for (name, address, trust) in [
        ("GPTBot", "192.0.2.7", "verified"),
        ("GPTBot", "::ffff:192.0.2.7", "verified"),
        ("GPTBot", "[2001:db8::1]:443", "verified"),
        ("GPTBot", "203.0.113.7", "impostor"),
        ("GPTBot", "192.0.2.7, 203.0.113.7", "impostor"),
        ("GPTBot", "10.1.2.3", "claimed"),
        ("GPTBot", "162.158.0.1", "claimed"),
        ("GPTBot", "192.0.2.7, nonsense", "claimed"),
        ("Roamer", "192.0.2.7", "verified"),
        ("Roamer", "203.0.113.7", "claimed"),
        ("ClaudeBot", "203.0.113.7", "claimed"),
    ] {
        assert_eq!(verdict(visit(&proxy, name, address)).await, format!("{name} {trust}"), "{address}");
    }
    assert_eq!(proxy.metric("doorward_requests_total", &[r#"trust="impostor""#]).await, 2.0);
}

const RANGES: &str = "[[agent]]\nname = 'GPTBot'\nranges = ['192.0.2.0/24']";

#[tokio::test]
async fn a_named_header_is_the_only_one_read() {
    let origin = mirror().await;
    let proxy =
        behind_proxy(&origin).top("client_address_header = 'CF-Connecting-IP'").top(RANGES).start().await;
    let forwarded = || visit(&proxy, "GPTBot", "192.0.2.7");
    assert_eq!(verdict(forwarded()).await, "GPTBot claimed");
    assert_eq!(verdict(forwarded().header("cf-connecting-ip", "203.0.113.7")).await, "GPTBot impostor");
    assert_eq!(verdict(forwarded().header("cf-connecting-ip", "192.0.2.8")).await, "GPTBot verified");
}

#[tokio::test]
async fn an_untrusted_proxy_is_ignored_with_one_warning() {
    let origin = mirror().await;
    let mut proxy = Setup::new(&origin, &policy(&[])).top(RANGES).start().await;
    for _ in 0..3 {
        assert_eq!(verdict(visit(&proxy, "GPTBot", "192.0.2.7")).await, "GPTBot claimed");
    }
    proxy.process.prints("not a trusted proxy").await;
    proxy.process.signal("TERM");
    proxy.process.exit().await;
    assert_eq!(proxy.process.output().matches("not a trusted proxy").count(), 1);
}

#[tokio::test]
async fn a_budget_belongs_to_an_address_until_a_name_is_proven() {
    let origin = mirror().await;
    let agents = "trusted_proxies = ['127.0.0.1']\n\
        agent = [{ name = 'GPTBot', ranges = ['192.0.2.0/24'] }, { name = 'ChatGPT-User', ranges = ['192.0.2.0/24'] }]";
    let proxy = Setup::new(&origin, &policy(&[limit("read_content", "*", 1)])).top(agents).start().await;
    for (name, address, status) in [
        ("Bytespider", "203.0.113.1", 200),
        ("KimiBot", "::ffff:203.0.113.1", 429),
        ("GPTBot", "203.0.113.1", 429),
        ("Bytespider", "203.0.113.2", 200),
        ("Bytespider", "2001:db8:0:1::1", 200),
        ("Bytespider", "2001:db8:0:1:ffff::2", 429),
        ("Bytespider", "2001:db8:0:2::1", 200),
        ("GPTBot", "192.0.2.1", 200),
        ("GPTBot", "192.0.2.2", 429),
        ("ChatGPT-User", "192.0.2.1", 200),
        ("ChatGPT-User", "192.0.2.1", 429),
        ("ChatGPT-User", "192.0.2.2", 200),
        (PERSON, "203.0.113.1", 200),
    ] {
        assert_eq!(
            visit(&proxy, name, address).send().await.unwrap().status(),
            status,
            "{name} at {address}"
        );
    }
}

#[tokio::test]
async fn an_agent_with_ranges_and_no_tokens_is_known_by_its_address() {
    let origin = mirror().await;
    let agents = "agent = [
          { name = 'Scraper farm', ranges = ['192.0.2.0/25'] },
          { name = 'Quux', tokens = [], ranges = ['192.0.2.128/25'] },
          { name = 'Named', tokens = ['Named'], ranges = ['198.51.100.0/24'] },
          { name = 'Office', category = 'not-ai', ranges = ['203.0.113.0/24'] },
        ]
        treatment = [{ category = 'tool', action = 'refuse' }]";
    let proxy = behind_proxy(&origin).top(agents).start().await;
    for (name, address, expected) in [
        (PERSON, "192.0.2.1", "Scraper farm verified"),
        ("Googlebot/2.1", "192.0.2.200", "Quux verified"),
        ("CCBot/2.0", "192.0.2.1", "CCBot claimed"),
        (PERSON, "198.51.100.1", "person"),
        ("curl/8.5.0", "203.0.113.1", "person"),
    ] {
        assert_eq!(verdict(visit(&proxy, name, address)).await, expected, "{name} at {address}");
    }
}

#[tokio::test]
async fn googles_balancer_works_by_one_setting_and_is_warned_of_without_it() {
    let origin = mirror().await;
    let chain = "9.9.9.9, 192.0.2.7,203.0.113.80, 35.191.0.1";
    let setup = |trusted| {
        Setup::new(&origin, &policy(&[])).top(&format!("trusted_proxies = [{trusted}]")).top(RANGES)
    };
    let proxy = setup("'private', 'google'").start().await;
    assert_eq!(verdict(visit(&proxy, "GPTBot", chain)).await, "GPTBot verified");
    let mut proxy = setup("'private'").start().await;
    assert_eq!(verdict(visit(&proxy, "GPTBot", chain)).await, "GPTBot claimed");
    proxy.process.prints("\"google\" to trusted_proxies").await;
}
