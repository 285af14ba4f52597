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
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Context as _;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use line::Line;
use writer::Writer;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// A message, then `name=value` pairs
    #[default]
    Text,
    /// One JSON object a line
    Json,
}

/// Sends `tracing` events, and the `log` records of Pingora, to standard error. `RUST_LOG` adjusts which.
pub fn start(format: Format) -> anyhow::Result<()> {
    let extra = std::env::var("RUST_LOG").unwrap_or_default();
    let levels = extra.split(',').map(str::trim).filter(|level| !level.is_empty());
    let levels: Vec<_> = DEFAULT_LEVELS.into_iter().chain(levels).collect();
    let filter: Targets = levels.join(",").parse().context("RUST_LOG is not understood")?;

    // A copy of the descriptor, so that a blocked write does not hold the lock that `eprintln!` takes.
    let output = File::from(std::io::stderr().as_fd().try_clone_to_owned()?);
    let writer = Writer::spawn(output, format)?;
    tracing_subscriber::registry().with(Budgeted::new(writer.clone())).with(filter).try_init()?;
    WRITER.get_or_init(|| writer);
    Ok(())
}

/// Waits until the queued lines are written, or for a second if the output is blocked.
pub fn flush() {
    if let Some(writer) = WRITER.get() {
        writer.flush();
    }
}

pub(super) fn dropped() -> u64 {
    DROPPED.load(Relaxed)
}

pub(super) fn count_dropped(lines: u64) {
    DROPPED.fetch_add(lines, Relaxed);
}

/// Verdicts, libraries and doorward's own messages have separate budgets, so that visitors, who can
/// provoke the first two, cannot crowd out the news that a reload failed.
struct Budgeted {
    verdicts: DefaultDirectRateLimiter,
    own: DefaultDirectRateLimiter,
    libraries: DefaultDirectRateLimiter,
    writer: Writer,
}

impl Budgeted {
    fn new(writer: Writer) -> Self {
        let [verdicts, own, libraries] = [VERDICT_LINES, OTHER_LINES, OTHER_LINES].map(RateLimiter::direct);
        Self { verdicts, own, libraries, writer }
    }
}

impl<S: Subscriber> Layer<S> for Budgeted {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let budget = match event.metadata().target() {
            VERDICTS => &self.verdicts,
            target if is_own(target) => &self.own,
            _ => &self.libraries,
        };
        match budget.check() {
            Ok(()) => self.writer.send(Line::of(event)),
            Err(_) => count_dropped(1),
        }
    }
}

fn is_own(target: &str) -> bool {
    target.starts_with(env!("CARGO_CRATE_NAME"))
}

static WRITER: OnceLock<Writer> = OnceLock::new();
static DROPPED: AtomicU64 = AtomicU64::new(0);

/// The target of the lines that record a verdict.
pub(super) const VERDICTS: &str = "doorward::verdict";
const DEFAULT_LEVELS: [&str; 2] = ["warn", "doorward=info"];

const VERDICT_LINES: Quota =
    Quota::per_second(NonZeroU32::new(2_000).unwrap()).allow_burst(NonZeroU32::new(20_000).unwrap());
const OTHER_LINES: Quota =
    Quota::per_second(NonZeroU32::new(50).unwrap()).allow_burst(NonZeroU32::new(1_000).unwrap());

#[cfg(test)]
mod tests;
