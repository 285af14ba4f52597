//! A thread that serves connections. Each has its own runtime and shares little, since
//! moving tasks between threads costs more than a small request does.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio::time::sleep;

use super::backlog::Backlog;
use super::file_limit;
use super::idle::{IdleConnections, MIN_IDLE};
use super::origin::{MAX_IDLE, Pool};
use super::rewriting::Rewriting;
use crate::pipeline::Pipeline;

pub struct Worker {
    pub pipeline: Arc<Pipeline>,
    pub rewriting: Arc<Rewriting>,
    pub pool: Pool,
    pub backlog: Backlog,
    pub idle: IdleConnections,
    phase: watch::Receiver<ProcessPhase>,
    in_flight: AtomicUsize,
    requests: AtomicU64,
}

/// Of the process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ProcessPhase {
    Serving,
    /// Told to stop, by someone who may be waiting to start another.
    Stopping,
    /// A successor has the listeners, and nobody waits.
    Replaced,
}

impl Worker {
    pub fn new(
        pipeline: Arc<Pipeline>,
        rewriting: Arc<Rewriting>,
        phase: watch::Receiver<ProcessPhase>,
    ) -> Self {
        Self {
            pipeline,
            rewriting,
            pool: Pool::default(),
            backlog: Backlog::default(),
            idle: IdleConnections::default(),
            phase,
            in_flight: AtomicUsize::new(0),
            requests: AtomicU64::new(0),
        }
    }

    /// Holds off the exit until the guard is dropped.
    pub fn begin_request(&self) -> Counted<'_> {
        self.requests.fetch_add(1, Relaxed);
        self.in_flight.fetch_add(1, Relaxed);
        Counted(&self.in_flight)
    }

    /// How many requests there have been, or `None` while one is under way.
    pub fn finished_requests(&self) -> Option<u64> {
        (self.in_flight.load(Relaxed) == 0).then(|| self.requests.load(Relaxed))
    }

    /// Whether the phase is any but the first. Unlike reading it, this takes no lock.
    pub fn is_draining(&self) -> bool {
        self.phase.has_changed().unwrap_or(true)
    }

    pub async fn until_draining(&self) {
        let _ = self.phase.clone().wait_for(|&phase| phase != ProcessPhase::Serving).await;
    }

    pub async fn until_stopping(&self) {
        let _ = self.phase.clone().wait_for(|&phase| phase == ProcessPhase::Stopping).await;
    }

    /// Never returns.
    pub async fn tidy_up(&self) {
        tokio::join!(self.sweep(), self.make_room());
    }

    async fn sweep(&self) {
        loop {
            sleep(Duration::from_secs(1)).await;
            self.pool.sweep(MAX_IDLE, Instant::now());
            // An idle thread would otherwise keep what its last burst freed.
            mimalloc::collect(false);
        }
    }

    async fn make_room(&self) {
        loop {
            file_limit::until_near().await;
            self.pool.sweep(MIN_IDLE, Instant::now());
            let closed = if file_limit::is_near() { self.idle.close_oldest(Instant::now()) } else { 0 };
            if closed > 0 {
                tracing::warn!(closed, "closing idle connections, since the limit on open files is near");
            }
            sleep(Duration::from_millis(50)).await;
        }
    }
}

/// Takes one off a count when dropped.
pub struct Counted<'a>(pub &'a AtomicUsize);

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}
