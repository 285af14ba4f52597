//! The counts that a report is made of. It serialises as the JSON report.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use serde::Serialize;

use super::line::Line;
use super::replay::{Cause, Grounds, Verdict};
use crate::gate::Reason;
use crate::identity::{Agent, Category, subscriber_network};

#[derive(Default, Serialize)]
pub struct Summary {
    /// Readable lines, whoever sent them.
    pub requests: u64,
    pub bytes: u64,
    pub agent_requests: u64,
    pub agent_bytes: u64,
    /// The times of the earliest and the latest agent request.
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
    /// `None` when there was no policy to judge by.
    pub refused: Option<u64>,
    pub unjudged: u64,
    pub unreadable_lines: u64,
    /// As `file:line`.
    pub first_unreadable: Option<String>,
    /// The busiest first.
    pub agents: Vec<AgentCounts>,
    pub refusals: Vec<RefusalCounts>,
    #[serde(skip)]
    places: Places,
}

impl Summary {
    pub(super) fn new(judged: bool) -> Self {
        Self { refused: judged.then_some(0), ..Self::default() }
    }

    pub(super) fn count_unreadable(&mut self, file: &str, line: u64) {
        self.unreadable_lines += 1;
        self.first_unreadable.get_or_insert_with(|| format!("{file}:{line}"));
    }

    pub(super) fn count_other(&mut self, bytes: u64) {
        self.requests += 1;
        self.bytes = self.bytes.saturating_add(bytes);
    }

    pub(super) fn count_agent(
        &mut self,
        line: &Line,
        agent: &Agent,
        time: Timestamp,
        verdict: Option<Verdict>,
    ) {
        self.count_other(line.bytes_sent);
        self.agent_requests += 1;
        self.agent_bytes = self.agent_bytes.saturating_add(line.bytes_sent);
        self.from = Some(self.from.map_or(time, |from| from.min(time)));
        self.to = self.to.max(Some(time));

        let place = *self.places.agents.entry(agent.name.clone()).or_insert_with(|| {
            self.agents.push(AgentCounts::new(agent, self.refused.is_some()));
            self.agents.len() - 1
        });
        let counts = &mut self.agents[place];
        counts.requests += 1;
        counts.bytes = counts.bytes.saturating_add(line.bytes_sent);
        *counts.trust.entry(agent.trust.name()).or_default() += 1;
        if let Some(address) = agent.address.filter(|_| self.places.addresses.len() < MAX_ADDRESSES) {
            counts.addresses += u64::from(self.places.addresses.insert((place, subscriber_network(address))));
        }

        match verdict {
            Some(Verdict::Refused(grounds)) => {
                *counts.refused.get_or_insert_default() += 1;
                *self.refused.get_or_insert_default() += 1;
                self.count_refusal(line, &grounds);
            }
            Some(Verdict::Unjudged) => self.unjudged += 1,
            Some(Verdict::Allowed) | None => {}
        }
    }

    fn count_refusal(&mut self, line: &Line, grounds: &Grounds) {
        let key = (std::ptr::from_ref(grounds.policy).addr(), grounds.reason, grounds.cause);
        let place = *self.places.refusals.entry(key).or_insert_with(|| {
            self.refusals.push(RefusalCounts::new(line, grounds));
            self.refusals.len() - 1
        });
        self.refusals[place].requests += 1;
    }

    pub(super) fn rank(&mut self) {
        self.agents.sort_by_key(|agent| Reverse(agent.requests));
        self.refusals.sort_by_key(|refusal| Reverse(refusal.requests));
    }
}

#[derive(Serialize)]
pub struct AgentCounts {
    pub name: Arc<str>,
    pub category: Category,
    pub requests: u64,
    pub bytes: u64,
    /// An IPv6 /64 counts as one.
    pub addresses: u64,
    /// Requests by trust.
    pub trust: BTreeMap<&'static str, u64>,
    pub refused: Option<u64>,
}

impl AgentCounts {
    fn new(agent: &Agent, judged: bool) -> Self {
        let (name, category, refused) = (agent.name.clone(), agent.category, judged.then_some(0));
        Self { name, category, requests: 0, bytes: 0, addresses: 0, trust: BTreeMap::new(), refused }
    }
}

#[derive(Serialize)]
pub struct RefusalCounts {
    pub site: String,
    pub policy: String,
    pub reason: &'static str,
    pub rule: String,
    pub requests: u64,
    /// The first such request, without its query, which may hold a secret.
    pub example: String,
}

impl RefusalCounts {
    fn new(line: &Line, grounds: &Grounds) -> Self {
        let (method, target) = line.request().unwrap_or_default();
        let path = target.split(|&byte| byte == b'?').next().unwrap_or_default();
        let policy = &grounds.policy.policy;
        Self {
            site: grounds.site.to_owned(),
            policy: grounds.policy.name.clone(),
            reason: grounds.reason.name(),
            rule: match grounds.cause {
                Cause::Rule(rule) => policy[rule].to_string(),
                Cause::NoRule if policy.strict() && grounds.reason == Reason::Denied => "strict".to_owned(),
                Cause::NoRule => "site settings".to_owned(),
                Cause::Treatment => "treatment".to_owned(),
                Cause::Ceiling => "ceiling".to_owned(),
            },
            requests: 0,
            example: format!("{} {}", method.escape_ascii(), path.escape_ascii()),
        }
    }
}

/// Where each agent and each kind of refusal stands in the summary while it is being counted.
#[derive(Default)]
struct Places {
    agents: HashMap<Arc<str>, usize>,
    /// A policy is told from its namesakes by its address.
    refusals: HashMap<(usize, Reason, Cause), usize>,
    addresses: HashSet<(usize, IpAddr)>,
}

/// Past this many, further addresses are not counted.
const MAX_ADDRESSES: usize = 1_500_000;
