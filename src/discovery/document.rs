//! A discovery file of any format, checked and read.

use std::sync::Arc;

use super::{Agenticweb, AgentsJson, DiscoveryFile, ListedEndpoint, agent_card, agent_txt, llms_txt};
use crate::diagnostic::{Diagnostic, SpannedNode};
use crate::policy::Policy;

/// What a file says, as far as anything acts on it.
#[derive(Debug)]
pub enum DiscoveryDocument {
    /// A valid policy.
    Policy(Arc<Policy>),
    /// A valid `agenticweb.md`.
    Agenticweb(Agenticweb),
    /// The flows and tools that could be read from an `agents.json`.
    AgentsJson(AgentsJson),
    /// A file of which only the endpoints matter to anything else.
    Listing(Vec<ListedEndpoint>),
}

impl DiscoveryDocument {
    /// Adds the file's faults to `found`. `None` if it cannot be parsed, or is invalid and of a format that is
    /// enforced.
    pub fn check(format: DiscoveryFile, text: &str, found: &mut Vec<Diagnostic>) -> Option<Self> {
        if text.trim().is_empty() {
            found.push(Diagnostic::error("the file is empty"));
            return None;
        }
        if matches!(format, DiscoveryFile::Agenticweb | DiscoveryFile::AgentTxt)
            && text.contains('\r')
            && !text.contains('\n')
        {
            found.push(
                Diagnostic::error("its lines end in a lone carriage return").help("save it with LF or CRLF"),
            );
            return None;
        }
        Some(match format {
            DiscoveryFile::Policy => Self::Policy(Arc::new(Policy::check(text, found)?)),
            DiscoveryFile::Agenticweb => Self::Agenticweb(Agenticweb::check(text, found)?),
            DiscoveryFile::AgentsJson => {
                Self::AgentsJson(AgentsJson::check(&SpannedNode::from_json(text, found)?, found))
            }
            DiscoveryFile::AgentCard => {
                Self::Listing(agent_card::check(&SpannedNode::from_json(text, found)?, found))
            }
            DiscoveryFile::AgentTxt => Self::Listing(agent_txt::check(text, found)),
            DiscoveryFile::LlmsTxt => {
                llms_txt::check(text, found);
                Self::Listing(Vec::new())
            }
        })
    }

    /// The URLs at which the file promises that something answers.
    pub(crate) fn endpoints(&self) -> Vec<ListedEndpoint> {
        match self {
            Self::Policy(policy) => {
                let endpoint =
                    |url: &String| ListedEndpoint { role: "api endpoint", url: url.clone(), span: None };
                policy.api.iter().map(|api| endpoint(&api.endpoint)).collect()
            }
            Self::Agenticweb(agenticweb) => agenticweb.endpoints.clone(),
            Self::AgentsJson(agents) => agents.endpoints.clone(),
            Self::Listing(endpoints) => endpoints.clone(),
        }
    }
}
