//! Turning a request seen on a page into the `[[site.route]]` that declares it.

use std::fmt;

use scraper::ElementRef;
use url::Url;

use super::{Page, decision_for};
use crate::policy::{Policy, RuleId, Verb};

/// An element, and the request that activating it sends.
#[derive(Debug, Clone)]
pub struct Example {
    verb: Verb,
    method: &'static str,
    path: String,
    fields: Vec<(String, String)>,
    /// The element's start tag, then its ancestors'.
    lineage: Vec<Tag>,
}

impl Example {
    /// `None` for a link that no route could single out.
    pub fn of_link(page: &Page, link: ElementRef<'_>, verb: Verb) -> Option<Self> {
        let target = page.resolve(link.attr("href")?).filter(|target| *target != page.url)?;
        Self::new(page, link, verb, "GET", &target).filter(|link| link.path != "/" || !link.fields.is_empty())
    }

    /// `activated` is the submit button, or the form if it has none.
    pub fn of_form<'a>(
        page: &Page,
        activated: ElementRef<'_>,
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
        page: &Page,
        element: ElementRef<'_>,
        verb: Verb,
        method: &'static str,
        target: &Url,
    ) -> Option<Self> {
        let any_record = |value: &str, any: &str| if names_a_record(value) { any } else { value }.to_owned();
        let lineage = [element].into_iter().chain(element.ancestors().filter_map(ElementRef::wrap));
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
            lineage: lineage.take(MAX_ANCESTORS).map(Tag::of).collect(),
        })
    }

    /// The route with the shortest snippet on which `rule` has its say, if any is.
    pub fn route(&self, policy: &Policy, rule: RuleId) -> Option<Route> {
        let selector = policy[rule].selector.text();
        let tags: Vec<_> = self.lineage.iter().map(|tag| tag.markup(selector)).collect();
        let (own, ancestors) = tags.split_first()?;
        let with_one = ancestors.iter().map(|ancestor| format!("{ancestor}{own}"));
        let with_all = (2..=tags.len()).map(|depth| tags[..depth].iter().rev().map(String::as_str).collect());
        let element = [own.clone()].into_iter().chain(with_one).chain(with_all).find(|snippet| {
            let decision =
                policy.decide_snippet(snippet).map(|found| decision_for(policy, &found, self.verb));
            decision.is_some_and(|decision| decision.rule == Some(rule) || decision.modifiers.contains(&rule))
        })?;
        Some(Route { method: self.method, path: self.path.clone(), fields: self.fields.clone(), element })
    }
}

/// A number, a hash or a UUID.
fn names_a_record(text: &str) -> bool {
    let is_number = !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
    is_number || text.len() >= MIN_HASH_BYTES && text.bytes().all(|b| b.is_ascii_hexdigit() || b == b'-')
}

/// Displays as TOML.
#[derive(Debug, Clone)]
pub struct Route {
    method: &'static str,
    path: String,
    fields: Vec<(String, String)>,
    element: String,
}

impl Route {
    /// The most that are proposed for one rule.
    pub const MAX_PER_RULE: usize = 8;

    pub fn takes_same_requests(&self, other: &Self) -> bool {
        (self.method, &self.path, &self.fields) == (other.method, &other.path, &other.fields)
    }
}

impl fmt::Display for Route {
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

#[derive(Debug, Clone)]
struct Tag {
    name: String,
    attributes: Vec<(String, String)>,
}

impl Tag {
    fn of(element: ElementRef<'_>) -> Self {
        let attributes = element.value().attrs().filter(|(_, value)| value.len() <= MAX_VALUE_BYTES);
        let attributes = attributes.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        Self { name: element.value().name().to_owned(), attributes }
    }

    /// With only the attributes that say what the element does, or that `selector` could be asking about.
    fn markup(&self, selector: &str) -> String {
        let is_wanted = |name: &str| match name {
            "type" | "href" | "download" => true,
            "id" if selector.contains('#') => true,
            "class" if selector.contains('.') => true,
            _ => selector.contains(&format!("[{name}")),
        };
        let wanted = self.attributes.iter().filter(|(name, _)| is_wanted(name));
        let attributes: String =
            wanted.map(|(name, value)| format!(" {name}=\"{}\"", htmlize::escape_attribute(value))).collect();
        format!("<{}{attributes}>", self.name)
    }
}

const MIN_HASH_BYTES: usize = 16;
const MAX_ANCESTORS: usize = 24;
const MAX_VALUE_BYTES: usize = 512;
