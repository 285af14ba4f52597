//! Origins, doorward processes and policies for the tests. Everything stays on loopback.

mod app;
mod origin;
mod process;
mod proxy;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use app::App;
pub use origin::Origin;
pub use process::{Process, command, run};
pub use proxy::{AGENT, Doorward, PERSON, Setup, Visitor, client};
use serde_json::{Value, json};

/// A lenient policy with these rules.
pub fn policy(rules: &[Value]) -> Value {
    json!({
        "metadata": { "schema_version": "1.0.0", "last_updated": "2027-01-02T00:00:00Z" },
        "strict": false,
        "resource_rules": rules,
    })
}

pub fn deny(verb: &str, selector: &str) -> Value {
    json!({ "verb": verb, "selector": selector, "allowed": false })
}

pub fn allow(verb: &str, selector: &str) -> Value {
    json!({ "verb": verb, "selector": selector, "allowed": true })
}

pub fn allow_with(verb: &str, selector: &str, modifiers: Value) -> Value {
    json!({ "verb": verb, "selector": selector, "allowed": true, "modifiers": modifiers })
}

/// Allows `max_requests` an hour.
pub fn limit(verb: &str, selector: &str, max_requests: u32) -> Value {
    allow_with(
        verb,
        selector,
        json!({ "rate_limit": { "max_requests": max_requests, "window_seconds": 3600 } }),
    )
}

/// A path in the folder of real data, which is `DOORWARD_CORPUS` or lies beside the checkout.
/// Without it, says that the test was skipped.
pub fn corpus(path: &str) -> Option<PathBuf> {
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/corpus");
    let path = std::env::var_os("DOORWARD_CORPUS").map_or_else(beside, PathBuf::from).join(path);
    if !path.exists() {
        skipped("the corpus is absent");
    }
    path.exists().then_some(path)
}

/// Says why the current test checks nothing.
#[expect(clippy::explicit_write, reason = "the runner hides what `eprintln!` prints")]
pub fn skipped(why: &str) {
    let test = std::thread::current();
    writeln!(std::io::stderr(), "skipped {}: {why}", test.name().unwrap_or("a test")).unwrap();
}

/// Polls until `holds`, and fails the test if that takes very long.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds().await {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// A loopback port for a program that cannot be told to pick its own.
pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Long enough that only a fault, never a busy machine, runs it out.
pub const PATIENCE: Duration = Duration::from_secs(60);
