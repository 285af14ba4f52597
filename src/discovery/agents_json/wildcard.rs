//! Wildcard's dialect 0.1.0, which chains OpenAPI operations.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use crate::diagnostic::OtherKeys::{Refused, Tolerated};
use crate::diagnostic::Schema::{Bool, List, Map, Object, OrNull, Present, Text};
use crate::diagnostic::{Diagnostic, Property, Schema, SpannedNode, closest, quote};
use crate::discovery::checks::warn_of_repeats;

/// An OpenAPI operation that a flow calls.
#[derive(Debug)]
pub struct FlowOperation {
    /// The path or URL of the OpenAPI document.
    pub source: String,
    pub id: String,
    pub span: Range<usize>,
}

pub fn operations(root: &SpannedNode) -> Vec<FlowOperation> {
    let source =
        |source: &'_ SpannedNode| Some((source.text("id")?.0.to_owned(), source.text("path")?.0.to_owned()));
    let sources: HashMap<_, _> = root.list("sources").iter().filter_map(source).collect();
    let operation = |action: &SpannedNode| {
        let (id, span) = action.text("operationId")?;
        Some(FlowOperation {
            source: sources.get(action.text("sourceId")?.0)?.clone(),
            id: id.to_owned(),
            span,
        })
    };
    root.list("flows").iter().flat_map(|flow| flow.list("actions")).filter_map(operation).collect()
}

pub fn check(root: &SpannedNode, found: &mut Vec<Diagnostic>) {
    FILE.check(root, found);
    warn_of_repeats(root.list("sources"), "id", found);
    warn_of_repeats(root.list("flows"), "id", found);
    let sources = ids(root.list("sources"));
    for entry in root.list("overrides") {
        found.extend(dangling(entry, "sourceId", "source", &sources));
    }
    for flow in root.list("flows") {
        let actions = flow.list("actions");
        warn_of_repeats(actions, "id", found);
        found.extend(actions.iter().filter_map(|action| dangling(action, "sourceId", "source", &sources)));
        // A link names the flow itself to mean its input or output.
        let ends = ids(actions.iter().chain([flow]));
        let named =
            flow.list("links").iter().flat_map(|link| [link.get("origin"), link.get("target")]).flatten();
        found.extend(named.filter_map(|end| dangling(end, "actionId", "action of this flow", &ends)));
    }
}

fn ids<'a>(entries: impl IntoIterator<Item = &'a SpannedNode>) -> BTreeSet<&'a str> {
    entries.into_iter().filter_map(|entry| entry.get("id")?.as_str()).collect()
}

/// A reference to nothing, which the schema cannot notice.
fn dangling(entry: &SpannedNode, key: &str, what: &str, known: &BTreeSet<&str>) -> Option<Diagnostic> {
    let (id, span) = entry.text(key).filter(|(id, _)| !known.contains(id))?;
    let nearest = closest(id, known.iter().copied().take(MAX_COMPARED));
    let help = nearest.map(|nearest| format!("did you mean {}?", quote(nearest)));
    Some(Diagnostic { help, ..Diagnostic::warning(format!("no {what} has the id {}", quote(id))).at(span) })
}

/// The most ids that a suggestion is sought among, which keeps a file of bad references linear.
const MAX_COMPARED: usize = 32;

const FILE: Schema = Object(
    &[
        Property::required("agentsJson", Text),
        Property::required("info", INFO),
        Property::required("sources", List(&SOURCE)),
        Property::optional("overrides", List(&OVERRIDE)),
        Property::required("flows", List(&FLOW)),
    ],
    Tolerated,
);

const INFO: Schema = Object(
    &[
        Property::required("title", Text),
        Property::required("version", Text),
        Property::required("description", Text),
    ],
    Tolerated,
);

const SOURCE: Schema = Object(&[Property::required("id", Text), Property::required("path", Text)], Tolerated);

const OVERRIDE: Schema = Object(
    &[
        Property::required("sourceId", Text),
        Property::required("operationId", Text),
        Property::required("fieldPath", Text),
        Property::required("value", Present),
    ],
    Tolerated,
);

const FLOW: Schema = Object(
    &[
        Property::required("id", Text),
        Property::required("title", Text),
        Property::required("description", Text),
        Property::required("actions", List(&ACTION)),
        Property::optional("links", List(&LINK)),
        Property::required("fields", FIELDS),
    ],
    Tolerated,
);

const ACTION: Schema = Object(
    &[
        Property::required("id", Text),
        Property::required("sourceId", Text),
        Property::required("operationId", Text),
    ],
    Tolerated,
);

const LINK: Schema =
    Object(&[Property::required("origin", LINK_END), Property::required("target", LINK_END)], Refused);

const LINK_END: Schema = Object(
    &[Property::optional("actionId", OrNull(&Text)), Property::required("fieldPath", Text)],
    Tolerated,
);

const FIELDS: Schema = Object(
    &[
        Property::required("parameters", List(&PARAMETER)),
        Property::optional("requestBody", REQUEST_BODY),
        Property::required("responses", RESPONSES),
    ],
    Tolerated,
);

const PARAMETER: Schema = Object(
    &[
        Property::required("name", Text),
        Property::optional("description", Text),
        Property::optional("required", Bool),
        Property::optional("type", Text),
    ],
    Refused,
);

const REQUEST_BODY: Schema =
    Object(&[Property::optional("required", Bool), Property::optional("content", Map(&CONTENT))], Refused);

const CONTENT: Schema = Object(
    &[Property::optional("schema", Schema::ANY_OBJECT), Property::optional("example", Schema::ANY_OBJECT)],
    Refused,
);

const RESPONSES: Schema = Object(
    &[Property::required("success", Schema::ANY_OBJECT), Property::optional("example", Schema::ANY_OBJECT)],
    Refused,
);
