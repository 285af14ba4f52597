//! The counts that a report is made of. It serialises as the JSON report.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use serde::Serialize;

use super::entry::{LogEntry, LogField};
use super::replay::{RefusalCause, Replayed, ReplayedRefusal};
use crate::gate::Reason;
use crate::identity::{Agent, Category, Signal, subscriber_network};
use crate::telemetry::{Cost, PageReads, Served, TopPages};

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
    /// Of the agents' requests. `None` when there was no policy to judge by.
    pub refused: Option<u64>,
    /// `None` when there was no `robots.txt` to judge by.
    pub against_robots: Option<u64>,
    pub unjudged: u64,
    pub unreadable_lines: u64,
    /// As `file:line`.
    pub first_unreadable: Option<String>,
    /// The busiest first.
    pub agents: Vec<AgentCounts>,
    pub undeclared: Vec<UndeclaredCounts>,
    /// Those that agents read most.
    pub pages: Vec<PageReads>,
    pub refusals: Vec<RefusalCounts>,
    /// By reason, what doorward's own log says that it refused, or would have in shadow mode.
    pub logged_refusals: BTreeMap<String, u64>,
    #[serde(flatten)]
    pub gaps: Caveats,
    #[serde(skip)]
    tables: SummaryIndex,
}

impl Summary {
    pub(super) fn new(judged: bool, has_robots: bool) -> Self {
        Self { refused: judged.then_some(0), against_robots: has_robots.then_some(0), ..Self::default() }
    }

    pub(super) fn count_unreadable(&mut self, file: &str, line: u64) {
        self.unreadable_lines += 1;
        self.first_unreadable.get_or_insert_with(|| format!("{file}:{line}"));
    }

    pub(super) fn count_request(&mut self, entry: &LogEntry<'_>, bytes: u64) {
        self.requests += 1;
        self.bytes = self.bytes.saturating_add(bytes);
        if let Some(reason) = entry.text(LogField::Verdict).filter(|verdict| *verdict != "allowed")
            && (self.logged_refusals.len() < MAX_NAMES || self.logged_refusals.contains_key(reason))
        {
            *self.logged_refusals.entry(reason.to_owned()).or_default() += 1;
        }
    }

    pub(super) fn count_agent(
        &mut self,
        entry: &LogEntry<'_>,
        agent: &Agent,
        served: &Served<'_>,
        time: Timestamp,
        verdict: Option<Replayed>,
    ) {
        self.agent_requests += 1;
        self.agent_bytes = self.agent_bytes.saturating_add(served.bytes);
        self.against_robots.iter_mut().for_each(|count| *count += u64::from(served.against_robots));
        self.tables.pages.add(served);
        self.from = Some(self.from.map_or(time, |from| from.min(time)));
        self.to = self.to.max(Some(time));

        // A log of doorward's own brings the names, so there could be any number.
        let has_row = self.agents.len() < MAX_NAMES || self.tables.agents.contains_key(&agent.name);
        let name = if has_row { agent.name.clone() } else { "others".into() };
        let place = *self.tables.agents.entry(name).or_insert_with_key(|name| {
            self.agents.push(AgentCounts::new(name.clone(), agent.category, self.refused.is_some()));
            self.agents.len() - 1
        });
        let counts = &mut self.agents[place];
        counts.cost.add(served);
        *counts.trust.entry(agent.trust.name()).or_default() += 1;
        if let Some(address) = agent.address.filter(|_| self.tables.addresses.len() < MAX_ADDRESSES) {
            counts.addresses += u64::from(self.tables.addresses.insert((place, subscriber_network(address))));
        }

        match verdict {
            Some(Replayed::Refused(grounds)) => {
                *counts.refused.get_or_insert_default() += 1;
                *self.refused.get_or_insert_default() += 1;
                self.count_refusal(entry, &grounds);
            }
            Some(Replayed::Unjudged) => self.unjudged += 1,
            Some(Replayed::Allowed) | None => {}
        }
    }

    pub(super) fn count_undeclared(
        &mut self,
        entry: &LogEntry<'_>,
        signal: Signal,
        bytes: u64,
        verdict: Option<Replayed>,
    ) {
        let place = self.undeclared.iter().position(|row| row.signal == signal.name()).unwrap_or_else(|| {
            self.undeclared.push(UndeclaredCounts::new(entry, signal, self.refused.is_some()));
            self.undeclared.len() - 1
        });
        let counts = &mut self.undeclared[place];
        counts.requests += 1;
        counts.bytes = counts.bytes.saturating_add(bytes);
        if let Some(Replayed::Refused(_)) = verdict {
            *counts.refused.get_or_insert_default() += 1;
        }
    }

    fn count_refusal(&mut self, entry: &LogEntry<'_>, grounds: &ReplayedRefusal) {
        let key = (std::ptr::from_ref(grounds.policy).addr(), grounds.reason, grounds.cause);
        let place = *self.tables.refusals.entry(key).or_insert_with(|| {
            self.refusals.push(RefusalCounts::new(entry, grounds));
            self.refusals.len() - 1
        });
        self.refusals[place].requests += 1;
    }

    pub(super) fn finish(mut self, gaps: Caveats) -> Self {
        self.agents.sort_by_key(|agent| Reverse(agent.cost.requests));
        self.undeclared.sort_by_key(|row| Reverse(row.requests));
        self.refusals.sort_by_key(|refusal| Reverse(refusal.requests));
        Self { pages: self.tables.pages.top(LISTED_PAGES), gaps, ..self }
    }
}

/// What the logs could not tell.
#[derive(Default, Serialize)]
pub struct Caveats {
    pub has_bytes: bool,
    pub has_origin_time: bool,
    /// In sentences.
    pub caveats: Vec<String>,
}

/// The automation that one signal gave away.
#[derive(Serialize)]
pub struct UndeclaredCounts {
    pub category: Category,
    pub signal: &'static str,
    /// The signal in words.
    pub evidence: &'static str,
    pub requests: u64,
    pub bytes: u64,
    pub refused: Option<u64>,
    /// The first such `User-Agent`.
    pub example: String,
}

impl UndeclaredCounts {
    fn new(entry: &LogEntry<'_>, signal: Signal, judged: bool) -> Self {
        let example =
            String::from_utf8_lossy(entry.bytes(LogField::UserAgent).unwrap_or_default()).into_owned();
        let (category, refused) = (signal.category(), judged.then_some(0));
        Self {
            category,
            signal: signal.name(),
            evidence: signal.evidence(),
            requests: 0,
            bytes: 0,
            refused,
            example,
        }
    }
}

#[derive(Serialize)]
pub struct AgentCounts {
    pub name: Arc<str>,
    pub category: Category,
    #[serde(flatten)]
    pub cost: Cost,
    /// An IPv6 /64 counts as one.
    pub addresses: u64,
    /// Requests by trust.
    pub trust: BTreeMap<&'static str, u64>,
    pub refused: Option<u64>,
}

impl AgentCounts {
    fn new(name: Arc<str>, category: Category, judged: bool) -> Self {
        let (cost, refused) = (Cost::default(), judged.then_some(0));
        Self { name, category, cost, addresses: 0, trust: BTreeMap::new(), refused }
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
    fn new(entry: &LogEntry<'_>, grounds: &ReplayedRefusal) -> Self {
        let (method, target) = entry.request().unwrap_or_default();
        let path = target.split(|&byte| byte == b'?').next().unwrap_or_default();
        let policy = &grounds.policy.policy;
        Self {
            site: grounds.site.to_owned(),
            policy: grounds.policy.name.clone(),
            reason: grounds.reason.name(),
            rule: match grounds.cause {
                RefusalCause::Rule(rule) => policy[rule].to_string(),
                RefusalCause::NoRule if policy.strict() && grounds.reason == Reason::Denied => {
                    "strict".to_owned()
                }
                RefusalCause::NoRule => "site settings".to_owned(),
                RefusalCause::Treatment => "treatment".to_owned(),
                RefusalCause::Robots => "robots.txt".to_owned(),
                RefusalCause::Ceiling => "ceiling".to_owned(),
            },
            requests: 0,
            example: format!("{} {}", method.escape_ascii(), path.escape_ascii()),
        }
    }
}

/// Where each agent and each kind of refusal stands in the summary while it is being counted.
#[derive(Default)]
struct SummaryIndex {
    agents: HashMap<Arc<str>, usize>,
    /// A policy is told from its namesakes by its address.
    refusals: HashMap<(usize, Reason, RefusalCause), usize>,
    addresses: HashSet<(usize, IpAddr)>,
    pages: TopPages<COUNTED_PAGES>,
}

/// Past this many, further addresses are not counted.
const MAX_ADDRESSES: usize = 1_500_000;
const MAX_NAMES: usize = 5_000;
const COUNTED_PAGES: usize = 200_000;
const LISTED_PAGES: usize = 100;
