//! What a `robots.txt` allows each crawler.

use std::borrow::Cow;

use foldhash::HashMap;
use percent_encoding::{CONTROLS, utf8_percent_encode};

use crate::action::Target;
use crate::discovery::DiscoveryFile;

/// What a `robots.txt` says.
#[derive(Debug, Default)]
pub struct Robots {
    pub(super) groups: Vec<RobotsGroup>,
    /// The places of the groups that name each product token.
    by_token: HashMap<String, Vec<usize>>,
    sitemaps: Vec<String>,
}

impl Robots {
    /// Lines that mean nothing are skipped, as crawlers skip them.
    pub fn parse(text: &str) -> Self {
        let (mut groups, mut sitemaps) = (Vec::<RobotsGroup>::new(), Vec::new());
        let mut by_token = HashMap::<_, Vec<_>>::default();
        for (key, value) in lines(text).filter_map(key_and_value) {
            if key.eq_ignore_ascii_case("user-agent") {
                if groups.last().is_none_or(RobotsGroup::has_rules) {
                    groups.push(RobotsGroup::default());
                }
                let (places, place) = (by_token.entry(product_token(value)).or_default(), groups.len() - 1);
                places.extend((places.last() != Some(&place)).then_some(place));
            } else if key.eq_ignore_ascii_case("sitemap") {
                sitemaps.push(value.to_owned());
            } else if let Some(group) = groups.last_mut() {
                let record = RobotsRecord { key: key.to_owned(), value: value.to_owned() };
                group.rules.extend(
                    record.rule().map(|(allows, pattern)| (allows, normalised(pattern).into_owned())),
                );
                group.records.push(record);
            }
        }
        Self { groups, by_token, sitemaps }
    }

    /// Whether the crawler with this product token may fetch a percent-encoded path and query.
    pub fn allows(&self, token: &str, target: &str) -> bool {
        self.ruling(token, target) != Some(false)
    }

    /// Whether the longest rule that matches allows it, if any rule matches.
    fn ruling(&self, token: &str, target: &str) -> Option<bool> {
        let target = normalised(target);
        let rules = self.groups_for(token).flat_map(|group| &group.rules);
        let matching = rules.filter(|(_, pattern)| !pattern.is_empty() && matches(pattern, &target));
        matching.max_by_key(|(allows, pattern)| (pattern.len(), *allows)).map(|(allows, _)| *allows)
    }

    /// Whether an agent does wrong to ask for `target`, under the first of its `names` that has a group.
    /// Any way that an origin might read the path counts. What tells it the rules is never closed.
    pub(crate) fn closes<'a>(&self, mut names: impl Iterator<Item = &'a str>, target: &str) -> bool {
        let agent = names.find(|name| self.names(name)).unwrap_or("*");
        let target = Target::new(target);
        // An `Allow` may be written with the very escapes that the other readings lack.
        if !target.is_ambiguous() && self.ruling(agent, target.as_sent()) == Some(true) {
            return false;
        }
        let query = target.query.map(|query| format!("?{query}")).unwrap_or_default();
        target.spellings().map(|path| [path, &query].concat()).any(|local| {
            let is_robots_txt = local.ends_with("/robots.txt") && query.is_empty();
            let tells_rules = is_robots_txt || DiscoveryFile::at_path(&local).is_some();
            !tells_rules && !local.starts_with("/.doorward/") && !self.allows(agent, &local)
        })
    }

    /// Their URLs, as written.
    pub(crate) fn sitemaps(&self) -> &[String] {
        &self.sitemaps
    }

    pub(super) fn records_for(&self, token: &str) -> impl Iterator<Item = &RobotsRecord> {
        self.groups_for(token).flat_map(|group| &group.records)
    }

    /// Those that name `token`, or else those for `*`.
    fn groups_for(&self, token: &str) -> impl Iterator<Item = &RobotsGroup> {
        let places = self.by_token.get(&product_token(token)).or_else(|| self.by_token.get("*"));
        places.into_iter().flatten().map(|&place| &self.groups[place])
    }

    pub(super) fn names(&self, token: &str) -> bool {
        self.by_token.contains_key(&product_token(token))
    }
}

#[derive(Debug, Default)]
pub(super) struct RobotsGroup {
    pub(super) records: Vec<RobotsRecord>,
    /// Whether each allows, and its normalised pattern.
    rules: Vec<(bool, String)>,
}

impl RobotsGroup {
    /// Until it has, a further `User-agent` line joins the group.
    pub(super) fn has_rules(&self) -> bool {
        !self.rules.is_empty()
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct RobotsRecord {
    pub(super) key: String,
    pub(super) value: String,
}

impl RobotsRecord {
    /// Whether it allows, and its pattern.
    pub(super) fn rule(&self) -> Option<(bool, &str)> {
        let allows = self.key.eq_ignore_ascii_case("allow");
        (allows || self.key.eq_ignore_ascii_case("disallow")).then_some((allows, &self.value))
    }
}

/// Each with its line ending.
pub(super) fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}').split_inclusive(['\r', '\n'])
}

pub(super) fn key_and_value(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split('#').next()?.split_once(':')?;
    Some((key.trim(), value.trim()))
}

/// `GPTBot/1.0` names `gptbot`.
pub(super) fn product_token(name: &str) -> String {
    name.split('/').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// As RFC 9309 compares paths: an escape is in capitals, and is used for no letter or digit and for all that is not ASCII.
fn normalised(path: &str) -> Cow<'_, str> {
    let encoded = Cow::from(utf8_percent_encode(path, CONTROLS));
    let Some((start, rest)) = encoded.split_once('%') else { return encoded };
    let escapes = rest.split('%').map(|piece| {
        let digits = piece.get(..2).filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
        match digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) => {
                format!("{}{}", byte as char, &piece[2..])
            }
            Some(byte) => format!("%{byte:02X}{}", &piece[2..]),
            None => format!("%{piece}"),
        }
    });
    [start.to_owned()].into_iter().chain(escapes).collect()
}

/// `*` stands for any text, and a final `$` for the end.
fn matches(pattern: &str, target: &str) -> bool {
    let (pattern, anchored) = pattern.strip_suffix('$').map_or((pattern, false), |pattern| (pattern, true));
    let mut pieces = pattern.split('*');
    let Some(rest) = target.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
    let Some(last) = pieces.next_back() else { return !anchored || rest.is_empty() };
    let rest = pieces.try_fold(rest, |rest, piece| rest.split_once(piece).map(|(_, after)| after));
    rest.is_some_and(|rest| if anchored { rest.ends_with(last) } else { rest.contains(last) })
}
