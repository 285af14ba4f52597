//! The counters of one rule.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// The requests that one rule has decided or limited.
#[derive(Debug, Default)]
pub struct RuleHits {
    id: u64,
    pub(super) allowed: AtomicU64,
    /// When enforcing, and in shadow mode.
    pub(super) refused: [AtomicU64; 2],
    pub(super) withheld: AtomicU64,
}

impl RuleHits {
    pub(super) fn new(id: u64) -> Self {
        Self { id, ..Self::default() }
    }

    /// Stands for the rule for as long as the process runs, wherever it moves in its file.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn allowed(&self) -> u64 {
        self.allowed.load(Relaxed)
    }

    pub fn refused(&self, in_shadow_mode: bool) -> u64 {
        self.refused[usize::from(in_shadow_mode)].load(Relaxed)
    }

    pub fn withheld(&self) -> u64 {
        self.withheld.load(Relaxed)
    }
}
