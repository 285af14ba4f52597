//! Forms: what is remembered of one, and telling which one a request submits.

mod activation;
mod learning;
mod matching;
mod sent;
mod signature;

pub use activation::{Certainty, FormMatch};
pub(super) use learning::FormLearner;
pub(super) use signature::FormSignature;
