//! One file, and what its policy makes of it.

use std::sync::Arc;

use serde::Serialize;

use super::apis::OpenedApi;
use crate::audit::site::SiteClient;
use crate::audit::words::printable;
use crate::diagnostic::{Diagnostic, Report, Source};
use crate::discovery::{AgentsJson, DiscoveryDocument, DiscoveryFile, Resources};
use crate::gate::{self, Gate};
use crate::policy::{Policy, RuleId};

/// One file and all that is known about it.
pub struct CheckedFile {
    /// `None` for a config.
    pub format: Option<DiscoveryFile>,
    pub report: Report,
    pub document: Option<DiscoveryDocument>,
    pub rules: Vec<RuleSummary>,
    /// The verdict of each route that is declared with this policy.
    pub routes: Vec<String>,
    pub apis: Vec<OpenedApi>,
}

impl CheckedFile {
    pub fn new(format: DiscoveryFile, file: Source) -> Self {
        let mut diagnostics = Vec::new();
        let document = DiscoveryDocument::check(format, &file.text, &mut diagnostics);
        Self { document, ..Self::reported(Some(format), Report { file, diagnostics }) }
    }

    pub(super) fn reported(format: Option<DiscoveryFile>, report: Report) -> Self {
        Self { format, report, document: None, rules: Vec::new(), routes: Vec::new(), apis: Vec::new() }
    }

    /// A file that could not be taken in at all.
    pub fn unreadable(format: Option<DiscoveryFile>, name: &str, why: &str) -> Self {
        let error = Diagnostic::error(format!("cannot be read: {why}"));
        Self::reported(format, Report { file: Source::new(name, ""), diagnostics: vec![error] })
    }

    pub fn policy(&self) -> Option<&Arc<Policy>> {
        if let Some(DiscoveryDocument::Policy(policy)) = &self.document { Some(policy) } else { None }
    }

    pub fn agents_json(&self) -> Option<&AgentsJson> {
        if let Some(DiscoveryDocument::AgentsJson(agents)) = &self.document { Some(agents) } else { None }
    }

    /// Adds what `gate`, which enforces this policy, says of it. The documents of its APIs come from `site`.
    pub(super) async fn consult(
        &mut self,
        gate: &Gate,
        agents_json: Option<&str>,
        site: Option<&SiteClient>,
    ) {
        self.apis = OpenedApi::all_of(gate, agents_json, site).await;
        self.report.diagnostics.extend(self.apis.iter().flat_map(|api| api.diagnostics(gate)));
        self.report.diagnostics.extend(gate.lint());
        self.rules = gate.policy().rules().map(|(id, _)| RuleSummary::of(gate, id)).collect();
        self.routes = gate.route_verdicts().iter().map(ToString::to_string).collect();
    }
}

/// The text of the `agents.json` among `files`.
pub fn agents_json_in(files: &[CheckedFile]) -> Option<String> {
    files.iter().find(|file| file.agents_json().is_some()).map(|file| file.report.file.text.clone())
}

/// The gate that `serve` would make of a policy and the files beside it, given no config.
pub fn gate_for(policy: &Arc<Policy>, files: &[CheckedFile], hosts: &[&str]) -> Gate {
    let resources = files.iter().find_map(|file| match &file.document {
        Some(DiscoveryDocument::Agenticweb(agenticweb)) => Some(Resources::new(agenticweb, hosts)),
        _ => None,
    });
    let settings =
        gate::Settings { hosts: hosts.iter().map(|&host| host.to_owned()).collect(), ..Default::default() };
    Gate::new(policy.clone(), &settings, resources.unwrap_or_default())
}

#[derive(Debug, Serialize)]
pub struct RuleSummary {
    pub verb: &'static str,
    pub selector: String,
    pub allowed: bool,
    /// In words.
    pub modifiers: Option<String>,
    /// "enforced", "guarded", "inferred" or "advisory".
    pub coverage: &'static str,
    /// What can still get past it.
    pub caveat: Option<&'static str>,
}

impl RuleSummary {
    pub fn of(gate: &Gate, id: RuleId) -> Self {
        let rule = &gate.policy()[id];
        let (verb, selector) = (rule.verb.name(), rule.selector.text().to_owned());
        let modifiers = (!rule.modifiers.is_empty()).then(|| rule.modifiers.to_string());
        Self {
            verb,
            selector,
            allowed: rule.allowed,
            modifiers,
            coverage: gate.coverage(id).name(),
            caveat: gate.caveat(id),
        }
    }
}

impl std::fmt::Display for RuleSummary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let effect = if self.allowed { "allow" } else { "deny" };
        write!(f, "{:8}  {effect:5}  {:17}  {}", self.coverage, self.verb, printable(&self.selector))?;
        self.modifiers.iter().try_for_each(|modifiers| write!(f, "  ({modifiers})"))?;
        self.caveat.iter().try_for_each(|caveat| write!(f, "  [{caveat}]"))
    }
}
