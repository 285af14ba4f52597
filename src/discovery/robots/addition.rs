//! What doorward appends to an origin's `robots.txt`. It never lets a crawler fetch more than before.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::rules::{Robots, RobotsRecord, key_and_value, lines, product_token};
use crate::discovery::{Resource, Resources};

/// The product tokens of the agents that the site governs or refuses.
#[derive(Debug, Clone, Default)]
pub struct Audience {
    pub refused: Vec<String>,
    pub training_crawlers: Vec<String>,
    pub others: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct RobotsAddition {
    audience: Audience,
    /// Encoded paths without a trailing slash.
    prefixes: Vec<(String, Resource)>,
}

impl RobotsAddition {
    pub fn new(resources: &Resources, mut audience: Audience) -> Self {
        for tokens in [&mut audience.refused, &mut audience.training_crawlers, &mut audience.others] {
            // A crawler would read `Google Other` as `Google`, which may be somebody else.
            tokens.retain(|token| !token.is_empty() && token.bytes().all(is_token_byte));
        }
        let encode = |(path, resource): (&str, &Resource)| {
            (utf8_percent_encode(path, NOT_IN_PATTERNS).to_string(), resource.clone())
        };
        Self { audience, prefixes: resources.prefixes().map(encode).collect() }
    }

    /// The origin's file, which is empty if it has none, followed by the signals and the groups for agents.
    pub fn amend(&self, origin: &str) -> String {
        let origin = self.without_refused(origin);
        let robots = Robots::parse(&origin);
        let signals = self.signals(&robots);
        let mut groups = BTreeMap::<String, Vec<&str>>::new();
        if !signals.is_empty() {
            groups.entry(format!("{}{signals}", inherited(&robots, "*"))).or_default().push("*");
        }
        for (tokens, trains) in [(&self.audience.training_crawlers, true), (&self.audience.others, false)] {
            let is_closed =
                |resource: &Resource| resource.read_refused || trains && resource.training_refused;
            if !self.prefixes.iter().any(|(_, resource)| is_closed(resource)) {
                continue;
            }
            let records = |token| {
                format!("{}{}{signals}", inherited(&robots, token), self.rules(&robots, token, is_closed))
            };
            let for_unnamed = records("*");
            for token in tokens {
                let records = if robots.names(token) { records(token) } else { for_unnamed.clone() };
                groups.entry(records).or_default().push(token);
            }
        }
        for token in &self.audience.refused {
            groups.entry("Disallow: /\n".to_owned()).or_default().push(token);
        }

        let mut added = String::new();
        if !groups.is_empty() {
            // Left open, the origin's last group would take in the first of ours.
            let is_open = robots.groups.last().is_some_and(|group| !group.has_rules());
            added.push_str(if is_open { "\nDisallow:\n" } else { "" });
            added.push_str("\n# Added by doorward\n");
        }
        for (records, tokens) in groups {
            added.extend(tokens.iter().flat_map(|token| ["User-agent: ", token, "\n"]));
            added.extend([&records, "\n"]);
        }
        if origin.len() + added.len() <= READ_BY_CRAWLERS {
            return origin + &added;
        }
        // Rules above the origin's first group would join the last of ours.
        added + "User-agent: doorward\nDisallow:\n" + &origin
    }

    /// The lines of a page that are directives of a `robots.txt`, which some servers label as HTML.
    pub fn directives_in(page: &str) -> String {
        let is_directive =
            |(key, _): &(&str, &str)| DIRECTIVES.iter().any(|known| known.eq_ignore_ascii_case(key));
        let directives = lines(page).filter_map(key_and_value).filter(is_directive);
        directives.map(|(key, value)| format!("{key}: {value}\n")).collect()
    }

    /// Crawlers merge the groups that name them, and an `Allow` of the origin's would then win.
    fn without_refused(&self, origin: &str) -> String {
        let refused: Vec<_> = self.audience.refused.iter().map(|token| product_token(token)).collect();
        let (mut kept, mut has_agent, mut has_rules) = (String::new(), true, true);
        for line in lines(origin) {
            let (key, value) = key_and_value(line).unwrap_or_default();
            let keeps = match &*key.to_ascii_lowercase() {
                "user-agent" => {
                    let is_kept = !refused.contains(&product_token(value));
                    has_agent = is_kept || has_agent && !has_rules;
                    has_rules = false;
                    is_kept
                }
                "" | "sitemap" => true,
                key => {
                    has_rules |= matches!(key, "allow" | "disallow");
                    has_agent
                }
            };
            kept.push_str(if keeps { line } else { "" });
        }
        kept
    }

    /// None where the origin states its own, which a line of ours for a longer path would override.
    fn signals(&self, robots: &Robots) -> String {
        let is_signal = |record: &RobotsRecord| record.key.to_ascii_lowercase().starts_with("content-");
        if robots.groups.iter().flat_map(|group| &group.records).any(is_signal) {
            return String::new();
        }
        let mut lines = String::new();
        for (path, resource) in &self.prefixes {
            let [usage, signal] =
                [&resource.content_usage, &resource.content_signal].map(|v| v.to_str().unwrap_or(""));
            if path.is_empty() {
                lines.push_str(&format!("Content-Signal: {signal}\nContent-Usage: {usage}\n"));
            } else {
                lines.push_str(&format!("Content-Usage: {path}$ {usage}\nContent-Usage: {path}/ {usage}\n"));
            }
        }
        lines
    }

    fn rules(&self, robots: &Robots, token: &str, is_closed: impl Fn(&Resource) -> bool) -> String {
        let denials: Vec<_> =
            robots.records_for(token).filter_map(RobotsRecord::rule).filter(|(allows, _)| !allows).collect();
        let could_lift_a_denial = |path: &str| {
            denials.iter().filter(|(_, pattern)| !pattern.is_empty()).any(|(_, pattern)| {
                // Escapes have several spellings, so only what precedes them is compared.
                let fixed =
                    pattern.split(|c: char| "*$%".contains(c) || !c.is_ascii()).next().unwrap_or_default();
                path.starts_with(fixed) || fixed.starts_with(path)
            })
        };
        let (mut lines, mut closed) = (String::new(), Vec::new());
        for (path, resource) in &self.prefixes {
            let key = if is_closed(resource) {
                closed.push(format!("{path}/"));
                "Disallow"
            } else if closed.iter().any(|parent| path.starts_with(parent)) && !could_lift_a_denial(path) {
                "Allow"
            } else {
                continue;
            };
            if !path.is_empty() {
                lines.push_str(&format!("{key}: {path}$\n"));
            }
            lines.push_str(&format!("{key}: {path}/\n"));
        }
        lines
    }
}

/// What the origin tells this crawler, repeated because a new group takes it out of the one for `*`, and because
/// some crawlers read only one of their groups. It always holds a rule, which closes the group.
fn inherited(robots: &Robots, token: &str) -> String {
    let lines: String =
        robots.records_for(token).map(|RobotsRecord { key, value }| format!("{key}: {value}\n")).collect();
    if robots.records_for(token).any(|record| record.rule().is_some()) {
        lines
    } else {
        lines + "Disallow:\n"
    }
}

fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')
}

const NOT_IN_PATTERNS: &AsciiSet = &CONTROLS.add(b' ').add(b'#').add(b'$').add(b'%').add(b'*').add(b'?');
/// RFC 9309 has them read this much at least.
const READ_BY_CRAWLERS: usize = 500 << 10;
const DIRECTIVES: [&str; 7] =
    ["user-agent", "allow", "disallow", "sitemap", "crawl-delay", "content-signal", "content-usage"];
