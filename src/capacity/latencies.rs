//! A sample of the origin's response times.

use std::time::Duration;

/// Sums of logarithms, in which a few very slow pages weigh little.
#[derive(Debug, Clone, Copy, Default)]
pub struct Latencies {
    pub count: usize,
    sum: f64,
    squares: f64,
}

impl Latencies {
    pub fn add(&mut self, latency: Duration) {
        let logarithm = latency.as_secs_f64().max(1e-6).ln();
        self.merge(&Self { count: 1, sum: logarithm, squares: logarithm * logarithm });
    }

    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.sum += other.sum;
        self.squares += other.squares;
    }

    /// The geometric mean, in seconds.
    pub fn typical(&self) -> f64 {
        self.mean().exp()
    }

    /// By at least `factor`, by more than chance would make it, and by enough for a person to notice.
    pub fn is_slower_than(&self, other: &Self, factor: f64) -> bool {
        let chance = (self.variance_of_mean() + other.variance_of_mean()).sqrt() * STANDARD_ERRORS;
        self.mean() - other.mean() > chance.max(factor.ln()) && self.typical() - other.typical() > NOTICEABLE
    }

    fn mean(&self) -> f64 {
        self.sum / self.count.max(1) as f64
    }

    fn variance_of_mean(&self) -> f64 {
        let spread = self.squares / self.count.max(1) as f64 - self.mean().powi(2);
        spread.max(0.0) / self.count.saturating_sub(1).max(1) as f64
    }
}

/// The fewest that are compared.
pub const MIN_SAMPLES: usize = 8;
const STANDARD_ERRORS: f64 = 3.0;
/// In seconds.
const NOTICEABLE: f64 = 0.02;
