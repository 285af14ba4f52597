//! The A2A 1.0 agent card.

use super::Endpoint;
use super::checks::warn_of_repeats;
use crate::diagnostic::OtherKeys::Tolerated;
use crate::diagnostic::Schema::{Bool, Checked, List, NonEmptyList, Object, Text};
use crate::diagnostic::{Diagnostic, Field, Node, Schema, closest, quote, scalar};

pub fn check(root: &Node, found: &mut Vec<Diagnostic>) -> Vec<Endpoint> {
    CARD.check(root, found);
    warn_of_repeats(root.list("skills"), "id", found);
    if let Some((_, span)) = root.text("url") {
        let warning = Diagnostic::warning("a top-level `url` belongs to cards before A2A 1.0");
        found.push(warning.at(span).help("current clients read `supportedInterfaces`"));
    }
    Endpoint::each("A2A interface", root.list("supportedInterfaces"), "url")
}

const CARD: Schema = Object(
    &[
        Field::required("name", Text),
        Field::required("description", Text),
        Field::required("version", Text),
        Field::required("supportedInterfaces", NonEmptyList(&INTERFACE))
            .hint("list each endpoint's `url`, `protocolBinding` and `protocolVersion`"),
        Field::required("capabilities", CAPABILITIES),
        Field::required("defaultInputModes", NonEmptyList(&Text)),
        Field::required("defaultOutputModes", NonEmptyList(&Text)),
        Field::required("skills", NonEmptyList(&SKILL)),
        Field::optional("provider", PROVIDER),
        Field::optional("documentationUrl", Checked(scalar::uri)),
        Field::optional("iconUrl", Checked(scalar::uri)),
        Field::optional("securitySchemes", Schema::Map(&Schema::ANY_OBJECT)),
        Field::optional("securityRequirements", List(&Schema::ANY_OBJECT)),
        Field::optional("signatures", List(&Schema::ANY_OBJECT)),
    ],
    Tolerated,
);

const INTERFACE: Schema = Object(
    &[
        // gRPC addresses have no scheme.
        Field::required("url", Text),
        Field::required("protocolBinding", Checked(binding)),
        Field::required("protocolVersion", Text),
        Field::optional("tenant", Text),
    ],
    Tolerated,
);

const CAPABILITIES: Schema = Object(
    &[
        Field::optional("streaming", Bool),
        Field::optional("pushNotifications", Bool),
        Field::optional("extendedAgentCard", Bool),
        Field::optional("extensions", List(&Schema::ANY_OBJECT)),
    ],
    Tolerated,
);

const SKILL: Schema = Object(
    &[
        Field::required("id", Text),
        Field::required("name", Text),
        Field::required("description", Text),
        Field::required("tags", NonEmptyList(&Text)),
        Field::optional("examples", List(&Text)),
        Field::optional("inputModes", List(&Text)),
        Field::optional("outputModes", List(&Text)),
        Field::optional("securityRequirements", List(&Schema::ANY_OBJECT)),
    ],
    Tolerated,
);

const PROVIDER: Schema =
    Object(&[Field::required("url", Checked(scalar::uri)), Field::required("organization", Text)], Tolerated);

/// Custom bindings are allowed, so only a near miss is worth a word.
fn binding(text: &str) -> Result<(), Diagnostic> {
    match closest(text, ["JSONRPC", "GRPC", "HTTP+JSON"]) {
        Some(standard) if standard != text => {
            Err(Diagnostic::warning(format!("{} is not a standard binding", quote(text)))
                .help(format!("did you mean `{standard}`?")))
        }
        _ => Ok(()),
    }
}
