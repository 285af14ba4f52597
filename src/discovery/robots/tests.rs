use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Audience, Robots, RobotsAddition};
use crate::discovery::tests::resources;

fn amended(origin: &str) -> String {
    let resources = resources(
        &["shop.example"],
        &[
            ("https://shop.example/archive", "train: false"),
            ("https://shop.example/archive/free", "train: true"),
            ("https://shop.example/staff", "read: false"),
        ],
    );
    let audience = Audience {
        refused: vec!["BadBot".into(), "Search Bot".into()],
        training_crawlers: vec!["GPTBot".into()],
        others: vec!["Helper".into()],
    };
    RobotsAddition::new(&resources, audience).amend(origin)
}

#[test]
fn the_longest_pattern_wins_and_a_named_group_replaces_the_general_one() {
    let robots = Robots::parse(
        "User-agent: *\nDisallow: /a # no\nAllow: /a/b\nDisallow: /*.pdf$\r\nuser-agent: X/1\nDisallow:",
    );
    let allowed = ["/", "/a/c", "/a/b", "/c.pdf", "/c.pdf?x"].map(|target| robots.allows("doorward", target));
    assert_eq!(allowed, [true, false, true, false, true]);
    assert!(robots.allows("x", "/a/c"));
}

#[test]
fn each_kind_of_agent_is_told_what_it_is_refused() {
    let text = amended("User-agent: *\nDisallow: /admin\nCrawl-delay: 5");
    let robots = Robots::parse(&text);
    let targets = ["/", "/admin", "/archive/1", "/archive/free/1", "/staff", "/staffing"];
    let allowed = |token| targets.map(|target| robots.allows(token, target));
    assert_eq!(allowed("GPTBot"), [true, false, false, true, false, true]);
    assert_eq!(allowed("Helper"), [true, false, true, true, false, true]);
    assert_eq!(allowed("Googlebot"), [true, false, true, true, true, true]);
    assert_eq!(allowed("BadBot"), [false; 6]);
    assert!(text.contains("Content-Usage: /archive/free/ train-ai=y") && !text.contains("Search"), "{text}");
}

#[test]
fn the_origins_own_signals_are_not_overridden() {
    assert!(!amended("User-agent: *\nContent-Signal: ai-train=no\nAllow: /\n").contains("Content-Usage"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn agents_gain_nothing_and_other_crawlers_lose_nothing(lines in prop::collection::vec(prop::sample::select(&[
        "User-agent: *", "User-agent: gptbot", "User-agent: Googlebot", "User-agent: BadBot", "Disallow: /", "Disallow:",
        "Allow: /", "Disallow: /archive", "Disallow: /*1$", "Disallow: /archive/free/1", "Crawl-delay: 1", "",
    ][..]), 0..8)) {
        let origin = lines.join("\n");
        let text = amended(&origin);
        prop_assert!(text.starts_with(&origin) || origin.contains("BadBot"));
        let (before, after) = (Robots::parse(&origin), Robots::parse(&text));
        for target in ["/", "/archive", "/archive/1", "/archive/free", "/archive/free/1", "/staff"] {
            for agent in ["GPTBot", "Helper", "BadBot"] {
                prop_assert!(before.allows(agent, target) || !after.allows(agent, target), "{agent} {target}\n{text}");
            }
            prop_assert!(!after.allows("BadBot", target), "{text}");
            for other in ["Googlebot", "bingbot"] {
                prop_assert_eq!(before.allows(other, target), after.allows(other, target), "{}", text);
            }
        }
    }
}
