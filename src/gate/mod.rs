//! A request in; a verdict and the charges due out.

mod refusal;

pub use refusal::{Reason, Refusal};
