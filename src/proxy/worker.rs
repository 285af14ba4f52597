//! The threads that serve connections. Each has its own runtime and shares little, since
//! moving tasks between threads costs more than a small request does.

use std::io;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use pingora::server::ShutdownWatch;
use tokio::runtime::{Builder, Handle};

use super::connection;
use super::listener::Accepted;
use super::pool::Pool;
use super::rewriting::Rewriting;
use crate::pipeline::Pipeline;

pub struct Workers(Vec<Arc<Worker>>);

impl Workers {
    pub fn start(
        count: NonZeroUsize,
        pipeline: &Arc<Pipeline>,
        draining: &ShutdownWatch,
    ) -> io::Result<Self> {
        let rewriting = Arc::new(Rewriting::start(count)?);
        let watched = rewriting.clone();
        tokio::spawn(async move { watched.watch_memory().await });
        let start = |_| {
            let runtime = Builder::new_current_thread().enable_all().build()?;
            let worker = Arc::new(Worker {
                pipeline: pipeline.clone(),
                rewriting: rewriting.clone(),
                pool: Pool::default(),
                draining: draining.clone(),
                runtime: runtime.handle().clone(),
                connections: AtomicUsize::new(0),
                in_flight: AtomicUsize::new(0),
                requests: AtomicU64::new(0),
            });
            let upkeep = worker.clone().tidy_up();
            std::thread::Builder::new().name("proxy".to_owned()).spawn(move || runtime.block_on(upkeep))?;
            Ok(worker)
        };
        (0..count.get()).map(start).collect::<io::Result<_>>().map(Self)
    }

    /// Gives a connection to the worker that has the fewest.
    pub fn serve(&self, accepted: Accepted) {
        let Some(worker) = self.0.iter().min_by_key(|worker| worker.connections.load(Relaxed)) else {
            return;
        };
        worker.connections.fetch_add(1, Relaxed);
        let serving = worker.clone();
        worker.runtime.spawn(async move {
            let _counted = Counted(&serving.connections);
            connection::serve(serving.clone(), accepted).await;
        });
    }

    /// Returns once no connection is open, or those that are have carried no request for a moment.
    ///
    /// Closing an idle connection at once would lose a request that is already on its way.
    pub async fn idle(&self) {
        let mut last_activity = (Instant::now(), 0);
        while self.0.iter().any(|worker| worker.connections.load(Relaxed) > 0) {
            let requests = self.0.iter().map(|worker| worker.requests.load(Relaxed)).sum();
            if requests != last_activity.1 || self.0.iter().any(|worker| worker.in_flight.load(Relaxed) > 0) {
                last_activity = (Instant::now(), requests);
            } else if last_activity.0.elapsed() > QUIET {
                return;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

pub struct Worker {
    pub pipeline: Arc<Pipeline>,
    pub rewriting: Arc<Rewriting>,
    pub pool: Pool,
    pub draining: ShutdownWatch,
    runtime: Handle,
    connections: AtomicUsize,
    in_flight: AtomicUsize,
    requests: AtomicU64,
}

impl Worker {
    /// Holds off shutdown until the guard is dropped.
    pub fn begin_request(&self) -> Counted<'_> {
        self.requests.fetch_add(1, Relaxed);
        self.in_flight.fetch_add(1, Relaxed);
        Counted(&self.in_flight)
    }

    async fn tidy_up(self: Arc<Self>) {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            self.pool.sweep(Instant::now());
            // An idle thread would otherwise keep what its last burst freed.
            mimalloc::collect(false);
        }
    }
}

/// Takes one off a count when dropped.
pub struct Counted<'a>(&'a AtomicUsize);

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

const QUIET: Duration = Duration::from_millis(300);
