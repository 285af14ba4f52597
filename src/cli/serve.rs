//! `doorward serve`

use std::process::ExitCode;

use crate::config::Flags;

/// Stand in front of a site and hold AI agents to its policy
#[derive(clap::Args)]
pub struct ServeArgs {
    #[command(flatten)]
    flags: Flags,
}

impl ServeArgs {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        crate::proxy::serve(self.flags, |_| ()).map(|()| ExitCode::SUCCESS)
    }
}
