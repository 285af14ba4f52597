//! `doorward test`

use std::path::PathBuf;
use std::process::ExitCode;

use super::judging::JudgingArgs;
use super::output::{OutputFormat, complain};
use crate::audit::explain::Suite;

/// Judge a file of cases with no network. Exits with 0 if each gets the verdict that it expects, 1 if one does not,
/// and 2 if they could not be judged.
#[derive(clap::Args)]
#[command(group = JudgingArgs::rules_file(true))]
pub struct TestArgs {
    /// TOML files, with a table for each case
    #[arg(required = true, value_name = "CASES")]
    cases: Vec<PathBuf>,
    #[command(flatten)]
    judging: JudgingArgs,
    /// How to print the result
    #[arg(long, env = "DOORWARD_FORMAT", default_value = "text", ignore_case = true)]
    format: OutputFormat,
}

impl TestArgs {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let (mut suite, now) = (Suite::default(), jiff::Timestamp::now());
        let config = self.judging.config();
        let judged =
            config.and_then(|config| self.cases.iter().try_for_each(|path| suite.run(path, &config, now)));
        if judged.inspect_err(complain).is_err() {
            return Ok(ExitCode::from(2));
        }
        self.format.print(&suite, Suite::to_string)?;
        Ok(ExitCode::from(u8::from(suite.failed > 0)))
    }
}
