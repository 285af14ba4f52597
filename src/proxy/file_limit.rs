//! Staying under the limit on open files, so that a new visitor, the origin and a reload can each still have one.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::Notify;

/// The usual soft limit of 1,024 is far below what the hard limit allows.
pub fn raise() {
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    let limit = getrlimit(Resource::Nofile).current.and_then(|limit| usize::try_from(limit).ok());
    FOR_SOCKETS.store(limit.map_or(usize::MAX, |limit| limit - OTHER_FILES.min(limit / 2)), Relaxed);
}

/// Whether idle connections should give way.
pub fn is_near() -> bool {
    OPEN.load(Relaxed) >= FOR_SOCKETS.load(Relaxed) / 4 * 3
}

/// Whether what is left must be kept for connections to origins.
pub fn is_reached() -> bool {
    OPEN.load(Relaxed) >= FOR_SOCKETS.load(Relaxed) / 8 * 7
}

pub async fn until_near() {
    let neared = NEARED.notified();
    if !is_near() {
        neared.await;
    }
}

/// Counts a socket for as long as it lives.
#[derive(Debug)]
pub struct OpenSocket(());

impl OpenSocket {
    pub fn count() -> Self {
        OPEN.fetch_add(1, Relaxed);
        if is_near() {
            NEARED.notify_waiters();
        }
        Self(())
    }
}

impl Drop for OpenSocket {
    fn drop(&mut self) {
        OPEN.fetch_sub(1, Relaxed);
    }
}

static OPEN: AtomicUsize = AtomicUsize::new(0);
static FOR_SOCKETS: AtomicUsize = AtomicUsize::new(usize::MAX);
static NEARED: Notify = Notify::const_new();

/// Listeners, runtimes, logs, Redis and the admin listener's connections.
const OTHER_FILES: usize = 128;
