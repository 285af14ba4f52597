//! Passwords and keys, which stay out of logs.

use std::fmt;

use serde::Deserialize;

#[derive(Clone, PartialEq, Eq, Deserialize)]
pub struct Secret(pub String);

impl Secret {
    /// A variable that the config names must be set; the default one need not be.
    pub(super) fn from_env(named: Option<&str>, default: &str) -> Result<Option<Self>, String> {
        let name = named.unwrap_or(default);
        let value = std::env::var(name).unwrap_or_default();
        match value.trim() {
            "" if named.is_some() => Err(format!("the environment variable {name} is not set")),
            "" => Ok(None),
            value if value.contains(char::is_control) => Err(format!("{name} must hold one line of text")),
            value => Ok(Some(Self(value.to_owned()))),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[secret]")
    }
}
