//! Forms: what is remembered of one, and telling which one a request submits.

mod matching;
mod shape;

pub use matching::{FormMatch, Forms};
pub use shape::Sighting;
