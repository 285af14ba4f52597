//! The joins of the request path: one verdict everywhere, and no way round the policy between its steps.

mod agreement;
mod people_first;
mod recovery;
mod responses;
mod validators;
