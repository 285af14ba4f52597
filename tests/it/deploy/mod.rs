//! The files in `deploy/` and `policies/`, run through the programs that they are written for.

mod caches;
mod forward_auth;
mod front;
mod kubernetes;
mod logs;
mod monitoring;
mod package;
mod policies;
mod services;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::support::{run, skipped};

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn read(path: &str) -> String {
    std::fs::read_to_string(repository(path)).unwrap()
}

/// An installed program. Without it, says that the test was skipped.
pub fn tool(name: &str) -> Option<Command> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain([PathBuf::from("/usr/sbin")]);
    let Some(program) = folders.map(|folder| folder.join(name)).find(|program| program.is_file()) else {
        skipped(&format!("{name} is not installed"));
        return None;
    };
    let mut command = Command::new(program);
    command.current_dir(repository("")).stdin(Stdio::null());
    Some(command)
}

/// Standard output if the command succeeds, and otherwise all that it printed.
fn outcome(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    if output.status.success() { Ok(stdout) } else { Err(stdout + &stderr) }
}

async fn assert_passes_check(file: &Path) {
    let checked = run(["check".as_ref(), file.as_os_str()]).await;
    let printed = checked.stdout + &checked.stderr;
    assert_eq!(checked.code, 0, "{printed}");
    assert!(!printed.contains("warning:"), "{printed}");
}

/// `text` with each of the first strings, which must occur, replaced by the second.
fn substitute(text: &str, replacements: &[(&str, &str)]) -> String {
    replacements.iter().fold(text.to_owned(), |text, (old, new)| {
        assert!(text.contains(old), "{old} is not in\n{text}");
        text.replace(old, new)
    })
}
