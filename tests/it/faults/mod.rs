//! The promises that must hold whatever an origin or a client does.

mod crowd;
mod framing;
mod permits;

use crate::support::AGENT;

const PAGE: &str =
    "<!doctype html><p>Open to all.</p><p class=paywall>The ferry sank off the north pier.</p>";
const SECRET: &str = "ferry sank";

/// The head of a page whose length is not known.
const CHUNKED: &str = "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nTransfer-Encoding: chunked\r\n\r\n";

fn agent_request(target: &str) -> String {
    format!("GET {target} HTTP/1.1\r\nHost: a\r\nUser-Agent: {AGENT}\r\n\r\n")
}
