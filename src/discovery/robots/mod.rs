//! `robots.txt` (RFC 9309): reading it, and adding to an origin's.

mod addition;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

pub use addition::{Audience, RobotsAddition};

use percent_encoding::{CONTROLS, utf8_percent_encode};

/// What a `robots.txt` says.
#[derive(Debug, Default)]
pub struct Robots {
    groups: Vec<Group>,
    sitemaps: Vec<String>,
}

impl Robots {
    /// Lines that mean nothing are skipped, as crawlers skip them.
    pub fn parse(text: &str) -> Self {
        let (mut groups, mut sitemaps) = (Vec::<Group>::new(), Vec::new());
        for (key, value) in lines(text).filter_map(key_and_value) {
            if key.eq_ignore_ascii_case("user-agent") {
                if groups.last().is_none_or(Group::has_rules) {
                    groups.push(Group::default());
                }
                groups.last_mut().into_iter().for_each(|group| group.agents.push(product_token(value)));
            } else if key.eq_ignore_ascii_case("sitemap") {
                sitemaps.push(value.to_owned());
            } else if let Some(group) = groups.last_mut() {
                group.records.push(Record { key: key.to_owned(), value: value.to_owned() });
            }
        }
        Self { groups, sitemaps }
    }

    /// Whether the crawler with this product token may fetch a percent-encoded path and query.
    pub fn allows(&self, token: &str, target: &str) -> bool {
        let rules = self.records_for(token).filter_map(Record::rule);
        let matching = rules.filter(|(_, pattern)| !pattern.is_empty() && matches(pattern, target));
        matching.max_by_key(|(allows, pattern)| (pattern.len(), *allows)).is_none_or(|(allows, _)| allows)
    }

    /// Their URLs, as written.
    pub(crate) fn sitemaps(&self) -> &[String] {
        &self.sitemaps
    }

    /// The records of the groups that name `token`, or else of those for `*`.
    fn records_for(&self, token: &str) -> impl Iterator<Item = &Record> {
        let token = product_token(if self.names(token) { token } else { "*" });
        self.groups.iter().filter(move |group| group.agents.contains(&token)).flat_map(|group| &group.records)
    }

    fn names(&self, token: &str) -> bool {
        let token = product_token(token);
        self.groups.iter().any(|group| group.agents.contains(&token))
    }
}

#[derive(Debug, Default)]
struct Group {
    agents: Vec<String>,
    records: Vec<Record>,
}

impl Group {
    /// Until it has, a further `User-agent` line joins the group.
    fn has_rules(&self) -> bool {
        self.records.iter().rev().any(|record| record.rule().is_some())
    }
}

#[derive(Debug, PartialEq, Eq)]
struct Record {
    key: String,
    value: String,
}

impl Record {
    /// Whether it allows, and its pattern.
    fn rule(&self) -> Option<(bool, &str)> {
        let allows = self.key.eq_ignore_ascii_case("allow");
        (allows || self.key.eq_ignore_ascii_case("disallow")).then_some((allows, &self.value))
    }
}

/// Each with its line ending.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}').split_inclusive(['\r', '\n'])
}

fn key_and_value(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split('#').next()?.split_once(':')?;
    Some((key.trim(), value.trim()))
}

/// `GPTBot/1.0` names `gptbot`.
fn product_token(name: &str) -> String {
    name.split('/').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// `*` stands for any text, and a final `$` for the end.
fn matches(pattern: &str, target: &str) -> bool {
    let pattern = &*Cow::from(utf8_percent_encode(pattern, CONTROLS));
    let (pattern, anchored) = pattern.strip_suffix('$').map_or((pattern, false), |pattern| (pattern, true));
    let mut pieces = pattern.split('*');
    let Some(rest) = target.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
    let Some(last) = pieces.next_back() else { return !anchored || rest.is_empty() };
    let rest = pieces.try_fold(rest, |rest, piece| rest.split_once(piece).map(|(_, after)| after));
    rest.is_some_and(|rest| if anchored { rest.ends_with(last) } else { rest.contains(last) })
}
