//! `doorward scan`

use std::path::PathBuf;
use std::process::ExitCode;

use url::Url;

use super::output::{OutputFormat, complain, print};
use super::site::{CrawlArgs, FailOn, NetworkArgs};
use crate::audit::{Scan, ScanSettings, parse_address};

/// Crawl a site and hold it against its discovery files. Exits with 0 if nothing is wrong, 1 if something is, and
/// 2 if the scan could not start.
#[derive(clap::Args)]
pub struct ScanArgs {
    /// The page to start from.
    #[arg(value_parser = parse_address)]
    url: Url,
    /// Judge by this policy, not the one that the site publishes.
    #[arg(long, env = "DOORWARD_POLICY", value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Judge by this config's policy, routes, presets and open paths.
    #[arg(long, short, env = "DOORWARD_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// How to print the result.
    #[arg(long, env = "DOORWARD_FORMAT", default_value = "text", ignore_case = true)]
    format: Output,
    /// The least severity that makes the exit status 1.
    #[arg(
        long,
        env = "DOORWARD_FAIL_ON",
        value_name = "SEVERITY",
        default_value = "warning",
        ignore_case = true
    )]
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

impl ScanArgs {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let Self { url, policy, config, format, fail_on, crawl, network } = self;
        let settings = ScanSettings { url, policy, config, crawl: crawl.into(), network: network.into() };
        let Ok(scan) = Scan::run(&settings).inspect_err(complain) else { return Ok(ExitCode::from(2)) };
        match format {
            Output::Text => OutputFormat::Text.print(&scan, Scan::to_string)?,
            Output::Json => OutputFormat::Json.print(&scan, Scan::to_string)?,
            Output::Html => print(scan.to_html()? + "\n")?,
        }
        Ok(ExitCode::from(u8::from(scan.findings.iter().any(|finding| finding.severity >= fail_on.into()))))
    }
}
