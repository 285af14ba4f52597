//! The tools-manifest dialect: HTTP endpoints that an agent may call.

use std::ops::Range;

use http::Method;

use crate::diagnostic::OtherKeys::Tolerated;
use crate::diagnostic::Schema::{List, Object, OneOf, Text};
use crate::diagnostic::{Diagnostic, Field, Node, Schema};
use crate::discovery::checks::{name_of, warn_of_repeats};

#[derive(Debug)]
pub struct Tool {
    pub name: String,
    pub method: Method,
    pub endpoint: String,
    pub parameters: Vec<String>,
    pub span: Range<usize>,
}

pub fn check(root: &Node, found: &mut Vec<Diagnostic>) -> Vec<Tool> {
    FILE.check(root, found);
    warn_of_repeats(root.list("tools"), "name", found);
    root.list("tools").iter().filter_map(tool).collect()
}

fn tool(node: &Node) -> Option<Tool> {
    let (endpoint, span) = node.text("endpoint")?;
    let method = node.text("method").map_or("GET", |(method, _)| method).to_ascii_uppercase();
    let parameters = node.get("parameters").map(Node::members).unwrap_or_default();
    Some(Tool {
        name: name_of(node),
        method: method.parse().ok()?,
        endpoint: endpoint.to_owned(),
        parameters: parameters.iter().map(|parameter| parameter.key.clone()).collect(),
        span,
    })
}

const FILE: Schema = Object(
    &[
        Field::optional("schema_version", Text),
        Field::optional("name", Text),
        Field::optional("url", Text),
        Field::required("tools", List(&TOOL)),
    ],
    Tolerated,
);

const TOOL: Schema = Object(
    &[
        Field::required("name", Text),
        Field::optional("description", Text),
        Field::required("endpoint", Text),
        Field::optional("method", OneOf(&["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"])),
        Field::optional("parameters", Schema::ANY_OBJECT),
    ],
    Tolerated,
);
