//! Which element a request activates: routes, forms, links and bodies.

pub mod elements;
