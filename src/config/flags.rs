//! The flags of `serve` and their variables. They override the config file.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::{self, PathBuf};

use anyhow::{Context, ensure};
use clap::builder::BoolishValueParser;
use toml::Spanned;

use super::file::{self, ConfigFile, PublicUrl, SiteTable};
use super::{Address, ForwardAuthProxy, Mode, Upstream};
use crate::action::Preset;
use crate::identity::{AddressHeader, TrustedProxy};
use crate::telemetry::{AccessFormat, log};

#[derive(Clone, Default, clap::Args)]
pub struct Flags {
    /// A TOML config file; other flags override it
    #[arg(long, short, env = "DOORWARD_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// The site's origin server, such as http://127.0.0.1:3000 or unix:/run/app.sock
    #[arg(long, env = "DOORWARD_UPSTREAM", value_name = "URL", required_unless_present_any = ["config", "forward_auth"])]
    pub upstream: Option<Upstream>,

    /// The site's agent-permissions.json
    #[arg(long, env = "DOORWARD_POLICY", value_name = "FILE", required_unless_present = "config")]
    pub policy: Option<PathBuf>,

    /// Where to accept requests [default: 0.0.0.0:8080]
    #[arg(long, env = "DOORWARD_LISTEN", value_name = "ADDR", value_delimiter = ',')]
    pub listen: Vec<Address>,

    /// Where to serve metrics, probes and the dashboard [default: 127.0.0.1:9090]
    #[arg(long, env = "DOORWARD_ADMIN_LISTEN", value_name = "ADDR", value_parser = file::tcp_address)]
    pub admin_listen: Option<SocketAddr>,

    /// The dashboard's password, without which it is served only on loopback
    #[arg(long, env = "DOORWARD_ADMIN_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    pub admin_token: Option<String>,

    /// Threads that serve requests [default: one for each core]
    #[arg(long, env = "DOORWARD_THREADS", value_name = "N")]
    pub threads: Option<NonZeroUsize>,

    /// Whether verdicts are applied [default: enforce]
    #[arg(long, env = "DOORWARD_MODE", ignore_case = true)]
    pub mode: Option<Mode>,

    /// A proxy in front whose forwarding headers are believed: a CIDR range, private, cloudflare, google or unix
    #[arg(long, env = "DOORWARD_TRUSTED_PROXY", value_name = "CIDR", value_delimiter = ',')]
    pub trusted_proxy: Vec<TrustedProxy>,

    /// The header in which trusted proxies name the client [default: X-Forwarded-For]
    #[arg(long, env = "DOORWARD_CLIENT_ADDRESS_HEADER", value_name = "NAME")]
    pub client_address_header: Option<AddressHeader>,

    /// A folder with agenticweb.md, agents.json, agent-card.json, agent.txt or llms.txt to publish
    #[arg(long, env = "DOORWARD_DISCOVERY_DIR", value_name = "DIR")]
    pub discovery_dir: Option<PathBuf>,

    /// The routes of a known application, such as wordpress
    #[arg(long, env = "DOORWARD_PRESET", value_name = "NAME", value_delimiter = ',')]
    pub preset: Vec<Preset>,

    /// Where visitors reach the site, for the links that doorward makes
    #[arg(long, env = "DOORWARD_PUBLIC_URL", value_name = "URL")]
    pub public_url: Option<PublicUrl>,

    /// Give verdicts to this proxy instead of forwarding requests
    #[arg(long, env = "DOORWARD_FORWARD_AUTH", value_name = "PROXY", ignore_case = true)]
    pub forward_auth: Option<ForwardAuthProxy>,

    /// Share limits, learned actions and approvals between replicas
    #[arg(long, env = "DOORWARD_REDIS", value_name = "URL", hide_env_values = true)]
    pub redis: Option<String>,

    /// Where the last good configuration, fetched evidence and the concierge's messages outlive a restart
    #[arg(long, env = "DOORWARD_STATE_DIR", value_name = "DIR")]
    pub state_dir: Option<PathBuf>,

    /// Fetch no address feed or key directory, and look up no reverse DNS
    #[arg(long, env = "DOORWARD_OFFLINE", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub offline: Option<bool>,

    /// How log lines are written [default: text]
    #[arg(long, env = "DOORWARD_LOG_FORMAT", value_name = "FORMAT", ignore_case = true)]
    pub log_format: Option<log::LogFormat>,

    /// Log every request to this file, or with - to standard output
    #[arg(long, env = "DOORWARD_ACCESS_LOG", value_name = "FILE")]
    pub access_log: Option<PathBuf>,

    /// How the access log is written [default: json]
    #[arg(long, env = "DOORWARD_ACCESS_LOG_FORMAT", value_name = "FORMAT", ignore_case = true)]
    pub access_log_format: Option<AccessFormat>,

    /// Where to write the id of the process that serves, which SIGUSR2 replaces
    #[arg(long, env = "DOORWARD_PID_FILE", value_name = "FILE")]
    pub pid_file: Option<PathBuf>,
}

impl Flags {
    pub(super) fn apply(self, file: &mut ConfigFile) -> anyhow::Result<()> {
        if file.site.is_empty() && self.policy.is_some() {
            file.site.push(Spanned::new(0..0, SiteTable::default()));
        }
        let of_one_site = [
            self.policy.is_some(),
            self.upstream.is_some(),
            self.discovery_dir.is_some(),
            self.public_url.is_some(),
        ];
        ensure!(
            file.site.len() <= 1 || !of_one_site.contains(&true),
            "--upstream, --policy, --discovery-dir and --public-url describe one site, and the config file has several"
        );
        for site in file.site.iter_mut().map(Spanned::get_mut) {
            prefer_list(self.upstream.iter().cloned().collect(), &mut site.upstream);
            prefer(absolute(&self.policy)?, &mut site.policy);
            prefer(absolute(&self.discovery_dir)?, &mut site.discovery_dir);
            prefer(self.public_url.clone(), &mut site.public_url);
            prefer(self.forward_auth, &mut site.forward_auth);
            prefer(self.mode, &mut site.mode);
            prefer_list(self.preset.clone(), &mut site.presets);
        }
        prefer_list(self.listen, &mut file.listen);
        prefer_list(self.trusted_proxy, &mut file.trusted_proxies);
        prefer(self.admin_listen, &mut file.admin_listen);
        prefer(self.admin_token, &mut file.admin_token);
        prefer(self.threads, &mut file.threads);
        prefer(self.client_address_header, &mut file.client_address_header);
        // Parsed here because clap would repeat a faulty value, password and all.
        prefer(self.redis.map(|url| url.parse()).transpose().context("--redis")?, &mut file.redis);
        prefer(absolute(&self.state_dir)?, &mut file.state_dir);
        prefer(self.log_format, &mut file.log_format);
        let is_file = self.access_log.as_ref().is_some_and(|path| *path != *"-");
        prefer(if is_file { absolute(&self.access_log)? } else { self.access_log }, &mut file.access_log);
        prefer(self.access_log_format, &mut file.access_log_format);
        prefer(absolute(&self.pid_file)?, &mut file.pid_file);
        file.offline = self.offline.unwrap_or(file.offline);
        Ok(())
    }
}

fn prefer<T>(flag: Option<T>, setting: &mut Option<T>) {
    *setting = flag.or(setting.take());
}

fn prefer_list<T>(flag: Vec<T>, setting: &mut Vec<T>) {
    if !flag.is_empty() {
        *setting = flag;
    }
}

/// A flag's path is relative to the working folder, not to the config file.
fn absolute(flag: &Option<PathBuf>) -> std::io::Result<Option<PathBuf>> {
    flag.as_ref().map(path::absolute).transpose()
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::*;

    #[test]
    fn offline_overrides_the_file_either_way() {
        for (flag, in_file, expected) in [("--offline", false, true), ("--offline=false", true, false)] {
            let matches =
                Flags::augment_args(Command::new("serve")).get_matches_from(["serve", "-c", "a", flag]);
            let mut file = ConfigFile { offline: in_file, ..ConfigFile::default() };
            Flags::from_arg_matches(&matches).unwrap().apply(&mut file).unwrap();
            assert_eq!(file.offline, expected);
        }
    }
}
