//! Flags, environment and TOML, turned into one immutable snapshot.
//!
//! Loading reads files and nothing else: it opens no socket and starts no task.

mod address;
mod agent_lists;
mod certificate;
mod compiled_policy;
mod file;
mod flags;
mod inputs;
mod last_good;
mod loader;
mod site;
mod timeouts;
mod treatment;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use address::{Address, HealthCheck, Upstream};
pub use certificate::Tls;
pub use compiled_policy::CompiledPolicy;
pub use file::{Advertise, ForwardAuthProxy, Mode, tcp_address};
pub use flags::Flags;
pub use inputs::Inputs;
pub use loader::Loader;
pub use site::{Backend, SiteConfig};
pub use timeouts::Timeouts;

use crate::acme::AcmeSettings;
use crate::action::Preset;
use crate::action::SitesByHost;
use crate::diagnostic::Report;
use crate::fetch::FetchSettings;
use crate::identity::{ClientAddresses, Feed, Identifier};
use crate::store::RedisUrl;
use crate::telemetry::{AccessFormat, log};

/// Everything that the operator has said, checked and compiled.
pub struct Config {
    pub process: Process,
    pub admin_token: Option<String>,
    pub timeouts: Timeouts,
    pub client_addresses: ClientAddresses,
    /// Whether trusted proxies start each connection with a PROXY header.
    pub proxy_protocol: bool,
    pub acme: AcmeSettings,
    pub identifier: Identifier,
    pub sites: Vec<Arc<SiteConfig>>,
    /// What is suspect in the files, though they are valid.
    pub warnings: Vec<Report>,
    /// Whether any site is for forward-auth.
    pub gives_verdicts: bool,
    /// Held so that they are fetched.
    _agent_lists: Vec<Arc<Feed>>,
    hosts: SitesByHost,
}

impl Config {
    /// Loads a config file alone, with no flag or variable applied.
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        Loader::new(Flags { config: Some(path.to_owned()), ..Flags::default() }).load().1
    }

    /// For commands that judge without serving: a config file, or a policy alone with `presets`.
    pub fn for_judging(
        config: Option<&Path>,
        policy: Option<&Path>,
        presets: &[Preset],
    ) -> anyhow::Result<Self> {
        // Never contacted.
        let upstream = config.is_none().then(|| Upstream::Unix(PathBuf::new()));
        let (config, policy) = (config.map(Path::to_owned), policy.map(Path::to_owned));
        Loader::new(Flags { config, policy, upstream, preset: presets.to_vec(), ..Flags::default() }).load().1
    }

    /// The place in `sites` of the one that answers for a `Host`.
    pub fn site_number(&self, authority: &str) -> Option<usize> {
        self.hosts.site(authority)
    }

    pub fn site_for(&self, authority: &str) -> Option<&Arc<SiteConfig>> {
        self.sites.get(self.site_number(authority)?)
    }
}

/// The settings that only a restart can change.
#[derive(Clone, PartialEq)]
pub struct Process {
    pub listen: Vec<Address>,
    pub tls_listen: Vec<Address>,
    pub admin_listen: SocketAddr,
    pub threads: Option<NonZeroUsize>,
    pub redis: Option<RedisUrl>,
    pub log_format: log::LogFormat,
    /// `-` for standard output.
    pub access_log: Option<PathBuf>,
    pub access_log_format: AccessFormat,
    pub pid_file: Option<PathBuf>,
    pub fetch: FetchSettings,
}

impl Process {
    /// Whether a request to `upstream` would plainly come straight back.
    fn listens_at(&self, upstream: &Upstream) -> bool {
        self.listen.iter().chain(&self.tls_listen).any(|address| match (address, upstream) {
            (Address::Unix(own), Upstream::Unix(path)) => own == path,
            (Address::Tcp(own), Upstream::Tcp { host, port, .. }) if own.port() == *port => {
                let target =
                    if host == "localhost" { Ok(Ipv4Addr::LOCALHOST.into()) } else { host.parse::<IpAddr>() };
                target.is_ok_and(|target| {
                    target == own.ip() || target.is_loopback() && own.ip().is_unspecified()
                })
            }
            _ => false,
        })
    }
}
