//! A site's traffic over the last day, made by sampling its counters.

use std::collections::VecDeque;

use foldhash::HashMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Series;

#[derive(Default)]
pub(super) struct History {
    people_so_far: u64,
    agents_so_far: HashMap<Series, u64>,
    /// For each period, the intervals that were sampled, oldest first.
    periods: [VecDeque<Interval>; Period::EVERY.len()],
}

impl History {
    /// Credits to `now` whatever the running totals have gained.
    pub(super) fn sample(&mut self, people: u64, agents: Vec<(Series, u64)>, now: Timestamp) {
        let new_people = people.saturating_sub(std::mem::replace(&mut self.people_so_far, people));
        let gain = |(series, total): (Series, u64)| {
            let before = self.agents_so_far.insert(series.clone(), total).unwrap_or_default();
            (total > before).then(|| (series, total - before))
        };
        let new_agents: Vec<_> = agents.into_iter().filter_map(gain).collect();

        for (period, intervals) in Period::EVERY.into_iter().zip(&mut self.periods) {
            let start = period.interval_start(now);
            // A clock that was set back adds to the newest interval.
            if intervals.back().is_none_or(|newest| newest.start < start) {
                intervals.push_back(Interval { start, ..Interval::default() });
            }
            if intervals.len() > Period::INTERVALS {
                intervals.pop_front();
            }
            if let Some(newest) = intervals.back_mut() {
                newest.people += new_people;
                for (series, count) in &new_agents {
                    *newest.agents.entry(series.clone()).or_default() += count;
                }
            }
        }
    }

    pub(super) fn during(&self, period: Period, now: Timestamp) -> Vec<Interval> {
        let newest = period.interval_start(now);
        let starts = (0..Period::INTERVALS as i64).rev().map(|age| newest - age * period.interval_seconds());
        let kept = |start| self.periods[period as usize].iter().find(|interval| interval.start == start);
        starts
            .map(|start| kept(start).cloned().unwrap_or(Interval { start, ..Interval::default() }))
            .collect()
    }
}

/// The requests of one sixtieth of a period.
#[derive(Debug, Clone, Default)]
pub struct Interval {
    /// Seconds since the Unix epoch.
    pub start: i64,
    pub people: u64,
    pub agents: HashMap<Series, u64>,
}

/// How far back to look.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Period {
    #[default]
    #[serde(rename = "10m")]
    TenMinutes,
    #[serde(rename = "1h")]
    Hour,
    #[serde(rename = "24h")]
    Day,
}

impl Period {
    pub const EVERY: [Self; 3] = [Self::TenMinutes, Self::Hour, Self::Day];
    const INTERVALS: usize = 60;

    pub fn interval_seconds(self) -> i64 {
        match self {
            Self::TenMinutes => 10,
            Self::Hour => 60,
            Self::Day => 24 * 60,
        }
    }

    fn interval_start(self, now: Timestamp) -> i64 {
        now.as_second() - now.as_second().rem_euclid(self.interval_seconds())
    }
}
