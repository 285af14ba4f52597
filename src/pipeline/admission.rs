//! What becomes of a request. `serve`, forward-auth, `explain`, `report` and the preview all ask here.

use http::Method;
use http::request::Parts;
use jiff::Timestamp;

use super::OwnEndpoint;
use super::challenge::needs_pass;
use crate::action::Learned;
use crate::config::SiteConfig;
use crate::gate::{Body, Pass, Reason, Refusal, Request};
use crate::header::path_and_query;
use crate::identity::{Agent, Handling, Trust, Visitor};
use crate::policy::Verb;

#[derive(Debug, Clone, PartialEq)]
pub enum Admission {
    /// It goes to the origin, and the policy has no say in what comes back.
    Relay,
    Answer(OwnEndpoint),
    /// The same as `Relay`, for a visitor whose pass has pages left.
    Challenge,
    Refuse(Refusal),
    /// It goes to the origin once the pass's budgets and approval are spent.
    Charge(Pass),
}

impl Admission {
    /// The verdict for whoever has no approval to spend.
    pub fn unless_approved(self) -> Self {
        match &self {
            Self::Charge(pass) => pass.awaits_approval().map_or(self, Self::Refuse),
            _ => self,
        }
    }
}

pub fn admit(
    site: &SiteConfig,
    visitor: &Visitor,
    request: &Request<'_>,
    learned: &Learned,
    now: Timestamp,
) -> Admission {
    let handling = site.treatment(visitor, request.head.uri.path()).handling;
    match (OwnEndpoint::at(site, site.policy(handling), request.head), visitor.agent()) {
        (Some(OwnEndpoint::Concierge(_)), Some(agent)) if handling == Handling::Refuse => {
            Admission::Refuse(site_is_closed(agent, &request.head.method))
        }
        (Some(endpoint), _) => Admission::Answer(endpoint),
        (None, None) if needs_pass(site, visitor, request.head, || false) => Admission::Challenge,
        (None, _) => admit_to_origin(site, visitor, request, learned, now),
    }
}

/// For a request that doorward cannot answer itself, since another proxy will forward it.
pub(super) fn admit_to_origin(
    site: &SiteConfig,
    visitor: &Visitor,
    request: &Request<'_>,
    learned: &Learned,
    now: Timestamp,
) -> Admission {
    let Some(agent) = visitor.agent() else { return Admission::Relay };
    match site.treatment(visitor, request.head.uri.path()).handling {
        Handling::Exempt | Handling::Challenge => Admission::Relay,
        // To a crawler, a refused robots.txt means that everything is allowed.
        Handling::Refuse if asks_for_robots_txt(request.head) => Admission::Charge(Pass::default()),
        Handling::Refuse => Admission::Refuse(site_is_closed(agent, &request.head.method)),
        handling @ (Handling::Govern | Handling::Policy(_)) => {
            let verdict = site.policy(handling).gate.judge(request, agent, learned, now);
            match verdict {
                Ok(pass)
                    if site.enforce_robots
                        && !pass.ungoverned
                        && ignores_robots(site, agent, request.head) =>
                {
                    let verb = pass.verb.unwrap_or(Verb::ReadContent);
                    Admission::Refuse(Refusal::new(Reason::Denied, verb, None).detail(CLOSED_BY_ROBOTS))
                }
                verdict => verdict.map_or_else(Admission::Refuse, Admission::Charge),
            }
        }
    }
}

/// Whether [`admit`] is to be shown the request's body.
pub fn needs_body(site: &SiteConfig, visitor: &Visitor, head: &Parts, host: &str) -> bool {
    let handling = site.treatment(visitor, head.uri.path()).handling;
    let policy = site.policy(handling);
    matches!(handling, Handling::Govern | Handling::Policy(_))
        && policy.gate.needs_body(&Request { head, host, body: Body::Absent })
        && OwnEndpoint::at(site, policy, head).is_none()
}

/// Whether the site's `robots.txt`, if it is known, closes the request's URL to the agent.
pub(super) fn ignores_robots(site: &SiteConfig, agent: &Agent, head: &Parts) -> bool {
    site.origin_robots
        .load()
        .as_ref()
        .is_some_and(|robots| robots.closes(site.aliases.names_of(&agent.name), path_and_query(&head.uri)))
}

pub(super) fn asks_for_robots_txt(head: &Parts) -> bool {
    head.uri.path() == "/robots.txt"
        && head.uri.query().is_none()
        && matches!(head.method, Method::GET | Method::HEAD)
}

fn site_is_closed(agent: &Agent, method: &Method) -> Refusal {
    let verb = if method.is_safe() { Verb::ReadContent } else { Verb::SubmitForm };
    match agent.trust {
        Trust::Impostor => Refusal::new(Reason::Impostor, verb, None),
        _ => Refusal::new(Reason::Denied, verb, None).detail("This site is closed to this agent."),
    }
}

pub const CLOSED_BY_ROBOTS: &str = "The site's robots.txt closes this URL to this agent.";
