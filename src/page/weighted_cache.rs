//! A cache bounded in bytes, which values that are made only once barely touch.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, Weighter};
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// How many values that were turned away are remembered, by their hashes.
const SIGHTINGS: usize = 1 << 13;

pub(super) struct WeightedCache<T> {
    /// Each value with its weight in bytes.
    cache: Cache<CacheKey, (Arc<T>, usize), ByBytes>,
    sightings: Box<[AtomicU64]>,
}

impl<T> WeightedCache<T> {
    pub fn new(capacity: u64) -> Self {
        let items = (capacity / (32 << 10)) as usize;
        // One shard, so that a single page may take a good part of the capacity.
        let options =
            OptionsBuilder::new().shards(1).estimated_items_capacity(items).weight_capacity(capacity).build();
        let cache = match options {
            Ok(options) => {
                Cache::with_options(options, ByBytes, Default::default(), DefaultLifecycle::default())
            }
            Err(_) => Cache::with_weighter(items, capacity, ByBytes),
        };
        Self { cache, sightings: (0..SIGHTINGS).map(|_| AtomicU64::new(0)).collect() }
    }

    pub fn get(&self, key: &CacheKey) -> Option<Arc<T>> {
        self.cache.get(key).map(|(value, _)| value)
    }

    /// Keeps a value while the cache is mostly empty, and after that only if its key keeps coming with the same
    /// `content`. A crawl then displaces nothing, copies nothing into cold memory, and hashes only keys.
    pub fn offer(&self, key: CacheKey, content: &[u8], weight: usize, make: impl FnOnce() -> T) {
        let is_known = |hash: u64| {
            // Two slots each, so that a pair of pages cannot keep each other out for ever.
            let slots = [hash, hash >> 32].map(|bits| &self.sightings[bits as usize % SIGHTINGS]);
            slots.map(|slot| slot.swap(hash, Ordering::Relaxed)).contains(&hash)
        };
        let seen_before = || is_known(key.finish()) && is_known(xxh3_64_with_seed(content, key.finish()));
        let has_room = self.cache.weight() < self.cache.capacity() / 4;
        if (weight as u64) < self.cache.capacity() / 2 && (has_room || seen_before()) {
            self.cache.insert(key, (Arc::new(make()), weight));
        }
    }
}

/// A value's bytes as `Hash` spells them out. Keys are compared in full, so nothing rests on a hash.
#[derive(Default, PartialEq, Eq, Hash)]
pub(super) struct CacheKey(SmallVec<[u8; 192]>);

impl CacheKey {
    pub fn of(value: impl Hash) -> Self {
        let mut key = Self::default();
        value.hash(&mut key);
        key
    }
}

impl Hasher for CacheKey {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(&self.0)
    }
}

#[derive(Clone)]
struct ByBytes;

impl<T> Weighter<CacheKey, (Arc<T>, usize)> for ByBytes {
    fn weight(&self, key: &CacheKey, (_, weight): &(Arc<T>, usize)) -> u64 {
        const BOOKKEEPING: usize = 1024;
        (key.0.len() + weight + BOOKKEEPING) as u64
    }
}
