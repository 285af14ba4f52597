//! A route that was recorded, as it is written into a config and told to the operator.

use std::collections::BTreeMap;
use std::fmt;

use toml_edit::{InlineTable, Table, value};

use crate::policy::Verb;

#[derive(Debug, Clone, PartialEq)]
pub struct RecordedRoute {
    pub request: RequestPattern,
    pub element: String,
    pub verb: Verb,
    /// What the policy makes of it, in words.
    pub outcome: String,
}

/// The keys of a route that say which requests it takes, and which part of their answer.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct RequestPattern {
    pub method: Option<String>,
    pub path: String,
    pub fields: BTreeMap<String, String>,
    pub headers: BTreeMap<String, String>,
    pub graphql: Option<String>,
    pub json: Option<String>,
}

impl RecordedRoute {
    pub fn to_table(&self) -> Table {
        let RequestPattern { method, path, fields, headers, graphql, json } = &self.request;
        let mut table = Table::new();
        let inline = |pairs: &BTreeMap<String, String>| {
            (!pairs.is_empty()).then(|| value(pairs.iter().collect::<InlineTable>()))
        };
        let keys = [
            ("method", method.as_ref().map(value)),
            ("path", Some(value(path))),
            ("fields", inline(fields)),
            ("headers", inline(headers)),
            ("graphql", graphql.as_ref().map(value)),
            ("json", json.as_ref().map(value)),
            ("element", Some(value(&self.element))),
            ("verb", (self.verb != Verb::ReadContent).then(|| value(self.verb.to_string()))),
        ];
        table.extend(keys.into_iter().filter_map(|(key, item)| Some((key, item?))));
        table
    }
}

impl fmt::Display for RecordedRoute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let relation = if self.verb == Verb::ReadContent { "fills" } else { "is sent by" };
        write!(f, "{} {relation} {}: {}", self.request, self.element, self.outcome)
    }
}

impl fmt::Display for RequestPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.method.iter().try_for_each(|method| write!(f, "{method} "))?;
        f.write_str(&self.path)?;
        self.fields.iter().try_for_each(|(name, value)| write!(f, " {name}={value}"))?;
        self.headers.iter().try_for_each(|(name, value)| write!(f, " {name}: {value}"))?;
        self.graphql.iter().chain(&self.json).try_for_each(|part| write!(f, " {part}"))
    }
}

/// `path` with `{id}` for each segment that names a record.
pub fn any_record(path: &str, is_known_id: impl Fn(&str) -> bool) -> String {
    let segment = |segment: &str| {
        let (stem, extension) = segment.strip_suffix(".json").map_or((segment, ""), |stem| (stem, ".json"));
        match crate::path_pattern::names_a_record(stem) || is_known_id(stem) {
            true => format!("{{id}}{extension}"),
            // These would be read as placeholders.
            false => segment.replace('{', "%7B").replace('}', "%7D").replace('*', "%2A").replace(':', "%3A"),
        }
    };
    path.split('/').map(segment).collect::<Vec<_>>().join("/")
}
