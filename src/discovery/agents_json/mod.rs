//! `agents.json`, a name that three dialects and many one-off shapes share.

mod flows;
mod tools;
mod wildcard;

pub use flows::{Flow, FlowStep};
use tools::Tool;
use wildcard::FlowOperation;

use super::ListedEndpoint;
use crate::diagnostic::{Diagnostic, Severity, SpannedNode};

#[derive(Debug, Default)]
pub struct AgentsJson {
    /// The site that the file says it is about.
    pub(crate) url: Option<String>,
    pub(crate) flows: Vec<Flow>,
    pub(crate) tools: Vec<Tool>,
    pub(crate) operations: Vec<FlowOperation>,
    pub(super) endpoints: Vec<ListedEndpoint>,
}

impl AgentsJson {
    pub(super) fn check(root: &SpannedNode, found: &mut Vec<Diagnostic>) -> Self {
        let url = root.text("url").map(|(url, _)| url.to_owned());
        let mut file = Self { url, ..Self::default() };
        let mut steps = root.list("flows").iter().flat_map(|flow| flow.list("steps"));
        let has_steps = steps.any(|step| step.get("action").is_some());
        let is_wildcards = |action: &SpannedNode| action.get("sourceId").is_some();
        let mut doubts = Vec::new();
        if root.get("agentsJson").is_some() {
            wildcard::check(root, found);
            file.operations = wildcard::operations(root);
            file.endpoints = ListedEndpoint::each("OpenAPI source", root.list("sources"), "path");
        } else if root.list("flows").iter().any(|flow| flow.list("actions").iter().any(is_wildcards)) {
            wildcard::check(root, &mut doubts);
        } else if has_steps || !root.list("tools").is_empty() {
            // One file may hold both.
            if has_steps {
                file.flows = flows::check(root, &mut doubts);
            }
            if !root.list("tools").is_empty() {
                file.tools = tools::check(root, &mut doubts);
                file.endpoints = ListedEndpoint::each("tool endpoint", root.list("tools"), "endpoint");
            }
        } else {
            let help = "the known ones have `agentsJson`, `flows` of `steps` with an `action`, or `tools`";
            found.push(
                Diagnostic::note("this is no known dialect of agents.json, and is served as it is")
                    .help(help),
            );
        }
        // Only a file that declares Wildcard's dialect has a schema to be invalid against.
        found.extend(doubts.into_iter().map(|doubt| doubt.at_most(Severity::Warning)));
        file
    }
}
