//! `doorward init`

use std::path::PathBuf;
use std::process::ExitCode;

use url::Url;

use super::output::print;
use super::site::{CrawlArgs, NetworkArgs};
use crate::audit::{InitSettings, init, parse_address};

/// Write a first policy, config and discovery files. No file is ever overwritten.
#[derive(clap::Args)]
pub struct InitArgs {
    /// The site to propose rules for, which becomes the upstream.
    #[arg(value_parser = parse_address)]
    url: Option<Url>,
    /// Where visitors reach the site, if not at URL.
    #[arg(long, env = "DOORWARD_PUBLIC_URL", value_name = "URL", value_parser = parse_address)]
    public_url: Option<Url>,
    /// The folder to write into.
    #[arg(long, env = "DOORWARD_DIR", default_value = ".")]
    dir: PathBuf,
    #[command(flatten)]
    crawl: CrawlArgs,
    #[command(flatten)]
    network: NetworkArgs,
}

impl InitArgs {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let Self { url, public_url, dir, crawl, network } = self;
        let settings =
            InitSettings { url, public_url, folder: dir, crawl: crawl.into(), network: network.into() };
        print(init(&settings, jiff::Timestamp::now())?)?;
        Ok(ExitCode::SUCCESS)
    }
}
