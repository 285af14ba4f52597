//! Keeping the work and memory that agents cause away from people's requests.

use std::cell::RefCell;
use std::io;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use super::allocator_purge::AllocatorPurge;
use super::failure::Failure;
use super::memory::{MemoryBudget, MemoryReservation};

/// The threads that rewrite large and slow pages, and the memory in which bodies and pages are held.
pub struct Rewriting {
    pub bodies: MemoryBudget,
    pub pages: MemoryBudget,
    threads: Runtime,
    /// However many threads there are, only one for each permit computes.
    turns: Arc<Semaphore>,
    streams: Arc<Semaphore>,
    purge: Arc<AllocatorPurge>,
    /// Until when agents' small pages go to the threads too.
    offload_until: Mutex<Instant>,
}

impl Rewriting {
    pub fn start(workers: NonZeroUsize) -> io::Result<Self> {
        Ok(Self {
            bodies: MemoryBudget::new(MAX_HELD_BODIES),
            pages: MemoryBudget::new(MAX_HELD_PAGES),
            threads: Builder::new_current_thread()
                .thread_name("rewrite")
                .on_thread_start(give_way)
                .build()?,
            turns: Arc::new(Semaphore::new(workers.get().min(MAX_AT_ONCE))),
            streams: Arc::new(Semaphore::new(MAX_STREAMS)),
            purge: Arc::new(AllocatorPurge::new()),
            offload_until: Mutex::new(Instant::now()),
        })
    }

    /// Runs `work` on the proxy's own thread, unless such work has lately been slow. A small page can be
    /// tangled, and this leaves those a hundredth of the time in which people are served.
    pub fn run_here<T>(&self, work: impl FnOnce() -> Option<T>) -> Option<T> {
        if Instant::now() < *self.offload_until.lock() {
            return None;
        }
        let start = cpu_time();
        let result = work();
        let took = cpu_time().saturating_sub(start);
        if took > SLOW {
            *self.offload_until.lock() = Instant::now() + took * 100;
        }
        result
    }

    /// Runs `work`, whose result `reservation` is to count, when there is a turn and memory for it.
    pub async fn run<T: Send + 'static>(
        &self,
        reservation: &MemoryReservation<'_>,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let turn = patiently(self.turns.clone().acquire_owned()).await?;
        if !reservation.wait_until_within_limit(MAX_WAIT).await {
            return Err(Failure::Busy);
        }
        let purge = self.purge.clone();
        let work = move || {
            let start = cpu_time();
            let result = work();
            if cpu_time().saturating_sub(start) > HEAVY {
                purge.press();
            }
            result
        };
        // The turn ends only once the result is back, where it is counted before the next begins.
        let (result, _turn) =
            self.threads.spawn_blocking(|| (work(), turn)).await.map_err(|_| Failure::Busy)?;
        Ok(result)
    }

    /// Waits briefly for the pages that are queued for a turn. Their threads give way to the proxy's, so in a
    /// crawl that fills the core they would pile up in memory while small pages overtake them.
    pub async fn let_queue_advance(&self) {
        if self.turns.available_permits() == 0 {
            let _ = pingora::prelude::timeout(QUEUE_PATIENCE, self.turns.acquire()).await;
        }
    }

    pub fn free_stream(&self) -> Option<StreamSlot> {
        self.streams.clone().try_acquire_owned().ok().map(StreamSlot)
    }

    pub async fn wait_for_stream(&self) -> Result<StreamSlot, Failure> {
        patiently(self.streams.clone().acquire_owned()).await.map(StreamSlot)
    }

    /// Runs `work`, which waits on the network as well, on a thread of its own.
    pub fn stream(&self, slot: StreamSlot, work: impl FnOnce(&Turn<'_>) + Send + 'static) {
        self.press_if_streaming_much();
        let turns = self.turns.clone();
        self.threads.spawn_blocking(move || {
            work(&Turn { turns: &turns, held: RefCell::new(None) });
            drop(slot.0);
        });
    }

    /// The upkeep, which never ends.
    pub async fn watch_memory(&self) {
        loop {
            tokio::time::sleep(Duration::from_secs(2)).await;
            self.press_if_streaming_much();
            self.purge.relax();
        }
    }

    fn press_if_streaming_much(&self) {
        if MAX_STREAMS - self.streams.available_permits() > MANY_STREAMS {
            self.purge.press();
        }
    }
}

/// Leave to stream one page.
pub struct StreamSlot(OwnedSemaphorePermit);

/// A streaming thread's share of the cores.
pub struct Turn<'a> {
    turns: &'a Semaphore,
    held: RefCell<Option<SemaphorePermit<'a>>>,
}

impl Turn<'_> {
    /// Lets others compute while `wait` blocks, and then queues behind them.
    pub fn after<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.held.take();
        let result = wait();
        self.held.replace(tokio::runtime::Handle::current().block_on(self.turns.acquire()).ok());
        result
    }
}

async fn patiently<T, E>(acquire: impl Future<Output = Result<T, E>>) -> Result<T, Failure> {
    pingora::prelude::timeout(MAX_WAIT, acquire).await.ok().and_then(Result::ok).ok_or(Failure::Busy)
}

/// This thread's. By the wall clock, any page is heavy while the thread gives way to a busy proxy.
fn cpu_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// Lets the proxy's own threads take the core whenever they have something to do.
fn give_way() {
    // Only Linux sets this for one thread rather than for the process.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::setpriority_process(None, 10);
}

/// Work that took this long used enough memory to be worth giving back.
const HEAVY: Duration = Duration::from_millis(20);
const SLOW: Duration = Duration::from_millis(10);
const QUEUE_PATIENCE: Duration = Duration::from_millis(20);
const MANY_STREAMS: usize = 8;
const MAX_AT_ONCE: usize = 4;
const MAX_STREAMS: usize = 48;
const MAX_HELD_BODIES: usize = 48 << 20;
const MAX_HELD_PAGES: usize = 48 << 20;
pub const MAX_WAIT: Duration = Duration::from_secs(10);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_slow_work_the_proxys_thread_takes_no_more() {
        let rewriting = Rewriting::start(NonZeroUsize::MIN).unwrap();
        let slow = || {
            let start = cpu_time();
            while cpu_time() - start < SLOW * 10 {}
            Some("slow")
        };
        assert_eq!(rewriting.run_here(|| Some("quick")), Some("quick"));
        assert_eq!(rewriting.run_here(slow), Some("slow"));
        assert_eq!(rewriting.run_here(|| Some("quick")), None);
    }
}
