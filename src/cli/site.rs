//! The flags that `check`, `scan` and `init` share.

use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::time::Duration;

use clap::builder::BoolishValueParser;

use crate::audit::{ClientSettings, CrawlSettings};
use crate::diagnostic::Severity;
use crate::fetch::DnsServer;

#[derive(clap::Args)]
#[command(next_help_heading = "Reaching a site")]
pub struct NetworkArgs {
    /// The pause between requests, such as 500ms, or 0 [default: 200ms, and 0 on this machine]
    #[arg(long, env = "DOORWARD_DELAY", value_name = "TIME", value_parser = humantime_serde::re::humantime::parse_duration)]
    delay: Option<Duration>,
    /// Connect to this address, whatever the site's name resolves to.
    #[arg(long, env = "DOORWARD_RESOLVE", value_name = "IP")]
    resolve: Option<IpAddr>,
    /// Also contact hosts outside the site's domain that its files name.
    #[arg(long, env = "DOORWARD_OTHER_HOSTS", value_parser = BoolishValueParser::new())]
    other_hosts: bool,
    /// Look up no TXT record, and contact no host but the site's.
    #[arg(long, env = "DOORWARD_OFFLINE", value_parser = BoolishValueParser::new())]
    offline: bool,
    /// Ask this server for the TXT record, not the system's.
    #[arg(long, env = "DOORWARD_DNS_SERVER", value_name = "ADDR", value_delimiter = ',')]
    dns_server: Vec<DnsServer>,
}

impl From<NetworkArgs> for ClientSettings {
    fn from(NetworkArgs { delay, resolve, other_hosts, offline, dns_server }: NetworkArgs) -> Self {
        Self { delay, resolve, other_hosts, offline, dns_servers: dns_server }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Crawling")]
pub struct CrawlArgs {
    /// The most pages to read.
    #[arg(long, env = "DOORWARD_MAX_PAGES", value_name = "N", default_value = "1000")]
    max_pages: NonZeroUsize,
    /// Also read the pages that robots.txt closes.
    #[arg(long, env = "DOORWARD_IGNORE_ROBOTS", value_parser = BoolishValueParser::new())]
    ignore_robots: bool,
}

impl From<CrawlArgs> for CrawlSettings {
    fn from(args: CrawlArgs) -> Self {
        Self { max_pages: args.max_pages.get(), ignore_robots: args.ignore_robots }
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum FailOn {
    Warning,
    Error,
}

impl From<FailOn> for Severity {
    fn from(least: FailOn) -> Self {
        match least {
            FailOn::Warning => Self::Warning,
            FailOn::Error => Self::Error,
        }
    }
}
