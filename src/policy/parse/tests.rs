use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::diagnostic::Source;
use crate::policy::{Policy, Verb};

fn file(rules: &str) -> String {
    let metadata = r#""metadata": {"schema_version": "1.0.0", "last_updated": "2027-01-02T10:00:00Z"}"#;
    format!("{{{metadata}, \"strict\": true, \"resource_rules\": [\n{rules}\n]}}")
}

/// One `line:column message (help)` per diagnostic.
fn faults(text: &str) -> Vec<String> {
    let report = Policy::parse(&Source::new("policy.json", text)).unwrap_err();
    let line = |found: &crate::diagnostic::Located<'_>| {
        let (line, column) = (found.line.unwrap_or(0), found.column.unwrap_or(0));
        format!("{line}:{column} {} ({})", found.message, found.help.unwrap_or_default())
    };
    report.located().iter().map(line).collect()
}

const FULL_RULE: &str = r#"{"verb": "submit_form", "selector": "form.é", "allowed": true, "modifiers": {"burst": 2,
  "rate_limit": {"max_requests": 10, "window_seconds": 60.0}, "time_window": "22:00-06:00 UTC",
  "human_in_the_loop": true}}"#;

#[test]
fn every_part_of_a_rule_is_read() {
    let text = file(FULL_RULE);
    let policy = Policy::parse(&Source::new("policy.json", &text)).unwrap();
    let (_, rule) = policy.rules().next().unwrap();
    let limit = rule.modifiers.rate_limit.unwrap();
    assert!(policy.strict() && rule.allowed && rule.modifiers.human_in_the_loop);
    assert_eq!((rule.verb, rule.selector.text()), (Verb::SubmitForm, "form.é"));
    assert_eq!((limit.max_requests.get(), limit.window_seconds.get()), (10, 60));
    assert_eq!(rule.modifiers.burst.unwrap().get(), 2);
    assert_eq!(rule.modifiers.time_window.unwrap().to_string(), "22:00-06:00 UTC");
    assert_eq!(&text[rule.span.clone()], FULL_RULE);
}

#[test]
fn every_error_is_listed_at_once_with_a_suggestion() {
    let found = faults(&file(
        r#"{"verb": "click_elment", "selector": "a", "allowed": "no"},
{"verb": "all", "selecter": "a", "allowed": true},"#,
    ));
    assert_eq!(
        found,
        [
            "2:10 unknown verb `click_elment` (did you mean `click_element`?)",
            "2:54 `allowed` must be true or false, but is the text `no` (write `true` or `false`, without quotes)",
            "3:17 unknown key `selecter` (did you mean `selector`?)",
            "3:50 not valid JSON: trailing commas are not allowed (remove the comma after the last item)",
        ]
    );
}

#[test]
fn what_cannot_be_enforced_is_an_error() {
    for (rest, expected) in [
        (r#""selector": "a", "modifiers": {"time_window": "29:00-25:59 UTC"}"#, "times run from"),
        (r#""selector": "a", "modifiers": {"time_window": "08:00–20:00 UTC"}"#, "plain hyphen"),
        (r#""selector": "a", "modifiers": {"rate_limit": {}}"#, "missing `max_requests`"),
        (r#""selector": "a", "modifiers": {"burst": 0}"#, "whole number"),
        (r#""selector": "a", "modifiers": {"burst": 1e300}"#, "whole number"),
        (r#""selector": "a", "allowed": false"#, "given twice"),
        (r#""selector": "//a[[""#, "cannot be used"),
        (r#""selector": """#, "cannot be used"),
        (r#""selector": {"type": "css", "value": "a"}"#, "earlier draft"),
    ] {
        let found = faults(&file(&format!(r#"{{"verb": "all", "allowed": true, {rest}}}"#))).join("\n");
        assert!(found.contains(expected), "{rest}: {found}");
    }
}

#[test]
fn files_that_are_not_policies_are_named_for_what_they_are() {
    for (text, expected) in [
        (r#"{"version": 1, "agents": {}}"#, "some other format"),
        ("<!doctype html>", "looks like HTML"),
        (" \n", "empty"),
        ("[]", "must be an object"),
        ("{“strict”: true}", "straight double quotes"),
        (&file("").replace(' ', "\u{a0}"), "not valid JSON"),
        (&"[".repeat(100_000), "nesting depth"),
    ] {
        let found = faults(text);
        assert!(found.len() == 1 && found[0].contains(expected), "{expected}: {found:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_file_is_refused_with_an_error_or_keeps_its_rule(at in 0..400usize, cut in 0..6usize, with in any::<char>()) {
        let mut text: Vec<char> = file(FULL_RULE).chars().collect();
        let at = at % text.len();
        text.splice(at..(at + cut).min(text.len()), [with]);
        match Policy::parse(&Source::new("policy.json", String::from_iter(text))) {
            Ok(policy) => prop_assert_eq!(policy.rules().len(), 1),
            Err(report) => prop_assert!(report.has_errors() && report.to_string().contains("policy.json:")),
        }
    }
}
