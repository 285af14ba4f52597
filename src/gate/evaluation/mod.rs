//! The judging of one request.

mod api;
mod claims;
mod graphql;
mod links;
mod pending;
mod reads;
mod routes;
mod writes;

use jiff::Timestamp;
use smallvec::SmallVec;

pub(super) use links::decide_attachment;
pub(super) use pending::PendingVerdict;
pub(super) use routes::RouteRuling;
pub(super) use writes::FormRules;

use super::asset::has_asset_path;
use super::open::is_discovery_file;
use super::pass::ResponseChecks;
use super::request::is_read;
use super::submission::ParsedRequest;
use super::{Basis, Gate, Pass, Reason, Refusal, Request, VerdictStep};
use crate::action::{BodyError, Field, Learned, LearnedView, Target};
use crate::data::PageOfData;
use crate::identity::{Agent, Category};
use crate::policy::{Decision, Verb};

pub(super) struct Evaluation<'t> {
    gate: &'t Gate,
    request: &'t Request<'t>,
    target: &'t Target<'t>,
    /// The page, if the target is where a framework's router reaches it.
    page: Option<&'t Target<'t>>,
    body: &'t [Field],
    learned: &'t Learned,
    now: Timestamp,
    steps: Option<&'t mut Vec<VerdictStep>>,
    verdict: PendingVerdict,
    /// While the path is taken for an asset's: what applies if the response is something else.
    deferred: Option<PendingVerdict>,
    checks: ResponseChecks,
    passwords: SmallVec<[&'t Field; 1]>,
    unmatched: bool,
}

impl<'t> Evaluation<'t> {
    pub fn run(
        gate: &Gate,
        request: &Request<'_>,
        body: Result<&[Field], &BodyError>,
        agent: &Agent,
        learned: &Learned,
        now: Timestamp,
        steps: Option<&mut Vec<VerdictStep>>,
    ) -> Result<Pass, Refusal> {
        let target = request.target();
        let page = PageOfData::named_by(target.as_sent());
        let page = page.as_deref().map(Target::new);
        let mut evaluation = Evaluation {
            gate,
            request,
            target: &target,
            page: page.as_ref(),
            body: body.unwrap_or_default(),
            learned,
            now,
            steps,
            verdict: PendingVerdict::default(),
            deferred: None,
            checks: ResponseChecks::default(),
            passwords: SmallVec::new(),
            unmatched: false,
        };
        // What is denied whatever the body holds is better told so.
        let verdict = evaluation.judge(agent);
        match (evaluation.ask_for_persisted_query(verdict), body) {
            (Err(refusal), _) if refusal.reason == Reason::Denied => Err(refusal),
            (_, Err(&error)) => Err(error.into()),
            (verdict, Ok(_)) => verdict,
        }
    }

    fn judge(&mut self, agent: &Agent) -> Result<Pass, Refusal> {
        let methods = self.request.methods(self.target.parameters.iter().chain(self.body));
        let only_reads = methods.iter().all(is_read);
        let is_free = only_reads && is_discovery_file(self.target) || self.request.is_preflight();
        if methods.len() == 1 && is_free {
            return Ok(Pass { ungoverned: true, ..Pass::default() });
        }
        let writes = methods.iter().any(|method| !is_read(method) && method != http::Method::OPTIONS);
        self.apply_resources(agent, writes && !self.is_graphql_query())?;

        let under_prefix = self.gate.open.has(self.target);
        let is_listed = |method| self.gate.open.lists(method, self.request.host, self.target);
        let mut open = under_prefix || methods.iter().all(is_listed);
        for method in &methods {
            let routed = self.find_routes(method);
            open &= routed.routes.is_empty();
            if open {
                if !under_prefix && !is_read(method) && self.call_listed_api() {
                    open = false;
                }
            } else if is_read(method) {
                let plain = only_reads && routed.routes.is_empty();
                self.read(&routed, plain && has_asset_path(self.target), plain);
            } else if method == http::Method::OPTIONS {
                self.take_routes(&routed, false, false);
            } else {
                self.write(method, &routed);
            }
        }

        let sent = ParsedRequest {
            request: self.request,
            methods: &methods,
            body: self.body,
            passwords: &self.passwords,
        };
        let mut pass = self.verdict.conclude(self.gate, &sent, self.now)?;
        if let Some(deferred) = &self.deferred {
            let verdict = deferred.conclude(self.gate, &sent, self.now);
            self.checks.unless_asset = Some(Box::new(verdict));
        }
        pass.unmatched_fields = self.unmatched_fields();
        let untouched = open && under_prefix;
        Ok(Pass { ungoverned: open, open: untouched, checks: std::mem::take(&mut self.checks), ..pass })
    }

    fn unmatched_fields(&self) -> Option<Box<[String]>> {
        let names = self.body.iter().map(|field| String::from_utf8_lossy(&field.name).into_owned());
        self.unmatched.then(|| names.take(MAX_REPORTED_FIELDS).collect())
    }

    /// `agenticweb.md` speaks about URLs rather than elements, and about the open ones too.
    fn apply_resources(&mut self, agent: &Agent, writes: bool) -> Result<(), Refusal> {
        let verb = if writes { Verb::SubmitForm } else { Verb::ReadContent };
        for resource in self.gate.resources_at(self.request, self.target) {
            let detail = if resource.read_refused {
                "The site's agenticweb.md says `read: false` for this URL."
            } else if resource.training_refused && agent.category == Category::TrainingCrawler {
                "The site's agenticweb.md says `train: false` for this URL."
            } else if resource.writes_refused && writes {
                "The site's agenticweb.md says `execute: false` for this URL."
            } else {
                self.verdict.confirm |= resource.needs_confirmation && writes;
                continue;
            };
            return Err(Refusal::new(Reason::Denied, verb, None).detail(detail));
        }
        Ok(())
    }

    /// The request needs `decision` to allow it.
    fn require(&mut self, verb: Verb, decision: &Decision, basis: impl FnOnce() -> Basis) {
        self.record(verb, decision, false, basis);
        self.verdict.add(&self.gate.policy, verb, decision);
    }

    /// The same, unless it turns out to be for an asset.
    fn require_of_pages(&mut self, verb: Verb, decision: &Decision, basis: impl FnOnce() -> Basis) {
        self.record(verb, decision, self.deferred.is_some(), basis);
        let policy = &self.gate.policy;
        self.page_verdict().add(policy, verb, decision);
    }

    fn page_verdict(&mut self) -> &mut PendingVerdict {
        self.deferred.as_mut().unwrap_or(&mut self.verdict)
    }

    fn known(&self) -> LearnedView<'t> {
        self.learned.under(&self.gate.interest)
    }

    fn record(&mut self, verb: Verb, decision: &Decision, deferred: bool, basis: impl FnOnce() -> Basis) {
        if let Some(steps) = &mut self.steps {
            let step = VerdictStep { verb, decision: decision.clone(), basis: basis(), deferred };
            steps.extend((!steps.contains(&step)).then_some(step));
        }
    }
}

impl From<BodyError> for Refusal {
    fn from(error: BodyError) -> Self {
        let reason = match error {
            BodyError::TooLarge | BodyError::TooManyFields => Reason::BodyTooLarge,
            BodyError::Unreadable(_) => Reason::BodyUnreadable,
        };
        Self::new(reason, Verb::SubmitForm, None).detail(error.to_string())
    }
}

const MAX_REPORTED_FIELDS: usize = 32;
