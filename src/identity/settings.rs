//! `[[agent]]` and `[[signer]]`, as the config file and the built-in catalogue write them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use ipnet::IpNet;
use serde::Deserialize;
use url::Url;

use super::agent::Category;
use super::ranges::parse_network;
use super::tokens::ProductToken;

/// Adds an agent, or changes the one of the same name. What is left out stays as it was.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AgentSettings {
    pub(super) name: AgentName,
    pub(super) operator: Option<String>,
    pub(super) category: Option<CategorySetting>,
    /// For a new agent, its name. Without any, it is known by its `ranges` alone.
    pub(super) tokens: Option<Vec<ProductToken>>,
    pub(super) ranges: Option<Vec<RangeSource>>,
    /// Whether the agent never comes from outside `ranges`. True by default.
    pub(super) complete: Option<bool>,
    pub(super) reverse_dns: Option<Vec<Domain>>,
}

/// A signer of Web Bot Auth requests. It replaces one with the same `url`.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignerSettings {
    pub(super) name: AgentName,
    pub(super) operator: Option<String>,
    pub(super) category: Option<CategorySetting>,
    /// What the signer sends in `Signature-Agent`.
    pub(super) url: Url,
    /// A JWKS file, read in place of the signer's directory.
    pub(super) keys: Option<PathBuf>,
    /// Other catalogued agents that this signer's signature proves.
    #[serde(default)]
    pub(super) agents: Vec<String>,
    /// The longest time from `created` to `expires`.
    #[serde(default, with = "humantime_serde")]
    pub(super) max_lifetime: Option<Duration>,
}

/// A setting that parses but cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("[[{table}]] {which}: {cause}")]
pub struct SettingsError {
    table: &'static str,
    which: String,
    cause: String,
}

impl SettingsError {
    pub(super) fn new(table: &'static str, which: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self { table, which: which.to_string(), cause: cause.to_string() }
    }
}

/// An agent's name, which goes into headers and metric labels.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct AgentName(pub Arc<str>);

impl TryFrom<String> for AgentName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let name = text.trim();
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.bytes().all(|b| matches!(b, b' '..=b'~')) {
            return Err(format!(
                "a name is sent in a header, so it takes 1 to {MAX_NAME_BYTES} printable ASCII characters"
            ));
        }
        Ok(Self(name.into()))
    }
}

/// A category, or `None` for `not-ai`.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct CategorySetting(pub Option<Category>);

impl TryFrom<String> for CategorySetting {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let name = text.trim().to_ascii_lowercase().replace(['_', ' '], "-");
        match Category::AI.into_iter().find(|category| category.name() == name) {
            None if name != "not-ai" => {
                let known = Category::AI.map(Category::name).join(", ");
                Err(format!("unknown category {text:?}; the categories are {known} and not-ai"))
            }
            category => Ok(Self(category)),
        }
    }
}

/// One entry of `ranges`.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum RangeSource {
    Network(IpNet),
    Feed(Url),
    File(PathBuf),
}

impl RangeSource {
    pub(super) fn file(&self) -> Option<&Path> {
        if let Self::File(path) = self { Some(path) } else { None }
    }
}

impl TryFrom<String> for RangeSource {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let text = text.trim();
        if let Some(network) = parse_network(text) {
            Ok(Self::Network(network))
        } else if text.contains("://") {
            web_url(text).map(Self::Feed)
        } else if text.bytes().all(|byte| byte.is_ascii_hexdigit() || b".:/-* ".contains(&byte)) {
            Err(format!("{text:?} is not an address or a CIDR range such as 192.0.2.0/24"))
        } else {
            Ok(Self::File(text.into()))
        }
    }
}

impl fmt::Display for RangeSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Network(network) => network.fmt(f),
            Self::Feed(url) => f.write_str(&without_secrets(url)),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

/// One entry of `agent_lists`.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub enum ListSource {
    Feed(Url),
    File(PathBuf),
}

impl TryFrom<String> for ListSource {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let text = text.trim();
        if text.contains("://") { web_url(text).map(Self::Feed) } else { Ok(Self::File(text.into())) }
    }
}

fn web_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| format!("{text:?} is not an http or https URL"))
}

/// A URL fit for a log or a metric: no credentials and no query.
pub fn without_secrets(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// A domain in lower case, without dots at either end.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Domain(pub String);

impl TryFrom<String> for Domain {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match url::Host::parse(text.trim().trim_start_matches('*').trim_matches('.')) {
            Ok(url::Host::Domain(domain)) if domain.contains('.') && !domain.contains('*') => {
                Ok(Self(domain))
            }
            _ => Err(format!("{text:?} is not a domain such as crawl.example.com")),
        }
    }
}

const MAX_NAME_BYTES: usize = 64;
