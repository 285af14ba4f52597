//! A bound on how much is under way at once.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::error::ConciergeError;

/// So many things may be under way. A large one counts as several, which bounds the memory too.
#[derive(Clone)]
pub struct ConcurrencyLimit {
    free: Arc<Semaphore>,
    bytes_each: usize,
}

impl ConcurrencyLimit {
    pub fn new(count: usize, bytes_each: usize) -> Self {
        Self { free: Arc::new(Semaphore::new(count)), bytes_each }
    }

    pub fn reserve(&self, bytes: usize) -> Result<OwnedSemaphorePermit, ConciergeError> {
        let count = u32::try_from(1 + bytes / self.bytes_each).unwrap_or(u32::MAX);
        self.free.clone().try_acquire_many_owned(count).map_err(|_| ConciergeError::Unavailable)
    }
}
