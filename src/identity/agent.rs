//! What is known about the agent behind a request.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A visitor that says it is an AI agent, or other automation that a treatment names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Agent {
    /// From a closed set, and safe in a header or a metric label; never a visitor's text.
    pub name: Arc<str>,
    /// What its product is for.
    pub category: Category,
    /// How far its name is proven.
    pub trust: Trust,
    /// `None` on a unix socket, or when a trusted proxy's header is malformed.
    pub address: Option<IpAddr>,
}

impl Agent {
    /// One of which nothing is known but that it is an agent.
    pub fn anonymous(address: Option<IpAddr>) -> Self {
        Self { name: "anonymous".into(), category: Category::Unknown, trust: Trust::Claimed, address }
    }

    /// Whose budget the request spends. Only proof earns a name its own.
    pub fn instance(&self) -> Instance {
        let verified = self.trust == Trust::Verified;
        let shared = verified && self.category.is_crawler();
        Instance {
            name: verified.then(|| self.name.clone()),
            network: self.address.filter(|_| !shared).map(subscriber_network),
        }
    }
}

/// The unit that limits count.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Instance {
    name: Option<Arc<str>>,
    network: Option<IpAddr>,
}

impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@", self.name.as_deref().unwrap_or_default())?;
        self.network.map_or(Ok(()), |network| network.fmt(f))
    }
}

/// One IPv6 subscriber holds at least a /64.
pub fn subscriber_network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        v4 => v4,
    }
}

/// What an AI product is for, or what kind of undeclared automation a client is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Category {
    /// Collects text to train models on.
    TrainingCrawler,
    /// Builds an index that answers are drawn from.
    SearchCrawler,
    /// Fetches a page because a person asked.
    Assistant,
    /// Drives a browser for a person.
    BrowserAgent,
    /// Fetches documentation for a programmer's tool.
    CodingAgent,
    /// An AI product of none of the kinds above.
    OtherAi,
    /// Identified by a header that names no catalogued operator.
    Unknown,
    /// Names itself as a robot, and is in no list.
    Robot,
    /// An HTTP library, scraping framework or headless browser under its own name.
    Tool,
    /// A browser's name with evidence against it, or a search engine's that is disproved.
    Disguised,
}

impl Category {
    pub(crate) const AI: [Self; 7] = [
        Self::TrainingCrawler,
        Self::SearchCrawler,
        Self::Assistant,
        Self::BrowserAgent,
        Self::CodingAgent,
        Self::OtherAi,
        Self::Unknown,
    ];
    pub(crate) const UNDECLARED: [Self; 3] = [Self::Robot, Self::Tool, Self::Disguised];

    /// As configs, logs and metrics write it.
    pub fn name(self) -> &'static str {
        match self {
            Self::TrainingCrawler => "training-crawler",
            Self::SearchCrawler => "search-crawler",
            Self::Assistant => "assistant",
            Self::BrowserAgent => "browser-agent",
            Self::CodingAgent => "coding-agent",
            Self::OtherAi => "other-ai",
            Self::Unknown => "unknown",
            Self::Robot => "robot",
            Self::Tool => "tool",
            Self::Disguised => "disguised",
        }
    }

    pub(crate) fn is_undeclared(self) -> bool {
        Self::UNDECLARED.contains(&self)
    }

    pub(crate) fn is_crawler(self) -> bool {
        matches!(self, Self::TrainingCrawler | Self::SearchCrawler)
    }
}

/// What the evidence says about a claimed name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Trust {
    /// Nothing proves or disproves it.
    Claimed,
    /// A signature, a published range or reverse DNS proves it.
    Verified,
    /// Its signature fails, or its operator's complete ranges exclude it.
    Impostor,
}

impl Trust {
    pub(crate) const EVERY: [Self; 3] = [Self::Claimed, Self::Verified, Self::Impostor];

    /// As configs, logs and metrics write it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claimed => "claimed",
            Self::Verified => "verified",
            Self::Impostor => "impostor",
        }
    }
}
