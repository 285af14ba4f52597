//! `[site.concierge.login]` and `[site.concierge.oauth]`.

use std::time::Duration;

use serde::Deserialize;
use serde_json_path::JsonPath;
use url::Url;

use super::secret::Secret;

/// How the site's own session tells who a person is.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LoginSettings {
    /// Answers a person's cookies with JSON.
    pub whoami: String,
    /// The account's id in that JSON.
    pub account: JsonPath,
    /// What the person knows the account as, if not by its id.
    pub label: Option<JsonPath>,
    /// The site's sign-in page, with `{return}` for the way back.
    pub sign_in: String,
    #[serde(default)]
    pub required: bool,
    /// How long a person's consent lasts.
    #[serde(default = "default_lifetime", with = "humantime_serde")]
    pub lifetime: Duration,
    /// Clients whose metadata may be fetched over plain HTTP, or from a private address.
    #[serde(default)]
    pub private_clients: Vec<Url>,
}

/// The site's own OAuth server, which issues tokens and vouches for them.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OAuth {
    /// Kept as written: callers compare it letter for letter with the server's metadata.
    pub(super) issuer: String,
    pub introspection: Url,
    pub client_id: Option<String>,
    pub(super) client_secret_env: Option<String>,
    #[serde(skip)]
    pub client_secret: Option<Secret>,
    /// What a token's `aud` must include.
    pub audience: Option<String>,
    /// Whether every question needs a login. If not, the webhook says which do.
    #[serde(default)]
    pub required: bool,
}

fn default_lifetime() -> Duration {
    Duration::from_secs(30 * 24 * 60 * 60)
}
