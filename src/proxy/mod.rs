//! The network edge, and the only module that knows Pingora: gather facts, ask the pipeline, apply the answer.

// The process.
mod server;

mod allocator_purge;
mod bind;
mod file_limit;
mod listener;
mod memory;
mod pid_file;
mod rewriting;
mod tls;
mod upgrade;
mod worker;
mod workers;

// One client connection.
mod connection;

mod backlog;
mod half_close;
mod http2;
mod idle;
mod peer;
mod proxy_protocol;
mod socket;

// One request, in the order it passes through them.
mod inbound;

mod request;

mod forward_auth;
mod request_body;

mod outbound;

mod exchange;
mod failover;
mod origin;

mod response;

mod page_copy;
mod page_hold;
mod page_stream;

mod data;
mod downstream;
mod request_log;

mod failure;
mod hop;
mod target;

pub use server::serve;
