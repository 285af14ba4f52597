//! The A2A 1.0 agent card.

use super::ListedEndpoint;
use super::checks::warn_of_repeats;
use crate::diagnostic::OtherKeys::Tolerated;
use crate::diagnostic::Schema::{Bool, Checked, List, NonEmptyList, Object, Text};
use crate::diagnostic::{Diagnostic, Property, Schema, SpannedNode, closest, quote, scalar};

pub fn check(root: &SpannedNode, found: &mut Vec<Diagnostic>) -> Vec<ListedEndpoint> {
    CARD.check(root, found);
    warn_of_repeats(root.list("skills"), "id", found);
    if let Some((_, span)) = root.text("url") {
        let warning = Diagnostic::warning("a top-level `url` belongs to cards before A2A 1.0");
        found.push(warning.at(span).help("current clients read `supportedInterfaces`"));
    }
    ListedEndpoint::each("A2A interface", root.list("supportedInterfaces"), "url")
}

const CARD: Schema = Object(
    &[
        Property::required("name", Text),
        Property::required("description", Text),
        Property::required("version", Text),
        Property::required("supportedInterfaces", NonEmptyList(&INTERFACE))
            .hint("list each endpoint's `url`, `protocolBinding` and `protocolVersion`"),
        Property::required("capabilities", CAPABILITIES),
        Property::required("defaultInputModes", NonEmptyList(&Text)),
        Property::required("defaultOutputModes", NonEmptyList(&Text)),
        Property::required("skills", NonEmptyList(&SKILL)),
        Property::optional("provider", PROVIDER),
        Property::optional("documentationUrl", Checked(scalar::uri)),
        Property::optional("iconUrl", Checked(scalar::uri)),
        Property::optional("securitySchemes", Schema::Map(&Schema::ANY_OBJECT)),
        Property::optional("securityRequirements", List(&Schema::ANY_OBJECT)),
        Property::optional("signatures", List(&Schema::ANY_OBJECT)),
    ],
    Tolerated,
);

const INTERFACE: Schema = Object(
    &[
        // gRPC addresses have no scheme.
        Property::required("url", Text),
        Property::required("protocolBinding", Checked(binding)),
        Property::required("protocolVersion", Text),
        Property::optional("tenant", Text),
    ],
    Tolerated,
);

const CAPABILITIES: Schema = Object(
    &[
        Property::optional("streaming", Bool),
        Property::optional("pushNotifications", Bool),
        Property::optional("extendedAgentCard", Bool),
        Property::optional("extensions", List(&Schema::ANY_OBJECT)),
    ],
    Tolerated,
);

const SKILL: Schema = Object(
    &[
        Property::required("id", Text),
        Property::required("name", Text),
        Property::required("description", Text),
        Property::required("tags", NonEmptyList(&Text)),
        Property::optional("examples", List(&Text)),
        Property::optional("inputModes", List(&Text)),
        Property::optional("outputModes", List(&Text)),
        Property::optional("securityRequirements", List(&Schema::ANY_OBJECT)),
    ],
    Tolerated,
);

const PROVIDER: Schema = Object(
    &[Property::required("url", Checked(scalar::uri)), Property::required("organization", Text)],
    Tolerated,
);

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
