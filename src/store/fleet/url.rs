//! Where Redis is.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use redis::{ConnectionInfo, IntoConnectionInfo};
use serde::{Deserialize, Deserializer};
use url::Url;

/// A `redis://`, `rediss://` or `unix://` URL. It never prints its credentials.
#[derive(Clone)]
pub struct RedisUrl {
    url: Url,
    pub(super) server: ConnectionInfo,
    /// How long Redis may stay silent before it counts as down: the URL's `timeout` parameter.
    pub(super) patience: Duration,
}

impl FromStr for RedisUrl {
    type Err = RedisUrlError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let url = if text.contains(":/") { text.parse() } else { format!("redis://{text}").parse() };
        let url: Url = url.map_err(|cause: url::ParseError| RedisUrlError(cause.to_string()))?;
        let server = url.clone().into_connection_info().map_err(|cause| RedisUrlError(cause.to_string()))?;
        let patience = match url.query_pairs().find(|(name, _)| name == "timeout") {
            None => DEFAULT_PATIENCE,
            Some((_, value)) => humantime_serde::re::humantime::parse_duration(&value)
                .ok()
                .filter(|patience| (MIN_PATIENCE..=MAX_PATIENCE).contains(patience))
                .ok_or_else(|| RedisUrlError("`timeout` is a duration from 10ms to 60s".into()))?,
        };
        Ok(Self { url, server, patience })
    }
}

impl<'de> Deserialize<'de> for RedisUrl {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl PartialEq for RedisUrl {
    fn eq(&self, other: &Self) -> bool {
        self.url == other.url
    }
}

impl Eq for RedisUrl {}

impl fmt::Display for RedisUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.url.scheme(), self.server.addr())
    }
}

impl fmt::Debug for RedisUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Why some text is not a [`RedisUrl`]. It does not repeat the text.
#[derive(Debug, thiserror::Error)]
#[error("not a Redis URL like `redis://:password@host:6379/0`: {0}")]
pub struct RedisUrlError(String);

/// With the timer's rounding, a request then waits under 100 ms for a Redis that hangs.
const DEFAULT_PATIENCE: Duration = Duration::from_millis(75);
const MIN_PATIENCE: Duration = Duration::from_millis(10);
const MAX_PATIENCE: Duration = Duration::from_secs(60);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_never_printed() {
        for (text, shown) in [
            ("rediss://user:hunter2@cache.example/1", "rediss://cache.example:6379"),
            (" :hunter2@cache:7000 ", "redis://cache:7000"),
            ("unix:///run/redis.sock?pass=hunter2", "unix:///run/redis.sock"),
        ] {
            let url: RedisUrl = text.parse().unwrap();
            assert_eq!((url.to_string(), format!("{url:?}")), (shown.into(), shown.into()));
        }
        for text in
            ["http://:hunter2@cache", "redis://:hunter2@cache/x", "redis://:hunter2@cache?timeout=soon"]
        {
            assert!(!text.parse::<RedisUrl>().unwrap_err().to_string().contains("hunter2"));
        }
    }
}
