//! Who is asking: the catalogue, the client address, ranges and signatures.

mod agent;

pub use agent::{Agent, Category, Instance, Trust, subscriber_network};
