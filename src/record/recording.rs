//! What has been seen so far, and the routes that follow from it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use http::request::Parts;
use jiff::{SignedDuration, Timestamp};

use super::answers::Answers;
use super::route::{RecordedRoute, RequestPattern, any_record};
use crate::action::{Field, FieldKind, Graphql};
use crate::audit::shortest_snippet;
use crate::data::PageOfData;
use crate::page::{Document, DocumentElement};
use crate::policy::{Decision, Policy, Verb};

/// The attribute that the script puts on the element in use, with the type of the event.
const MARK: &str = "data-doorward-used";
/// How long after its use an element may still send a write, as after a card has been checked elsewhere.
const SENDING_TIME: SignedDuration = SignedDuration::from_secs(10);
const MAX_WRITES: usize = 1000;

pub struct Recording {
    policy: Arc<Policy>,
    pub answers: Answers,
    /// The element in use, if the policy restricts it.
    in_use: Option<(Timestamp, RestrictedElement)>,
    writes: Vec<Write>,
}

#[derive(Default)]
pub struct Findings {
    pub routes: Vec<RecordedRoute>,
    /// What the operator should know, such as why a request got no route.
    pub notes: BTreeSet<String>,
}

/// An element on which the policy denies a verb, or sets conditions.
#[derive(Clone, PartialEq)]
pub(super) struct RestrictedElement {
    /// `None` if no rule singles it out, or if that takes more than its ancestors.
    pub element: Option<String>,
    pub verb: Verb,
    pub outcome: String,
    pub is_singled_out: bool,
}

#[derive(PartialEq)]
struct Write {
    pattern: RequestPattern,
    field_names: BTreeSet<String>,
    sender: Option<RestrictedElement>,
}

impl Recording {
    pub fn new(policy: Arc<Policy>) -> Self {
        Self { policy, answers: Answers::default(), in_use: None, writes: Vec::new() }
    }

    /// Takes the live document, and says what is new in it.
    pub fn page(&mut self, html: &str, now: Timestamp) -> Vec<String> {
        let document = Document::parse(html);
        if let Some(element) = document.elements().find(|element| element.attr(MARK).is_some()) {
            let decisions = element.decide(&self.policy);
            let restricted = verbs_of(element).into_iter().filter_map(|verb| {
                RestrictedElement::of(&self.policy, element, verb, &decisions.on_doing(&self.policy, verb))
            });
            self.in_use = restricted.min_by_key(|found| !found.is_singled_out).map(|found| (now, found));
        }
        self.answers.trace(&document, &self.policy)
    }

    /// Takes a request, and describes it if it is a write from a restricted element.
    pub fn request(&mut self, head: &Parts, fields: &[Field], now: Timestamp) -> Option<String> {
        let graphql = Graphql::of(fields.iter());
        if head.method.is_safe() || graphql.is_read() {
            return None;
        }
        let in_use = self.in_use.as_ref().filter(|(since, _)| now.duration_since(*since) < SENDING_TIME);
        let sender = in_use.map(|(_, element)| element.clone());
        // A beacon reports on an action, and is not the action.
        let is_beacon = head.headers.get("sec-fetch-mode").is_some_and(|mode| mode == "no-cors");
        let patterns = patterns(head, fields, &graphql);
        let description = Some(patterns.first()?.to_string()).filter(|_| sender.is_some());
        for pattern in patterns.into_iter().filter(|_| !is_beacon) {
            let field_names = fields.iter().map(|field| String::from_utf8_lossy(&field.name).into_owned());
            let write = Write { pattern, field_names: field_names.collect(), sender: sender.clone() };
            if self.writes.len() < MAX_WRITES && !self.writes.contains(&write) {
                self.writes.push(write);
            }
        }
        description
    }

    pub fn findings(&self) -> Findings {
        let mut findings = Findings::default();
        for write in &self.writes {
            let Some(sender) = write.sender.as_ref().filter(|sender| sender.is_singled_out) else { continue };
            let Some(request) = self.tell_apart(write) else {
                let note =
                    "was also sent by another element, and nothing in it says which, so it has no route";
                findings.notes.insert(format!("{} {note}.", write.pattern));
                continue;
            };
            if request.headers.contains_key(NEXT_ACTION) {
                findings.notes.insert(
                    "A server action's id can change with a build, so record again after one.".into(),
                );
            }
            findings.add(request, sender);
        }
        self.answers.conclude(&mut findings);
        findings
    }

    /// A pattern that takes this write, and none that an element with another outcome sent.
    fn tell_apart(&self, write: &Write) -> Option<RequestPattern> {
        let outcome = |write: &Write| write.sender.as_ref().map(|sender| sender.outcome.clone());
        let alike = self.writes.iter().filter(|other| other.pattern == write.pattern);
        let (own, others): (Vec<_>, Vec<_>) = alike.partition(|other| outcome(other) == outcome(write));
        let mut pattern = write.pattern.clone();
        if !others.is_empty() {
            let name = write.field_names.iter().find(|name| {
                own.iter().all(|write| write.field_names.contains(*name))
                    && !others.iter().any(|write| write.field_names.contains(*name))
            })?;
            pattern.fields.insert(name.clone(), "*".into());
        }
        Some(pattern)
    }
}

impl Findings {
    pub(super) fn add(&mut self, request: RequestPattern, restricted: &RestrictedElement) {
        let RestrictedElement { verb, outcome, .. } = restricted.clone();
        match restricted.element.clone() {
            _ if self.routes.iter().any(|route| route.request == request) => {}
            Some(element) => self.routes.push(RecordedRoute { request, element, verb, outcome }),
            None => {
                let note = "since its rule depends on siblings or children. Write its `element` by hand";
                self.notes.insert(format!("{request} has no route, {note} ({outcome})."));
            }
        }
    }
}

impl RestrictedElement {
    /// `None` if it is free, but for limits on every element.
    pub(super) fn of(
        policy: &Policy,
        element: DocumentElement,
        verb: Verb,
        decision: &Decision,
    ) -> Option<Self> {
        let denying = decision.rule.filter(|_| !decision.allowed);
        let rule =
            denying.iter().chain(&decision.modifiers).copied().find(|&rule| !policy.is_page_wide(rule));
        let effect = if decision.allowed { "allowed" } else { "denied" };
        let is_held = !decision.allowed || decision.needs_approval(policy);
        (is_held || rule.is_some()).then(|| Self {
            element: rule.and_then(|rule| shortest_snippet(element, policy, rule, verb)),
            verb,
            outcome: format!("{verb} is {effect} {}", decision.describe(policy)),
            is_singled_out: rule.is_some(),
        })
    }
}

/// What using an element does. A write that comes of a click is also a submission.
fn verbs_of(element: DocumentElement) -> Vec<Verb> {
    let in_form = element.ancestors().any(|ancestor| ancestor.name() == "form");
    match element.attr(MARK) {
        Some("submit") => vec![Verb::SubmitForm],
        Some("click") if element.is_submit_button() && in_form => vec![Verb::SubmitForm],
        _ if element.is_editable() => vec![Verb::SetInputValue, Verb::SubmitForm],
        _ if element.name() == "a" => vec![Verb::FollowLink, Verb::SubmitForm],
        _ => vec![Verb::ClickElement, Verb::SubmitForm],
    }
}

/// What a write asks for, without the values of this one time. A GraphQL request may ask for several things.
fn patterns(head: &Parts, fields: &[Field], graphql: &Graphql) -> Vec<RequestPattern> {
    // A route for a page's action holds with and without its router.
    let page = PageOfData::named_by(head.uri.path());
    let path = any_record(page.as_deref().unwrap_or(head.uri.path()), |_| false);
    if !graphql.is_opaque && graphql.mutations().next().is_some() {
        let graphql = graphql.mutations().map(|name| Some(format!("mutation {name}")));
        return graphql
            .map(|graphql| RequestPattern { path: path.clone(), graphql, ..Default::default() })
            .collect();
    }
    let method = Some(head.method.to_string());
    if let Some(action) = head.headers.get(NEXT_ACTION).and_then(|action| action.to_str().ok()) {
        // Any page takes any action.
        let headers = BTreeMap::from([(NEXT_ACTION.to_owned(), action.to_owned())]);
        return vec![RequestPattern { method, path: "/{*page}".into(), headers, ..Default::default() }];
    }
    vec![RequestPattern { method, path, fields: operation_fields(fields), ..Default::default() }]
}

/// The fields by which one URL tells its operations apart.
pub(super) fn operation_fields(fields: &[Field]) -> BTreeMap<String, String> {
    let operation = |field: &Field| {
        let (name, value) = (str::from_utf8(&field.name).ok()?, str::from_utf8(&field.value).ok()?);
        // Next.js and SvelteKit name an action by a field's name.
        if name.starts_with("$ACTION_ID_") || name.starts_with('/') {
            return Some((name.to_owned(), "*".to_owned()));
        }
        let is_operation = OPERATION_FIELDS.contains(&name) && (1..=64).contains(&value.len());
        is_operation.then(|| (name.to_owned(), value.to_owned()))
    };
    fields.iter().filter(|field| field.kind == FieldKind::Text).filter_map(operation).collect()
}

const NEXT_ACTION: &str = "next-action";
const OPERATION_FIELDS: [&str; 14] = [
    "action",
    "_action",
    "cmd",
    "command",
    "do",
    "intent",
    "_intent",
    "method",
    "_method",
    "op",
    "operation",
    "operationName",
    "rest_route",
    "wc-ajax",
];
