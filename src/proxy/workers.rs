//! Starting the workers, and dealing connections out to them.

use std::io;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Handle};
use tokio::sync::watch;

use super::connection;
use super::listener::Accepted;
use super::rewriting::Rewriting;
use super::worker::{Counted, ProcessPhase, Worker};
use crate::pipeline::Pipeline;

pub struct Workers(Vec<Arc<Thread>>);

struct Thread {
    worker: Arc<Worker>,
    runtime: Handle,
    connections: AtomicUsize,
}

impl Workers {
    pub fn start(
        count: NonZeroUsize,
        pipeline: &Arc<Pipeline>,
        phase: &watch::Receiver<ProcessPhase>,
    ) -> io::Result<Self> {
        let rewriting = Arc::new(Rewriting::start(count)?);
        let watched = rewriting.clone();
        tokio::spawn(async move { watched.watch_memory().await });
        let start = |_| {
            let runtime = Builder::new_current_thread().enable_all().build()?;
            let worker = Arc::new(Worker::new(pipeline.clone(), rewriting.clone(), phase.clone()));
            let thread =
                Thread { worker: worker.clone(), runtime: runtime.handle().clone(), connections: 0.into() };
            let run = move || runtime.block_on(worker.tidy_up());
            std::thread::Builder::new().name("proxy".to_owned()).spawn(run)?;
            Ok(Arc::new(thread))
        };
        (0..count.get()).map(start).collect::<io::Result<_>>().map(Self)
    }

    /// Gives a connection to the worker that has the fewest.
    pub fn serve(&self, accepted: Accepted) {
        let Some(thread) = self.0.iter().min_by_key(|thread| thread.connections.load(Relaxed)) else {
            return;
        };
        thread.connections.fetch_add(1, Relaxed);
        let serving = thread.clone();
        thread.runtime.spawn(async move {
            let _counted = Counted(&serving.connections);
            connection::serve(&serving.worker, accepted).await;
        });
    }

    /// Returns once no connection is open, or those that are have carried no request for `quiet`.
    ///
    /// Closing an idle connection at once would lose a request that is already on its way.
    pub async fn idle(&self, quiet: Duration) {
        let mut last_activity = (Instant::now(), None);
        while self.0.iter().any(|thread| thread.connections.load(Relaxed) > 0) {
            let requests: Option<u64> = self.0.iter().map(|thread| thread.worker.finished_requests()).sum();
            if requests.is_none() || requests != last_activity.1 {
                last_activity = (Instant::now(), requests);
            } else if last_activity.0.elapsed() > quiet {
                return;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}
