//! Asks the site's OAuth server what a bearer token stands for (RFC 7662).

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::error::ConciergeError;
use super::message::{Login, is_caller_id};
use super::settings::OAuth;
use super::webhook::fetch_json;

/// Nothing is cached, so a revoked token stops working at once.
pub async fn introspect(
    client: &reqwest::Client,
    oauth: &OAuth,
    token: &str,
) -> Result<Login, ConciergeError> {
    if token.is_empty() || token.len() > MAX_TOKEN_BYTES {
        return Err(ConciergeError::Unauthorized);
    }
    let form = [("token", token), ("token_type_hint", "access_token")];
    let request = client.post(oauth.introspection.clone()).form(&form).timeout(TIMEOUT);
    let secret = oauth.client_secret.as_ref().map(|secret| secret.0.as_str());
    let request = match (&oauth.client_id, secret) {
        // RFC 6749 has both halves form-encoded before they are joined.
        (Some(id), secret) => request.basic_auth(form_encoded(id), secret.map(form_encoded)),
        (None, Some(secret)) => request.bearer_auth(secret),
        (None, None) => request,
    };
    let facts: TokenFacts = fetch_json(request).await.map_err(|cause| {
        tracing::warn!(cause = format!("{cause:#}"), "token introspection failed");
        ConciergeError::Unavailable
    })?;
    facts.login(oauth, jiff::Timestamp::now())
}

fn form_encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

#[derive(Deserialize)]
struct TokenFacts {
    active: bool,
    client_id: Option<String>,
    /// Names the caller when `client_id` is the address of a client's metadata.
    cap_from: Option<String>,
    #[serde(default)]
    sub: Value,
    #[serde(default)]
    username: Value,
    scope: Option<String>,
    exp: Option<f64>,
    #[serde(default)]
    aud: Value,
    token_type: Option<String>,
}

impl TokenFacts {
    fn login(self, oauth: &OAuth, now: jiff::Timestamp) -> Result<Login, ConciergeError> {
        let audiences = self.aud.as_array().map_or(std::slice::from_ref(&self.aud), Vec::as_slice);
        let valid = self.active
            && self.exp.is_none_or(|expiry| expiry > now.as_second() as f64)
            && self.token_type.is_none_or(|kind| !kind.to_ascii_lowercase().starts_with("refresh"))
            && oauth
                .audience
                .as_ref()
                .is_none_or(|wanted| audiences.iter().any(|audience| audience == wanted));
        let account = [self.sub, self.username].into_iter().find_map(|name| match name {
            Value::String(name) if !name.is_empty() => Some(name),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        });
        let account = account.filter(|_| valid).ok_or(ConciergeError::Unauthorized)?;
        // Without an audience, only its caller's name shows that a token is meant for a concierge.
        let is_meant = |caller: &String| oauth.audience.is_some() || is_caller_id(caller);
        let caller = self.cap_from.or(self.client_id).filter(is_meant).ok_or(ConciergeError::Forbidden)?;
        let may_write = self.scope.is_some_and(|scope| scope.split(' ').any(|word| word == "write"));
        Ok(Login { account, caller, may_write })
    }
}

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_TOKEN_BYTES: usize = 16 << 10;
