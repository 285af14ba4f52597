//! The command line: one file per command.

mod agents;
mod check;
mod completions;
mod demo;
mod explain;
mod healthcheck;
mod init;
mod judging;
mod manual;
mod output;
mod record;
mod report;
mod rewrite;
mod scan;
mod serve;
mod site;
mod test;

use std::process::ExitCode;

use clap::{Arg, CommandFactory, FromArgMatches, Parser};

#[derive(Parser)]
#[command(name = "doorward", version, about)]
enum Command {
    Serve(Box<serve::ServeArgs>),
    Demo(demo::DemoArgs),
    Init(init::InitArgs),
    Record(record::RecordArgs),
    Check(check::CheckArgs),
    Scan(scan::ScanArgs),
    Explain(explain::ExplainArgs),
    Test(test::TestArgs),
    Rewrite(rewrite::RewriteArgs),
    Report(report::ReportArgs),
    Agents(agents::AgentsArgs),
    Healthcheck(healthcheck::HealthcheckArgs),
    Completions(completions::CompletionsArgs),
    Manual(manual::ManualArgs),
}

impl Command {
    /// Exits on misuse. An empty variable counts as unset, since that is how Compose and Helm leave one out.
    fn from_invocation() -> Self {
        let ignore_if_empty = |arg: Arg| match arg.get_env().and_then(std::env::var_os) {
            Some(value) if value.is_empty() => arg.env(None),
            _ => arg,
        };
        let parser = Self::command().mut_subcommands(|command| command.mut_args(ignore_if_empty));
        Self::from_arg_matches(&parser.get_matches()).unwrap_or_else(|error| error.exit())
    }
}

/// Runs the command named on the command line. Misuse exits with 2, any other failure with 1.
pub fn main() -> ExitCode {
    let outcome = match Command::from_invocation() {
        Command::Serve(args) => args.run(),
        Command::Demo(args) => args.run(),
        Command::Init(args) => args.run(),
        Command::Record(args) => args.run(),
        Command::Check(args) => args.run(),
        Command::Scan(args) => args.run(),
        Command::Explain(args) => args.run(),
        Command::Test(args) => args.run(),
        Command::Rewrite(args) => args.run(),
        Command::Report(args) => args.run(),
        Command::Agents(args) => args.run(),
        Command::Healthcheck(args) => args.run(),
        Command::Completions(args) => args.run(Command::command()),
        Command::Manual(args) => args.run(Command::command()),
    };
    outcome.unwrap_or_else(|error| {
        output::complain(&error);
        ExitCode::FAILURE
    })
}
