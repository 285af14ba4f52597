//! `doorward check`: files alone, and then the files of one site against each other.

mod across;
mod apis;
mod checked;
mod gather;
mod minimal_element;
mod output;

pub use across::{culprit, forbidden_requests, forbidden_step, refusal_of, verdict};
pub use apis::OpenedApi;
pub use checked::{CheckedFile, RuleSummary, agents_json_in, gate_for};
pub use gather::Checker;
