//! The script-built sites of `tests/apps`, as origins.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::{Process, Setup, client};

/// A running site with a record of its own.
pub struct App {
    pub url: String,
    _process: Process,
}

impl App {
    /// Next.js with the App Router and server actions.
    pub async fn next() -> Self {
        Self::start(&["node_modules/next/dist/bin/next", "start", "next", "-H", "127.0.0.1"]).await
    }

    /// React and GraphQL, from an empty shell under a strict Content-Security-Policy.
    pub async fn spa() -> Self {
        Self::start(&["spa/dist/server.js"]).await
    }

    async fn start(args: &[&str]) -> Self {
        tokio::task::spawn_blocking(build_if_missing).await.unwrap();
        let mut node = Command::new("node");
        node.args(args).current_dir(folder()).envs([("PORT", "0"), ("NEXT_TELEMETRY_DISABLED", "1")]);
        let mut process = Process::spawn(node);
        let port = process.prints("http://127.0.0.1:").await;
        Self { url: format!("http://127.0.0.1:{port}"), _process: process }
    }

    /// A doorward in front of it, with `tests/apps/policy.json` and no routes.
    pub fn setup(&self) -> Setup {
        let policy = serde_json::from_str(include_str!("../../apps/policy.json")).unwrap();
        Setup::for_policy(&policy).site(&format!("upstream = {:?}", self.url))
    }

    /// The `orders`, `messages` and `likes` that reached it.
    pub async fn record(&self) -> Value {
        let response = client().build().unwrap().get(format!("{}/api/record", self.url)).send().await;
        serde_json::from_str(&response.unwrap().text().await.unwrap()).unwrap()
    }
}

/// `scripts/test` builds them afresh. This is for a bare `cargo test`.
fn build_if_missing() {
    let manifest = File::open(folder().join("package.json")).unwrap();
    manifest.lock().unwrap();
    for (made, args) in [("node_modules", &["ci"][..]), ("next/.next/BUILD_ID", &["run", "build"])] {
        if !folder().join(made).exists() {
            let output =
                Command::new("npm").args(args).current_dir(folder()).output().expect("npm is on PATH");
            assert!(output.status.success(), "npm {args:?}: {}", String::from_utf8_lossy(&output.stderr));
        }
    }
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/apps")
}
