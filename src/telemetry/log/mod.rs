//! The log on standard error, which can neither slow the proxy nor flood.
//!
//! Events within a budget are queued, and one thread writes them. The rest, and any that meet a
//! full queue or a failing output, are counted and dropped.

mod line;
mod writer;

use std::fs::File;
use std::num::NonZeroU32;
use std::os::fd::AsFd;
use std::sync::OnceLock;

use anyhow::Context as _;
use governor::{DefaultDirectRateLimiter, DefaultKeyedRateLimiter, Quota, RateLimiter};
use tracing::{Event, Subscriber, callsite};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

pub use line::LogFormat;
use line::LogLine;
use writer::LogWriter;
pub(super) use writer::{count_dropped, dropped};

/// Sends `tracing` events, and the `log` records of Pingora, to standard error. `RUST_LOG` adjusts which.
pub fn start(format: LogFormat) -> anyhow::Result<()> {
    let extra = std::env::var("RUST_LOG").unwrap_or_default();
    let levels = extra.split(',').map(str::trim).filter(|level| !level.is_empty());
    let levels: Vec<_> = DEFAULT_LEVELS.into_iter().chain(levels).collect();
    let filter: Targets = levels.join(",").parse().context("RUST_LOG is not understood")?;

    // A copy of the descriptor, so that a blocked write does not hold the lock that `eprintln!` takes.
    let output = File::from(std::io::stderr().as_fd().try_clone_to_owned()?);
    let writer = LogWriter::spawn(output, format)?;
    tracing_subscriber::registry().with(RateLimitedLayer::new(writer.clone())).with(filter).try_init()?;
    WRITER.get_or_init(|| writer);
    Ok(())
}

/// Waits until the queued lines are written, or for a second if the output is blocked.
pub fn flush() {
    if let Some(writer) = WRITER.get() {
        writer.flush();
    }
}

/// Each place in the code that logs has a budget of its own, so that a flood of refusals or of
/// origin errors cannot crowd out the news that a reload failed.
struct RateLimitedLayer {
    verdicts: DefaultDirectRateLimiter,
    others: DefaultKeyedRateLimiter<callsite::Identifier>,
    writer: LogWriter,
}

impl RateLimitedLayer {
    fn new(writer: LogWriter) -> Self {
        Self {
            verdicts: RateLimiter::direct(VERDICT_LINES),
            others: RateLimiter::keyed(LINES_PER_MESSAGE),
            writer,
        }
    }
}

impl<S: Subscriber> Layer<S> for RateLimitedLayer {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let within_budget = match event.metadata().target() {
            VERDICTS => self.verdicts.check(),
            _ => self.others.check_key(&event.metadata().callsite()),
        };
        match within_budget {
            Ok(()) => self.writer.send(LogLine::of(event)),
            Err(_) => count_dropped(1),
        }
    }
}

static WRITER: OnceLock<LogWriter> = OnceLock::new();

/// The target of the lines that record a verdict.
pub(super) const VERDICTS: &str = "doorward::verdict";
const DEFAULT_LEVELS: [&str; 2] = ["warn", "doorward=info"];

const VERDICT_LINES: Quota =
    Quota::per_second(NonZeroU32::new(2_000).unwrap()).allow_burst(NonZeroU32::new(20_000).unwrap());
const LINES_PER_MESSAGE: Quota =
    Quota::per_second(NonZeroU32::new(20).unwrap()).allow_burst(NonZeroU32::new(1_000).unwrap());

#[cfg(test)]
mod tests;
