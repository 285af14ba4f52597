//! SAIL (draft-kelley-webbotauth-sail-00): one TOML file with the addresses of several services.

use std::time::Duration;

use serde::Deserialize;

/// A file's addresses, still as text.
#[derive(Deserialize)]
pub struct Sail {
    /// In seconds.
    expires_after: Option<u64>,
    #[serde(default)]
    prefix_sets: Vec<PrefixSet>,
    #[serde(default)]
    pub services: Vec<SailService>,
}

impl Sail {
    /// No other format of ranges has this line.
    pub fn is_format_of(text: &str) -> bool {
        text.lines().any(|line| line.trim_start().starts_with("schema") && line.contains("sail"))
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        toml::from_str(text).map_err(|error| format!("not valid SAIL: {}", error.message().trim()))
    }

    pub fn lifetime(&self) -> Option<Duration> {
        self.expires_after.map(Duration::from_secs)
    }

    pub fn prefixes_of(&self, service: &SailService) -> Result<Vec<&str>, String> {
        if self.services.len().max(self.prefix_sets.len()).max(service.prefix_sets.len()) > MAX_TABLES {
            return Err(format!("it has more than {MAX_TABLES} services or prefix sets"));
        }
        let mut prefixes = Vec::new();
        for name in &service.prefix_sets {
            let set = self.prefix_sets.iter().find(|set| set.name == *name);
            let set = set.ok_or_else(|| format!("it has no prefix set named {name:?}"))?;
            prefixes.extend(set.ipv4_prefixes.iter().chain(&set.ipv6_prefixes).map(String::as_str));
        }
        Ok(prefixes)
    }
}

#[derive(Deserialize)]
pub struct SailService {
    pub name: String,
    /// Whether all of its traffic comes from its sets.
    #[serde(default)]
    pub exhaustive: bool,
    prefix_sets: Vec<String>,
}

#[derive(Deserialize)]
struct PrefixSet {
    name: String,
    #[serde(default)]
    ipv4_prefixes: Vec<String>,
    #[serde(default)]
    ipv6_prefixes: Vec<String>,
}

const MAX_TABLES: usize = 64;
