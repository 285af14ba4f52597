//! `doorward scan`

use std::path::PathBuf;
use std::process::ExitCode;

use url::Url;

use super::output::Format;
use super::site::{CrawlArgs, FailOn, NetworkArgs};
use crate::audit::{Scan, ScanSettings, parse_address};

/// Crawl a site and hold it against its discovery files. Exits with 0 if nothing is wrong, 1 if something is, and
/// 2 if the scan could not start.
#[derive(clap::Args)]
pub struct Args {
    /// The page to start from.
    #[arg(value_parser = parse_address)]
    url: Url,
    /// Judge by this policy, not the one that the site publishes.
    #[arg(long, env = "DOORWARD_POLICY", value_name = "FILE", conflicts_with = "config")]
    policy: Option<PathBuf>,
    /// Judge by this config's policy, routes, presets and open paths.
    #[arg(long, env = "DOORWARD_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// How to print the result.
    #[arg(long, env = "DOORWARD_FORMAT", value_enum, default_value = "text")]
    format: Output,
    /// The least severity that makes the exit status 1.
    #[arg(long, env = "DOORWARD_FAIL_ON", value_enum, default_value = "warning")]
    fail_on: FailOn,
    #[command(flatten)]
    crawl: CrawlArgs,
    #[command(flatten)]
    network: NetworkArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Text,
    Json,
    Html,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let Self { url, policy, config, format, fail_on, crawl, network } = self;
        let scan = match Scan::run(&ScanSettings {
            url,
            policy,
            config,
            crawl: crawl.into(),
            network: network.into(),
        }) {
            Ok(scan) => scan,
            Err(error) => {
                match error.downcast_ref::<crate::diagnostic::Report>() {
                    Some(report) => eprint!("{report}"),
                    None => eprintln!("error: {error:#}"),
                }
                return Ok(ExitCode::from(2));
            }
        };
        match format {
            Output::Text => Format::Text.print(&scan, Scan::to_string)?,
            Output::Json => Format::Json.print(&scan, Scan::to_string)?,
            Output::Html => Format::Text.print(&scan.to_html()?, String::clone)?,
        }
        Ok(ExitCode::from(u8::from(scan.findings.iter().any(|finding| finding.severity >= fail_on.into()))))
    }
}
