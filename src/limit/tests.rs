use std::net::Ipv4Addr;
use std::num::NonZeroU64;
use std::time::Duration;

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::identity::{Agent, Category, Ceiling, Trust};
use crate::policy::{Modifiers, Policy, RateLimit, Rule, Selector, Verb};

fn limit(max_requests: u64, window_seconds: u64) -> RateLimit {
    RateLimit {
        max_requests: max_requests.try_into().unwrap(),
        window_seconds: window_seconds.try_into().unwrap(),
    }
}

fn budget(selector: &str, rate_limit: Option<RateLimit>, burst: u64) -> Budget {
    let modifiers = Modifiers { rate_limit, burst: NonZeroU64::new(burst), ..Modifiers::default() };
    let selector = Selector::parse(selector).unwrap();
    let rule = Rule { verb: Verb::ReadContent, selector, allowed: true, modifiers, span: 0..0 };
    let policy = Policy::new(false, vec![rule]);
    let (id, rule) = policy.rules().next().unwrap();
    Budget::of("site", id, rule).unwrap()
}

fn agent(address: u32, trust: Trust) -> Agent {
    let address = Some(Ipv4Addr::from_bits(address).into());
    Agent { name: "Bot".into(), category: Category::Assistant, trust, address }
}

fn at(millisecond: i64) -> Timestamp {
    Timestamp::from_millisecond(1_800_000_000_000 + millisecond).unwrap()
}

fn admit(ledger: &Ledger, address: u32, budget: Budget, millisecond: i64) -> Result<Receipt, Exceeded> {
    ledger.admit(&agent(address, Trust::Claimed), &[budget], at(millisecond)).map(|(receipt, _)| receipt)
}

#[test]
fn a_request_counts_for_exactly_the_window() {
    let (ledger, budget) = (Ledger::default(), budget("*", Some(limit(2, 60)), 0));
    assert!(admit(&ledger, 1, budget, 0).is_ok());
    assert!(admit(&ledger, 1, budget, 30_000).is_ok());
    assert_eq!(admit(&ledger, 1, budget, 59_999).unwrap_err().retry_after, Duration::from_millis(1));
    assert!(admit(&ledger, 1, budget, 60_000).is_ok());
    assert_eq!(admit(&ledger, 1, budget, 60_000).unwrap_err().retry_after, Duration::from_secs(30));
}

#[test]
fn headers_list_each_rate_limit_and_stay_valid_structured_fields() {
    let budgets = [
        budget("a", Some(limit(3, 60)), 0),
        budget("b", None, 1),
        budget("c", Some(limit(u64::MAX, u64::MAX)), 0),
    ];
    let (_, quotas) = Ledger::default().admit(&agent(1, Trust::Claimed), &budgets, at(0)).unwrap();
    let headers: http::HeaderMap = quotas.headers().collect();
    let text = |name| headers[name].to_str().unwrap();
    assert!(text("ratelimit-policy").starts_with(r#""read_content-1";q=3;w=60, "#));
    assert!(text("ratelimit").starts_with(r#""read_content-1";r=2;t=60, "#));
    for value in headers.values() {
        assert_eq!(sfv::Parser::new(value.as_bytes()).parse::<sfv::List>().unwrap().len(), 2);
    }
    assert_eq!(Quotas::default().headers().count(), 0);
}

#[test]
fn a_full_ledger_turns_newcomers_away_and_forgets_nobody() {
    let (ledger, budget) = (Ledger::with_limits(16, 0), budget("*", Some(limit(1, 60)), 0));
    assert!(admit(&ledger, 0, budget, 0).is_ok());
    let refused = (1..20_000).filter_map(|address| admit(&ledger, address, budget, 2000).err());
    assert!(refused.inspect(|exceeded| assert_eq!(exceeded.excess, Excess::Accounts)).count() > 16_000);

    assert_eq!(admit(&ledger, 0, budget, 4000).unwrap_err().excess, Excess::Rate);
    assert!(ledger.admit(&agent(1, Trust::Verified), &[budget], at(4000)).is_ok());
    assert!(admit(&ledger, 30_000, budget, 70_000).is_ok());
}

#[test]
fn without_room_for_history_a_window_is_stricter_and_never_looser() {
    let (ledger, budget) = (Ledger::with_limits(16, 0), budget("*", Some(limit(2, 60)), 0));
    assert!(admit(&ledger, 1, budget, 0).is_ok());
    assert!(admit(&ledger, 1, budget, 30_000).is_ok());
    assert!(admit(&ledger, 1, budget, 89_999).is_err());
    assert!(admit(&ledger, 1, budget, 90_000).is_ok());
}

#[test]
fn a_sweep_drops_idle_accounts_and_returns_their_room() {
    let (ledger, rate) = (Ledger::with_limits(16, 64), budget("*", Some(limit(2, 60)), 0));
    let in_flight = admit(&ledger, 9, budget("*", None, 1), 0).unwrap();
    for round in 0..3 {
        let start = round * 200_000;
        for offset in [0, 30_000, 60_000] {
            assert!(admit(&ledger, 1, rate, start + offset).is_ok());
        }
        ledger.sweep(at(start + 119_999));
        assert_eq!(ledger.accounts(), 2);
        ledger.sweep(at(start + 120_000));
        assert_eq!(ledger.accounts(), 1);
    }
    ledger.release(in_flight);
    ledger.sweep(at(999_000));
    assert_eq!(ledger.accounts(), 0);
}

#[test]
fn each_ceiling_has_its_own_bucket_however_extreme() {
    let ceilings = Ceilings::default();
    let spend = |key: &str, limit| ceilings.spend(&Ceiling { key: key.into(), limit });
    assert!(spend("claimed", limit(2, 3600)).is_ok());
    assert!(spend("claimed", limit(2, 3600)).is_ok());
    assert!(spend("claimed", limit(2, 3600)).unwrap_err() > Duration::from_secs(1000));
    assert!(spend("verified", limit(2, 3600)).is_ok());
    for limit in [limit(u64::MAX, 1), limit(1, u64::MAX), limit(u64::MAX, u64::MAX)] {
        assert!(spend("claimed", limit).is_ok());
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_ledger_agrees_with_a_plain_list_of_requests(
        max in 1..12_u64,
        burst in 1..8_u64,
        steps in prop::collection::vec((prop_oneof![Just(0), 0..700_i64], 0..6_u8, any::<usize>()), 0..150),
    ) {
        let (ledger, budget) = (Ledger::default(), budget("*", Some(limit(max, 2)), burst));
        let (mut now, mut charged, mut open) = (0, Vec::new(), Vec::new());
        for (pause, step, pick) in steps {
            now += pause;
            if step < 3 || open.is_empty() {
                let counting = charged.iter().filter(|&&time| time + 2000 > now).count();
                let fits = (counting as u64) < max && (open.len() as u64) < burst;
                let outcome = admit(&ledger, 1, budget, now);
                prop_assert_eq!(outcome.is_ok(), fits);
                open.extend(outcome.ok().map(|receipt| (now, receipt)));
                charged.extend(fits.then_some(now));
                continue;
            }
            let (time, receipt) = open.swap_remove(pick % open.len());
            if step == 3 {
                ledger.refund(receipt);
                charged.remove(charged.iter().position(|&other| other == time).unwrap());
            } else {
                ledger.release(receipt);
            }
        }
    }
}
