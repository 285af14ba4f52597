//! Automation that does not say it is an AI agent, found by general rules.
//!
//! A contradiction is evidence of automation, but consistency is no evidence of a person: a client
//! that copies a browser exactly shows no signal here.

mod browser;
mod lexicon;
mod name;
mod signal;

pub use browser::contradiction;
pub use name::ClientName;
pub use signal::{Signal, Undeclared};
