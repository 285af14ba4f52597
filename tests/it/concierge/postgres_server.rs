//! A Postgres server of a test's own.

use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{Process, free_port};

pub const PASSWORD: &str = "pg-hunter2";

pub struct Postgres {
    server: Option<Process>,
    port: u16,
    folder: TempDir,
}

impl Postgres {
    pub async fn start() -> Self {
        let mut postgres = Self { server: None, port: free_port(), folder: TempDir::new().unwrap() };
        if postgres.folder.path().metadata().unwrap().uid() == 0 {
            chown(postgres.folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        std::fs::write(postgres.folder.path().join("password"), PASSWORD).unwrap();
        let mut initdb = postgres.command("initdb");
        initdb.args(["--username=doorward", "--pwfile=password", "--auth=password"]);
        initdb.args(["--encoding=UTF8", "--no-locale", "--no-sync"]);
        assert!(Process::spawn(initdb).exit().await.success());
        postgres.resume().await;
        postgres
    }

    pub fn url(&self) -> String {
        format!("postgres://doorward:{PASSWORD}@127.0.0.1:{}/postgres", self.port)
    }

    pub async fn stop(&mut self) {
        let mut server = self.server.take().unwrap();
        server.signal("INT");
        server.exit().await;
    }

    pub async fn resume(&mut self) {
        let mut postgres = self.command("postgres");
        postgres.args(["-F", "-h", "127.0.0.1", "-k", "", "-B", "128", "-p", &self.port.to_string()]);
        self.server.insert(Process::spawn(postgres)).prints("ready to accept connections").await;
    }

    /// Postgres refuses to run as root, so it runs as whoever owns its folder.
    fn command(&self, program: &str) -> Command {
        // Debian keeps the server's programs off the path.
        let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let installed = versions.map(|version| version.path().join("bin").join(program));
        let path = installed.filter(|path| path.exists()).max().unwrap_or_else(|| PathBuf::from(program));
        let owner = self.folder.path().metadata().unwrap();
        let mut command = Command::new(path);
        command.uid(owner.uid()).gid(owner.gid()).current_dir(self.folder.path());
        command.env("LC_ALL", "C").args(["-D", "data"]);
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // Unlike a kill, this also ends its children and frees its shared memory.
        if self.server.is_some() {
            let _ = self.command("pg_ctl").args(["stop", "--mode=immediate"]).output();
        }
    }
}

const NOBODY: u32 = 65534;
