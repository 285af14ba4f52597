//! The tools-manifest dialect: HTTP endpoints that an agent may call.

use std::ops::Range;

use http::Method;

use crate::diagnostic::OtherKeys::Tolerated;
use crate::diagnostic::Schema::{List, Object, OneOf, Text};
use crate::diagnostic::{Diagnostic, Property, Schema, SpannedNode};
use crate::discovery::checks::{name_of, warn_of_repeats};

#[derive(Debug)]
pub struct Tool {
    pub name: String,
    pub method: Method,
    pub endpoint: String,
    pub parameters: Vec<String>,
    pub span: Range<usize>,
}

pub fn check(root: &SpannedNode, found: &mut Vec<Diagnostic>) -> Vec<Tool> {
    FILE.check(root, found);
    warn_of_repeats(root.list("tools"), "name", found);
    root.list("tools").iter().filter_map(tool).collect()
}

fn tool(node: &SpannedNode) -> Option<Tool> {
    let (endpoint, span) = node.text("endpoint")?;
    let method = node.text("method").map_or("GET", |(method, _)| method).to_ascii_uppercase();
    let parameters = node.get("parameters").map(SpannedNode::members).unwrap_or_default();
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
        Property::optional("schema_version", Text),
        Property::optional("name", Text),
        Property::optional("url", Text),
        Property::required("tools", List(&TOOL)),
    ],
    Tolerated,
);

const TOOL: Schema = Object(
    &[
        Property::required("name", Text),
        Property::optional("description", Text),
        Property::required("endpoint", Text),
        Property::optional("method", OneOf(&["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"])),
        Property::optional("parameters", Schema::ANY_OBJECT),
    ],
    Tolerated,
);
