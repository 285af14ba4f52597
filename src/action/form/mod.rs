//! Forms: what is remembered of one, and telling which one a request submits.

mod envelope;
mod fit;
mod matching;
mod query;
mod shape;

pub use matching::{FormMatch, Forms};
pub use shape::LearnedForm;
