//! `doorward manual`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;

/// Write the manual pages, one for each command
#[derive(clap::Args)]
pub struct ManualArgs {
    /// Such as /usr/local/share/man/man1
    folder: PathBuf,
}

impl ManualArgs {
    pub fn run(self, doorward: clap::Command) -> anyhow::Result<ExitCode> {
        std::fs::create_dir_all(&self.folder)
            .and_then(|()| clap_mangen::generate_to(doorward, &self.folder))
            .with_context(|| format!("cannot write to {}", self.folder.display()))?;
        Ok(ExitCode::SUCCESS)
    }
}
