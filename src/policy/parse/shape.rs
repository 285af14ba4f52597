//! The layout of `agent-permissions.json`, tightened where the format admits what cannot be enforced.

use crate::diagnostic::OtherKeys::Refused;
use crate::diagnostic::Schema::{Bool, Checked, Count, List, Object, OneOf, Text};
use crate::diagnostic::{Diagnostic, Property, Schema, Severity, quote, scalar};
use crate::policy::{TimeWindow, Verb};

pub const FILE: Schema = Object(
    &[
        Property::required("metadata", METADATA).hint(
            r#"add `"metadata": { "schema_version": "1.0.0", "last_updated": "2027-01-31T00:00:00Z" }`"#,
        ),
        Property::required("strict", Bool)
            .hint(r#"add `"strict": false` to allow what no rule covers, or `"strict": true` to deny it"#),
        Property::optional("resource_rules", List(&RULE)),
        Property::optional("action_guidelines", List(&GUIDELINE)),
        Property::optional("api", List(&API)),
    ],
    Refused,
);

const METADATA: Schema = Object(
    &[
        Property::required("schema_version", Checked(schema_version))
            .hint(r#"add `"schema_version": "1.0.0"`"#),
        Property::required("last_updated", Checked(scalar::date_time))
            .hint(r#"add the time of the last change, like `"last_updated": "2027-01-31T00:00:00Z"`"#),
        Property::optional("author", Text),
    ],
    Refused,
);

const RULE: Schema = Object(
    &[
        Property::required("verb", Checked(verb)),
        Property::required("selector", Text).hint(r#"a rule for the whole page has `"selector": "*"`"#),
        Property::required("allowed", Bool),
        Property::optional("modifiers", MODIFIERS),
    ],
    Refused,
);

const MODIFIERS: Schema = Object(
    &[
        Property::optional("burst", Count),
        Property::optional("rate_limit", RATE_LIMIT),
        Property::optional("time_window", Checked(time_window)),
        Property::optional("human_in_the_loop", Bool),
    ],
    Refused,
);

const RATE_LIMIT: Schema = Object(
    &[
        Property::required("max_requests", Count)
            .hint("a limit cannot be enforced without a number of requests"),
        Property::required("window_seconds", Count).hint("a limit cannot be enforced without a window"),
    ],
    Refused,
);

const GUIDELINE: Schema = Object(
    &[
        Property::required("directive", OneOf(&["MUST", "MUST NOT", "SHOULD", "SHOULD NOT"])),
        Property::required("description", Text),
        Property::optional("exceptions", Text),
    ],
    Refused,
);

const API: Schema = Object(
    &[
        Property::required("type", OneOf(&["openapi", "mcp", "a2a"])),
        Property::required("endpoint", Checked(reference)),
        Property::required("description", Text),
        Property::optional("docs", Checked(reference)),
    ],
    Refused,
);

fn schema_version(text: &str) -> Result<(), Diagnostic> {
    let is_number = |part: &&str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
    let parts: Vec<_> = text.split('.').collect();
    let fault = match parts[..] {
        ["1", _, _] if parts.iter().all(is_number) => return Ok(()),
        [_, _, _] if parts.iter().all(is_number) => {
            Diagnostic::warning(format!("version {} is unknown, and is read as 1.0.0", quote(text)))
        }
        _ => Diagnostic::error(format!("{} is not a version of three numbers", quote(text))),
    };
    Err(fault.help("this is the version of the format, not of your file: write `1.0.0`"))
}

fn verb(text: &str) -> Result<(), Diagnostic> {
    let unknown = || Diagnostic::unknown("verb", text, Verb::EVERY.map(Verb::name));
    match text {
        _ if Verb::from_name(text).is_some() => Ok(()),
        "fill_form" => {
            Err(unknown().help("an earlier draft had it; use `set_input_value` and `submit_form`"))
        }
        "*" => Err(unknown().help("did you mean `all`?")),
        _ => Err(unknown()),
    }
}

fn time_window(text: &str) -> Result<(), Diagnostic> {
    text.parse::<TimeWindow>().map(drop).map_err(|why| {
        let help =
            if text.contains(['–', '—']) { "put a plain hyphen, `-`, between the times" } else { why };
        Diagnostic::error(format!("{} is not a usable time window", quote(text))).help(help)
    })
}

/// A URL, or a path on this site. The format does not insist.
fn reference(text: &str) -> Result<(), Diagnostic> {
    if text.starts_with('/') {
        Ok(())
    } else {
        scalar::uri(text).map_err(|fault| fault.at_most(Severity::Warning))
    }
}
