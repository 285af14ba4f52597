//! The layout of the front matter.

use crate::diagnostic::OtherKeys::Prefixed;
use crate::diagnostic::Schema::{Bool, Checked, List, Map, Object, OneOf, Text};
use crate::diagnostic::{Diagnostic, Field, Schema, quote, scalar};

pub const FILE: Schema = Object(
    &[
        Field::required("agenticweb", OneOf(&["1", "1.0.0"])).hint(r#"add `agenticweb: "1"`"#),
        Field::required("description", Checked(at_most::<400>)),
        Field::optional("updated", Checked(scalar::date)),
        Field::optional("organization", ORGANIZATION),
        Field::optional("contacts", Map(&URI)),
        Field::optional("links", List(&LINK)),
        Field::optional("trust", TRUST),
        Field::optional("capabilities", List(&CAPABILITY)),
    ],
    Prefixed,
);

const URI: Schema = Checked(scalar::uri);

const ORGANIZATION: Schema = Object(
    &[
        Field::optional("name", Text),
        Field::optional("legal_name", Text),
        Field::optional("website", Checked(https_uri)),
        Field::optional("registration_id", Text),
        Field::optional("vat_id", Text),
        Field::optional("managing_director", Text),
        Field::optional("address", ADDRESS),
        Field::optional("certifications", List(&CERTIFICATION)),
    ],
    Prefixed,
);

const ADDRESS: Schema = Object(
    &[
        Field::optional("street", Text),
        Field::optional("city", Text),
        Field::optional("postal_code", Text),
        Field::optional("country", Checked(country)),
    ],
    Prefixed,
);

const CERTIFICATION: Schema = Object(
    &[
        Field::required("name", Text),
        Field::optional("valid_until", Checked(scalar::date)),
        Field::optional("level", Text),
    ],
    Prefixed,
);

const LINK: Schema = Object(
    &[
        Field::required("name", Text),
        Field::required("url", URI),
        Field::optional("description", Text),
        Field::optional("permissions", PERMISSIONS),
    ],
    Prefixed,
);

const PERMISSIONS: Schema = Object(
    &[
        Field::optional("read", Bool),
        Field::optional("cite", Bool),
        Field::optional("summarize", Bool),
        Field::optional("cache", Bool),
        Field::optional("train", Bool),
        Field::optional("execute", Bool),
    ],
    Prefixed,
);

const TRUST: Schema = Object(
    &[Field::optional("allowed_origins", List(&URI)), Field::optional("marketplaces", List(&MARKETPLACE))],
    Prefixed,
);

const MARKETPLACE: Schema = Object(
    &[
        Field::required("platform", Text),
        Field::required("url", URI),
        Field::optional("listing_type", OneOf(&["agent", "mcp", "api", "organization"])),
    ],
    Prefixed,
);

const CAPABILITY: Schema = Object(
    &[
        Field::required(
            "kind",
            OneOf(&["skill", "mcp", "api", "a2a", "model", "docs", "data", "ui", "commerce"]),
        ),
        Field::required("id", Checked(identifier)),
        Field::required("description", Checked(at_most::<160>)),
        Field::required("url", Text),
        Field::optional("status", OneOf(&["active", "beta", "deprecated"])),
        Field::optional("pricing_model", OneOf(&["free", "freemium", "paid"])),
        Field::optional("auth_required", Bool),
        Field::optional("auth_registration", URI),
        Field::optional("permissions", PERMISSIONS),
        Field::optional("compliance", COMPLIANCE),
        Field::optional("transport", OneOf(&["stdio", "http", "sse"])),
        Field::optional("schema", URI),
        Field::optional("source", OneOf(&["huggingface", "github", "ollama", "custom"])),
        Field::optional("model_id", Text),
        Field::optional("model_card", URI),
        Field::optional("api_compatibility", OneOf(&["openai", "gemini", "anthropic", "custom"])),
        Field::optional("format", Text),
        Field::optional("license", Text),
        Field::optional("manifest", URI),
        Field::optional("pricing", URI),
        Field::optional("refunds", URI),
        Field::optional("currencies", List(&Text)),
        Field::optional("regions", List(&Text)),
        Field::optional("requires_user_confirmation", Bool),
    ],
    Prefixed,
);

const COMPLIANCE: Schema = Object(
    &[
        Field::optional("ai_act_risk_level", OneOf(&["minimal", "limited", "high"])),
        Field::optional("conformity_url", URI),
        Field::optional("human_oversight_required", Bool),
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
