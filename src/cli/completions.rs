//! `doorward completions`

use std::process::ExitCode;

use clap_complete::Shell;

/// Print a script that completes doorward's commands in a shell
#[derive(clap::Args)]
pub struct CompletionsArgs {
    shell: Shell,
}

impl CompletionsArgs {
    pub fn run(self, mut doorward: clap::Command) -> anyhow::Result<ExitCode> {
        // The generator panics when a write fails, so it is not given the pipe itself.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut doorward, "doorward", &mut script);
        super::output::print(script)?;
        Ok(ExitCode::SUCCESS)
    }
}
