//! How much of an origin agents may take, so that people never wait behind them.

mod fair_queue;
mod latencies;
mod limit;
mod overload;
#[cfg(test)]
mod tests;

pub use fair_queue::{FairQueue, QueuePosition};
pub use limit::{AdaptiveLimit, InFlight};
pub use overload::OverloadDetector;
