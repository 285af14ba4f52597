//! Child processes that end with their test.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;

use parking_lot::Mutex;

use super::eventually;

/// The doorward binary, offline and free of the caller's `DOORWARD_*` variables.
pub fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_doorward"));
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"DOORWARD_"))
    {
        command.env_remove(name);
    }
    command.env("DOORWARD_OFFLINE", "true").stdin(Stdio::null());
    command
}

/// Runs doorward to its end, leaving the test's own servers free to answer it.
pub async fn run(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Finished {
    let mut command = command();
    command.args(args);
    let output = tokio::task::spawn_blocking(move || command.output()).await.unwrap().unwrap();
    Finished {
        code: output.status.code().expect("a signal ended doorward"),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

#[derive(Debug)]
pub struct Finished {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A running program. A failing test shows what it printed.
pub struct Process {
    child: Child,
    output: Arc<Mutex<String>>,
}

impl Process {
    pub fn spawn(mut command: Command) -> Self {
        let (reader, writer) = std::io::pipe().unwrap();
        command.stdout(writer.try_clone().unwrap()).stderr(writer);
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let output = Arc::new(Mutex::new(String::new()));
        let sink = output.clone();
        std::thread::spawn(move || {
            for line in BufReader::new(reader).split(b'\n').map_while(Result::ok) {
                sink.lock().extend([&String::from_utf8_lossy(&line), "\n"]);
            }
        });
        Self { child, output }
    }

    /// Standard output and standard error so far.
    pub fn output(&self) -> String {
        self.output.lock().clone()
    }

    /// Waits for `text` in the output, and returns the word that follows it.
    pub async fn prints(&mut self, text: &str) -> String {
        eventually(&format!("the process prints {text:?}"), async || {
            let printed = self.output.lock().contains(text);
            assert!(
                printed || self.child.try_wait().unwrap().is_none(),
                "it ended without printing {text:?}"
            );
            printed
        })
        .await;
        let output = self.output();
        let rest = output.split_once(text).unwrap().1;
        rest.split([' ', '"', '\n']).next().unwrap().to_owned()
    }

    /// Sends a signal such as `TERM` or `HUP`.
    pub fn signal(&self, name: &str) {
        let script = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    pub async fn exit(&mut self) -> ExitStatus {
        eventually("the process exits", async || self.child.try_wait().unwrap().is_some()).await;
        self.child.wait().unwrap()
    }

    /// Ends it as `kill -9` does.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("--- the process printed ---\n{}", self.output());
        }
    }
}
