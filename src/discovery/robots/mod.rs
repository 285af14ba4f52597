//! `robots.txt` (RFC 9309): reading it, and adding to an origin's.

mod addition;
mod rules;
#[cfg(test)]
mod tests;

pub use addition::{Audience, RobotsAddition};
pub use rules::Robots;
