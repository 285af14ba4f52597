//! A period's requests, summed up for the figures and tables.

use std::cmp::Reverse;
use std::hash::Hash;

use foldhash::HashMap;
use serde::Serialize;

use crate::config::Mode;
use crate::gate::Reason;
use crate::identity::{Category, Trust};
use crate::pipeline::Site;
use crate::policy::Verb;
use crate::telemetry::{Interval, Series};

#[derive(Serialize)]
pub(super) struct Traffic {
    people: u64,
    all_agents: Requests,
    agents: Vec<AgentRow>,
    verdicts: Vec<(&'static str, u64)>,
    would_refuse: Vec<ShadowRow>,
}

impl Traffic {
    /// Only the refusals of the site's present mode count as such.
    pub(super) fn of(history: &[Interval], site: &Site) -> Self {
        let shadow = site.config.mode == Mode::Shadow;
        let mut all_agents = Requests::default();
        let mut by_agent = HashMap::<_, Requests>::default();
        for (series, count) in counts(history) {
            all_agents.add(series, count, shadow);
            by_agent.entry((&*series.agent, series.outcome.category)).or_default().add(series, count, shadow);
        }
        let rows = by_agent.into_iter().map(|((name, category), requests)| AgentRow {
            name: name.to_owned(),
            category,
            requests,
        });
        let mut agents: Vec<_> = rows.collect();
        agents.sort_by(|a, b| (b.requests.total, &a.name).cmp(&(a.requests.total, &b.name)));

        let would_refuse = ranked(history, |Series { agent, outcome }| {
            let reason = outcome.refusal.filter(|_| outcome.shadow).map(Reason::name)?;
            Some((&**agent, outcome.verb, reason, outcome.rule))
        });
        let would_refuse = would_refuse.into_iter().map(|((agent, verb, reason, rule), count)| ShadowRow {
            agent: agent.to_owned(),
            verb,
            reason,
            rule: rule.map(|id| describe_rule(site, id)),
            count,
        });
        Self {
            people: history.iter().map(|interval| interval.people).sum(),
            all_agents,
            agents,
            verdicts: ranked(history, |series| Some(verdict(series, shadow))),
            would_refuse: would_refuse.collect(),
        }
    }
}

/// What shadow mode only noted was allowed, to a site that now enforces.
pub(super) fn verdict(series: &Series, shadow: bool) -> &'static str {
    if series.outcome.shadow && !shadow { "allowed" } else { series.outcome.decision() }
}

fn describe_rule(site: &Site, id: u64) -> String {
    let found = site.policies().find_map(|active| {
        let mut rules = active.compiled.policy.rules();
        rules.find(|(rule, _)| active.recorder.hits(*rule).is_some_and(|hits| hits.id() == id))
    });
    found
        .map_or("a rule that has been removed".to_owned(), |(id, rule)| format!("{}. {rule}", id.index() + 1))
}

/// The requests under each key, most first.
pub(super) fn ranked<'a, K: Hash + Ord + Copy>(
    history: &'a [Interval],
    key: impl Fn(&'a Series) -> Option<K>,
) -> Vec<(K, u64)> {
    let mut sums = HashMap::<K, u64>::default();
    for (key, count) in counts(history).filter_map(|(series, count)| Some((key(series)?, count))) {
        *sums.entry(key).or_default() += count;
    }
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by_key(|&(key, count)| (Reverse(count), key));
    sums
}

fn counts(history: &[Interval]) -> impl Iterator<Item = (&Series, u64)> {
    history.iter().flat_map(|interval| &interval.agents).map(|(series, &count)| (series, count))
}

#[derive(Default, Serialize)]
struct Requests {
    total: u64,
    refused: u64,
    verified: u64,
    claimed: u64,
    impostor: u64,
}

impl Requests {
    fn add(&mut self, series: &Series, count: u64, shadow: bool) {
        self.total += count;
        if series.outcome.refusal.is_some() && series.outcome.shadow == shadow {
            self.refused += count;
        }
        *match series.outcome.trust {
            Trust::Verified => &mut self.verified,
            Trust::Claimed => &mut self.claimed,
            Trust::Impostor => &mut self.impostor,
        } += count;
    }
}

#[derive(Serialize)]
struct AgentRow {
    name: String,
    category: Category,
    requests: Requests,
}

#[derive(Serialize)]
struct ShadowRow {
    agent: String,
    verb: Option<Verb>,
    reason: &'static str,
    rule: Option<String>,
    count: u64,
}
