//! `doorward check`

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::output;
use super::site::{FailOn, NetworkArgs};
use crate::audit::Checker;
use crate::diagnostic::Severity;
use crate::discovery::DiscoveryFile;

/// Check discovery files and configs. Exits with 0 if all are valid, 1 if one is not, and 2 on misuse.
#[derive(clap::Args)]
pub struct CheckArgs {
    /// Files, folders, or the URLs of files or sites.
    #[arg(required = true, value_name = "FILE")]
    targets: Vec<PathBuf>,
    /// How to print the result.
    #[arg(long, env = "DOORWARD_FORMAT", default_value = "text", ignore_case = true)]
    format: output::OutputFormat,
    /// The files' format, where neither name nor content tells.
    #[arg(long = "as", env = "DOORWARD_AS", value_name = "NAME", value_parser = format_by_name(), ignore_case = true)]
    kind: Option<DiscoveryFile>,
    /// The least severity that makes the exit status 1.
    #[arg(
        long,
        env = "DOORWARD_FAIL_ON",
        value_name = "SEVERITY",
        default_value = "error",
        ignore_case = true
    )]
    fail_on: FailOn,
    #[command(flatten)]
    network: NetworkArgs,
}

impl CheckArgs {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let outcome = Checker { format: self.kind, network: self.network.into() }.run(&self.targets)?;
        let in_colour = std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        let text = |_: &_| if in_colour { format!("{outcome:#}") } else { outcome.to_string() };
        self.format.print(&outcome.to_json(), text)?;
        outcome.failures.iter().for_each(output::complain);
        let fails = outcome.worst() >= Some(Severity::from(self.fail_on));
        Ok(ExitCode::from(if outcome.failures.is_empty() { u8::from(fails) } else { 2 }))
    }
}

fn format_by_name() -> impl TypedValueParser<Value = DiscoveryFile> {
    let names = PossibleValuesParser::new(DiscoveryFile::EVERY.map(DiscoveryFile::file_name));
    names.try_map(|name| DiscoveryFile::from_name(name.as_ref()).ok_or("not a format"))
}
