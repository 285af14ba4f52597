//! Who sent a request.

use super::Agent;

/// What a request's headers and address say of its sender.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Visitor {
    /// Nothing says otherwise.
    Person,
    /// It says that it is an AI agent.
    Agent(Agent),
}

impl Visitor {
    /// The agent, if it is one.
    pub fn agent(&self) -> Option<&Agent> {
        match self {
            Self::Person => None,
            Self::Agent(agent) => Some(agent),
        }
    }
}
