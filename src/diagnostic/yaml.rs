//! YAML 1.2 text into a tree.

use std::fmt;
use std::ops::Range;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{Budget, Location, MergeKeyPolicy, Options, Spanned, UserMessageFormatter};

use super::suggest::hidden_cause;
use super::{Diagnostic, ObjectMember, SpannedNode, Value, line_start, whole_characters};

impl SpannedNode {
    /// Parses one YAML document. Spans count from the start of `text`.
    pub fn from_yaml(text: &str) -> Result<Self, Diagnostic> {
        serde_saphyr::from_str_with_options(text, options()).map_err(|error| {
            let cause = serde_saphyr::MessageFormatter::format_message(&UserMessageFormatter, &error);
            let diagnostic = match error.original_error().budget_breach() {
                Some(_) => {
                    Diagnostic::error("the YAML is too large or too deep once its aliases are expanded")
                        .help(format!("the limits are {MAX_NODES} values and {MAX_DEPTH} levels"))
                }
                None => Diagnostic::error(format!("not valid YAML: {cause}")),
            };
            let span = error.location().map(|location| error_span(text, location));
            let cause = span.as_ref().and_then(|span| hidden_cause(text, span.start)).map(str::to_owned);
            Diagnostic { span, help: diagnostic.help.or(cause), ..diagnostic }
        })
    }
}

/// YAML 1.2's core schema, in which `no` is text and `<<` is an ordinary key.
fn options() -> Options {
    let mut budget = Budget::default();
    budget.max_nodes = MAX_NODES;
    budget.max_depth = MAX_DEPTH;
    budget.max_total_scalar_bytes = super::MAX_FILE_BYTES;
    budget.enforce_alias_anchor_ratio = false;
    let mut options = Options::default();
    options.budget = Some(budget);
    options.strict_booleans = true;
    options.allow_numeric_underscores = false;
    options.merge_keys = MergeKeyPolicy::AsOrdinary;
    options.with_snippet = false;
    options
}

fn span_of(location: Location) -> Range<usize> {
    let span = location.span();
    let start = span.byte_offset().unwrap_or_default() as usize;
    start..start + span.byte_len().unwrap_or_default() as usize
}

/// The scanner's errors have a line and column, but no offset in bytes.
fn error_span(text: &str, location: Location) -> Range<usize> {
    let line = line_start(text, location.line() as usize);
    let before = text[line..].chars().take(location.column().saturating_sub(1) as usize);
    let at = line + before.map(char::len_utf8).sum::<usize>();
    whole_characters(text, at..at + 1)
}

impl<'de> Deserialize<'de> for SpannedNode {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value, referenced, .. } = Spanned::deserialize(deserializer)?;
        Ok(Self { value, span: span_of(referenced) })
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(Value::Bool(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(Value::Number(number as f64))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(Value::Number(number as f64))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(Value::Number(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(Value::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).collect::<Result<_, _>>().map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut members = Vec::new();
        while let Some((SpannedNode { value: key, span: key_span }, value)) = map.next_entry()? {
            let key = match key {
                Value::Text(text) => text,
                Value::Number(number) => number.to_string(),
                Value::Bool(flag) => flag.to_string(),
                _ => return Err(A::Error::custom("a key must be text")),
            };
            members.push(ObjectMember { key, key_span, value });
        }
        Ok(Value::Object(members))
    }
}

/// The most values in a document, with aliases expanded.
const MAX_NODES: usize = 100_000;
const MAX_DEPTH: usize = 32;
