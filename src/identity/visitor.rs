//! Who sent a request.

use std::sync::Arc;

use http::HeaderMap;
use http::header::USER_AGENT;

use super::agent::{Agent, Trust};
use super::undeclared::{ClientName, Signal, Undeclared};

/// What a request's headers and address say of its sender.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Visitor {
    /// Nothing says otherwise, or it is a feed reader, link preview or other program that people rely on.
    Person,
    /// A search engine, or another client catalogued as `not-ai`. It is served as a person is, and
    /// never challenged.
    Service {
        /// The catalogue's.
        name: Arc<str>,
        /// Never `Impostor`, which is undeclared automation.
        trust: Trust,
    },
    /// It is automation, but no known AI agent.
    Undeclared(Undeclared),
    /// It says that it is an AI agent.
    Agent(Agent),
}

impl Visitor {
    /// The agent, if it is one.
    pub fn agent(&self) -> Option<&Agent> {
        match self {
            Self::Person | Self::Service { .. } | Self::Undeclared(_) => None,
            Self::Agent(agent) => Some(agent),
        }
    }

    /// What gave it away, if it is undeclared automation.
    pub fn signal(&self) -> Option<Signal> {
        if let Self::Undeclared(found) = self { Some(found.signal) } else { None }
    }

    /// Whether it goes by a browser's name, or by one that is false.
    pub fn passes_for_a_browser(&self, headers: &HeaderMap) -> bool {
        match self {
            Self::Person => headers.get(USER_AGENT).is_some_and(|user_agent| {
                let name = ClientName::new(user_agent.as_bytes());
                name.begins_as_a_browser() && !name.is_service()
            }),
            Self::Undeclared(undeclared) => undeclared.signal.is_of_a_browser(),
            Self::Service { .. } | Self::Agent(_) => false,
        }
    }
}
