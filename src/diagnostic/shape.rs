//! What a format's values must look like, written as constants, and the check of a tree against it.

use std::collections::HashSet;
use std::ops::Range;

use super::{Diagnostic, ObjectMember, Severity, SpannedNode, Value, closest, quote};

#[derive(Debug, Clone, Copy)]
pub enum Schema {
    /// Anything but null.
    Present,
    Bool,
    /// A whole number from 1 up.
    Count,
    Text,
    /// Text that a function accepts. What it returns may be a mere warning.
    Checked(fn(&str) -> Result<(), Diagnostic>),
    OneOf(&'static [&'static str]),
    List(&'static Schema),
    NonEmptyList(&'static Schema),
    Object(&'static [Property], OtherKeys),
    /// An object with any keys, and values of one shape.
    Map(&'static Schema),
    OrNull(&'static Schema),
}

/// What becomes of an object's keys that are not among its fields.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OtherKeys {
    Refused,
    /// Allowed, with a warning if one looks like a slip for a field.
    Tolerated,
    /// Allowed, with a warning unless it starts with `x_`.
    Prefixed,
}

#[derive(Debug, Clone, Copy)]
pub struct Property {
    pub key: &'static str,
    shape: Schema,
    required: bool,
    hint: Option<&'static str>,
}

impl Property {
    pub const fn required(key: &'static str, shape: Schema) -> Self {
        Self { key, shape, required: true, hint: None }
    }

    pub const fn optional(key: &'static str, shape: Schema) -> Self {
        Self { key, shape, required: false, hint: None }
    }

    /// The help to give when the field is missing.
    pub const fn hint(self, hint: &'static str) -> Self {
        Self { hint: Some(hint), ..self }
    }
}

impl Schema {
    /// Any object at all.
    pub const ANY_OBJECT: Self = Self::Object(&[], OtherKeys::Tolerated);

    /// Adds every way in which `root` departs from this shape to `found`.
    pub fn check(&self, root: &SpannedNode, found: &mut Vec<Diagnostic>) {
        self.visit(root, &ValuePath::Root, found);
    }

    fn visit(&self, node: &SpannedNode, place: &ValuePath<'_>, found: &mut Vec<Diagnostic>) {
        match (self, &node.value) {
            (Self::OrNull(_), Value::Null) | (Self::Bool, Value::Bool(_)) | (Self::Text, Value::Text(_)) => {}
            (Self::Present, value) if *value != Value::Null => {}
            (Self::Count, _) if node.as_count().is_some() => {}
            (Self::OrNull(shape), _) => shape.visit(node, place, found),
            (Self::Checked(check), Value::Text(text)) => {
                found.extend(check(text).err().map(|fault| fault.at(node.span.clone())));
            }
            (Self::OneOf(words), Value::Text(text)) => {
                if !words.contains(&text.as_str()) {
                    let unknown = Diagnostic::unknown(&place.name(), text, words.iter().copied());
                    found.push(unknown.at(node.span.clone()));
                }
            }
            (Self::NonEmptyList(_), Value::List(items)) if items.is_empty() => {
                found.push(Diagnostic::error(format!("{} is empty", place.name())).at(node.span.clone()));
            }
            (Self::List(shape) | Self::NonEmptyList(shape), Value::List(items)) => {
                items.iter().for_each(|item| shape.visit(item, &ValuePath::Item(place), found));
            }
            (Self::Map(shape), Value::Object(members)) => {
                members
                    .iter()
                    .for_each(|member| shape.visit(&member.value, &ValuePath::Under(member), found));
            }
            (Self::Object(fields, others), Value::Object(_)) => {
                visit_object(fields, *others, node, place, found)
            }
            _ => found.push(self.mismatch(node, place)),
        }
    }

    fn mismatch(&self, node: &SpannedNode, place: &ValuePath<'_>) -> Diagnostic {
        let actual = match &node.value {
            Value::Null => "empty".to_owned(),
            Value::Bool(flag) => format!("`{flag}`"),
            Value::Number(number) => format!("the number {}", quote(&number.to_string())),
            Value::Text(text) => format!("the text {}", quote(text)),
            Value::List(_) => "a list".to_owned(),
            Value::Object(_) => "an object".to_owned(),
        };
        let help = match (self, &node.value) {
            (Self::Bool, Value::Text(_)) => Some("write `true` or `false`, without quotes"),
            (Self::Count, Value::Text(_)) => Some("write digits only, without quotes"),
            (Self::Text | Self::Checked(_) | Self::OneOf(_), Value::Number(_) | Value::Bool(_)) => {
                Some("put it in double quotes")
            }
            (_, Value::Null) => Some("give it a value, or leave it out"),
            _ => None,
        };
        let message = format!("{} must be {}, but is {actual}", place.name(), self.description());
        Diagnostic { help: help.map(str::to_owned), ..Diagnostic::error(message).at(node.span.clone()) }
    }

    fn description(&self) -> &'static str {
        match self {
            Self::Present => "given",
            Self::Bool => "true or false",
            Self::Count => "a whole number from 1 to 2^53 - 1",
            Self::Text | Self::Checked(_) | Self::OneOf(_) => "text",
            Self::List(_) | Self::NonEmptyList(_) => "a list",
            Self::Object(..) | Self::Map(_) => "an object",
            Self::OrNull(shape) => shape.description(),
        }
    }
}

fn visit_object(
    fields: &[Property],
    others: OtherKeys,
    node: &SpannedNode,
    place: &ValuePath<'_>,
    found: &mut Vec<Diagnostic>,
) {
    let mut absent: Vec<_> = fields.iter().filter(|field| node.get(field.key).is_none()).collect();
    let severity = if others == OtherKeys::Refused { Severity::Error } else { Severity::Warning };
    let mut seen = HashSet::new();
    for member in node.members() {
        let key = member.key.as_str();
        let mut fault = |fault: Diagnostic| found.push(fault.at(member.key_span.clone()).at_most(severity));
        if !seen.insert(key) {
            fault(
                Diagnostic::error(format!("{} is given twice", quote(key)))
                    .help("readers differ on which counts"),
            );
        }
        if let Some(field) = fields.iter().find(|field| field.key == key) {
            field.shape.visit(&member.value, &ValuePath::Under(member), found);
            continue;
        }
        let meant = closest(key, absent.iter().map(|field| field.key));
        let unknown = Diagnostic::error(format!("unknown key {}", quote(key)));
        match (others, meant) {
            (OtherKeys::Prefixed, _) if key.starts_with("x_") => {}
            (_, Some(meant)) => fault(unknown.help(format!("did you mean `{meant}`?"))),
            (OtherKeys::Refused, None) => {
                fault(Diagnostic::unknown("key", key, fields.iter().map(|f| f.key)))
            }
            (OtherKeys::Prefixed, None) => {
                fault(unknown.help("agents ignore it; start your own keys with `x_`"))
            }
            (OtherKeys::Tolerated, None) => {}
        }
        if others == OtherKeys::Refused {
            // One slip, one error.
            absent.retain(|field| Some(field.key) != meant);
        }
    }
    for field in absent.iter().filter(|field| field.required) {
        let message = format!("{} is missing `{}`", place.name(), field.key);
        let help =
            field.hint.map_or_else(|| format!("it must be {}", field.shape.description()), str::to_owned);
        found.push(Diagnostic::error(message).at(place.span_of(node)).help(help));
    }
}

/// Where a value stands, for naming it in a message.
enum ValuePath<'a> {
    Root,
    Under(&'a ObjectMember),
    Item(&'a ValuePath<'a>),
}

impl ValuePath<'_> {
    fn name(&self) -> String {
        match self {
            Self::Root => "the file".to_owned(),
            Self::Under(member) => quote(&member.key),
            Self::Item(list) => format!("an entry of {}", list.name()),
        }
    }

    fn span_of(&self, node: &SpannedNode) -> Range<usize> {
        match self {
            // Empty, since a YAML document may start with a character of any length.
            Self::Root => node.span.start..node.span.start,
            Self::Under(member) => member.key_span.clone(),
            Self::Item(_) => node.span.clone(),
        }
    }
}
