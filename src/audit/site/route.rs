//! Turning a request seen on a page into the `[[site.route]]` that declares it.

use std::fmt;

use url::Url;

use super::page::ParsedPage;
use crate::page::{DocumentElement, decide_snippet};
use crate::path_pattern::names_a_record;
use crate::policy::{Policy, RuleId, Selector, StartTag, Verb};

/// An element, and the request that activating it sends.
#[derive(Debug, Clone)]
pub struct ExampleRequest {
    verb: Verb,
    method: &'static str,
    path: String,
    fields: Vec<(String, String)>,
    /// The element's start tag, then its ancestors'.
    lineage: Vec<StartTag>,
}

impl ExampleRequest {
    /// `None` for a link that no route could single out.
    pub fn of_link(page: &ParsedPage, link: DocumentElement<'_>, verb: Verb) -> Option<Self> {
        let target = page.resolve(link.attr("href")?).filter(|target| *target != page.url)?;
        Self::new(page, link, verb, "GET", &target).filter(|link| link.path != "/" || !link.fields.is_empty())
    }

    /// `activated` is the submit button, or the form if it has none.
    pub fn of_form<'a>(
        page: &ParsedPage,
        activated: DocumentElement<'_>,
        is_post: bool,
        target: &Url,
        mut names: impl Iterator<Item = &'a str>,
    ) -> Option<Self> {
        let mut example =
            Self::new(page, activated, Verb::SubmitForm, if is_post { "POST" } else { "GET" }, target)?;
        // A field tells a GET form from a visit, and a form that posts to its own page from its neighbours.
        if !is_post || target.path() == page.url.path() && page.named(&["form"]).nth(1).is_some() {
            let name = names.find(|name| !name.is_empty());
            example.fields.retain(|_| is_post);
            example.fields.push((name?.to_owned(), "*".to_owned()));
        }
        Some(example)
    }

    fn new(
        page: &ParsedPage,
        element: DocumentElement<'_>,
        verb: Verb,
        method: &'static str,
        target: &Url,
    ) -> Option<Self> {
        let any_record = |value: &str, any: &str| if names_a_record(value) { any } else { value }.to_owned();
        (target.origin() == page.url.origin()).then(|| Self {
            verb,
            method,
            path: target
                .path()
                .split('/')
                .map(|segment| any_record(segment, "{id}"))
                .collect::<Vec<_>>()
                .join("/"),
            fields: target
                .query_pairs()
                .map(|(name, value)| (name.into_owned(), any_record(&value, "*")))
                .collect(),
            lineage: lineage_of(element),
        })
    }

    /// The route with the shortest snippet on which `rule` has its say, if any is.
    pub fn route(&self, policy: &Policy, rule: RuleId) -> Option<ProposedRoute> {
        let element = snippet_of(&self.lineage, policy, rule, self.verb)?;
        Some(ProposedRoute {
            method: self.method,
            path: self.path.clone(),
            fields: self.fields.clone(),
            element,
        })
    }
}

/// The shortest snippet for `element` on which `rule` has its say about `verb`, if any is.
pub fn shortest_snippet(
    element: DocumentElement<'_>,
    policy: &Policy,
    rule: RuleId,
    verb: Verb,
) -> Option<String> {
    snippet_of(&lineage_of(element), policy, rule, verb)
}

fn lineage_of(element: DocumentElement<'_>) -> Vec<StartTag> {
    let lineage = [element].into_iter().chain(element.ancestors()).take(MAX_ANCESTORS);
    lineage.map(|element| element.start_tag(|_, value| value.len() <= MAX_VALUE_BYTES)).collect()
}

fn snippet_of(lineage: &[StartTag], policy: &Policy, rule: RuleId, verb: Verb) -> Option<String> {
    let tags: Vec<_> = lineage.iter().map(|tag| markup(tag, &policy[rule].selector)).collect();
    let (own, ancestors) = tags.split_first()?;
    let with_one = ancestors.iter().map(|ancestor| format!("{ancestor}{own}"));
    let with_all = (2..=tags.len()).map(|depth| tags[..depth].iter().rev().map(String::as_str).collect());
    [own.clone()].into_iter().chain(with_one).chain(with_all).find(|snippet| {
        let decision = decide_snippet(policy, snippet).on_doing(policy, verb);
        decision.rule == Some(rule) || decision.modifiers.contains(&rule)
    })
}

/// Displays as TOML.
#[derive(Debug, Clone)]
pub struct ProposedRoute {
    method: &'static str,
    path: String,
    fields: Vec<(String, String)>,
    element: String,
}

impl ProposedRoute {
    /// The most that are proposed for one rule.
    pub const MAX_PER_RULE: usize = 8;

    pub fn takes_same_requests(&self, other: &Self) -> bool {
        (self.method, &self.path, &self.fields) == (other.method, &other.path, &other.fields)
    }
}

impl fmt::Display for ProposedRoute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let string = |text: &str| toml::Value::from(text);
        writeln!(f, "[[site.route]]\nmethod = {}\npath = {}", string(self.method), string(&self.path))?;
        if !self.fields.is_empty() {
            let fields = self.fields.iter().map(|(name, value)| (name.clone(), string(value)));
            writeln!(f, "fields = {}", toml::Value::Table(fields.collect()))?;
        }
        writeln!(f, "element = {}", string(&self.element))
    }
}

/// With only the attributes that say what the element does, or that `selector` asks about.
fn markup(tag: &StartTag, selector: &Selector) -> String {
    let mut tag = tag.clone();
    tag.attributes
        .retain(|(name, _)| matches!(&**name, "type" | "href" | "download") || selector.mentions(name));
    tag.to_string()
}

const MAX_ANCESTORS: usize = 24;
const MAX_VALUE_BYTES: usize = 512;
