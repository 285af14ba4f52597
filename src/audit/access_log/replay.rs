//! Judges logged requests as the proxy would have, on the log's own clock.
//!
//! A log holds no pages, bodies or durations, so nothing is learned and `burst` is not replayed.

use foldhash::HashMap;
use governor::clock::FakeRelativeClock;
use governor::middleware::NoOpMiddleware;
use governor::nanos::Nanos;
use governor::state::{InMemoryState, NotKeyed};
use http::header::REFERER;
use http::request::Parts;
use jiff::{SignedDuration, Timestamp};
use smallvec::SmallVec;

use super::entry::{LogEntry, LogField};
use crate::action::Learned;
use crate::config::{CompiledPolicy, Config, SiteConfig};
use crate::gate::{self, Body, Reason};
use crate::identity::{Agent, Ceiling, Handling, Trust, Visitor};
use crate::limit::{Budget, Ledger, smooth_rate};
use crate::pipeline::{Admission, CLOSED_BY_ROBOTS, admit};
use crate::policy::RuleId;

pub struct Replay<'a> {
    config: &'a Config,
    /// By site, policy and rule.
    budgets: Vec<Vec<Vec<Option<Budget>>>>,
    nothing_learned: Learned,
    limits: ReplayedLimits<'a>,
}

impl<'a> Replay<'a> {
    pub fn new(config: &'a Config) -> Self {
        let budgets = config.sites.iter().map(|site| {
            let of = |compiled: &CompiledPolicy| {
                compiled.policy.rules().map(|(id, rule)| Budget::of(&site.name, id, rule)).collect()
            };
            site.policies.iter().map(of).collect()
        });
        Self {
            config,
            budgets: budgets.collect(),
            nothing_learned: Learned::default(),
            limits: ReplayedLimits::default(),
        }
    }

    pub fn judge(&mut self, entry: &LogEntry<'_>, visitor: &Visitor, time: Timestamp) -> Replayed<'a> {
        let referer = entry.bytes(LogField::Referer).and_then(|referer| http::Uri::try_from(referer).ok());
        let Some((site_number, host)) = self.site_of(entry, referer.as_ref()) else {
            return Replayed::Unjudged;
        };
        let Some(head) = head_of(entry) else { return Replayed::Unjudged };
        let site = &self.config.sites[site_number];
        let visitor = site.enlist(visitor.clone(), head.uri.path());
        let Some(agent) = visitor.agent() else { return Replayed::Allowed };
        let treatment = site.treatment(&visitor, head.uri.path());
        let policy = site.policy(treatment.handling);
        let refuse =
            |reason, cause| Replayed::Refused(ReplayedRefusal { site: &site.name, policy, reason, cause });

        let request = gate::Request { head: &head, host, body: Body::Absent };
        let mut due = SmallVec::<[Budget; 2]>::new();
        match admit(site, &visitor, &request, &self.nothing_learned, time).unless_approved() {
            Admission::Refuse(refusal) if treatment.handling == Handling::Refuse => {
                return refuse(refusal.reason, RefusalCause::Treatment);
            }
            Admission::Refuse(refusal) if refusal.detail.as_deref() == Some(CLOSED_BY_ROBOTS) => {
                return refuse(refusal.reason, RefusalCause::Robots);
            }
            Admission::Refuse(refusal) => {
                return refuse(refusal.reason, refusal.rule.map_or(RefusalCause::NoRule, RefusalCause::Rule));
            }
            // Agents whose address the log lacks would all share one budget.
            Admission::Charge(_) if agent.address.is_none() && agent.trust != Trust::Verified => {}
            Admission::Charge(pass) => {
                let budgets = &self.budgets[site_number][SiteConfig::policy_number(treatment.handling)];
                due.extend(pass.charges.iter().filter_map(|rule| budgets[rule.index()]));
                due.sort_by_key(|budget| budget.key);
                due.dedup_by_key(|budget| budget.key);
            }
            Admission::Relay | Admission::Challenge | Admission::Answer(_) => {}
        }
        match self.limits.spend(agent, &due, treatment.ceiling, time) {
            Ok(()) => Replayed::Allowed,
            Err(cause) => refuse(Reason::RateLimited, cause),
        }
    }

    /// Most logs name no host. They are taken for the first site's, and any `Referer` for that site's
    /// own unless it has `hosts`.
    fn site_of<'h>(&self, entry: &'h LogEntry<'_>, referer: Option<&'h http::Uri>) -> Option<(usize, &'h str)>
    where
        'a: 'h,
    {
        if let Some(host) = entry.host() {
            return Some((self.config.site_number(host)?, host));
        }
        let configured = self.config.sites.first()?.hosts.first().map(String::as_str);
        Some((
            0,
            configured.or(referer.and_then(|uri| Some(uri.authority()?.as_str()))).unwrap_or("localhost"),
        ))
    }
}

fn head_of(entry: &LogEntry<'_>) -> Option<Parts> {
    let (method, target) = entry.request()?;
    let (mut head, ()) = http::Request::builder().method(method).uri(&*target).body(()).ok()?.into_parts();
    if let Some(referer) = entry.bytes(LogField::Referer).and_then(|referer| referer.try_into().ok()) {
        head.headers.insert(REFERER, referer);
    }
    Some(head)
}

pub enum Replayed<'a> {
    Allowed,
    Refused(ReplayedRefusal<'a>),
    /// The request was malformed, or for a host that no site has.
    Unjudged,
}

pub struct ReplayedRefusal<'a> {
    pub site: &'a str,
    pub policy: &'a CompiledPolicy,
    pub reason: Reason,
    pub cause: RefusalCause,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum RefusalCause {
    Rule(RuleId),
    /// `strict`, or the site's settings.
    NoRule,
    Treatment,
    Robots,
    Ceiling,
}

#[derive(Default)]
struct ReplayedLimits<'a> {
    ledger: Ledger,
    buckets: HashMap<&'a Ceiling, CeilingLimiter>,
    bucket_clock: FakeRelativeClock,
    latest: Option<Timestamp>,
}

impl<'a> ReplayedLimits<'a> {
    fn spend(
        &mut self,
        agent: &Agent,
        due: &[Budget],
        ceiling: Option<&'a Ceiling>,
        time: Timestamp,
    ) -> Result<(), RefusalCause> {
        let now = self.advance(time);
        let (receipt, _) =
            self.ledger.admit(agent, due, now).map_err(|exceeded| RefusalCause::Rule(exceeded.rule))?;
        let is_over = ceiling.is_some_and(|ceiling| {
            let fresh =
                || CeilingLimiter::direct_with_clock(smooth_rate(ceiling.limit), self.bucket_clock.clone());
            self.buckets.entry(ceiling).or_insert_with(fresh).check().is_err()
        });
        if is_over {
            self.ledger.refund(receipt);
            return Err(RefusalCause::Ceiling);
        }
        self.ledger.release(receipt);
        Ok(())
    }

    /// Servers log a little out of order, which the clock ignores. A long step back is the start of
    /// an older file, which the limits of a newer one must not reach into.
    fn advance(&mut self, time: Timestamp) -> Timestamp {
        let latest = self.latest.unwrap_or(time);
        let step = time.duration_since(latest);
        let now = if step.is_negative() && step > -MAX_DISORDER {
            latest
        } else if step.is_negative() || step > MAX_STEP {
            *self = Self::default();
            time
        } else {
            self.bucket_clock.advance(step.unsigned_abs());
            time
        };
        *self.latest.insert(now)
    }
}

type CeilingLimiter =
    governor::RateLimiter<NotKeyed, InMemoryState, FakeRelativeClock, NoOpMiddleware<Nanos>>;

const MAX_DISORDER: SignedDuration = SignedDuration::from_hours(1);
/// governor's clock holds 584 years, and a damaged date could overflow it.
const MAX_STEP: SignedDuration = SignedDuration::from_hours(366 * 24);
