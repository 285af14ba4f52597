//! Requests, and wrk runs that repeat them.

use std::io::Write;
use std::net::SocketAddr;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result, ensure};
use http::Method;
use serde::Deserialize;
use tempfile::NamedTempFile;

use crate::process;

pub const HOST: &str = "site.example";
pub const AGENT: &str =
    "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; GPTBot/1.2; +https://openai.com/gptbot)";
pub const BROWSER: &str = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) \
                           Chrome/140.0.0.0 Safari/537.36";

pub const CHALLENGED_PATH: &str = "/challenged";

/// In a target or header, becomes two groups of hex digits that differ on every request.
pub const UNIQUE: &str = "@UNIQUE@";

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub target: String,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn person(target: impl Into<String>) -> Self {
        Self::get(target)
            .with("User-Agent", BROWSER)
            .with("Accept", "text/html,application/xhtml+xml,application/xml;q=0.9,image/webp,*/*;q=0.8")
            .with("Accept-Language", "en-GB,en;q=0.9")
    }

    pub fn agent(target: impl Into<String>) -> Self {
        Self::get(target).with("User-Agent", AGENT).with("Accept", "*/*")
    }

    /// Begins a device login, as a new agent at a new address.
    pub fn login() -> Self {
        Self::agent("/.doorward/oauth/device_authorization")
            .with("X-Forwarded-For", format!("2001:db8:{UNIQUE}::1"))
            .post("application/x-www-form-urlencoded", "client_id=agent:lab&scope=read")
    }

    pub fn get(target: impl Into<String>) -> Self {
        Self {
            method: Method::GET,
            target: target.into(),
            headers: vec![("Host", HOST.into())],
            body: vec![],
        }
    }

    pub fn with(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.retain(|(other, _)| *other != name);
        self.headers.push((name, value.into()));
        self
    }

    pub fn post(self, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        let head = self.with("Content-Type", content_type).with("Content-Length", body.len().to_string());
        Self { method: Method::POST, body, ..head }
    }

    pub fn has(&self, name: &str) -> bool {
        self.headers.iter().any(|(other, _)| *other == name)
    }

    /// A copy with [`UNIQUE`] filled in.
    pub fn instance(&self) -> Self {
        let serial = NEXT_SERIAL.fetch_add(1, Ordering::Relaxed);
        let fill = |text: &str| text.replace(UNIQUE, &format!("{:x}:{:x}", serial >> 16, serial & 0xffff));
        let headers = self.headers.iter().map(|(name, value)| (*name, fill(value))).collect();
        Self { target: fill(&self.target), headers, ..self.clone() }
    }

    pub fn on_the_wire(&self) -> Vec<u8> {
        let headers: String =
            self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        [format!("{} {} HTTP/1.1\r\n{headers}\r\n", self.method, self.target).as_bytes(), &self.body].concat()
    }
}

/// Requests sent in turn over a number of kept-alive connections.
#[derive(Clone)]
pub struct Load {
    pub requests: Vec<Request>,
    pub connections: u32,
    pub refused: Refused,
    pub scheme: &'static str,
}

impl Load {
    pub fn of(requests: impl IntoIterator<Item = Request>) -> Self {
        Self {
            requests: requests.into_iter().collect(),
            connections: 32,
            refused: Refused::None,
            scheme: "http",
        }
    }

    pub fn over(self, connections: u32) -> Self {
        Self { connections, ..self }
    }

    pub fn with(self, name: &'static str, value: &str) -> Self {
        Self {
            requests: self.requests.into_iter().map(|request| request.with(name, value)).collect(),
            ..self
        }
    }

    /// Fails if any request does, or gets the wrong class of status.
    pub fn run(&self, address: SocketAddr, seconds: u32) -> Result<Outcome> {
        let mut script = NamedTempFile::new()?;
        script.write_all(include_bytes!("wrk.lua"))?;
        let mut requests = NamedTempFile::new()?;
        for request in self.requests.iter().map(Request::on_the_wire) {
            writeln!(requests, "{}", request.len())?;
            requests.write_all(&request)?;
        }

        let mut wrk = Command::new("wrk");
        wrk.args(["--threads=1", "--timeout=30s", "--script"]).arg(script.path());
        wrk.args([format!("--connections={}", self.connections), format!("--duration={seconds}s")]);
        wrk.args([&format!("{}://{address}", self.scheme), "--", UNIQUE]).arg(requests.path());
        let printed = process::run(wrk.arg(NEXT_SERIAL.load(Ordering::Relaxed).to_string()))?;
        let summary = printed.lines().find(|line| line.starts_with('{'));
        let outcome: Outcome = serde_json::from_str(summary.with_context(|| printed.clone())?)?;

        NEXT_SERIAL.fetch_add(outcome.requests + self.connections + 1, Ordering::Relaxed);
        ensure!(outcome.socket_errors == 0, "connections failed:\n{printed}");
        let expected = match self.refused {
            Refused::None => 0..=0,
            Refused::Excess => 0..=outcome.requests,
            Refused::All => outcome.requests..=outcome.requests,
        };
        ensure!(
            expected.contains(&outcome.refusals),
            "expected {expected:?} statuses of 400 or more:\n{printed}"
        );
        Ok(outcome)
    }
}

/// Which requests of a load are to be refused.
#[derive(Clone, Copy, PartialEq)]
pub enum Refused {
    None,
    /// Those past some limit.
    Excess,
    All,
}

#[derive(Deserialize)]
pub struct Outcome {
    pub requests: u32,
    pub elapsed_us: f64,
    pub p50_us: f64,
    pub p99_us: f64,
    refusals: u32,
    socket_errors: u32,
}

static NEXT_SERIAL: AtomicU32 = AtomicU32::new(1);
