//! The queue in which agents wait while the origin is short of capacity. People never enter it.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::oneshot;

use crate::capacity::{AdaptiveLimit, FairQueue, InFlight, OverloadDetector, QueuePosition};
use crate::identity::{Agent, Category, Instance, Trust};

/// One site's origin. It outlives reloads.
pub struct OriginCapacity {
    state: Mutex<QueueState>,
    people: Mutex<OverloadDetector>,
}

struct QueueState {
    limit: AdaptiveLimit,
    queue: FairQueue<Instance, oneshot::Sender<InFlight>>,
    waits: u64,
    waited: Duration,
    refused: u64,
}

/// For the metrics and the dashboard.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct CapacityReport {
    pub limit: usize,
    pub in_flight: usize,
    pub queued: usize,
    pub congested: bool,
    pub waits: u64,
    pub seconds_waited: f64,
    pub refused: u64,
}

/// The request waited for too long behind a congested origin.
pub struct Overloaded;

impl OriginCapacity {
    pub(super) fn new(now: Instant) -> Self {
        let (limit, queue) = (AdaptiveLimit::new(now), FairQueue::new());
        let state = QueueState { limit, queue, waits: 0, waited: Duration::ZERO, refused: 0 };
        Self { state: Mutex::new(state), people: Mutex::new(OverloadDetector::new(now)) }
    }

    /// Waits until the origin can take one more of the agents' requests.
    pub(super) async fn turn(&self, agent: &Agent) -> Result<OriginTurn<'_>, Overloaded> {
        let since = Instant::now();
        let waiter = {
            let mut state = self.state.lock();
            let started = (state.queue.len() == 0).then(|| state.limit.try_start(since)).flatten();
            let is_full = state.queue.len() >= MAX_QUEUED;
            if started.is_some() || is_full && !state.limit.is_congested(since) {
                return Ok(OriginTurn { capacity: self, started });
            }
            let (sender, receiver) = oneshot::channel();
            let position = state.queue.push(rank(agent), agent.instance(), sender);
            if is_full {
                state.queue.pop_last();
            }
            Waiter { capacity: self, position, receiver, since }
        };
        let started = Box::pin(waiter.wait()).await.inspect_err(|_| self.state.lock().refused += 1)?;
        Ok(OriginTurn { capacity: self, started: Some(started) })
    }

    /// The origin took this long over a page for someone who is not governed.
    pub fn observe_person(&self, latency: Duration, now: Instant) {
        // A person waits for no lock, and a sample more or less changes nothing.
        if let Some(mut people) = self.people.try_lock() {
            people.observe(latency, now);
        }
    }

    /// Whether those who are not governed have slowed the origin down. Agents cannot, since they are held back.
    pub fn is_overloaded(&self, now: Instant) -> bool {
        self.people.lock().is_overloaded(now)
    }

    pub fn report(&self, now: Instant) -> CapacityReport {
        let QueueState { limit, queue, waits, waited, refused } = &*self.state.lock();
        CapacityReport {
            limit: limit.limit(),
            in_flight: limit.in_flight(),
            queued: queue.len(),
            congested: limit.is_congested(now),
            waits: *waits,
            seconds_waited: waited.as_secs_f64(),
            refused: *refused,
        }
    }
}

impl QueueState {
    fn finish(&mut self, started: InFlight, is_timed: bool) {
        let now = Instant::now();
        self.limit.finish(started, is_timed, now);
        self.dispatch(now);
    }

    fn dispatch(&mut self, now: Instant) {
        while self.queue.len() > 0
            && let Some(started) = self.limit.try_start(now)
        {
            // A waiter leaves the queue before it drops its receiver, so this is always delivered.
            let _ = self.queue.pop().map(|waiter| waiter.send(started));
        }
    }
}

/// Someone is waiting for what an assistant fetches, and nobody for a crawler.
fn rank(agent: &Agent) -> u8 {
    let is_awaited =
        matches!(agent.category, Category::Assistant | Category::BrowserAgent | Category::CodingAgent);
    match agent.trust {
        Trust::Impostor => 4,
        trust => 2 * u8::from(!is_awaited) + u8::from(trust != Trust::Verified),
    }
}

/// Leave to have one request at the origin.
pub struct OriginTurn<'a> {
    capacity: &'a OriginCapacity,
    started: Option<InFlight>,
}

impl OriginTurn<'_> {
    /// The origin has answered. Dropping a turn also ends it, but says nothing of the origin's pace.
    pub fn answered(mut self) {
        if let Some(started) = self.started.take() {
            self.capacity.state.lock().finish(started, true);
        }
    }
}

impl Drop for OriginTurn<'_> {
    fn drop(&mut self) {
        if let Some(started) = self.started.take() {
            self.capacity.state.lock().finish(started, false);
        }
    }
}

struct Waiter<'a> {
    capacity: &'a OriginCapacity,
    position: QueuePosition,
    receiver: oneshot::Receiver<InFlight>,
    since: Instant,
}

impl Waiter<'_> {
    async fn wait(mut self) -> Result<InFlight, Overloaded> {
        loop {
            if let Ok(turn) = tokio::time::timeout(TICK, &mut self.receiver).await {
                return turn.map_err(|_| Overloaded);
            }
            let (mut state, now) = (self.capacity.state.lock(), Instant::now());
            state.dispatch(now);
            if now.duration_since(self.since) >= MAX_WAIT && state.limit.is_congested(now) {
                state.queue.remove(self.position);
            }
        }
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let mut state = self.capacity.state.lock();
        state.queue.remove(self.position);
        (state.waits, state.waited) = (state.waits + 1, state.waited + self.since.elapsed());
        if let Ok(unused) = self.receiver.try_recv() {
            state.finish(unused, false);
        }
    }
}

const MAX_QUEUED: usize = 10_000;
const MAX_WAIT: Duration = Duration::from_secs(8);
pub(super) const RETRY_AFTER: Duration = Duration::from_secs(15);
const TICK: Duration = Duration::from_millis(500);
