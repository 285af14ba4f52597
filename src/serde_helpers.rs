//! Settings as people write them.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};

/// A list, or its one member alone.
pub fn one_or_more<'de, D: Deserializer<'de>, T: DeserializeOwned>(input: D) -> Result<Vec<T>, D::Error> {
    let values = match toml::Value::deserialize(input)? {
        toml::Value::Array(values) => values,
        value => vec![value],
    };
    values.into_iter().map(|value| T::deserialize(value).map_err(|e| D::Error::custom(e.message()))).collect()
}
