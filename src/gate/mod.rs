//! A request in; a verdict and the charges due out.
//!
//! [`Gate::judge`] ties a request to the elements it activates: by a declared route, by what is
//! learned from pages, or as a bare link or form. It then applies each element's decision.

mod asset;
mod bare;
mod coverage;
mod evaluation;
mod lint;
mod open;
mod pass;
mod read_rules;
mod referer;
mod refusal;
mod request;
mod response;
mod secret_names;
mod settings;
mod snippet;
mod submission;
mod subresource;
#[cfg(test)]
mod tests;
mod trace;
mod watcher;

use std::sync::Arc;

use jiff::Timestamp;

pub(crate) use coverage::Coverage;
pub(crate) use open::{OpenPrefix, is_discovery_file};
pub use pass::Pass;
pub use refusal::{Reason, Refusal};
pub use request::Request;
pub(crate) use response::{Settlement, is_asset_response, is_open_stream};
pub use settings::Settings;
pub(crate) use settings::UnknownWrites;
pub(crate) use submission::{MAX_APPROVED_BODY, Submission};
pub(crate) use subresource::is_for_asset;
pub(crate) use trace::{Basis, VerdictStep};
pub(crate) use watcher::UploadWatcher;

pub use crate::action::Body;
pub(crate) use crate::action::MAX_HELD_BODY;
use crate::action::{BodyError, Field, Hosts, Interest, Learned, Routes, Target};
use crate::data::PageOfData;
use crate::discovery::{Resource, Resources};
use crate::guard::Guard;
use crate::header::without_port;
use crate::identity::Agent;
use crate::policy::Policy;
use bare::BareElements;
use evaluation::{Evaluation, FormRules, RouteRuling};
use open::OpenRequests;
use read_rules::ReadRules;
use request::is_read;

/// One site's policy and routes, ready to judge requests.
#[derive(Debug)]
pub struct Gate {
    policy: Arc<Policy>,
    hosts: Hosts,
    interest: Interest,
    open: OpenRequests,
    resources: Resources,
    routes: Routes,
    /// One for each route.
    rulings: Vec<RouteRuling>,
    bare: BareElements,
    read_rules: ReadRules,
    forms: FormRules,
    guard: Option<Arc<Guard>>,
    /// No page passes through.
    is_blind: bool,
}

impl Gate {
    /// Works out in advance whatever does not depend on the request.
    pub fn new(policy: Arc<Policy>, settings: &Settings, resources: Resources) -> Self {
        let hosts = Hosts::new(&settings.hosts);
        let routes = Routes::new(&settings.routes, &settings.presets);
        let bare = BareElements::new(policy.clone());
        let mut interest = Interest::of(&policy).on_hosts(&settings.hosts);
        interest.forms |= settings.unknown_writes == UnknownWrites::Refuse;
        let interest = if settings.blind { Interest::default() } else { interest };
        let has_guard = !(settings.blind || settings.unguarded);
        Self {
            open: OpenRequests::new(&policy, &settings.open, &hosts),
            rulings: routes.iter().map(|(route, _)| RouteRuling::new(route, &policy, settings)).collect(),
            read_rules: ReadRules::new(&policy),
            forms: FormRules::new(&policy, &bare, settings),
            guard: has_guard.then(|| Guard::new(&policy, &settings.base_path)).flatten().map(Arc::new),
            is_blind: settings.blind,
            policy,
            hosts,
            interest,
            resources,
            routes,
            bare,
        }
    }

    /// The policy that it enforces.
    pub fn policy(&self) -> &Arc<Policy> {
        &self.policy
    }

    /// The script that agents' pages load, if they load one.
    pub fn guard(&self) -> Option<&Arc<Guard>> {
        self.guard.as_ref()
    }

    pub(crate) fn resources(&self) -> &Resources {
        &self.resources
    }

    /// What must be learned from the site's pages for this gate to work.
    pub fn interest(&self) -> &Interest {
        &self.interest
    }

    /// Whether the verdict can depend on a body. If so and there is one, hold it until it ends or exceeds
    /// [`MAX_HELD_BODY`], and judge the request with it.
    pub(crate) fn needs_body(&self, request: &Request<'_>) -> bool {
        request.may_have_body() && (self.needs_fields(request) || self.tells_query_from_write(request))
    }

    fn needs_fields(&self, request: &Request<'_>) -> bool {
        let target = request.target();
        // Only its fields show that a read is a form at all.
        let reads_fields = self.forms.depend_on_body
            || self.interest.forms && is_read(&request.head.method)
            || self.interest.postbacks() && !self.interest.forms && request.is_urlencoded();
        self.routes.depend_on_body(&target)
            || PageOfData::named_by(target.as_sent())
                .is_some_and(|page| self.routes.depend_on_body(&Target::new(&page)))
            || self.resources_at(request, &target).any(|resource| resource.needs_confirmation)
            || reads_fields && !self.open.spares_body(request, &target)
            || self.claim_needs_fields(request) && !self.open.has(&target)
    }

    /// A body that is held only in case it is a GraphQL query need not be readable.
    fn fields_of(&self, request: &Request<'_>) -> Result<Vec<Field>, BodyError> {
        match request.body.fields(&request.head.headers) {
            Err(_) if request.may_be_graphql() && !self.needs_fields(request) => Ok(Vec::new()),
            fields => fields,
        }
    }

    /// Says whether the request may go to the origin, and on what conditions.
    pub fn judge(
        &self,
        request: &Request<'_>,
        agent: &Agent,
        learned: &Learned,
        now: Timestamp,
    ) -> Result<Pass, Refusal> {
        Evaluation::run(self, request, self.fields_of(request).as_deref(), agent, learned, now, None)
            .map(|pass| pass.defer_charges_if_for_asset(request))
    }

    /// Judges as [`Self::judge`] does, and also gives every decision that went into the verdict.
    pub fn explain(
        &self,
        request: &Request<'_>,
        agent: &Agent,
        learned: &Learned,
        now: Timestamp,
    ) -> (Result<Pass, Refusal>, Vec<VerdictStep>) {
        let (fields, mut steps) = (self.fields_of(request), Vec::new());
        (Evaluation::run(self, request, fields.as_deref(), agent, learned, now, Some(&mut steps)), steps)
    }

    /// What `agenticweb.md` says about the request's URL.
    pub(crate) fn resource(&self, request: &Request<'_>) -> Option<&Resource> {
        (!self.resources.is_empty()).then(|| self.resources_at(request, &request.target()).next())?
    }

    fn resources_at(&self, request: &Request<'_>, target: &Target<'_>) -> impl Iterator<Item = &Resource> {
        let paths = target.normal_paths().filter(|_| !self.resources.is_empty());
        paths.filter_map(|path| {
            self.resources.at(without_port(request.host), path, target.query.unwrap_or_default())
        })
    }
}
