use std::collections::HashSet;

use http::Method;
use jiff::SignedDuration;

use super::*;
use crate::gate::{Reason, Refusal};
use crate::identity::{Agent, Category, Trust};
use crate::policy::{Modifiers, Policy, Rule, RuleId, Selector, Verb};

const START: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn agent(name: &str) -> Agent {
    Agent { name: name.into(), category: Category::Assistant, trust: Trust::Claimed, address: None }
}

fn visit<'a>(agent: &'a Agent, path: &'a str) -> RecordedRequest<'a> {
    RecordedRequest { agent, method: &Method::POST, host: "shop.example", path, now: START }
}

fn recorder(site: &Arc<SiteTelemetry>, selectors: &[&str]) -> (VerdictRecorder, Vec<RuleId>) {
    let deny = |selector: &&str| Rule {
        verb: Verb::SubmitForm,
        selector: Selector::parse(selector).unwrap(),
        allowed: false,
        modifiers: Modifiers::default(),
        span: 0..0,
    };
    let policy = Arc::new(Policy::new(false, selectors.iter().map(deny).collect()));
    let rules = policy.rules().map(|(id, _)| id).collect();
    (VerdictRecorder::new(site.clone(), "main", policy, false), rules)
}

fn denied(rule: Option<RuleId>) -> Refusal {
    Refusal::new(Reason::Denied, Verb::SubmitForm, rule)
}

fn samples(telemetry: &Telemetry, containing: &str) -> Vec<String> {
    let text = telemetry.exposition().encode().unwrap();
    text.lines().filter(|line| line.contains(containing) && !line.starts_with('#')).map(Into::into).collect()
}

#[test]
fn no_request_is_lost_between_threads() {
    let telemetry = Telemetry::default();
    let site = telemetry.site("shop").unwrap();
    let (recorder, bot) = (recorder(&site, &[]).0, agent("Bot"));
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                for _ in 0..1_000 {
                    site.person();
                    recorder.allowed(&visit(&bot, "/"), Some(Verb::ReadContent), &[]);
                }
            });
        }
    });
    assert_eq!(
        ["people_requests_total", "doorward_requests_total"].map(|name| samples(&telemetry, name).concat()),
        [
            r#"doorward_people_requests_total{site="shop"} 8000"#,
            r#"doorward_requests_total{site="shop",mode="enforce",agent="Bot",category="assistant",trust="claimed",verb="read_content",decision="allowed"} 8000"#,
        ]
    );
}

#[test]
fn labels_that_join_to_the_same_text_stay_apart() {
    let telemetry = Telemetry::default();
    let sites = [("ab", "c"), ("a", "bc")].map(|(site, name)| (telemetry.site(site).unwrap(), agent(name)));
    for (site, agent) in &sites {
        recorder(site, &[]).0.allowed(&visit(agent, "/"), None, &[]);
    }
    let series = samples(&telemetry, "doorward_requests_total");
    assert!(series.len() == 2 && series.iter().all(|line| line.ends_with(" 1")), "{series:?}");
}

#[test]
fn a_reload_keeps_what_stays_and_drops_what_goes() {
    let telemetry = Telemetry::default();
    let (shop, blog) = (telemetry.site("shop").unwrap(), telemetry.site("blog").unwrap());
    let (old, rules) = recorder(&shop, &["#gone", r#"[name="a\\b"]"#]);
    old.refused(&visit(&agent("Bot"), "/"), &denied(Some(rules[1])));

    let (new, rules) = recorder(&telemetry.site("shop").unwrap(), &[r#"[name="a\\b"]"#]);
    drop((old, shop, blog));
    assert_eq!(new.hits(rules[0]).unwrap().refused(false), 1);
    assert_eq!(samples(&telemetry, r#"selector="[name=\"a\\\\b\"]",result="refused"} 1"#).len(), 1);
    assert!(samples(&telemetry, "#gone").is_empty() && samples(&telemetry, "blog").is_empty());
}

#[test]
fn history_puts_requests_in_their_interval_and_forgets_old_ones() {
    let site = Telemetry::default().site("shop").unwrap();
    let after = |seconds| START + SignedDuration::from_secs(seconds);
    let people = |period, seconds| -> Vec<_> {
        site.history(period, after(seconds)).iter().map(|interval| interval.people).collect()
    };
    site.person();
    site.sample(START);
    site.person();
    site.person();
    assert_eq!(people(Period::TenMinutes, 20)[56..], [0, 1, 0, 2]);
    assert_eq!(people(Period::TenMinutes, 600).iter().sum::<u64>(), 2);
    assert_eq!(people(Period::Hour, 600)[49], 3);

    site.person();
    site.sample(after(-3_600));
    assert_eq!(people(Period::Day, 600).iter().sum::<u64>(), 4, "a clock set back loses nothing");
}

#[test]
fn remembered_refusals_are_bounded_and_hold_no_secrets() {
    let site = Telemetry::default().site("shop").unwrap();
    let (recorder, bot, long) = (recorder(&site, &[]).0, agent("Bot"), "/é".repeat(1_000));
    let ids: HashSet<_> =
        (0..1_000).map(|_| recorder.refused(&visit(&bot, &long), &denied(None)).to_string()).collect();
    assert_eq!(ids.len(), 1_000);
    for path in ["/a?token=secret", "/b;jsessionid=secret", "/.doorward/approve/secret"] {
        recorder.refused(&visit(&bot, path), &denied(None));
    }
    let paths: Vec<_> = site.recent_refusals().into_iter().map(|refused| refused.path).collect();
    assert_eq!(paths[..3], ["/.doorward/", "/b", "/a"]);
    assert_eq!((paths.len(), paths[3].len()), (200, 511));
}

#[test]
fn one_agents_flood_does_not_hide_anothers_refusal() {
    let site = Telemetry::default().site("shop").unwrap();
    let (recorder, flood, before) = (recorder(&site, &[]).0, agent("Flood"), log::dropped());
    (0..100_000).for_each(|_| _ = recorder.refused(&visit(&flood, "/"), &denied(None)));
    let id = recorder.refused(&visit(&agent("Quiet"), "/"), &denied(None));
    assert!(log::dropped() > before);
    assert_eq!(site.recent_refusals()[0].id, id);
}

#[test]
fn unmatched_writes_are_grouped_by_route() {
    let site = Telemetry::default().site("shop").unwrap();
    let (recorder, bot) = (recorder(&site, &[]).0, agent("Bot"));
    (0..500).for_each(|n| recorder.unmatched_write(&visit(&bot, &format!("/page-{n}")), []));
    for path in ["/api/v2/cart/17", "/api/v2/cart/123e4567-e89b-12d3-a456-426614174000", "/other"] {
        recorder.unmatched_write(&visit(&bot, path), ["quantity"]);
    }
    let writes = site.unmatched_writes();
    assert_eq!((writes.len(), writes[0].path.as_str(), writes[0].count), (100, "/api/v2/cart/{id}", 2));
    assert_eq!(writes[0].fields, ["quantity"]);
}
