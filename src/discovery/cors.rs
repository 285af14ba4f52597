//! Which other sites' scripts may read the published files.

use http::header::{ACCESS_CONTROL_ALLOW_ORIGIN, ORIGIN, VARY};
use http::{HeaderMap, HeaderValue};
use serde::Deserialize;

use crate::diagnostic::quote;

/// The `cors` setting: `true` or `"*"` (the default), `false`, or origins.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "CorsSetting")]
pub enum Cors {
    #[default]
    Anyone,
    Only(Vec<String>),
}

impl Cors {
    /// Adds the headers that let the requester read a response, and says whether it may.
    pub(super) fn admit(&self, request: &HeaderMap, response: &mut HeaderMap) -> bool {
        let allowed = match self {
            Self::Anyone => Some(HeaderValue::from_static("*")),
            Self::Only(origins) if origins.is_empty() => None,
            Self::Only(origins) => {
                response.append(VARY, HeaderValue::from_static("Origin"));
                request.get(ORIGIN).filter(|origin| origins.iter().any(|known| known == *origin)).cloned()
            }
        };
        allowed.map(|origin| response.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin)).is_some()
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`cors` must be true, false, an origin or a list of origins")]
enum CorsSetting {
    Switch(bool),
    One(String),
    Many(Vec<String>),
}

impl TryFrom<CorsSetting> for Cors {
    type Error = String;

    fn try_from(written: CorsSetting) -> Result<Self, String> {
        let origins = match written {
            CorsSetting::Switch(true) => return Ok(Self::Anyone),
            CorsSetting::Switch(false) => Vec::new(),
            CorsSetting::One(origin) => vec![origin],
            CorsSetting::Many(origins) => origins,
        };
        if origins.iter().any(|origin| origin.trim() == "*") {
            return Ok(Self::Anyone);
        }
        origins.iter().map(|origin| as_browsers_send(origin)).collect::<Result<_, _>>().map(Self::Only)
    }
}

fn as_browsers_send(origin: &str) -> Result<String, String> {
    url::Url::parse(origin)
        .ok()
        .filter(|url| url.has_host() && url.path().len() <= 1 && !origin.contains('*'))
        .map(|url| url[..url::Position::BeforePath].to_owned())
        .ok_or_else(|| format!("{} is not an origin like `https://app.example`", quote(origin)))
}
