//! What is known about the agent behind a request.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Agent {
    /// From a closed set, and safe in a header or a metric label; never a visitor's text.
    pub name: Arc<str>,
    pub category: Category,
    pub trust: Trust,
    /// `None` on a unix socket, or when a trusted proxy's header is malformed.
    pub address: Option<IpAddr>,
}

impl Agent {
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Category {
    TrainingCrawler,
    SearchCrawler,
    Assistant,
    BrowserAgent,
    CodingAgent,
    /// An AI product of none of the kinds above.
    OtherAi,
    /// Identified by a header that names no catalogued operator.
    Unknown,
}

impl Category {
    pub const EVERY: [Self; 7] = [
        Self::TrainingCrawler,
        Self::SearchCrawler,
        Self::Assistant,
        Self::BrowserAgent,
        Self::CodingAgent,
        Self::OtherAi,
        Self::Unknown,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::TrainingCrawler => "training-crawler",
            Self::SearchCrawler => "search-crawler",
            Self::Assistant => "assistant",
            Self::BrowserAgent => "browser-agent",
            Self::CodingAgent => "coding-agent",
            Self::OtherAi => "other-ai",
            Self::Unknown => "unknown",
        }
    }

    pub fn is_crawler(self) -> bool {
        matches!(self, Self::TrainingCrawler | Self::SearchCrawler)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Trust {
    Claimed,
    Verified,
    Impostor,
}

impl Trust {
    pub const EVERY: [Self; 3] = [Self::Claimed, Self::Verified, Self::Impostor];

    pub fn name(self) -> &'static str {
        match self {
            Self::Claimed => "claimed",
            Self::Verified => "verified",
            Self::Impostor => "impostor",
        }
    }
}
