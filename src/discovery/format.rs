//! The discovery formats: their names, where they are served, and how to tell them apart.

use std::path::{Path, PathBuf};

use crate::diagnostic::SpannedNode;
use crate::policy::WELL_KNOWN_PATH;

/// A kind of file that agents look for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum DiscoveryFile {
    /// `agent-permissions.json`
    Policy,
    /// `agenticweb.md`
    Agenticweb,
    /// `agents.json`, in any of its dialects.
    AgentsJson,
    /// A2A's `agent-card.json`
    AgentCard,
    /// CAP's `agent.txt`
    AgentTxt,
    /// `llms.txt`
    LlmsTxt,
}

impl DiscoveryFile {
    /// In the order they are advertised.
    pub const EVERY: [Self; 6] =
        [Self::Policy, Self::Agenticweb, Self::AgentsJson, Self::AgentCard, Self::AgentTxt, Self::LlmsTxt];
    pub(super) const BESIDE_POLICY: [Self; 5] =
        [Self::Agenticweb, Self::AgentsJson, Self::AgentCard, Self::AgentTxt, Self::LlmsTxt];

    /// The format that is served at exactly this path.
    pub(crate) fn at_path(path: &str) -> Option<Self> {
        Self::EVERY.into_iter().find(|format| format.path() == path)
    }

    /// By the end of a file's name, so that `staging.agents.json` counts, or by a folder named for the format.
    pub(crate) fn from_name(path: &Path) -> Option<Self> {
        let letters = |name: &str| name.to_ascii_lowercase().replace(['-', '_', '.'], "");
        let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
        let folder = letters(&path.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy());
        let names_folder = |format: &Self| match format {
            Self::Policy => folder == "agentpermissions",
            Self::Agenticweb => folder == "agenticweb",
            _ => folder == letters(format.file_name()),
        };
        let by_file = Self::EVERY.into_iter().find(|format| name.ends_with(format.file_name()));
        by_file.or_else(|| Self::EVERY.into_iter().find(names_folder))
    }

    /// By the signs that only one format has.
    pub(crate) fn from_content(text: &str) -> Option<Self> {
        let starts_a_line = |start: &str| text.lines().any(|line| line.starts_with(start));
        if text.trim_start().starts_with(['{', '/']) {
            let root = SpannedNode::from_json(text, &mut Vec::new())?;
            let has = |keys: &[&str]| keys.iter().any(|key| root.get(key).is_some());
            [
                (has(&["agentsJson"]), Self::AgentsJson),
                (has(&["resource_rules", "strict", "action_guidelines"]), Self::Policy),
                (has(&["flows", "tools"]), Self::AgentsJson),
                (has(&["supportedInterfaces", "defaultInputModes"]), Self::AgentCard),
            ]
            .into_iter()
            .find_map(|(shown, format)| shown.then_some(format))
        } else if text.trim_start().starts_with("---") && starts_a_line("agenticweb:") {
            Some(Self::Agenticweb)
        } else {
            (starts_a_line("Protocol: CAP") || starts_a_line("CAP:")).then_some(Self::AgentTxt)
        }
    }

    /// Where agents look for it.
    pub(crate) fn path(self) -> &'static str {
        match self {
            Self::Policy => WELL_KNOWN_PATH,
            Self::Agenticweb => "/agenticweb.md",
            Self::AgentsJson => "/.well-known/agents.json",
            Self::AgentCard => "/.well-known/agent-card.json",
            Self::AgentTxt => "/agent.txt",
            Self::LlmsTxt => "/llms.txt",
        }
    }

    pub(crate) fn file_name(self) -> &'static str {
        self.path().rsplit('/').next().unwrap_or_default()
    }

    pub(crate) fn content_type(self) -> &'static str {
        match self {
            Self::Policy | Self::AgentsJson | Self::AgentCard => "application/json",
            Self::Agenticweb => "text/markdown; charset=utf-8",
            Self::AgentTxt | Self::LlmsTxt => "text/plain; charset=utf-8",
        }
    }

    /// The link relation that the format defines for itself.
    pub(crate) fn relation(self) -> Option<&'static str> {
        match self {
            Self::Policy => Some("agent-permissions"),
            Self::Agenticweb => Some("agenticweb"),
            Self::AgentTxt => Some("agent"),
            Self::AgentsJson | Self::AgentCard | Self::LlmsTxt => None,
        }
    }

    pub(super) fn places_in(self, folder: &Path) -> [PathBuf; 2] {
        [folder.join(self.file_name()), folder.join(".well-known").join(self.file_name())]
    }
}
