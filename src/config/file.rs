//! The config file as it is written.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;

use clap::ValueEnum;
use http::uri::Authority;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use toml::Spanned;
use url::Url;

use super::certificate::TlsSource;
use super::{Address, HealthCheck, Timeouts, Upstream};
use crate::acme::AcmeSettings;
use crate::action::{HostPattern, Preset, Route};
use crate::approval::Approver;
use crate::challenge::ChallengeSettings;
use crate::concierge;
use crate::discovery::Cors;
use crate::fetch::DnsServer;
use crate::gate::{OpenPrefix, UnknownWrites};
use crate::identity::{
    AddressHeader, AgentSettings, ListSource, SignerSettings, TreatmentSettings, TrustedProxy,
};
use crate::serde_helpers::one_or_more;
use crate::store::RedisUrl;
use crate::telemetry::{AccessFormat, log};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ConfigFile {
    #[serde(deserialize_with = "addresses")]
    pub listen: Vec<Address>,
    #[serde(deserialize_with = "addresses")]
    pub tls_listen: Vec<Address>,
    #[serde(deserialize_with = "admin_address")]
    pub admin_listen: Option<SocketAddr>,
    pub admin_token: Option<String>,
    pub threads: Option<NonZeroUsize>,
    #[serde(deserialize_with = "one_or_more")]
    pub trusted_proxies: Vec<TrustedProxy>,
    pub client_address_header: Option<AddressHeader>,
    pub redis: Option<RedisUrl>,
    pub state_dir: Option<PathBuf>,
    pub offline: bool,
    #[serde(deserialize_with = "one_or_more")]
    pub dns_servers: Vec<DnsServer>,
    #[serde(deserialize_with = "any_case")]
    pub log_format: Option<log::LogFormat>,
    pub access_log: Option<PathBuf>,
    #[serde(deserialize_with = "any_case")]
    pub access_log_format: Option<AccessFormat>,
    pub pid_file: Option<PathBuf>,
    pub proxy_protocol: bool,
    pub acme: AcmeSettings,
    pub timeouts: Timeouts,
    #[serde(deserialize_with = "one_or_more")]
    pub agent_lists: Vec<ListSource>,
    pub agent: Vec<AgentSettings>,
    pub signer: Vec<SignerSettings>,
    pub treatment: Vec<TreatmentSettings>,
    pub site: Vec<Spanned<SiteTable>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SiteTable {
    pub name: Option<String>,
    #[serde(deserialize_with = "one_or_more")]
    pub hosts: Vec<HostPattern>,
    #[serde(deserialize_with = "one_or_more")]
    pub upstream: Vec<Upstream>,
    pub health_check: Option<HealthCheck>,
    #[serde(deserialize_with = "parsed")]
    pub upstream_host: Option<Authority>,
    #[serde(deserialize_with = "any_case")]
    pub forward_auth: Option<ForwardAuthProxy>,
    pub policy: Option<PathBuf>,
    #[serde(deserialize_with = "any_case")]
    pub mode: Option<Mode>,
    pub publish: Option<bool>,
    #[serde(deserialize_with = "any_case")]
    pub advertise: Advertise,
    pub markdown: Option<bool>,
    pub discovery_dir: Option<PathBuf>,
    pub cors: Cors,
    pub robots_txt: bool,
    pub people_first: Option<bool>,
    pub enforce_robots: bool,
    #[serde(deserialize_with = "one_or_more")]
    pub presets: Vec<Preset>,
    #[serde(deserialize_with = "one_or_more")]
    pub open: Vec<OpenPrefix>,
    #[serde(deserialize_with = "any_case")]
    pub unknown_writes: UnknownWrites,
    pub guard: Option<bool>,
    #[serde(deserialize_with = "any_case")]
    pub approval: Approver,
    #[serde(deserialize_with = "parsed")]
    pub public_url: Option<PublicUrl>,
    pub tls: Option<TlsSource>,
    pub route: Vec<Route>,
    pub treatment: Vec<TreatmentSettings>,
    pub challenge: Option<ChallengeSettings>,
    pub concierge: Option<concierge::ConciergeSettings>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Refuse and withhold what the policy denies
    Enforce,
    /// Log and count every verdict, and change nothing
    Shadow,
}

/// Who gets the tags and the discovery links.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Advertise {
    #[default]
    Agents,
    Everyone,
}

/// The proxy that asks for verdicts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum ForwardAuthProxy {
    Nginx,
    IngressNginx,
    Traefik,
    Caddy,
    Envoy,
}

impl ForwardAuthProxy {
    pub fn is_nginx(self) -> bool {
        matches!(self, Self::Nginx | Self::IngressNginx)
    }
}

/// Where visitors reach a site, with its base path if it has one.
#[derive(Debug, Clone)]
pub struct PublicUrl(pub Url);

impl FromStr for PublicUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let plain =
            |url: &Url| matches!(url.scheme(), "http" | "https") && url.query().or(url.fragment()).is_none();
        let url = Url::parse(text).ok().filter(plain);
        url.map(Self).ok_or_else(|| format!("`{text}` is not a URL such as `https://shop.example`"))
    }
}

/// For a listener that is private by default, so a port alone stays on loopback.
pub fn tcp_address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.trim().parse() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    match text.parse()? {
        Address::Tcp(address) => Ok(address),
        Address::Unix(_) => Err("the admin listener needs a TCP address".to_owned()),
    }
}

fn admin_address<'de, D: Deserializer<'de>>(input: D) -> Result<Option<SocketAddr>, D::Error> {
    tcp_address(&as_text(toml::Value::deserialize(input)?)).map(Some).map_err(D::Error::custom)
}

fn addresses<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Address>, D::Error> {
    one_or_more(input)?.into_iter().map(|value| as_text(value).parse().map_err(D::Error::custom)).collect()
}

/// A port may be written as a number.
fn as_text(value: toml::Value) -> String {
    match value {
        toml::Value::String(text) => text,
        other => other.to_string(),
    }
}

/// One of an enum's words, however it is capitalised or padded.
fn any_case<'de, D: Deserializer<'de>, T: DeserializeOwned>(input: D) -> Result<T, D::Error> {
    let word = String::deserialize(input)?.trim().to_lowercase();
    T::deserialize(toml::Value::String(word)).map_err(|error| D::Error::custom(error.message()))
}

fn parsed<'de, D: Deserializer<'de>, T: FromStr<Err: std::fmt::Display>>(
    input: D,
) -> Result<Option<T>, D::Error> {
    String::deserialize(input)?.trim().parse().map(Some).map_err(D::Error::custom)
}
