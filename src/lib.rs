//! A reverse proxy that makes a site's `agent-permissions.json` true.
//!
//! A request moves one way:
//!
//! ```text
//! request → identity → action → policy → limit → origin → page → response
//! ```
//!
//! The modules are listed in layers, and each imports only from those before it. The public ones
//! judge and rewrite without a socket; the library exists for the `doorward` binary, its benchmarks and
//! its fuzzers, and makes no promise of stability.

// Basics.
mod crypto;
pub mod diagnostic;
mod file_kind;
mod header;
mod html;
pub mod http1;
mod path_pattern;
mod serde_helpers;
mod state_file;

// Pure: values in, values out, with time passed in.
mod dom;

pub mod policy;

pub mod identity;

pub mod action;

pub mod limit;

mod capacity;

pub mod discovery;

pub mod data;

pub mod page;

pub mod guard;

pub mod gate;

// State.
pub mod fetch;
pub mod store;

mod acme;
mod approval;
mod concierge;
pub mod telemetry;

mod challenge;

// Wiring.
mod config;
mod pipeline;

// Edges.
mod admin;
mod audit;
mod demo;
mod proxy;
mod record;

pub mod cli;

pub use audit::access_log::report_on;
