//! A bound on how much is under way at once.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::problem::Problem;

/// Room for so many things under way. A large one takes several places, which bounds the memory too.
#[derive(Clone)]
pub struct Places {
    free: Arc<Semaphore>,
    bytes_each: usize,
}

impl Places {
    pub fn new(count: usize, bytes_each: usize) -> Self {
        Self { free: Arc::new(Semaphore::new(count)), bytes_each }
    }

    pub fn take(&self, bytes: usize) -> Result<OwnedSemaphorePermit, Problem> {
        let count = u32::try_from(1 + bytes / self.bytes_each).unwrap_or(u32::MAX);
        self.free.clone().try_acquire_many_owned(count).map_err(|_| Problem::Unavailable)
    }
}
