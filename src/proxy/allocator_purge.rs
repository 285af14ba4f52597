//! When freed memory goes back to the system.
//!
//! The allocator keeps it for a second, which makes small requests cheap. Under heavy rewriting, a
//! second's worth is more than all that is in use, so it is then given back at once.

use std::ffi::c_long;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use mimalloc::sys::mi_option_purge_delay;

pub struct AllocatorPurge {
    usual_delay: c_long,
    pressed: AtomicBool,
}

impl AllocatorPurge {
    pub fn new() -> Self {
        Self { usual_delay: mimalloc::option_get(mi_option_purge_delay), pressed: AtomicBool::new(false) }
    }

    /// Gives back what has been freed, and whatever is freed until things calm down.
    pub fn press(&self) {
        self.pressed.store(true, Relaxed);
        mimalloc::option_set(mi_option_purge_delay, 0);
        mimalloc::collect(true);
    }

    /// Returns to the usual delay unless there was pressure since the last call.
    pub fn relax(&self) {
        if !self.pressed.swap(false, Relaxed) {
            mimalloc::option_set(mi_option_purge_delay, self.usual_delay);
        }
    }
}
