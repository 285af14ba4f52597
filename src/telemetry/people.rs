//! A counter that the threads serving people add to without touching each other's cache lines.

use std::num::NonZeroUsize;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

pub(super) struct PeopleCounter(Box<[Shard]>);

impl PeopleCounter {
    pub(super) fn new() -> Self {
        Self((0..*SHARDS).map(|_| Shard::default()).collect())
    }

    #[inline]
    pub(super) fn increment(&self) {
        self.0[THIS_THREADS_SHARD.with(|shard| *shard)].0.fetch_add(1, Relaxed);
    }

    pub(super) fn total(&self) -> u64 {
        self.0.iter().map(|shard| shard.0.load(Relaxed)).sum()
    }
}

/// Processors fetch cache lines in pairs, hence 128 bytes.
#[derive(Default)]
#[repr(align(128))]
struct Shard(AtomicU64);

static SHARDS: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZeroUsize::get));
static THREADS_SEEN: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static THIS_THREADS_SHARD: usize = THREADS_SEEN.fetch_add(1, Relaxed) % *SHARDS;
}
