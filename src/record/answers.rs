//! Traces the text of a live page back to the JSON answers that brought it.

use std::collections::{BTreeMap, HashSet, VecDeque};

use http::request::Parts;
use serde_json::Value;

use super::recording::{Findings, RestrictedElement, operation_fields};
use super::route::{RequestPattern, any_record};
use crate::action::{Field, Graphql};
use crate::data::{MIN_LETTERS, Passages, letters};
use crate::page::Document;
use crate::policy::{Policy, Verb};

/// How many of the latest answers a page's text is sought in.
const MAX_ANSWERS: usize = 64;
const MAX_TRACED_PARTS: usize = 10_000;

#[derive(Default)]
pub struct Answers {
    recent: VecDeque<JsonAnswer>,
    traced_parts: Vec<TracedPart>,
}

struct JsonAnswer {
    request: RequestPattern,
    graphql: Option<Graphql>,
    json: Value,
}

/// A part of an answer that filled an element.
#[derive(PartialEq)]
struct TracedPart {
    part: RequestPattern,
    /// `None` if the element is served.
    element: Option<RestrictedElement>,
    /// The booleans beside the part, such as `paid`.
    flags: BTreeMap<String, bool>,
}

#[derive(Clone, Copy)]
enum JsonStep<'j> {
    Key(&'j str),
    Item,
}

/// The texts of some elements, to be recognised in an answer's strings.
#[derive(Default)]
struct ElementTexts {
    passages: Passages,
    whole: HashSet<String>,
}

impl Answers {
    pub fn add(&mut self, head: &Parts, fields: &[Field], json: Value) {
        let mut ids = HashSet::new();
        each_string(&json, &mut Vec::new(), &mut |steps, text| {
            ids.extend(
                matches!(steps.last(), Some((JsonStep::Key("id" | "slug" | "handle"), _)))
                    .then(|| text.to_owned()),
            );
        });
        let graphql = Some(Graphql::of(fields.iter())).filter(|graphql| !graphql.is_opaque);
        let fields = if graphql.is_some() { BTreeMap::new() } else { operation_fields(fields) };
        let path = any_record(head.uri.path(), |segment| ids.contains(segment));
        self.recent.push_front(JsonAnswer {
            request: RequestPattern { path, fields, ..Default::default() },
            graphql,
            json,
        });
        self.recent.truncate(MAX_ANSWERS);
    }

    /// Notes which parts of answers the page holds, and describes those that are new and withheld.
    pub(super) fn trace(&mut self, page: &Document, policy: &Policy) -> Vec<String> {
        let (mut served, mut withheld) = texts_of(page, policy);
        let mut found = Vec::new();
        for answer in &self.recent {
            each_string(&answer.json, &mut Vec::new(), &mut |steps, text| {
                let element =
                    withheld.iter_mut().find_map(|(element, texts)| texts.has(text).then_some(&*element));
                let is_served = element.is_none() && text.len() >= MIN_LETTERS && served.has(text);
                let element = element.filter(|_| !served.whole.contains(text.trim()));
                if element.is_some() || is_served {
                    found.extend(answer.trace_part(steps, element.cloned(), &mut served));
                }
            });
        }
        let mut news = Vec::new();
        for traced in found {
            if self.traced_parts.len() < MAX_TRACED_PARTS && !self.traced_parts.contains(&traced) {
                news.extend(
                    traced.element.as_ref().map(|_| format!("{} fills a restricted element", traced.part)),
                );
                self.traced_parts.push(traced);
            }
        }
        news
    }

    pub(super) fn conclude(&self, findings: &mut Findings) {
        for traced in &self.traced_parts {
            let Some(element) = &traced.element else { continue };
            let alike = self.traced_parts.iter().filter(|other| other.part == traced.part);
            let (withheld, served): (Vec<_>, Vec<_>) = alike.partition(|other| other.element.is_some());
            let mut part = traced.part.clone();
            let flag = traced.flags.iter().find(|&(name, value)| {
                withheld.iter().all(|other| other.flags.get(name) == Some(value))
                    && served.iter().all(|other| other.flags.get(name) == Some(&!value))
            });
            match (&mut part.json, flag) {
                _ if served.is_empty() => {}
                (Some(path), Some((name, value))) => *path = unless_flagged(path, name, !value),
                _ => {
                    let note = format!("{part} also fills text that is free, which its route will mask too.");
                    findings.notes.insert(note);
                }
            }
            findings.add(part, element);
        }
    }
}

impl JsonAnswer {
    /// For the string at the end of `steps`, each of which comes with the value that it leads to.
    fn trace_part(
        &self,
        steps: &[(JsonStep, &Value)],
        element: Option<RestrictedElement>,
        served: &mut ElementTexts,
    ) -> Option<TracedPart> {
        // Rich text is a tree, of which a page shows only some branches. All of it is meant.
        let is_rich_text = |(step, value): &(JsonStep, &Value)| {
            let mut has_served_text = false;
            matches!(step, JsonStep::Key(key) if RICH_TEXT_KEYS.contains(key)) && {
                each_string(value, &mut Vec::new(), &mut |_, text| has_served_text |= served.has(text));
                element.is_none() || !has_served_text
            }
        };
        let steps = &steps[..steps.iter().position(is_rich_text).map_or(steps.len(), |last| last + 1)];
        let parent = steps.len().checked_sub(2).map_or(&self.json, |parent| steps[parent].1);
        let flags = parent.as_object().into_iter().flatten().filter(|(key, _)| is_name(key));
        let flags = flags.filter_map(|(key, value)| Some((key.clone(), value.as_bool()?))).collect();

        let mut part = self.request.clone();
        if let Some(graphql) = &self.graphql {
            let keys: Vec<_> = steps
                .iter()
                .filter_map(|(step, _)| if let JsonStep::Key(key) = step { Some(*key) } else { None })
                .collect();
            // What lies in a field of a JSON type has keys that are no fields.
            let names = (2..=keys.len()).rev().find_map(|end| graphql.names_at(&keys[1..end]))?;
            part.graphql = Some(format!("query {}", names[names.len().saturating_sub(2)..].join(".")));
        } else {
            let segment = |(step, _): &(JsonStep, &Value)| match step {
                JsonStep::Key(key) if is_name(key) => format!(".{key}"),
                JsonStep::Key(key) if !crate::path_pattern::names_a_record(key) => {
                    format!("[{}]", Value::from(*key))
                }
                _ => "[*]".to_owned(),
            };
            part.json = Some(["$".to_owned()].into_iter().chain(steps.iter().map(segment)).collect());
        }
        Some(TracedPart { part, element, flags })
    }
}

/// `path` narrowed to where the `flag` beside its last member is not `free`.
fn unless_flagged(path: &str, flag: &str, free: bool) -> String {
    let Some((parent, member)) = path.rsplit_once('.').filter(|(_, member)| is_name(member)) else {
        return path.into();
    };
    match parent.strip_suffix("[*]") {
        Some(list) => format!("{list}[?@.{flag} != {free}].{member}"),
        None if !parent.contains('*') => format!("{parent}[?{parent}.{flag} != {free} && @ == {path}]"),
        None => path.into(),
    }
}

impl ElementTexts {
    fn add(&mut self, text: &str) {
        self.passages.add(text);
        self.passages.end_paragraph();
        self.whole.extend((letters(text).len() > 3).then(|| text.trim().to_owned()));
    }

    fn has(&mut self, string: &str) -> bool {
        self.whole.contains(string.trim())
            || self.passages.occur_in(string.as_bytes()) && self.passages.mask(string.as_bytes()).is_some()
    }
}

/// What a page serves, and what it withholds or meters, by the outermost element that does so.
fn texts_of(page: &Document, policy: &Policy) -> (ElementTexts, Vec<(RestrictedElement, ElementTexts)>) {
    let (mut served, mut withheld) =
        (ElementTexts::default(), Vec::<(RestrictedElement, ElementTexts)>::new());
    // For each decision, its place in `withheld`.
    let mut places = BTreeMap::new();
    page.cascade(policy, |element, _, decisions| {
        let decision = &decisions[Verb::ReadContent];
        let place = *places.entry(decision.clone()).or_insert_with(|| {
            withheld.push((
                RestrictedElement::of(policy, element, Verb::ReadContent, decision)?,
                ElementTexts::default(),
            ));
            Some(withheld.len() - 1)
        });
        let texts = place.map_or(&mut served, |place| &mut withheld[place].1);
        element.own_text().filter(|_| !element.is_code()).for_each(|text| texts.add(&text));
    });
    withheld.retain(|(element, _)| element.is_singled_out);
    (served, withheld)
}

fn each_string<'j>(
    value: &'j Value,
    steps: &mut Vec<(JsonStep<'j>, &'j Value)>,
    visit: &mut impl FnMut(&[(JsonStep<'j>, &'j Value)], &str),
) {
    let members = value.as_object().into_iter().flatten().map(|(key, member)| (JsonStep::Key(key), member));
    let items = value.as_array().into_iter().flatten().map(|item| (JsonStep::Item, item));
    for (step, inner) in members.chain(items) {
        steps.push((step, inner));
        each_string(inner, steps, visit);
        steps.pop();
    }
    if let Some(text) = value.as_str() {
        visit(steps, text);
    }
}

fn is_name(key: &str) -> bool {
    key.starts_with(|first: char| !first.is_ascii_digit())
        && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !crate::path_pattern::names_a_record(key)
}

const RICH_TEXT_KEYS: [&str; 5] = ["blocks", "body", "content", "paragraphs", "richText"];
