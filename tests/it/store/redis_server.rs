//! A Redis server of a test's own.

use std::net::TcpListener;
use std::process::Command;

use redis::FromRedisValue;
use tempfile::TempDir;

use crate::support::{Process, eventually, free_port};

pub struct Redis {
    pub process: Process,
    pub port: u16,
    options: Vec<String>,
    folder: TempDir,
}

impl Redis {
    pub async fn start() -> Self {
        Self::with(free_port(), &[]).await
    }

    pub async fn with(port: u16, options: &[&str]) -> Self {
        let (folder, options) =
            (TempDir::new().unwrap(), options.iter().map(|&o| o.into()).collect::<Vec<_>>());
        Self { process: launch(port, &options, &folder).await, port, options, folder }
    }

    /// Three nodes that share the slots, then one that has none.
    pub async fn cluster() -> Vec<Self> {
        let mut nodes: Vec<Self> = Vec::new();
        for slots in [0..5000, 5000..11_000, 11_000..16_384, 0..0] {
            // Nodes talk to each other 10,000 ports higher.
            let has_bus = |port: &u16| {
                port.checked_add(10_000).is_some_and(|bus| TcpListener::bind(("127.0.0.1", bus)).is_ok())
            };
            let port = std::iter::repeat_with(free_port).find(has_bus).unwrap();
            let node = Self::with(port, &["--cluster-enabled", "yes"]).await;
            if !slots.is_empty() {
                node.ask::<()>(redis::cmd("CLUSTER").arg("ADDSLOTS").arg(slots.collect::<Vec<u16>>()));
            }
            for other in &nodes {
                node.ask::<()>(redis::cmd("CLUSTER").arg("MEET").arg("127.0.0.1").arg(other.port));
            }
            nodes.push(node);
        }
        let is_ready =
            |node: &Self| node.ask::<String>(redis::cmd("CLUSTER").arg("INFO")).contains("state:ok");
        eventually("the cluster has formed", async || nodes.iter().all(is_ready)).await;
        nodes
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// With this URL, a busy test machine is never taken for an outage.
    pub fn patient_url(&self) -> String {
        format!("{}?timeout=30s", self.url())
    }

    /// Starts it again, empty, after a kill.
    pub async fn restart(&mut self) {
        self.process = launch(self.port, &self.options, &self.folder).await;
    }

    pub fn ask<T: FromRedisValue>(&self, command: &redis::Cmd) -> T {
        command.query(&mut redis::Client::open(self.url()).unwrap()).unwrap()
    }

    /// How many times a command has run, also inside scripts.
    pub fn calls_of(&self, command: &str) -> usize {
        let statistics: String = self.ask(redis::cmd("INFO").arg("commandstats"));
        let calls = statistics.split_once(&format!("cmdstat_{command}:calls="));
        calls.map_or(0, |(_, rest)| rest.split(',').next().unwrap().parse().unwrap())
    }

    /// Every key and value, as text.
    pub fn contents(&self) -> String {
        self.ask::<()>(redis::cmd("CONFIG").arg(&["SET", "rdbcompression", "no"]));
        self.ask::<()>(&redis::cmd("SAVE"));
        String::from_utf8_lossy(&std::fs::read(self.folder.path().join("dump.rdb")).unwrap()).into_owned()
    }
}

async fn launch(port: u16, options: &[String], folder: &TempDir) -> Process {
    let mut command = Command::new("redis-server");
    command.current_dir(folder.path()).args([
        "--bind",
        "127.0.0.1",
        "--save",
        "",
        "--port",
        &port.to_string(),
    ]);
    command.args(options);
    let mut process = Process::spawn(command);
    process.prints("Ready to accept connections").await;
    process
}
