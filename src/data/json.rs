//! Overwrites chosen parts of JSON in place, so that every other byte stays the origin's.

use std::ops::Range;
use std::sync::LazyLock;

use foldhash::HashSet;
use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use memchr::memmem::Finder;

use crate::action::{AnswerPart, ResponseKeys};

/// Overwrites the strings and numbers in these parts. Their shape stays, since a script expects it. `None` if
/// it is not JSON.
pub fn mask_parts(json: &[u8], parts: &[AnswerPart]) -> Option<Vec<u8>> {
    let mark = json.len() - json.strip_prefix(b"\xef\xbb\xbf").unwrap_or(json).len();
    let value: serde_json::Value = serde_json::from_slice(&json[mark..]).ok()?;
    let mut chosen = HashSet::default();
    for part in parts {
        match part {
            AnswerPart::Json(path) => chosen.extend(path.query(&value).into_iter().map(std::ptr::from_ref)),
            AnswerPart::Graphql(keys) => choose(&value, keys, &mut chosen),
        }
    }
    let mut masked = json.to_vec();
    overwrite(&parse(&json[mark..])?, Some(&value), &chosen, &mut masked[mark..]);
    Some(masked)
}

fn choose(value: &serde_json::Value, keys: &ResponseKeys, chosen: &mut HashSet<*const serde_json::Value>) {
    match value {
        _ if keys.is_chosen => drop(chosen.insert(value)),
        serde_json::Value::Array(items) => items.iter().for_each(|item| choose(item, keys, chosen)),
        serde_json::Value::Object(members) => {
            let below = members.iter().filter_map(|(key, member)| Some((member, keys.below.get(key)?)));
            below.for_each(|(member, keys)| choose(member, keys, chosen));
        }
        _ => {}
    }
}

/// `node` and `value` are the same, but only one knows where it is. Within a chosen part, `value` is `None`.
fn overwrite(
    node: &Value,
    value: Option<&serde_json::Value>,
    chosen: &HashSet<*const serde_json::Value>,
    json: &mut [u8],
) {
    let value = value.filter(|value| !chosen.contains(&std::ptr::from_ref(*value)));
    let (start, end) = (node.start(), node.end());
    match node {
        Value::StringLit(_) if value.is_none() => json[start + 1..end - 1].fill(b' '),
        Value::NumberLit(_) if value.is_none() => {
            json[start..end].fill(b' ');
            json[start] = b'0';
        }
        Value::Array(array) => {
            for (index, item) in array.elements.iter().enumerate() {
                overwrite(item, value.and_then(|value| value.get(index)), chosen, json);
            }
        }
        Value::Object(object) => {
            for member in &object.properties {
                let key = member.name.as_str();
                if value.is_some()
                    || !STRUCTURAL_KEYS.contains(&key)
                    || member.value.as_string_lit().is_none()
                {
                    overwrite(&member.value, value.and_then(|value| value.get(key)), chosen, json);
                }
            }
        }
        _ => {}
    }
}

/// As an element keeps its name and id. Caches and renderers of rich text go by these.
const STRUCTURAL_KEYS: [&str; 6] = ["__typename", "_key", "_type", "id", "nodeType", "type"];

/// Overwrites JSON-LD's `articleBody` if a `cssSelector` beside it names what `is_withheld`. The block is not
/// parsed, since many have raw line breaks or stray commas, and their readers forgive that.
pub fn mask_article_body(json: &[u8], is_withheld: impl Fn(&str) -> bool) -> Option<Vec<u8>> {
    static MENTION: LazyLock<Finder> = LazyLock::new(|| Finder::new(b"\"cssSelector\""));
    MENTION.find(json)?;
    let values_of = |wanted: &'static [u8]| {
        let strings = scalars(json).filter(|scalar| scalar.is_string);
        strings.filter(move |scalar| scalar.key == wanted).map(|scalar| scalar.source)
    };
    values_of(b"cssSelector").find(|selector| {
        serde_json::from_slice::<String>(&json[selector.start - 1..json.len().min(selector.end + 1)])
            .is_ok_and(|selector| is_withheld(&selector))
    })?;
    let mut masked = json.to_vec();
    values_of(b"articleBody").for_each(|body| masked[body].fill(b' '));
    Some(masked)
}

/// A tree whose values know where they are.
pub(super) fn parse(json: &[u8]) -> Option<Value<'_>> {
    jsonc_parser::parse_to_ast(str::from_utf8(json).ok()?, &Default::default(), &Default::default())
        .ok()?
        .value
}

/// A string without its quotes, or a number.
pub(super) struct Scalar<'j> {
    pub source: Range<usize>,
    is_string: bool,
    /// The last key before it.
    key: &'j [u8],
}

pub(super) fn scalars(json: &[u8]) -> impl Iterator<Item = Scalar<'_>> {
    let (mut at, mut key) = (0, &[][..]);
    std::iter::from_fn(move || {
        loop {
            let start =
                at + json.get(at..)?.iter().position(|byte| matches!(byte, b'"' | b'-' | b'0'..=b'9'))?;
            if json[start] != b'"' {
                at =
                    start + json[start..].iter().take_while(|byte| b"+-.0123456789eE".contains(byte)).count();
                return Some(Scalar { source: start..at, is_string: false, key });
            }
            let mut end = start + 1;
            loop {
                end += memchr::memchr2(b'"', b'\\', &json[end..]).unwrap_or(json.len() - end);
                if json.get(end) != Some(&b'\\') {
                    break;
                }
                end = json.len().min(end + 2);
            }
            at = end + 1;
            if !json.get(at..).is_some_and(|rest| rest.trim_ascii_start().starts_with(b":")) {
                return Some(Scalar { source: start + 1..end, is_string: true, key });
            }
            key = &json[start + 1..end];
        }
    })
}
