//! One entry of `resource_rules`.

use std::fmt;
use std::num::NonZeroU64;
use std::ops::Range;
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Selector, Verb};

/// One verb, allowed or denied on the elements that a selector matches.
#[derive(Debug, Clone)]
pub struct Rule {
    pub(crate) verb: Verb,
    pub(crate) selector: Selector,
    pub(crate) allowed: bool,
    pub(crate) modifiers: Modifiers,
    /// Where the rule stands in its file.
    pub span: Range<usize>,
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let effect = if self.allowed { "allow" } else { "deny" };
        write!(f, "{effect} {} {}", self.verb, self.selector.text())
    }
}

/// A rule's position in its policy. Meaningless with any other policy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RuleId(u32);

impl RuleId {
    pub(super) fn from_index(index: usize) -> Self {
        Self(index as u32)
    }

    /// Counted from zero.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The conditions on an allowed action.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Modifiers {
    /// The most actions in flight at once.
    pub burst: Option<NonZeroU64>,
    pub rate_limit: Option<RateLimit>,
    pub time_window: Option<TimeWindow>,
    pub human_in_the_loop: bool,
}

impl Modifiers {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether an action is counted against a `rate_limit` or a `burst`.
    pub fn counts(&self) -> bool {
        self.rate_limit.is_some() || self.burst.is_some()
    }

    /// As `data-agent-limits` writes them, each with a space before it.
    pub fn limits(&self) -> String {
        let limits = [
            self.rate_limit.map(|rate| format!(" rate_limit={}/{}s", rate.max_requests, rate.window_seconds)),
            self.burst.map(|burst| format!(" burst={burst}")),
            self.time_window.map(|window| format!(" time_window={window}")),
        ];
        limits.into_iter().flatten().collect()
    }

    /// How long until the `time_window` opens, or `None` if it is open or there is none.
    pub fn closed_for(&self, now: Timestamp) -> Option<Duration> {
        self.time_window?.opens_in(now)
    }
}

impl fmt::Display for Modifiers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let conditions = [
            self.rate_limit.map(|limit| format!("{} per {} s", limit.max_requests, limit.window_seconds)),
            self.burst.map(|burst| format!("{burst} at a time")),
            self.time_window.map(|window| format!("only {window}")),
            self.human_in_the_loop.then(|| "with a person's approval".to_owned()),
        ];
        f.write_str(&conditions.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RateLimit {
    pub max_requests: NonZeroU64,
    pub window_seconds: NonZeroU64,
}

/// Hours of the UTC day, possibly wrapping midnight.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TimeWindow {
    start_minute: u16,
    end_minute: u16,
}

impl TimeWindow {
    /// How long until the window opens, or `None` while it is open.
    pub fn opens_in(&self, now: Timestamp) -> Option<Duration> {
        let start = i64::from(self.start_minute) * 60;
        // People write `23:59` for "until midnight".
        let end = if self.end_minute == 23 * 60 + 59 { DAY } else { i64::from(self.end_minute) * 60 };
        let length = if end > start { end - start } else { end + DAY - start };
        let since_start = (now.as_second() - start).rem_euclid(DAY);
        (since_start >= length).then(|| Duration::from_secs((DAY - since_start).unsigned_abs()))
    }
}

impl FromStr for TimeWindow {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (start, end) = text.strip_suffix(" UTC").and_then(|hours| hours.split_once('-')).ok_or(FORM)?;
        let (start_minute, end_minute) = (minute_of_day(start)?, minute_of_day(end)?);
        if start_minute == 24 * 60 {
            return Err("a window cannot start at 24:00; write 00:00");
        }
        if start_minute == end_minute {
            return Err("the window starts and ends at the same time; the whole day is 00:00-24:00");
        }
        Ok(Self { start_minute, end_minute })
    }
}

impl fmt::Display for TimeWindow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (start, end) = (self.start_minute, self.end_minute);
        write!(f, "{:02}:{:02}-{:02}:{:02} UTC", start / 60, start % 60, end / 60, end % 60)
    }
}

fn minute_of_day(clock: &str) -> Result<u16, &'static str> {
    let two_digits = |text: &str| match text.as_bytes() {
        [tens @ b'0'..=b'9', ones @ b'0'..=b'9'] => Ok(u16::from((tens - b'0') * 10 + (ones - b'0'))),
        _ => Err(FORM),
    };
    let (hour, minute) = clock.split_once(':').ok_or(FORM)?;
    match (two_digits(hour)?, two_digits(minute)?) {
        (hour @ 0..24, minute @ 0..60) | (hour @ 24, minute @ 0) => Ok(hour * 60 + minute),
        _ => Err("times run from 00:00 to 24:00"),
    }
}

const DAY: i64 = 24 * 60 * 60;
const FORM: &str = "a time window is written like `08:00-20:00 UTC`";

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(window: &str, clock: &str) -> Option<u64> {
        let now = format!("2027-01-02T{clock}Z").parse().unwrap();
        window.parse::<TimeWindow>().unwrap().opens_in(now).map(|wait| wait.as_secs())
    }

    #[test]
    fn the_start_is_inclusive_and_the_end_exclusive() {
        assert_eq!(wait("08:00-20:00 UTC", "07:59:59"), Some(1));
        assert_eq!(wait("08:00-20:00 UTC", "08:00:00"), None);
        assert_eq!(wait("08:00-20:00 UTC", "19:59:59"), None);
        assert_eq!(wait("08:00-20:00 UTC", "20:00:00"), Some(12 * 3600));
    }

    #[test]
    fn a_window_may_wrap_or_end_at_midnight() {
        assert_eq!(wait("22:00-06:00 UTC", "03:00:00"), None);
        assert_eq!(wait("22:00-06:00 UTC", "21:00:00"), Some(3600));
        assert_eq!(wait("00:00-23:59 UTC", "23:59:59"), None);
        assert_eq!(wait("00:00-24:00 UTC", "23:59:59"), None);
        assert_eq!(wait("22:00-00:00 UTC", "00:00:00"), Some(22 * 3600));
    }

    #[test]
    fn impossible_windows_are_errors() {
        for text in ["29:00-25:59 UTC", "08:00-24:01 UTC", "8:00-20:00 UTC", "08:00-08:00 UTC", "08:00-20:00"]
        {
            assert!(text.parse::<TimeWindow>().is_err(), "{text}");
        }
    }
}
