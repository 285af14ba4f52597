//! The layout of the front matter.

use crate::diagnostic::OtherKeys::Prefixed;
use crate::diagnostic::Schema::{Bool, Checked, List, Map, Object, OneOf, Text};
use crate::diagnostic::{Diagnostic, Property, Schema, quote, scalar};

pub const FILE: Schema = Object(
    &[
        Property::required("agenticweb", OneOf(&["1", "1.0.0"])).hint(r#"add `agenticweb: "1"`"#),
        Property::required("description", Checked(at_most::<400>)),
        Property::optional("updated", Checked(scalar::date)),
        Property::optional("organization", ORGANIZATION),
        Property::optional("contacts", Map(&URI)),
        Property::optional("links", List(&LINK)),
        Property::optional("trust", TRUST),
        Property::optional("capabilities", List(&CAPABILITY)),
    ],
    Prefixed,
);

const URI: Schema = Checked(scalar::uri);

const ORGANIZATION: Schema = Object(
    &[
        Property::optional("name", Text),
        Property::optional("legal_name", Text),
        Property::optional("website", Checked(https_uri)),
        Property::optional("registration_id", Text),
        Property::optional("vat_id", Text),
        Property::optional("managing_director", Text),
        Property::optional("address", ADDRESS),
        Property::optional("certifications", List(&CERTIFICATION)),
    ],
    Prefixed,
);

const ADDRESS: Schema = Object(
    &[
        Property::optional("street", Text),
        Property::optional("city", Text),
        Property::optional("postal_code", Text),
        Property::optional("country", Checked(country)),
    ],
    Prefixed,
);

const CERTIFICATION: Schema = Object(
    &[
        Property::required("name", Text),
        Property::optional("valid_until", Checked(scalar::date)),
        Property::optional("level", Text),
    ],
    Prefixed,
);

const LINK: Schema = Object(
    &[
        Property::required("name", Text),
        Property::required("url", URI),
        Property::optional("description", Text),
        Property::optional("permissions", PERMISSIONS),
    ],
    Prefixed,
);

const PERMISSIONS: Schema = Object(
    &[
        Property::optional("read", Bool),
        Property::optional("cite", Bool),
        Property::optional("summarize", Bool),
        Property::optional("cache", Bool),
        Property::optional("train", Bool),
        Property::optional("execute", Bool),
    ],
    Prefixed,
);

const TRUST: Schema = Object(
    &[
        Property::optional("allowed_origins", List(&URI)),
        Property::optional("marketplaces", List(&MARKETPLACE)),
    ],
    Prefixed,
);

const MARKETPLACE: Schema = Object(
    &[
        Property::required("platform", Text),
        Property::required("url", URI),
        Property::optional("listing_type", OneOf(&["agent", "mcp", "api", "organization"])),
    ],
    Prefixed,
);

const CAPABILITY: Schema = Object(
    &[
        Property::required(
            "kind",
            OneOf(&["skill", "mcp", "api", "a2a", "model", "docs", "data", "ui", "commerce"]),
        ),
        Property::required("id", Checked(identifier)),
        Property::required("description", Checked(at_most::<160>)),
        Property::required("url", Text),
        Property::optional("status", OneOf(&["active", "beta", "deprecated"])),
        Property::optional("pricing_model", OneOf(&["free", "freemium", "paid"])),
        Property::optional("auth_required", Bool),
        Property::optional("auth_registration", URI),
        Property::optional("permissions", PERMISSIONS),
        Property::optional("compliance", COMPLIANCE),
        Property::optional("transport", OneOf(&["stdio", "http", "sse"])),
        Property::optional("schema", URI),
        Property::optional("source", OneOf(&["huggingface", "github", "ollama", "custom"])),
        Property::optional("model_id", Text),
        Property::optional("model_card", URI),
        Property::optional("api_compatibility", OneOf(&["openai", "gemini", "anthropic", "custom"])),
        Property::optional("format", Text),
        Property::optional("license", Text),
        Property::optional("manifest", URI),
        Property::optional("pricing", URI),
        Property::optional("refunds", URI),
        Property::optional("currencies", List(&Text)),
        Property::optional("regions", List(&Text)),
        Property::optional("requires_user_confirmation", Bool),
    ],
    Prefixed,
);

const COMPLIANCE: Schema = Object(
    &[
        Property::optional("ai_act_risk_level", OneOf(&["minimal", "limited", "high"])),
        Property::optional("conformity_url", URI),
        Property::optional("human_oversight_required", Bool),
    ],
    Prefixed,
);

/// The kinds of capability that have this field, unless it is of use to any.
pub fn kinds_with(field: &str) -> Option<&'static [&'static str]> {
    match field {
        "transport" => Some(&["mcp"]),
        "schema" => Some(&["api", "model"]),
        "source" | "model_id" | "model_card" | "api_compatibility" => Some(&["model"]),
        "manifest" => Some(&["ui"]),
        "pricing" | "refunds" | "currencies" | "regions" => Some(&["commerce"]),
        _ => None,
    }
}

fn at_most<const CHARACTERS: usize>(text: &str) -> Result<(), Diagnostic> {
    let length = text.chars().count();
    require((1..=CHARACTERS).contains(&length), || {
        format!("this description must have 1 to {CHARACTERS} characters, but has {length}")
    })
}

fn https_uri(text: &str) -> Result<(), Diagnostic> {
    scalar::uri(text)?;
    require(text.starts_with("https://"), || "the website must start with `https://`".to_owned())
}

fn country(text: &str) -> Result<(), Diagnostic> {
    let is_code = text.len() == 2 && text.bytes().all(|b| b.is_ascii_uppercase());
    require(is_code, || format!("{} is not a country code of two capitals, like `DE`", quote(text)))
}

fn identifier(text: &str) -> Result<(), Diagnostic> {
    let is_id = !text.is_empty() && text.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    require(is_id, || format!("the id {} must be made of lower-case letters, digits and `-`", quote(text)))
}

fn require(holds: bool, message: impl FnOnce() -> String) -> Result<(), Diagnostic> {
    if holds { Ok(()) } else { Err(Diagnostic::error(message())) }
}
