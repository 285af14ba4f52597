use super::*;
use crate::dom::tests::{Dice, cases};
use crate::dom::{self, ElementRef, Syntax};
use crate::policy::{Modifiers, Policy, Rule, Verb};

fn denying(selectors: &[&str]) -> Policy {
    let rule = |text: &&str| Rule {
        verb: Verb::All,
        selector: Selector::parse(text).unwrap(),
        allowed: false,
        modifiers: Modifiers::default(),
        span: 0..0,
    };
    Policy::new(false, selectors.iter().map(rule).collect())
}

fn positions(matches: &Matches) -> Vec<usize> {
    matches.iter().map(|found| found.rule.index()).collect()
}

#[test]
fn what_cannot_be_matched_is_explained() {
    for (text, says) in [
        (" ", "empty"),
        ("//a[[", "XPath"),
        ("/account", "a[href^=\"/account\"]"),
        ("a:hover", "state"),
        ("input:checked", "[checked]"),
        (":is(a, b:focus)", "`:focus`"),
        (":where(a, 1)", "does not parse"),
        (":has(:is(a, :visited))", "`:visited`"),
        ("p:lang(en)", "[lang|=en]"),
        ("p::before", "pseudo-element"),
        ("p:after", "pseudo-element"),
        ("li:frist-child", "did you mean `:first-child`"),
        ("a >", "combinator"),
        ("#1a", "digit"),
        ("a[href^=/x]", "quote"),
        ("svg|a", "namespace"),
        (&"a ".repeat(500), "parts"),
        (&":not(".repeat(5000), "does not parse"),
    ] {
        let error = Selector::parse(text).unwrap_err();
        let said = format!("{error} {}", error.help.as_deref().unwrap());
        assert!(said.contains(says), "{text}: {said}");
    }
}

#[test]
fn a_bare_element_stands_alone_in_the_body() {
    let policy = denying(&["*", "body", "a[href^='/account']", "nav a", "body > :any-link", "[href$=x]"]);
    let [html, body, link] = policy.matcher().matches_bare("a", &[("href", "/account/1")]);
    assert_eq!([positions(&html), positions(&body), positions(&link)], [vec![0], vec![0, 1], vec![0, 2, 4]]);
}

#[test]
fn the_index_finds_one_rule_among_many() {
    let selectors: Vec<_> = (0..1000).map(|n| format!("a[href^='/P{n}/']")).collect();
    let policy = denying(&selectors.iter().map(String::as_str).collect::<Vec<_>>());
    assert_eq!(positions(&policy.matcher().matches_alone("a", &[("href", "/P77/P78/")])), [77]);
    assert!(policy.matcher().matches_alone("a", &[("href", "/p77/")]).is_empty());
}

#[test]
fn a_list_ranks_by_its_matching_member() {
    let policy = denying(&["*, a, #other"]);
    let [_, body, link] = policy.matcher().matches_bare("a", &[]);
    assert_eq!((body[0].specificity, body[0].universal), (0, true));
    assert_eq!((link.len(), link[0].specificity, link[0].universal), (1, 1, false));
}

#[test]
fn facts_come_from_the_parsed_selector_however_it_is_spelt() {
    let parse = |text| Selector::parse(text).unwrap();
    assert_eq!(parse("FORM>[name=a]").canonical().to_lowercase(), parse("form > [name='a']").canonical());
    assert!(!parse("body[title='a, b']").is_list() && parse("body,p").is_list());
    assert!(parse("button:is(.a, .b), select").is_only_for(&["button", "select"]));
    assert!(!parse(":is(button, a)").is_only_for(&["button"]));
    assert!(parse("[TYPE=Button]:not(.a)").requires("type", "button"));
    assert!(!parse("a:not([type=button])").requires("type", "button"));
    assert!(!parse("a[href='#a.b']").mentions("id") && parse("a:has(#b)").mentions("id"));
    let nested = parse(r"a:not(:is([hr\65 f^='/A'], [title='[href=b]']))");
    assert_eq!(nested.attribute_tests("href").map(|test| &test.value).collect::<Vec<_>>(), ["/A"]);
    let lineage = parse("main h1 + form.a.b > [type=submit]:first-child, p").minimal_lineage();
    let tags: Vec<_> = lineage.iter().map(|tag| (tag.name.as_str(), tag.attributes.len())).collect();
    assert_eq!(tags, [("", 1), ("form", 1), ("main", 0)]);
}

#[test]
fn only_some_selectors_need_the_page() {
    let needs_page = |text| Selector::parse(text).unwrap().needs_page("a", &["href"]);
    for text in ["*", "a", "a[href^='/x']", "[href]", "a:not([href$=y])", "body", ":root", "img.logo"] {
        assert!(!needs_page(text), "{text}");
    }
    for text in ["nav", ".x", "nav a", "a.x", "a[download]", "a:first-child", "body.x", ":not(p)", "a, #x"] {
        assert!(needs_page(text), "{text}");
    }
}

/// Calls `each` with every element of some random pages.
fn for_random_elements(mut each: impl FnMut(u64, &[ElementRef])) {
    for seed in 0..cases() / 3 {
        let html = Dice::new(seed).page();
        let tree = dom::parse(html.as_bytes(), Syntax { encoding: encoding_rs::UTF_8, xml: false }).unwrap();
        each(seed, &tree.fresh.iter().filter_map(|&id| tree.element(id)).collect::<Vec<_>>());
    }
}

#[test]
fn an_element_that_the_sieve_calls_ordinary_matches_nothing() {
    let many = (0..20).map(|n| format!(".class-{n}, ")).collect::<String>() + ".two";
    let selectors = [
        ".one",
        ".ONE",
        "#top",
        "a[href^='/account']",
        "[title='a&b']",
        "[title*=T0k i]",
        "[*|href$=svg]",
        "my-tag",
        "[viewBox]",
        "li, svg a",
        "[id=f]",
        &many,
    ];
    let (policies, mut ordinary) = (selectors.map(|selector| denying(&[selector])), 0);
    for_random_elements(|seed, elements| {
        for (policy, selector) in policies.iter().zip(selectors) {
            let mut matcher = policy.matcher().for_any_page();
            matcher.set_quirks(true);
            for &element in elements {
                if matcher.is_ordinary(element) {
                    assert!(matcher.matches(element).is_empty(), "seed {seed}: {selector}");
                    ordinary += 1;
                }
            }
        }
    });
    assert!(ordinary > cases());
}

#[test]
fn a_sibling_selector_matches_as_it_is_written() {
    use selectors::matching::*;
    let selectors = [
        ".one ~ *",
        "a ~ div ~ *, b",
        "div > .two ~ * a",
        ":not(.one ~ *)",
        "* + [id] ~ * + *",
        ":is(p, [title~='a ~ b'] ~ a, b ~ *)",
        ":has(~ .one)",
        ":nth-child(2 of a ~ *)",
    ];
    let (policy, mut matched) = (denying(&selectors), [false; 8]);
    for_random_elements(|seed, elements| {
        let (mut matcher, mut caches) = (policy.matcher().for_any_page(), SelectorCaches::default());
        let mut context = MatchingContext::new(
            MatchingMode::Normal,
            None,
            &mut caches,
            QuirksMode::NoQuirks,
            NeedsSelectorFlags::No,
            MatchingForInvalidation::No,
        );
        for &element in elements {
            let as_written = policy.rules().filter(|(_, rule)| {
                matches_selector_list(&rule.selector.list, &element::Subject(element), &mut context)
            });
            let expected: Vec<_> = as_written.map(|(id, _)| id.index()).collect();
            assert_eq!(positions(&matcher.matches(element)), expected, "seed {seed}");
            expected.into_iter().for_each(|position| matched[position] = true);
        }
    });
    assert_eq!(matched, [true; 8]);
}
