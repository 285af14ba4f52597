//! `check`, `scan` and `init`, and what all commands share.

mod apis;
mod cases;
mod check;
mod commands;
mod crawl;
mod init;
mod report;
mod scan;

use std::collections::HashMap;

use axum::Router;
use axum::extract::Request;
use axum::response::IntoResponse;
use http::StatusCode;
use serde_json::Value;

use crate::support::{Origin, run};

/// A site that has these paths and no others. Types go by extension, and a path without one is a page.
async fn site(files: &[(&str, &str)]) -> Origin {
    Origin::start(router(files)).await
}

fn router(files: &[(&str, &str)]) -> Router {
    let files: HashMap<_, _> = files.iter().map(|&(path, text)| (path.to_owned(), text.to_owned())).collect();
    Router::new().fallback(async move |request: Request| {
        let path = request.uri().path();
        let media_type = match path.rsplit_once('.').map(|(_, extension)| extension) {
            None => "text/html",
            Some("json") => "application/json",
            Some("xml") => "application/rss+xml",
            Some(_) => "text/plain",
        };
        match files.get(path) {
            Some(text) => ([("content-type", media_type)], text.clone()).into_response(),
            None => StatusCode::NOT_FOUND.into_response(),
        }
    })
}

/// The exit status and the output of a command run with `--format json`.
async fn json_of(args: &[&str]) -> (i32, Value) {
    let finished = run(args.iter().chain(&["--format", "json"])).await;
    (finished.code, serde_json::from_str(&finished.stdout).unwrap_or_else(|_| panic!("{finished:?}")))
}

/// Each finding of a scan as `kind: message`.
fn findings(scan: &Value) -> Vec<String> {
    let line = |finding: &Value| {
        format!("{}: {}", finding["kind"].as_str().unwrap(), finding["message"].as_str().unwrap())
    };
    scan["findings"].as_array().unwrap().iter().map(line).collect()
}

const POLICY_PATH: &str = "/.well-known/agent-permissions.json";
