//! The one thread that may wait for the log's output.

use std::io::{self, Write};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use tracing::Level;

use super::line::{LogFormat, LogLine};

/// The sending end of the queue. The thread ends with the last clone.
#[derive(Clone)]
pub(super) struct LogWriter(SyncSender<LogJob>);

enum LogJob {
    Write(Box<LogLine>),
    /// Dropped once everything before it is written.
    Flush(SyncSender<()>),
}

impl LogWriter {
    pub(super) fn spawn(output: impl Write + Send + 'static, format: LogFormat) -> io::Result<Self> {
        let (sender, queue) = mpsc::sync_channel(MAX_QUEUED_LINES);
        let drain =
            LogThread { queue, output, format, drops_reported: 0, last_report: Instant::now(), torn: false };
        thread::Builder::new().name("log".to_owned()).spawn(|| drain.run())?;
        Ok(Self(sender))
    }

    pub(super) fn send(&self, line: LogLine) {
        if self.0.try_send(LogJob::Write(Box::new(line))).is_err() {
            count_dropped(1);
        }
    }

    pub(super) fn flush(&self) {
        let (signal, written) = mpsc::sync_channel(0);
        if self.0.try_send(LogJob::Flush(signal)).is_ok() {
            let _ = written.recv_timeout(FLUSH_PATIENCE);
        }
    }
}

struct LogThread<W> {
    queue: Receiver<LogJob>,
    output: W,
    format: LogFormat,
    drops_reported: u64,
    last_report: Instant,
    /// Whether a failed write may have left half a line.
    torn: bool,
}

impl<W: Write> LogThread<W> {
    fn run(mut self) {
        loop {
            let first = match self.queue.recv_timeout(REPORT_EVERY) {
                Err(RecvTimeoutError::Disconnected) => return,
                job => job.ok(),
            };
            let (mut lines, mut waiting) = (Vec::new(), Vec::new());
            for job in first.into_iter().chain(self.queue.try_iter()).take(BATCH_LINES) {
                match job {
                    LogJob::Write(line) => lines.push(*line),
                    LogJob::Flush(signal) => waiting.push(signal),
                }
            }
            let caught_up = lines.len() + waiting.len() < BATCH_LINES;
            self.write(lines, !waiting.is_empty());
            drop(waiting);
            if caught_up {
                // While this thread sleeps, senders need no system call to wake it.
                thread::sleep(PAUSE);
            }
        }
    }

    fn write(&mut self, lines: Vec<LogLine>, ending: bool) {
        let (count, drops) = (lines.len() as u64, dropped());
        let report_due =
            drops > self.drops_reported && (ending || self.last_report.elapsed() >= REPORT_EVERY);
        let report = report_due.then(|| {
            let lost = drops - self.drops_reported;
            LogLine::new(
                Level::WARN,
                format!("{lost} log lines were dropped; the metrics still count every request"),
            )
        });
        let mut text = String::from(if self.torn { "\n" } else { "" });
        for line in lines.into_iter().chain(report) {
            // Writing to a string cannot fail.
            let _ = line.write(self.format, &mut text);
        }
        self.torn = self.output.write_all(text.as_bytes()).is_err();
        if self.torn {
            count_dropped(count);
        } else if report_due {
            (self.drops_reported, self.last_report) = (drops, Instant::now());
        }
    }
}

pub fn dropped() -> u64 {
    DROPPED.load(Relaxed)
}

pub fn count_dropped(lines: u64) {
    DROPPED.fetch_add(lines, Relaxed);
}

static DROPPED: AtomicU64 = AtomicU64::new(0);

pub(super) const MAX_QUEUED_LINES: usize = 8_192;
const BATCH_LINES: usize = 256;
const PAUSE: Duration = Duration::from_millis(10);
const REPORT_EVERY: Duration = Duration::from_secs(5);
const FLUSH_PATIENCE: Duration = Duration::from_secs(1);
