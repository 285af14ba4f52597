//! Earning a pass, and its budget.

use super::{get, header, is_challenged, origin, pass, redeem, setup, solve, status};
use crate::store::Redis;
use crate::support::{Process, eventually};

const TWO_PAGES: &str = "budget = { max_requests = 2, window_seconds = 3600 }";

#[tokio::test]
async fn the_challenge_is_no_content_and_the_origin_hears_nothing_of_it() {
    let origin = origin().await;
    let proxy = setup(&origin, "").start().await;
    let challenge = get(&proxy, "/page?q=%22%3E%3Cb%3E&r='<b>").send().await.unwrap();
    assert_eq!((challenge.status().as_u16(), header(&challenge, "cache-control")), (403, "no-store"));
    assert!(!challenge.text().await.unwrap().contains("<b>"));
    pass(&proxy).await;
    assert!(origin.seen().is_empty());
}

#[tokio::test]
async fn a_pass_survives_a_change_of_address_and_has_one_budget_however_it_is_shared() {
    let origin = origin().await;
    let proxy = setup(&origin, TWO_PAGES).start().await;
    let (_, answer) = solve(&proxy).await;
    let shared = redeem(&proxy, &answer).await;
    for (address, expected) in [("192.0.2.1", 200), ("2001:db8::1", 200), ("203.0.113.1", 429)] {
        assert_eq!(status(&proxy, &shared, address).await, expected, "{address}");
    }
    let spent = get(&proxy, "/page").header("cookie", &shared).send().await.unwrap();
    assert!(header(&spent, "retry-after").parse::<u32>().unwrap() > 3000);
    assert_eq!(get(&proxy, "/a.css").header("cookie", &shared).send().await.unwrap().status(), 200);

    assert_eq!(status(&proxy, &redeem(&proxy, &answer).await, "192.0.2.1").await, 429);
    assert_eq!(status(&proxy, &pass(&proxy).await, "192.0.2.1").await, 200);
}

#[tokio::test]
async fn solving_again_and_again_earns_an_address_only_ten_budgets() {
    let origin = origin().await;
    let proxy = setup(&origin, "budget = { max_requests = 1, window_seconds = 3600 }").start().await;
    for number in 1..=11 {
        let expected = if number <= 10 { 200 } else { 429 };
        assert_eq!(status(&proxy, &pass(&proxy).await, "192.0.2.1").await, expected, "pass {number}");
    }
}

#[tokio::test]
async fn only_a_genuine_answer_earns_a_pass_and_it_leads_nowhere_but_this_site() {
    let origin = origin().await;
    let (proxy, other) = (setup(&origin, "").start().await, setup(&origin, "").start().await);
    let (puzzle, answer) = solve(&proxy).await;
    assert_eq!(redeem(&other, &answer).await, "");
    assert_eq!(redeem(&proxy, "/.doorward/challenge?puzzle=%ff&nonce=1&ticket=").await, "");
    for forged in [format!("doorward-pass={puzzle}"), pass(&other).await] {
        assert_eq!(status(&proxy, &forged, "192.0.2.1").await, 403);
    }
    let pass = redeem(&proxy, &answer).await;
    for (to, expected) in
        [("//b.test/", "/b.test/"), ("/%5Cb.test", "/b.test"), ("/%09/b.test", "/%09/b.test"), ("", "/")]
    {
        let sent = get(&proxy, &format!("{answer}&to={to}")).header("cookie", &pass).send().await.unwrap();
        assert_eq!(header(&sent, "location"), expected);
    }
}

#[tokio::test]
async fn waiting_earns_a_pass_and_without_cookies_a_ticket_opens_the_page() {
    let origin = origin().await;
    let proxy = setup(&origin, "").start().await;
    let wait = format!("/.doorward/challenge?puzzle={}&to=/page%3Fa%3D1", solve(&proxy).await.0);
    eventually("the wait is over", async || !is_challenged(get(&proxy, &wait)).await).await;
    let mut target = wait;
    for _ in 0..2 {
        target = header(&get(&proxy, &target).send().await.unwrap(), "location").to_owned();
    }
    assert_eq!(get(&proxy, &target).send().await.unwrap().status(), 200, "{target}");
    assert_eq!(origin.last().target, "/page?a=1");
}

#[tokio::test]
async fn a_state_folder_or_a_secret_keeps_passes_across_a_restart() {
    let origin = origin().await;
    let secret = setup(&origin, "").env("DOORWARD_CHALLENGE_SECRET", &"k".repeat(32));
    for setup in [setup(&origin, "").top("state_dir = 'state'"), secret] {
        let pass = pass(&setup.start().await).await;
        assert_eq!(status(&setup.start().await, &pass, "192.0.2.1").await, 200);
    }
    let weak = setup(&origin, "").env("DOORWARD_CHALLENGE_SECRET", "short");
    let mut weak = Process::spawn(weak.command());
    assert_eq!(weak.exit().await.code(), Some(1));
    eventually("it says why", async || weak.output().contains("at least 32 characters")).await;
}

#[tokio::test]
async fn replicas_share_puzzles_passes_and_budgets_through_redis() {
    let (origin, mut redis) = (origin().await, Redis::start().await);
    let setup = setup(&origin, TWO_PAGES).top(&format!("redis = '{}'", redis.patient_url()));
    let (one, other) = (setup.start().await, setup.start().await);
    let shared = redeem(&other, &solve(&one).await.1).await;
    for (proxy, expected) in [(&one, 200), (&setup.start().await, 200), (&other, 429)] {
        assert_eq!(status(proxy, &shared, "192.0.2.1").await, expected);
    }
    let fresh = pass(&one).await;
    redis.process.kill();
    assert_eq!(status(&other, &fresh, "192.0.2.1").await, 200);
}
