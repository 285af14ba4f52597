//! Simulated origins, on a clock of their own.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::{Duration, Instant};

use super::{AdaptiveLimit, FairQueue, OverloadDetector};

/// A pool of workers that takes requests in order.
struct Origin {
    free_at: BinaryHeap<Reverse<u64>>,
}

impl Origin {
    fn with_workers(count: usize) -> Self {
        Self { free_at: vec![Reverse(0); count].into() }
    }

    /// When a request that arrives at `now` is answered, in milliseconds.
    fn serve(&mut self, now: u64, work: u64) -> u64 {
        let done = self.free_at.pop().unwrap().0.max(now) + work;
        self.free_at.push(Reverse(done));
        done
    }
}

struct Simulated {
    persons_p95: u64,
    agents_per_second: f64,
    congested_seconds: f64,
    limit: usize,
}

/// 300 agents that never pause, and a person who asks for a page of `usual` milliseconds now and then.
fn simulate(workers: usize, usual: u64, mut work: impl FnMut(u64) -> u64) -> Simulated {
    let (start, length) = (Instant::now(), 600 * usual.max(100));
    let (mut origin, mut limit) = (Origin::with_workers(workers), AdaptiveLimit::new(start));
    let (mut running, mut waits, mut served, mut congested) = (Vec::new(), Vec::new(), 0, 0);
    for now in 0..length {
        let instant = start + Duration::from_millis(now);
        for (_, started) in running.extract_if(.., |(done, _)| *done <= now) {
            limit.finish(started, true, instant);
            served += 1;
        }
        while running.len() < 300
            && let Some(started) = limit.try_start(instant)
        {
            running.push((origin.serve(now, work(now)), started));
        }
        if now % (usual * 4 + 37) == 0 {
            waits.push(origin.serve(now, usual) - now);
        }
        congested += u64::from(limit.is_congested(instant));
    }
    waits.sort_unstable();
    Simulated {
        persons_p95: waits[waits.len() * 95 / 100],
        agents_per_second: f64::from(served) * 1000.0 / length as f64,
        congested_seconds: congested as f64 / 1000.0,
        limit: limit.limit(),
    }
}

/// Seeded numbers below `bound`.
fn random(seed: u64) -> impl FnMut(u64) -> u64 {
    let mut state = seed;
    move |bound| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) % bound
    }
}

#[test]
fn a_person_hardly_waits_and_agents_keep_half_of_a_small_origin() {
    for (workers, usual) in [(4, 100), (4, 40), (4, 500), (8, 100), (16, 200), (64, 100)] {
        for (seed, jitter) in [(1, 1), (2, usual / 2), (3, usual)] {
            let mut random = random(seed);
            let outcome = simulate(workers, usual, |_| usual - jitter / 2 + random(jitter));
            let case = format!("{workers} workers at {usual} ms ± {}", jitter / 2);
            let share = outcome.agents_per_second * usual as f64 / 1000.0 / workers as f64;
            assert!(outcome.persons_p95 <= 2 * usual, "{case}: {} ms", outcome.persons_p95);
            assert!(share >= 0.5, "{case}: {share}");
        }
    }
}

#[test]
fn an_origin_with_workers_to_spare_is_never_congested_whatever_its_pages_take() {
    for seed in 0..20 {
        let mut random = random(seed);
        let mut work = |now: u64| match seed % 5 {
            0 => 3000,
            1 => 5 + random(500),
            2 if random(10) == 0 => 4000,
            3 if now > 20_000 => 1500 + random(100),
            4 => 2 << random(10),
            _ => 20 + random(10),
        };
        let outcome = simulate(1000, 100, &mut work);
        assert_eq!(outcome.congested_seconds, 0.0, "seed {seed}");
        assert!(outcome.limit >= 300, "seed {seed}: {}", outcome.limit);
    }
}

#[test]
fn the_limit_follows_an_origin_that_gets_faster_or_slower() {
    let slower = simulate(4, 100, |now| if now < 5000 { 1 } else { 100 });
    assert!(slower.persons_p95 <= 200, "{}", slower.persons_p95);
    let faster = simulate(4, 100, |now| if now < 5000 { 100 } else { 10 });
    assert!(faster.agents_per_second > 150.0, "{}", faster.agents_per_second);
}

#[test]
fn higher_ranks_go_first_and_senders_take_turns() {
    let mut queue = FairQueue::new();
    for name in ["a1", "a2", "a3", "b1", "b2", "c1"] {
        queue.push(1, &name[..1], name);
    }
    let gone = queue.push(0, "y", "y1");
    queue.push(0, "z", "z1");
    queue.remove(gone);
    assert_eq!(queue.pop_last(), Some("a3"));
    assert_eq!(std::iter::from_fn(|| queue.pop()).collect::<Vec<_>>(), ["z1", "a1", "b1", "c1", "a2", "b2"]);
}

#[test]
fn slow_pages_are_an_overload_only_with_a_crowd() {
    let start = Instant::now();
    let at = |milliseconds| start + Duration::from_millis(milliseconds);
    let mut detector = OverloadDetector::new(start);
    (0..40).for_each(|n| detector.observe(Duration::from_millis(100), at(n * 200)));
    (0..16).for_each(|n| detector.observe(Duration::from_secs(2), at(10_000 + n * 1000)));
    assert!(!detector.is_overloaded(at(30_000)));

    (0..40).for_each(|n| detector.observe(Duration::from_millis(100), at(30_000 + n * 200)));
    (0..40).for_each(|n| detector.observe(Duration::from_millis(100 + n * 25), at(40_000 + n * 25)));
    assert!(detector.is_overloaded(at(41_000)));
    assert!(!detector.is_overloaded(at(50_000)));
}
