//! JSON text into a tree.

use std::ops::Range;

use jsonc_parser::common::Ranged;
use jsonc_parser::errors::{ParseError, ParseErrorKind};
use jsonc_parser::{CollectOptions, ParseOptions, ast, parse_to_ast};

use super::suggest::hidden_cause;
use super::{Diagnostic, ObjectMember, Report, Source, SpannedNode, Value, line_start, whole_characters};

/// For data that needs no spans. The error gives place, cause and remedy in one line, to suit a log.
pub fn parse_json(text: &str) -> Result<serde_json::Value, String> {
    serde_json::from_str(text).map_err(|error| {
        let mut found = Vec::new();
        SpannedNode::from_json(text, &mut found);
        let report = Report::new(&Source::new("", text), found);
        report.located().first().map_or_else(|| format!("not valid JSON: {error}"), ToString::to_string)
    })
}

impl SpannedNode {
    /// Parses strict JSON. A comment or a stray comma is an error, but still gives a tree, so that the file's
    /// other faults are reported with it.
    pub fn from_json(text: &str, found: &mut Vec<Diagnostic>) -> Option<Self> {
        let parse = |options| parse_to_ast(text, &CollectOptions::default(), &options).map(|ast| ast.value);
        match parse(STRICT) {
            Ok(Some(root)) => {
                found.extend(stray_character(text));
                Some(root.into())
            }
            Ok(None) => {
                found.push(Diagnostic::error("the file is empty"));
                None
            }
            Err(error) => {
                found.push(syntax_error(text, &error));
                parse(ParseOptions::default()).ok()?.map(Self::from)
            }
        }
    }
}

impl From<ast::Value<'_>> for SpannedNode {
    fn from(parsed: ast::Value<'_>) -> Self {
        let span = span_of(&parsed);
        let member = |property: ast::ObjectProp<'_>| ObjectMember {
            key_span: span_of(&property.name),
            key: property.name.into_string(),
            value: property.value.into(),
        };
        let value = match parsed {
            ast::Value::NullKeyword(_) => Value::Null,
            ast::Value::BooleanLit(flag) => Value::Bool(flag.value),
            ast::Value::NumberLit(number) => Value::Number(number.value.parse().unwrap_or(f64::NAN)),
            ast::Value::StringLit(text) => Value::Text(text.value.into_owned()),
            ast::Value::Array(list) => Value::List(list.elements.into_iter().map(Self::from).collect()),
            ast::Value::Object(object) => Value::Object(object.properties.into_iter().map(member).collect()),
        };
        Self { value, span }
    }
}

fn span_of(parsed: &impl Ranged) -> Range<usize> {
    parsed.start()..parsed.end()
}

fn syntax_error(text: &str, error: &ParseError) -> Diagnostic {
    let span = whole_characters(text, error.range().start..error.range().end);
    let help = match error.kind() {
        ParseErrorKind::CommentsNotAllowed => Some("agents read strict JSON: remove every comment"),
        ParseErrorKind::TrailingCommasNotAllowed => Some("remove the comma after the last item"),
        ParseErrorKind::SingleQuotedStringsNotAllowed => Some("use double quotes"),
        _ if let Some(cause) = hidden_cause(text, span.start) => Some(cause),
        _ if text.trim_start().starts_with('<') => Some("this looks like HTML"),
        ParseErrorKind::ExpectedStringObjectProperty => Some("put the key in double quotes"),
        ParseErrorKind::UnexpectedWord => {
            Some("text needs double quotes; true, false and null are lower case")
        }
        _ => None,
    };
    let message = format!("not valid JSON: {}", error.kind().to_string().to_lowercase());
    Diagnostic { help: help.map(str::to_owned), ..Diagnostic::error(message).at(span) }
}

/// What `jsonc_parser` tolerates whatever its options: raw control characters, and spaces other than ASCII's.
fn stray_character(text: &str) -> Option<Diagnostic> {
    let error = serde_json::from_str::<serde::de::IgnoredAny>(text).err()?;
    let at = line_start(text, error.line()) + error.column().saturating_sub(1);
    let diagnostic =
        Diagnostic::error(format!("not valid JSON: {error}")).at(whole_characters(text, at..at + 1));
    Some(diagnostic.help("look here for a line break or tab inside quotes, or a no-break space outside them"))
}

const STRICT: ParseOptions = ParseOptions {
    allow_comments: false,
    allow_loose_object_property_names: false,
    allow_trailing_commas: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_points_at_whole_characters() {
        for text in ["{\"a\":\u{a0}1}", "{\"a\": \u{feff}1}"] {
            let mut found = Vec::new();
            SpannedNode::from_json(text, &mut found);
            let span = found[0].span.clone().unwrap();
            assert!(text.get(span).is_some_and(|marked| !marked.is_ascii()), "{text:?}");
        }
    }
}
