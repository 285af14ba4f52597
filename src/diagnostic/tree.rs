//! JSON and YAML values that remember where they stand in their file.

use std::ops::Range;

#[derive(Debug, Clone, PartialEq)]
pub struct SpannedNode {
    pub value: Value,
    pub span: Range<usize>,
}

impl SpannedNode {
    /// The value of `key`. Of repeated keys the last counts, as in most JSON readers.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.members().iter().rfind(|member| member.key == key).map(|member| &member.value)
    }

    /// The text under `key`, with its place.
    pub fn text(&self, key: &str) -> Option<(&str, Range<usize>)> {
        self.get(key).and_then(|node| Some((node.as_str()?, node.span.clone())))
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        match self.get(key)?.value {
            Value::Bool(flag) => Some(flag),
            _ => None,
        }
    }

    /// The list under `key`; empty if there is none.
    pub fn list(&self, key: &str) -> &[Self] {
        match self.get(key).map(|node| &node.value) {
            Some(Value::List(items)) => items,
            _ => &[],
        }
    }

    /// Empty for anything but an object.
    pub fn members(&self) -> &[ObjectMember] {
        match &self.value {
            Value::Object(members) => members,
            _ => &[],
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The value as a whole number from 1 up, within what every JSON reader holds exactly.
    pub fn as_count(&self) -> Option<std::num::NonZeroU64> {
        match self.value {
            Value::Number(number) if number.fract() == 0.0 && number < 2f64.powi(53) => {
                (number as u64).try_into().ok()
            }
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    Number(f64),
    Text(String),
    List(Vec<SpannedNode>),
    Object(Vec<ObjectMember>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct ObjectMember {
    pub key: String,
    pub key_span: Range<usize>,
    pub value: SpannedNode,
}
