//! A reverse proxy that makes a site's `agent-permissions.json` true.
//!
//! A request moves one way:
//!
//! ```text
//! request → identity → action → policy → limit → origin → page → response
//! ```
//!
//! The modules are listed in layers, and each imports only from those before it.

// Pure: values in, values out, with time passed in.
pub mod crypto;
pub mod diagnostic;
pub mod header;
pub mod html;
mod written;

pub mod policy;

pub mod identity;

pub mod action;

pub mod limit;

pub mod discovery;

pub mod page;

pub mod gate;

// State.
pub mod fetch;
pub mod store;

pub mod approval;
pub mod concierge;
pub mod telemetry;

// Wiring.
pub mod config;
pub mod pipeline;

// Edges.
pub mod admin;
pub mod audit;
pub mod demo;
pub mod proxy;

pub mod cli;
