//! How much of a response to read from the origin at a time.
//!
//! A relay holds one piece until its client takes it. Large pieces cost fewer system calls, so they
//! are the rule until slow readers hold many of them.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// Bytes that have been read from origins and wait for clients.
#[derive(Default)]
pub struct Backlog(AtomicUsize);

/// A worker's, and that of one of its connections.
pub type Backlogs<'a> = (&'a Backlog, &'a Backlog);

pub fn piece_size((worker, connection): Backlogs<'_>) -> usize {
    match (worker.0.load(Relaxed), connection.0.load(Relaxed)) {
        (..WORKER_BYTES, ..MAX_PIECE) => MAX_PIECE,
        (..WORKER_BYTES, _) | (_, ..CONNECTION_BYTES) => 16 << 10,
        // One of many streams on a slow HTTP/2 connection.
        _ => 4 << 10,
    }
}

/// Counts a piece until the guard is dropped.
pub fn count(backlogs: Backlogs<'_>, bytes: usize) -> CountedPiece<'_> {
    backlogs.0.0.fetch_add(bytes, Relaxed);
    backlogs.1.0.fetch_add(bytes, Relaxed);
    CountedPiece { backlogs, bytes }
}

pub struct CountedPiece<'a> {
    backlogs: Backlogs<'a>,
    bytes: usize,
}

impl Drop for CountedPiece<'_> {
    fn drop(&mut self) {
        self.backlogs.0.0.fetch_sub(self.bytes, Relaxed);
        self.backlogs.1.0.fetch_sub(self.bytes, Relaxed);
    }
}

pub const MAX_PIECE: usize = 128 << 10;
const WORKER_BYTES: usize = 2 << 20;
const CONNECTION_BYTES: usize = 96 << 10;
