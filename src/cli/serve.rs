//! `doorward serve`

use std::process::ExitCode;

use crate::config::Flags;

/// Stand in front of a site and hold AI agents to its policy
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    flags: Flags,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        crate::proxy::serve(self.flags, |_| ()).map(|()| ExitCode::SUCCESS)
    }
}
