//! A JSON body as fields, named as a form would name them: `{"order": {"id": 1}}` is `order[id]=1`.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::MAX_FIELDS;
use crate::action::{Field, FieldKind};

/// Adds the fields of `text`, repeated keys included, and says whether it was all JSON.
pub fn read(text: &[u8], fields: &mut Vec<Field>) -> bool {
    let mut parser = serde_json::Deserializer::from_slice(text);
    Flatten { name: "", fields }.deserialize(&mut parser).and_then(|()| parser.end()).is_ok()
}

struct Flatten<'a> {
    name: &'a str,
    fields: &'a mut Vec<Field>,
}

impl Flatten<'_> {
    fn add<E: Error>(self, value: impl fmt::Display) -> Result<(), E> {
        self.fields.push(Field::new(self.name, value.to_string(), FieldKind::Text));
        if self.fields.len() > MAX_FIELDS { Err(E::custom("too many fields")) } else { Ok(()) }
    }

    /// A member that holds `[]` or `{}` is still there.
    fn add_if_empty<E: Error>(self, fields_before: usize) -> Result<(), E> {
        if self.fields.len() == fields_before && !self.name.is_empty() { self.add("") } else { Ok(()) }
    }
}

impl<'de> DeserializeSeed<'de> for Flatten<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Flatten<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        self.add("")
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<(), E> {
        self.add(value)
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<(), E> {
        self.add(value)
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<(), E> {
        self.add(value)
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<(), E> {
        self.add(value)
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<(), E> {
        self.add(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let before = self.fields.len();
        while items.next_element_seed(Flatten { name: self.name, fields: self.fields })?.is_some() {}
        self.add_if_empty(before)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let before = self.fields.len();
        while let Some(key) = members.next_key::<String>()? {
            let mut name = if self.name.is_empty() { key } else { format!("{}[{key}]", self.name) };
            name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
            members.next_value_seed(Flatten { name: &name, fields: self.fields })?;
        }
        self.add_if_empty(before)
    }
}

/// Every member repeats its parents' names, so a long one would multiply.
const MAX_NAME_BYTES: usize = 256;
