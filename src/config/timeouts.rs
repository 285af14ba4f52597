//! How long doorward waits. All but `connect` and `drain` measure silence, so slow and steady is never cut off.

use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Timeouts {
    /// To open a connection to the origin, TLS included.
    #[serde(deserialize_with = "duration")]
    pub connect: Duration,
    /// For the origin to take or send anything.
    #[serde(deserialize_with = "duration")]
    pub origin: Duration,
    /// For a client to take or send anything, and for the whole of a request's head or held body.
    #[serde(deserialize_with = "duration")]
    pub client: Duration,
    /// For anything to pass over a WebSocket or an event stream.
    #[serde(deserialize_with = "duration")]
    pub stream: Duration,
    /// For requests under way to finish at shutdown.
    #[serde(deserialize_with = "duration")]
    pub drain: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self {
            connect: Duration::from_secs(10),
            origin: Duration::from_mins(5),
            // Longer than the minute for which common load balancers keep an idle connection.
            client: Duration::from_secs(75),
            stream: Duration::from_hours(1),
            // Kubernetes kills a pod 30 s after asking it to stop.
            drain: Duration::from_secs(25),
        }
    }
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let duration: Duration = humantime_serde::deserialize(deserializer).map_err(|error| {
        D::Error::custom(format!("{}; write it like \"30s\"", error.to_string().trim_end()))
    })?;
    if duration.is_zero() || duration > Duration::from_hours(7 * 24) {
        return Err(D::Error::custom("a timeout is longer than zero and at most 7 days"));
    }
    Ok(duration)
}
