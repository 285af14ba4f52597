//! The access log: a line for every request, which no request waits for.
//!
//! Lines gather in memory, and one thread writes them. What a slow or full disk has no room for is counted and dropped.

mod entry;

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Context;
use parking_lot::{Condvar, Mutex};

pub use entry::{AccessEntry, AccessFormat, AccessVerdict};

pub struct AccessLog {
    format: AccessFormat,
    queue: Mutex<Queue>,
    wake_writer: Condvar,
    written: Condvar,
    dropped: AtomicU64,
}

#[derive(Default)]
struct Queue {
    lines: Vec<u8>,
    is_writing: bool,
    reopen: bool,
}

impl AccessLog {
    /// `path` is `-` for standard output.
    pub fn open(path: &Path, format: AccessFormat) -> anyhow::Result<Arc<Self>> {
        let file = open(path).with_context(|| format!("cannot open the access_log {}", path.display()))?;
        let log = Arc::new(Self {
            format,
            queue: Mutex::default(),
            wake_writer: Condvar::new(),
            written: Condvar::new(),
            dropped: AtomicU64::new(0),
        });
        let writer = AccessWriter { log: log.clone(), path: path.to_owned(), file, is_torn: false };
        std::thread::Builder::new().name("access-log".to_owned()).spawn(|| writer.run())?;
        Ok(log)
    }

    pub fn record(&self, entry: &AccessEntry<'_>) {
        let line = entry.line(self.format);
        let mut queue = self.queue.lock();
        if queue.lines.len() < MAX_QUEUED_BYTES {
            queue.lines.extend_from_slice(&line);
        } else {
            self.dropped.fetch_add(1, Relaxed);
        }
    }

    /// For log rotation: what is recorded from now on goes to the file that has the name by then.
    pub fn reopen(&self) {
        self.queue.lock().reopen = true;
        self.wake_writer.notify_one();
    }

    /// Waits until every line is written, or for a second if the output is blocked.
    pub fn flush(&self) {
        let mut queue = self.queue.lock();
        self.wake_writer.notify_one();
        let is_behind = |queue: &mut Queue| queue.is_writing || !queue.lines.is_empty();
        self.written.wait_while_for(&mut queue, is_behind, Duration::from_secs(1));
    }

    pub fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }
}

struct AccessWriter {
    log: Arc<AccessLog>,
    path: PathBuf,
    file: File,
    /// Whether a failed write may have left half a line.
    is_torn: bool,
}

impl AccessWriter {
    fn run(mut self) {
        loop {
            let mut queue = self.log.queue.lock();
            queue.is_writing = false;
            self.log.written.notify_all();
            self.log.wake_writer.wait_for(&mut queue, PAUSE);
            let next = Queue { is_writing: true, ..Queue::default() };
            let Queue { lines, reopen, .. } = std::mem::replace(&mut *queue, next);
            drop(queue);

            if reopen {
                match open(&self.path) {
                    Ok(file) => self.file = file,
                    Err(error) => {
                        tracing::error!(%error, "cannot reopen the access log; keeping the old file")
                    }
                }
            }
            if !lines.is_empty() {
                self.write(&lines);
            }
        }
    }

    fn write(&mut self, lines: &[u8]) {
        let mending: &[u8] = if self.is_torn { b"\n" } else { b"" };
        let outcome = self.file.write_all(mending).and_then(|()| self.file.write_all(lines));
        if let Err(error) = &outcome {
            self.log.dropped.fetch_add(memchr::memchr_iter(b'\n', lines).count() as u64, Relaxed);
            if !self.is_torn {
                tracing::error!(%error, "cannot write the access log; dropping its lines until it can be");
            }
        }
        self.is_torn = outcome.is_err();
    }
}

/// For appending, so that a process and its successor can share it.
fn open(path: &Path) -> io::Result<File> {
    if path == "-" {
        return io::stdout().as_fd().try_clone_to_owned().map(File::from);
    }
    OpenOptions::new().append(true).create(true).mode(0o640).open(path)
}

const MAX_QUEUED_BYTES: usize = 8 << 20;
const PAUSE: Duration = Duration::from_millis(50);
