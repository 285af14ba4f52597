//! Keeping the work and memory that agents cause away from people's requests.

use std::io;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::failure::Failure;

/// The threads that rewrite large pages, and the memory in which bodies and pages are held.
pub struct Rewriting {
    whole_pages: Runtime,
    streams: Arc<Semaphore>,
    bodies: Semaphore,
    pages: Semaphore,
}

impl Rewriting {
    pub fn start(workers: NonZeroUsize) -> io::Result<Self> {
        let whole_pages = Builder::new_current_thread()
            .max_blocking_threads(workers.get().min(MAX_WHOLE_PAGES))
            .thread_name("rewrite")
            .on_thread_start(give_way)
            .build()?;
        Ok(Self {
            whole_pages,
            streams: Arc::new(Semaphore::new(MAX_STREAMS)),
            bodies: Semaphore::new(MAX_HELD_BODIES),
            pages: Semaphore::new(MAX_HELD_PAGES),
        })
    }

    /// Runs `work` on the pool, unless the request ends before its turn.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        self.whole_pages.spawn_blocking(move || {
            if !sender.is_closed() {
                let _ = sender.send(work());
            }
        });
        receiver.await.map_err(|_| Failure::Busy)
    }

    /// Runs `work`, which waits on the network as well, on a thread of its own.
    pub async fn stream(&self, work: impl FnOnce() + Send + 'static) -> Result<(), Failure> {
        let place = patiently(self.streams.clone().acquire_owned()).await?;
        let started = std::thread::Builder::new().name("rewrite".to_owned()).spawn(move || {
            give_way();
            work();
            drop(place);
        });
        started.map(drop).map_err(|_| Failure::Busy)
    }

    /// Waits for room to hold a request's body.
    pub async fn room_for_body(&self, bytes: usize) -> Result<Room<'_>, Failure> {
        Room::wait(&self.bodies, bytes).await
    }

    /// Waits for room to hold a page or its copy.
    pub async fn room_for_page(&self, bytes: usize) -> Result<Room<'_>, Failure> {
        Room::wait(&self.pages, bytes.min(MAX_HELD_PAGES)).await
    }
}

/// Memory set aside for one body or page, until it is dropped.
pub struct Room<'a> {
    memory: &'a Semaphore,
    held: SemaphorePermit<'a>,
}

impl<'a> Room<'a> {
    /// Fails unless that much is free now: waiting while holding some could deadlock.
    pub fn resize(&mut self, bytes: usize) -> bool {
        let held = self.held.num_permits();
        if bytes <= held {
            return self.held.split(held - bytes).is_some();
        }
        let more = u32::try_from(bytes - held).ok().and_then(|more| self.memory.try_acquire_many(more).ok());
        more.map(|more| self.held.merge(more)).is_some()
    }

    async fn wait(memory: &'a Semaphore, bytes: usize) -> Result<Self, Failure> {
        let bytes = u32::try_from(bytes).map_err(|_| Failure::Busy)?;
        Ok(Self { memory, held: patiently(memory.acquire_many(bytes)).await? })
    }
}

async fn patiently<T, E>(acquire: impl Future<Output = Result<T, E>>) -> Result<T, Failure> {
    pingora::prelude::timeout(MAX_WAIT, acquire).await.ok().and_then(Result::ok).ok_or(Failure::Busy)
}

/// Lets the proxy's own threads take the core whenever they have something to do.
fn give_way() {
    // Only Linux sets this for one thread rather than for the process.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(10);
}

const MAX_WHOLE_PAGES: usize = 4;
const MAX_STREAMS: usize = 256;
const MAX_HELD_BODIES: usize = 32 << 20;
const MAX_HELD_PAGES: usize = 48 << 20;
const MAX_WAIT: Duration = Duration::from_secs(10);
