//! The challenge, for automation that shows no signal.
//!
//! ```text
//! a page without a pass → the puzzle, or a short wait → a pass → pages, within the pass's budget
//! ```
//!
//! Nothing is stored for a puzzle or a pass: both are signed. The puzzle only makes a client run a
//! script or wait. What bounds it is the budget.

mod challenger;
mod keyring;
mod page;
mod scope;
mod settings;
mod token;
mod trigger;

pub use challenger::{ChallengedSite, Challenger, PATH, PassCheck, split_ticket};
pub use scope::is_page_request;
pub use settings::{ChallengeSettings, When};
