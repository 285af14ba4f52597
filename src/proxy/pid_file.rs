//! The file that names the process to send signals to.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;

/// Removes the file when dropped, unless it names a successor by then.
pub struct PidFile(PathBuf);

impl PidFile {
    pub fn write(path: &Path) -> anyhow::Result<Self> {
        let file = Self(path.to_owned());
        file.refresh().with_context(|| format!("cannot write the pid_file {}", path.display()))?;
        Ok(file)
    }

    /// In one step, so that a reader never finds it empty.
    pub fn refresh(&self) -> std::io::Result<()> {
        let draft = self.0.with_added_extension(std::process::id().to_string());
        fs::write(&draft, own_line())?;
        fs::rename(&draft, &self.0)
    }
}

impl Drop for PidFile {
    fn drop(&mut self) {
        if fs::read_to_string(&self.0).is_ok_and(|line| line == own_line()) {
            let _ = fs::remove_file(&self.0);
        }
    }
}

fn own_line() -> String {
    format!("{}\n", std::process::id())
}
