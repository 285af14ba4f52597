//! What gave a client away.

use std::net::IpAddr;
use std::sync::{Arc, LazyLock};

use crate::identity::agent::{Agent, Category, Trust};

/// A visitor with evidence of automation that is not a known AI agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Undeclared {
    /// The evidence.
    pub signal: Signal,
    /// `None` on a unix socket, or when a trusted proxy's header is malformed.
    pub address: Option<IpAddr>,
}

impl Undeclared {
    /// As treatments and the policy see it: an agent named after its category.
    pub fn as_agent(&self) -> Agent {
        static NAMES: LazyLock<[Arc<str>; 3]> =
            LazyLock::new(|| Category::UNDECLARED.map(|category| category.name().into()));
        let ([robot, tool, disguised], category) = (&*NAMES, self.signal.category());
        let name = match category {
            Category::Robot => robot,
            Category::Tool => tool,
            _ => disguised,
        };
        let trust = if self.signal == Signal::FalseSearchEngine { Trust::Impostor } else { Trust::Claimed };
        Agent { name: name.clone(), category, trust, address: self.address }
    }
}

/// One kind of evidence of automation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[expect(missing_docs, reason = "`evidence` describes each")]
pub enum Signal {
    RobotWord,
    ContactAddress,
    CompatibleProduct,
    HttpLibrary,
    HeadlessBrowser,
    NoName,
    ImpossibleName,
    NoFetchMetadata,
    ContradictoryHints,
    FalseSearchEngine,
}

impl Signal {
    pub(crate) const EVERY: [Self; 10] = [
        Self::RobotWord,
        Self::ContactAddress,
        Self::CompatibleProduct,
        Self::HttpLibrary,
        Self::HeadlessBrowser,
        Self::NoName,
        Self::ImpossibleName,
        Self::NoFetchMetadata,
        Self::ContradictoryHints,
        Self::FalseSearchEngine,
    ];

    /// One of `robot`, `tool` and `disguised`.
    pub fn category(self) -> Category {
        match self {
            Self::RobotWord | Self::ContactAddress | Self::CompatibleProduct => Category::Robot,
            Self::HttpLibrary | Self::HeadlessBrowser | Self::NoName => Category::Tool,
            Self::ImpossibleName
            | Self::NoFetchMetadata
            | Self::ContradictoryHints
            | Self::FalseSearchEngine => Category::Disguised,
        }
    }

    /// Whether the client that shows it is a browser, or hides behind another's name.
    pub(crate) fn is_of_a_browser(self) -> bool {
        self == Self::HeadlessBrowser || self.category() == Category::Disguised
    }

    /// As metrics and reports write it.
    pub fn name(self) -> &'static str {
        match self {
            Self::RobotWord => "robot-word",
            Self::ContactAddress => "contact-address",
            Self::CompatibleProduct => "compatible-product",
            Self::HttpLibrary => "http-library",
            Self::HeadlessBrowser => "headless-browser",
            Self::NoName => "no-name",
            Self::ImpossibleName => "impossible-name",
            Self::NoFetchMetadata => "no-fetch-metadata",
            Self::ContradictoryHints => "contradictory-hints",
            Self::FalseSearchEngine => "false-search-engine",
        }
    }

    /// In words, for an operator.
    pub fn evidence(self) -> &'static str {
        match self {
            Self::RobotWord => "its name has a word such as bot, crawler or agent",
            Self::ContactAddress => "its name gives a URL or mail address, as robots do",
            Self::CompatibleProduct => "its name adds a \"compatible\" product that is no browser",
            Self::HttpLibrary => "its name is that of an HTTP library or scraping framework",
            Self::HeadlessBrowser => "it names a headless or remote-controlled browser",
            Self::NoName => "it sends no User-Agent",
            Self::ImpossibleName => "it names a version of Windows that no browser reports",
            Self::NoFetchMetadata => "it lacks Sec-Fetch-Site, which the browser that it names would send",
            Self::ContradictoryHints => "its client hints contradict the browser that it names",
            Self::FalseSearchEngine => "it names a search engine, from an address that is not the engine's",
        }
    }
}
