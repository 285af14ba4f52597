//! Declared routes: requests that the operator, or a preset, ties to an element.

mod preset;
mod routes;
mod snippet;

use std::collections::BTreeMap;
use std::fmt;

use http::{HeaderName, Method};
use serde::Deserialize;
use serde_json_path::JsonPath;

pub use preset::Preset;
pub use routes::{MatchedRoutes, Routes};
pub use snippet::Snippet;

use super::field::key_of;
use super::graphql::{FieldPattern, Graphql, OperationKind, ResponseKeys};
use crate::path_pattern::Pattern;
use crate::policy::Verb;

/// One `[[site.route]]`.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "RawRoute")]
pub struct Route {
    /// Empty for any.
    methods: Vec<Method>,
    paths: Vec<Pattern>,
    fields: Vec<FieldCondition>,
    headers: Vec<(HeaderName, Vec<String>)>,
    /// Fields of which the request must select one.
    graphql: Vec<FieldPattern>,
    /// The parts of the answer that fill the element.
    json: Vec<JsonPath>,
    /// The first is the one activated. The others are lookalikes, whose rules can only restrict it.
    /// There are none for a twin: a feed or an API that repeats the text of pages.
    pub(crate) elements: Vec<Snippet>,
    /// In place of the one that the element suggests.
    pub(crate) verb: Option<Verb>,
}

/// The parts of a JSON answer that fill an element.
#[derive(Debug, Clone, PartialEq)]
pub enum AnswerPart {
    Json(JsonPath),
    Graphql(ResponseKeys),
}

/// A field that a request must carry, with one of `values`.
#[derive(Debug, Clone)]
struct FieldCondition {
    name: String,
    key: Vec<u8>,
    values: Vec<String>,
}

impl Route {
    /// Whether it takes requests that change something.
    pub fn takes_writes(&self) -> bool {
        !self.fills_element()
            && (self.methods.is_empty() || self.methods.iter().any(|method| !method.is_safe()))
    }

    pub fn is_twin(&self) -> bool {
        self.elements.is_empty()
    }

    /// Whether it is about a part of the answer, which can be masked, rather than about the request.
    pub fn fills_element(&self) -> bool {
        let reads = self.graphql.first().is_some_and(|field| field.kind == OperationKind::Query);
        !self.json.is_empty() || reads && self.verb == Some(Verb::ReadContent)
    }

    /// What fills its element in the answer to `request`. Nothing if that cannot be told.
    pub fn parts(&self, request: Option<&Graphql>) -> Vec<AnswerPart> {
        if !self.json.is_empty() {
            return self.json.iter().cloned().map(AnswerPart::Json).collect();
        }
        let keys = request.filter(|request| self.fills_element() && !request.is_opaque).map(|request| {
            let mut keys = ResponseKeys::default();
            self.graphql.iter().for_each(|field| field.locate(request, &mut keys));
            AnswerPart::Graphql(keys)
        });
        keys.into_iter().collect()
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.methods.is_empty() {
            write!(f, "{} ", self.methods.iter().map(Method::as_str).collect::<Vec<_>>().join("|"))?;
        }
        f.write_str(&self.paths.iter().map(Pattern::text).collect::<Vec<_>>().join(" | "))?;
        self.fields.iter().try_for_each(|field| write!(f, " {}={}", field.name, field.values.join("|")))?;
        self.headers.iter().try_for_each(|(name, values)| write!(f, " {name}: {}", values.join("|")))?;
        self.graphql.iter().try_for_each(|field| write!(f, " {field}"))?;
        self.json.iter().try_for_each(|path| write!(f, " {path}"))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawRoute {
    method: Option<Strings>,
    path: Strings,
    #[serde(default)]
    fields: BTreeMap<String, Strings>,
    #[serde(default)]
    headers: BTreeMap<String, Strings>,
    graphql: Option<Strings>,
    json: Option<Strings>,
    element: Option<Strings>,
    verb: Option<Verb>,
    #[serde(default)]
    twin: bool,
}

impl TryFrom<RawRoute> for Route {
    type Error = String;

    fn try_from(written: RawRoute) -> Result<Self, String> {
        if written.twin == written.element.is_some() {
            return Err(
                "a route needs either an `element`, such as '<button id=\"buy\">', or `twin = true`".into()
            );
        }
        if let Some(verb) = written.verb.filter(|verb| *verb == Verb::All) {
            return Err(format!("a request does one thing, so its verb cannot be `{verb}`"));
        }
        let json_path = |text: &str| {
            JsonPath::parse(text)
                .map_err(|error| format!("`{text}` is no JSONPath, such as \"$.post.body\": {error}"))
        };
        let json = written.json.map_or(Ok(Vec::new()), |paths| paths.parse(json_path))?;
        let graphql = written.graphql.map_or(Ok(Vec::new()), |fields| fields.parse(FieldPattern::parse))?;
        let queries = graphql.iter().filter(|field| field.kind == OperationKind::Query).count();
        if queries > 0 && queries < graphql.len() {
            return Err(
                "a query reads an element and a mutation activates one, so each needs its own route".into()
            );
        }
        if !json.is_empty() && (written.twin || written.verb.is_some_and(|verb| verb != Verb::ReadContent)) {
            return Err(
                "`json` names the text that fills an `element`, so it goes with no `twin` or `verb`".into()
            );
        }
        let reads = !written.twin && (queries > 0 || !json.is_empty());
        let method = |name: &str| match name.bytes().all(|byte| byte.is_ascii_alphabetic()) {
            true => name.to_ascii_uppercase().parse().map_err(|_| "a method cannot be empty".to_owned()),
            false => Err(format!("`{name}` is not an HTTP method; write several as a list, or none for any")),
        };
        let field = |(name, values): (String, Strings)| {
            Ok(FieldCondition {
                key: key_of(name.as_bytes()),
                name,
                values: values.parse(|value| Ok(value.into()))?,
            })
        };
        let header = |(name, values): (String, Strings)| {
            let name = name.parse().map_err(|_| format!("`{name}` is not a header name"))?;
            Ok((name, values.parse(|value| Ok(value.into()))?))
        };
        Ok(Self {
            methods: written.method.map_or(Ok(Vec::new()), |names| names.parse(method))?,
            paths: written.path.parse(Pattern::parse)?,
            fields: written.fields.into_iter().map(field).collect::<Result<_, String>>()?,
            headers: written.headers.into_iter().map(header).collect::<Result<_, String>>()?,
            elements: written.element.map_or(Ok(Vec::new()), |html| html.parse(Snippet::parse))?,
            verb: written.verb.or(reads.then_some(Verb::ReadContent)),
            graphql,
            json,
        })
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
enum Strings {
    One(String),
    Many(Vec<String>),
}

impl Strings {
    fn parse<T>(self, parse: impl Fn(&str) -> Result<T, String>) -> Result<Vec<T>, String> {
        match self {
            Self::One(text) => Ok(vec![parse(text.trim())?]),
            Self::Many(texts) if texts.is_empty() => Err("a list in a route cannot be empty".into()),
            Self::Many(texts) => texts.iter().map(|text| parse(text.trim())).collect(),
        }
    }
}
