//! The network edge, and the only module that knows Pingora: gather facts, ask the pipeline, apply the answer.

// The process.
mod server;

mod allocator_purge;
mod half_close;
mod listener;
mod memory;
mod pool;
mod rewriting;
mod signed_in;
mod socket;
mod tls;
mod worker;

// One request, in the order it passes through them.
mod connection;

mod inbound;

mod request;

mod forward_auth;
mod request_body;

mod outbound;

mod exchange;

mod response;

mod page_copy;
mod page_hold;
mod page_stream;

mod downstream;

mod failure;
mod hop;
mod target;

pub use server::serve;
