//! The endpoints that agents call: starting a device login, trading a code for tokens, and revoking them.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jiff::{SignedDuration, Timestamp};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::client::{KnownClient, wants_write};
use super::error::OAuthError::{self, Rejected};
use crate::concierge::error::ConciergeError;
use crate::concierge::paths::LoginPath;
use crate::concierge::service::ConciergeService;
use crate::concierge::storage::{LoginRequest, LoginState, TokenKind};
use crate::concierge::website::Requester;
use crate::concierge::wire::field;
use crate::store::random_token;

pub async fn authorize_device(
    service: &ConciergeService,
    form: &[u8],
    from: &Requester,
) -> Result<Value, OAuthError> {
    service.throttle.spend_on_login(from.address)?;
    let wants_write = wants_write(service, form, &from.base_url)?;
    let client = KnownClient::of(service, form).await?.client;
    let request = LoginRequest { client, wants_write, redirect_uri: None, code_challenge: None };
    let (user_code, now) = (new_user_code(), Timestamp::now());
    let logins = &service.database().await?.logins;
    if !logins.admit_device() {
        tracing::warn!("too many device logins are undecided, so none starts until some expire");
        return Err(ConciergeError::Unavailable.into());
    }
    let (_, device_code) = logins.begin(&request, Some(&user_code), now, now + DEVICE_CODE_LIFETIME).await?;
    let page = LoginPath::DevicePage.url(&from.base_url);
    Ok(json!({
        "device_code": device_code,
        "user_code": user_code,
        "verification_uri": page,
        "verification_uri_complete": format!("{page}?user_code={user_code}"),
        "expires_in": DEVICE_CODE_LIFETIME.as_secs(),
        "interval": POLL_INTERVAL.as_secs(),
    }))
}

pub async fn exchange(
    service: &ConciergeService,
    form: &[u8],
    from: &Requester,
) -> Result<Value, OAuthError> {
    let (kind, name) = match field(form, "grant_type").as_deref() {
        Some(DEVICE_GRANT) => (TokenKind::Device, "device_code"),
        Some("authorization_code") => (TokenKind::Code, "code"),
        Some("refresh_token") => (TokenKind::Refresh, "refresh_token"),
        Some(_) => {
            return Err(Rejected("unsupported_grant_type", "See grant_types_supported in the metadata."));
        }
        None => return Err(Rejected("invalid_request", "Send a form with one grant_type.")),
    };
    let Some((presented, client_id)) = field(form, name).zip(field(form, "client_id")) else {
        return Err(Rejected(
            "invalid_request",
            "Send client_id, and the code or token of the grant, once each.",
        ));
    };
    let (logins, now) = (&service.database().await?.logins, Timestamp::now());
    let token = logins.token(&presented).await?;
    let token = token
        .filter(|token| token.kind == kind && token.login.request.client.id == client_id)
        .ok_or(INVALID_GRANT)?;
    let login = &token.login;
    match (kind, login.state) {
        (TokenKind::Code, _) if !proves_possession(&login.request, form) => return Err(INVALID_GRANT),
        (TokenKind::Device, _) if token.spent => return Err(INVALID_GRANT),
        (TokenKind::Device, _) if now >= token.expires => {
            return Err(Rejected("expired_token", "Start the login again."));
        }
        _ if now >= token.expires => return Err(INVALID_GRANT),
        (_, LoginState::Denied) => return Err(Rejected("access_denied", "The person denied access.")),
        (_, LoginState::Pending) => {
            logins.note_poll(&login.id, now).await?;
            return Err(match now.duration_since(login.polled) < POLL_INTERVAL - POLL_LEEWAY {
                true => Rejected("slow_down", "Wait five seconds longer between polls."),
                false => Rejected("authorization_pending", "The person has not decided yet."),
            });
        }
        (_, LoginState::Approved | LoginState::Active) => service.throttle.spend_on_login(from.address)?,
    }

    let may_write = login.consent.as_ref().is_some_and(|consent| consent.may_write);
    let ends = if kind == TokenKind::Refresh { login.expires } else { end_of_consent(service, now) };
    let expires = ends.min(now + if may_write { WRITE_TOKEN_LIFETIME } else { READ_TOKEN_LIFETIME });
    let Some([access, refresh]) = logins.exchange(&presented, &login.id, expires, ends).await? else {
        // Two parties hold it, and nothing tells which is the thief (RFC 9700, 4.14.2).
        tracing::warn!(
            client = login.request.client.id,
            "a code or refresh token was used twice, so its login is ended"
        );
        logins.end(&login.id).await?;
        return Err(INVALID_GRANT);
    };
    Ok(json!({
        "access_token": access,
        "token_type": "Bearer",
        "expires_in": expires.duration_since(now).as_secs(),
        "refresh_token": refresh,
        "scope": if may_write { "read write" } else { "read" },
    }))
}

/// Ends the whole login. An unknown token is no error (RFC 7009).
pub async fn revoke(service: &ConciergeService, form: &[u8]) -> Result<Value, OAuthError> {
    let token = field(form, "token").ok_or(Rejected("invalid_request", "Send a form with one token."))?;
    let logins = &service.database().await?.logins;
    if let Some(stored) = logins.token(&token).await? {
        if field(form, "client_id").is_some_and(|id| id != stored.login.request.client.id) {
            return Err(Rejected("invalid_grant", "The token was issued to another client."));
        }
        logins.end(&stored.login.id).await?;
    }
    Ok(json!({}))
}

pub fn end_of_consent(service: &ConciergeService, now: Timestamp) -> Timestamp {
    let lifetime = service.settings.login.as_ref().map(|login| login.lifetime).unwrap_or_default();
    now.checked_add(lifetime).unwrap_or(Timestamp::MAX)
}

/// A user code as it is stored and shown, however it was typed.
pub fn normal_user_code(typed: &str) -> String {
    let letters = typed.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_uppercase());
    let letters: String = letters.collect();
    let (first, second) = letters.split_at(letters.len() / 2);
    format!("{first}-{second}")
}

/// Eight consonants, which spell no word and look like no digit (RFC 8628, 6.1).
fn new_user_code() -> String {
    let random = std::iter::repeat_with(|| random_token::<24>().into_bytes()).flatten().map(char::from);
    normal_user_code(
        &random.filter(|letter| "BCDFGHJKLMNPQRSTVWXZ".contains(*letter)).take(8).collect::<String>(),
    )
}

fn proves_possession(request: &LoginRequest, form: &[u8]) -> bool {
    let verifier = field(form, "code_verifier").filter(|verifier| (43..=128).contains(&verifier.len()));
    let challenge =
        verifier.map(|verifier| BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes())));
    challenge.is_some()
        && challenge == request.code_challenge
        && field(form, "redirect_uri") == request.redirect_uri
}

pub const DEVICE_GRANT: &str = "urn:ietf:params:oauth:grant-type:device_code";
const INVALID_GRANT: OAuthError =
    Rejected("invalid_grant", "The code or token is invalid, expired, used or revoked.");
const DEVICE_CODE_LIFETIME: SignedDuration = SignedDuration::from_mins(10);
const POLL_INTERVAL: SignedDuration = SignedDuration::from_secs(5);
/// Polls that leave on time do not arrive on time.
const POLL_LEEWAY: SignedDuration = SignedDuration::from_secs(1);
const READ_TOKEN_LIFETIME: SignedDuration = SignedDuration::from_hours(1);
const WRITE_TOKEN_LIFETIME: SignedDuration = SignedDuration::from_mins(15);
