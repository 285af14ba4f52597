//! The command line: one file per command.

mod agents;
mod check;
mod completions;
mod demo;
mod explain;
mod healthcheck;
mod init;
mod output;
mod report;
mod rewrite;
mod scan;
mod serve;
mod site;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(name = "doorward", version, about)]
enum Command {
    Serve(Box<serve::Args>),
    Demo(demo::Args),
    Init(init::Args),
    Check(check::Args),
    Scan(scan::Args),
    Explain(explain::Args),
    Rewrite(rewrite::Args),
    Report(report::Args),
    Agents(agents::Args),
    Healthcheck(healthcheck::Args),
    Completions(completions::Args),
}

/// Runs the command named on the command line. Misuse exits with 2, any other failure with 1.
pub fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Serve(args) => args.run(),
        Command::Demo(args) => args.run(),
        Command::Init(args) => args.run(),
        Command::Check(args) => args.run(),
        Command::Scan(args) => args.run(),
        Command::Explain(args) => args.run(),
        Command::Rewrite(args) => args.run(),
        Command::Report(args) => args.run(),
        Command::Agents(args) => args.run(),
        Command::Healthcheck(args) => args.run(),
        Command::Completions(args) => args.run(),
    };
    outcome.unwrap_or_else(|error| {
        match error.downcast_ref::<crate::diagnostic::Report>() {
            Some(report) => eprint!("{report}"),
            None => eprintln!("error: {error:#}"),
        }
        ExitCode::FAILURE
    })
}
