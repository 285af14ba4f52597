//! How much an agent may do: exact sliding windows, in-flight counts and the operator's ceilings.
//!
//! A [`Budget`] is what one rule allows each agent instance. The [`Ledger`] keeps this process's
//! accounts against those budgets, and [`Quotas`] tells the agent where it stands.

mod account;
mod budget;
mod ceiling;
mod ledger;
mod quota;

pub use budget::Budget;
pub(crate) use budget::window_of;
pub(crate) use ceiling::{Ceilings, smooth_rate, token_bucket};
pub(crate) use ledger::Posting;
pub use ledger::{Ledger, Receipt};
pub(crate) use quota::{BudgetUsage, Excess};
pub use quota::{Exceeded, Quotas};

#[cfg(test)]
mod tests;
