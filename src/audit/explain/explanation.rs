//! A verdict and its reasons, as JSON and as text.

use std::fmt;

use serde::Serialize;

use super::contest::StepReport;
use crate::identity::{Handling, Signal, Treatment, Visitor};
use crate::pipeline::Admission;
use crate::policy::{Policy, RuleId, Verb};

#[derive(Serialize)]
pub struct Explanation {
    pub request: String,
    pub site: String,
    pub visitor: VisitorReport,
    pub steps: Vec<StepReport>,
    #[serde(flatten)]
    pub verdict: VerdictReport,
    pub notes: Vec<String>,
}

/// All is `None` for a person.
#[derive(Default, Serialize)]
pub struct VisitorReport {
    agent: Option<String>,
    category: Option<&'static str>,
    trust: Option<&'static str>,
    /// What gave undeclared automation away.
    signal: Option<&'static str>,
    evidence: Option<&'static str>,
    treatment: Option<String>,
}

impl VisitorReport {
    pub fn of(visitor: &Visitor, signal: Option<Signal>, treatment: Treatment<'_>, policy: &str) -> Self {
        let ceiling = treatment.ceiling.map(|ceiling| ceiling.limit).map_or_else(String::new, |limit| {
            format!(", under a ceiling of {} per {} s", limit.max_requests, limit.window_seconds)
        });
        let handling = match treatment.handling {
            Handling::Exempt => format!("exempt{ceiling}"),
            Handling::Refuse => "refused".to_owned(),
            Handling::Challenge => "challenged".to_owned(),
            Handling::Govern | Handling::Policy(_) => format!("governed by {policy}{ceiling}"),
        };
        let agent = visitor.agent();
        Self {
            agent: agent.map(|agent| agent.name.to_string()),
            category: agent
                .map(|agent| agent.category)
                .or(signal.map(Signal::category))
                .map(|kind| kind.name()),
            trust: agent.map(|agent| agent.trust.name()),
            signal: signal.map(Signal::name),
            evidence: signal.map(Signal::evidence),
            treatment: (agent.is_some() || treatment.handling == Handling::Challenge).then_some(handling),
        }
    }
}

#[derive(Default, Serialize)]
pub struct VerdictReport {
    /// `allowed`, `challenge`, or the refusal's reason.
    pub verdict: &'static str,
    /// Of the refusal.
    status: Option<u16>,
    verb: Option<Verb>,
    /// The one that refuses, counted from 1.
    rule: Option<usize>,
    detail: Option<String>,
    /// In seconds.
    retry_after: Option<u64>,
    charges: Vec<Charge>,
}

#[derive(Serialize)]
struct Charge {
    rule: usize,
    limit: String,
}

impl VerdictReport {
    pub fn of(policy: &Policy, admission: Admission) -> Self {
        let charge =
            |&rule: &RuleId| Charge { rule: rule.index() + 1, limit: policy[rule].modifiers.to_string() };
        let charges = if let Admission::Charge(pass) = &admission {
            pass.charges.iter().map(charge).collect()
        } else {
            Vec::new()
        };
        let (verb, detail) = match admission.unless_approved() {
            Admission::Refuse(refusal) => {
                return Self {
                    verdict: refusal.reason.name(),
                    status: Some(refusal.reason.status().as_u16()),
                    verb: Some(refusal.verb),
                    rule: refusal.rule.map(|rule| rule.index() + 1),
                    detail: refusal.detail.map(Into::into),
                    retry_after: refusal.retry_after.map(|wait| wait.as_secs()),
                    charges,
                };
            }
            Admission::Challenge => {
                let detail = Some("unless it has a pass".to_owned());
                return Self { verdict: "challenge", status: Some(403), detail, ..Self::default() };
            }
            Admission::Relay => (None, Some("the policy does not apply")),
            Admission::Answer(_) => (None, Some("doorward answers this itself")),
            Admission::Charge(pass) => {
                (pass.verb, pass.ungoverned.then_some("this request is open, outside the policy"))
            }
        };
        Self { verdict: "allowed", verb, detail: detail.map(Into::into), charges, ..Self::default() }
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let VisitorReport { agent, category, trust, signal, evidence, treatment } = &self.visitor;
        let [category, trust] = [category, trust].map(|text| text.unwrap_or_default());
        writeln!(f, "Request    {}", self.request)?;
        if let (Some(signal), Some(evidence)) = (signal, evidence) {
            writeln!(f, "Evidence   {category}, {signal}: {evidence}")?;
        }
        match agent {
            Some(name) => writeln!(f, "Visitor    {name}: {category}, {trust}")?,
            None => writeln!(f, "Visitor    not an agent")?,
        }
        treatment.iter().try_for_each(|treatment| writeln!(f, "Treatment  {treatment}"))?;
        self.steps.iter().try_for_each(|step| writeln!(f, "\n{step}"))?;
        writeln!(f, "{}Verdict    {}", if self.steps.is_empty() { "" } else { "\n" }, self.verdict)?;
        self.notes.iter().try_for_each(|note| writeln!(f, "Note       {note}"))
    }
}

impl fmt::Display for VerdictReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NEXT_LINE: &str = "\n           ";
        self.status.iter().try_for_each(|status| write!(f, "{status} "))?;
        f.write_str(self.verdict)?;
        self.status.and(self.verb).iter().try_for_each(|verb| write!(f, " ({verb})"))?;
        self.retry_after.iter().try_for_each(|seconds| write!(f, "; retry after {seconds} s"))?;
        let separator = if self.status.is_some() { NEXT_LINE } else { ": " };
        self.detail.iter().try_for_each(|detail| write!(f, "{separator}{detail}"))?;
        self.charges
            .iter()
            .try_for_each(|each| write!(f, "{NEXT_LINE}counts against rule {}: {}", each.rule, each.limit))
    }
}
