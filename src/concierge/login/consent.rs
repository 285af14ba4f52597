//! The pages on which a person lets an agent in, and ends its access.

use bytes::Bytes;
use http::header::CONTENT_SECURITY_POLICY;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use url::Url;

use super::client::{KnownClient, wants_write};
use super::error::OAuthError::{self, Rejected};
use super::token::{end_of_consent, normal_user_code};
use crate::concierge::error::ConciergeError;
use crate::concierge::pages;
use crate::concierge::paths::{self, LoginPath};
use crate::concierge::service::ConciergeService;
use crate::concierge::session::Person;
use crate::concierge::storage::{Consent, LoginRequest, LoginState, StoredLogin};
use crate::concierge::website::Requester;
use crate::concierge::wire::field;

pub async fn device_page(
    service: &ConciergeService,
    request: &Request<Bytes>,
    from: &Requester,
    person: Person,
) -> Result<Response<Bytes>, ConciergeError> {
    let code_page = |status, wrong| {
        pages::show(status, "code.html", json!({ "name": service.settings.name, "wrong": wrong }))
    };
    let Some(typed) = field(request.uri().query().unwrap_or_default(), "user_code") else {
        return Ok(code_page(StatusCode::OK, false));
    };
    service.throttle.spend_on_login(from.address)?;
    let (logins, user_code) = (&service.database().await?.logins, normal_user_code(&typed));
    let Some(login) = logins.with_user_code(&user_code, Timestamp::now()).await? else {
        return Ok(code_page(StatusCode::NOT_FOUND, true));
    };
    if request.method() != Method::POST {
        return Ok(consent_page(service, &login.request, &person, from, ("user_code", &user_code)));
    }
    let consent = decision(request, &login.request, person)?;
    if !logins.decide(&login.id, consent.as_ref()).await? {
        return Ok(code_page(StatusCode::NOT_FOUND, true));
    }
    let logins_url = LoginPath::LoginsPage.url(&from.base_url);
    Ok(match consent {
        Some(_) => pages::notice(
            StatusCode::OK,
            "Allowed",
            "You can go back to your agent.",
            Some(("See which agents have access", &logins_url)),
        ),
        None => pages::notice(StatusCode::OK, "Denied", "The agent gets no access to your account.", None),
    })
}

/// Nothing is stored until the person agrees, and only a signed-in person is ever sent on to a client, so the
/// page is no open redirector (RFC 9700, 4.11.2).
pub async fn authorization_page(
    service: &ConciergeService,
    request: &Request<Bytes>,
    from: &Requester,
    person: Person,
) -> Result<Response<Bytes>, ConciergeError> {
    service.throttle.spend_on_login(from.address)?;
    let query = request.uri().query().unwrap_or_default().as_bytes();
    let (wanted, mut back) =
        read_authorization(service, query, &from.base_url).await.map_err(OAuthError::general)?;
    if request.method() != Method::POST {
        let destination = back.host_str().unwrap_or(back.scheme());
        let mut page = consent_page(service, &wanted, &person, from, ("returns_to", destination));
        // Browsers apply `form-action` to the redirect that answers a form.
        let policy = page.headers().get(CONTENT_SECURITY_POLICY).and_then(|policy| policy.to_str().ok());
        let policy = policy
            .unwrap_or_default()
            .replace("form-action 'self'", &format!("form-action 'self' {}:", back.scheme()));
        if let Ok(policy) = HeaderValue::try_from(policy) {
            page.headers_mut().insert(CONTENT_SECURITY_POLICY, policy);
        }
        return Ok(page);
    }
    let outcome = match decision(request, &wanted, person)? {
        Some(consent) => {
            let (logins, now) = (&service.database().await?.logins, Timestamp::now());
            let (id, code) = logins.begin(&wanted, None, now, now + CODE_LIFETIME).await?;
            logins.decide(&id, Some(&consent)).await?;
            ("code", Some(code))
        }
        None => ("error", Some("access_denied".to_owned())),
    };
    let answer = [
        outcome,
        ("state", field(query, "state")),
        ("iss", paths::issuer(&service.settings, &from.base_url)),
    ];
    back.query_pairs_mut().extend_pairs(answer.into_iter().filter_map(|(name, value)| Some((name, value?))));
    Ok(pages::redirect(back.as_str()))
}

pub async fn logins_page(
    service: &ConciergeService,
    request: &Request<Bytes>,
    from: &Requester,
    person: Person,
) -> Result<Response<Bytes>, ConciergeError> {
    let logins = &service.database().await?.logins;
    let own = logins.of_account(&person.account, Timestamp::now()).await?;
    if request.method() == Method::POST {
        if let Some(id) = field(request.body(), "end").filter(|id| own.iter().any(|login| login.id == *id)) {
            logins.end(&id).await?;
        }
        return Ok(pages::redirect(&LoginPath::LoginsPage.url(paths::base_path(&from.base_url))));
    }
    let row = |login: &StoredLogin| {
        let may_write = login.consent.as_ref().is_some_and(|consent| consent.may_write);
        // Until the agent fetches its tokens, it is only its code that expires.
        let ends = if login.state == LoginState::Active {
            login.expires
        } else {
            end_of_consent(service, login.created)
        };
        let (since, until) = (day(login.created), day(ends));
        json!({ "id": login.id, "client": login.request.client, "may_write": may_write, "since": since, "until": until })
    };
    let rows: Vec<Value> = own.iter().map(row).collect();
    Ok(pages::show(
        StatusCode::OK,
        "logins.html",
        json!({ "name": service.settings.name, "person": person, "logins": rows }),
    ))
}

/// What is asked for, and where to send the answer.
async fn read_authorization(
    service: &ConciergeService,
    query: &[u8],
    base_url: &str,
) -> Result<(LoginRequest, Url), OAuthError> {
    if field(query, "response_type").as_deref() != Some("code") {
        return Err(Rejected("unsupported_response_type", "The agent must ask with response_type=code."));
    }
    let is_s256 = field(query, "code_challenge_method").as_deref() == Some("S256");
    let Some(challenge) = field(query, "code_challenge").filter(|challenge| is_s256 && challenge.len() == 43)
    else {
        return Err(Rejected(
            "invalid_request",
            "The agent must send a code_challenge, with code_challenge_method=S256.",
        ));
    };
    let (wants_write, redirect_uri) = (wants_write(service, query, base_url)?, field(query, "redirect_uri"));
    let known = KnownClient::of(service, query).await?;
    let back = redirect_uri.as_deref().and_then(|written| known.redirect(written));
    let back = back
        .ok_or(Rejected("invalid_request", "The agent's redirect_uri is not one that its metadata lists."))?;
    Ok((
        LoginRequest { client: known.client, wants_write, redirect_uri, code_challenge: Some(challenge) },
        back,
    ))
}

fn consent_page(
    service: &ConciergeService,
    wanted: &LoginRequest,
    person: &Person,
    from: &Requester,
    (key, value): (&str, &str),
) -> Response<Bytes> {
    let values = json!({
        "name": service.settings.name,
        "client": wanted.client,
        "wants_write": wanted.wants_write,
        "person": person,
        "until": day(end_of_consent(service, Timestamp::now())),
        "logins_url": LoginPath::LoginsPage.url(&from.base_url),
        key: value,
    });
    pages::show(StatusCode::OK, "consent.html", values)
}

/// `None` if the person denies access.
fn decision(
    request: &Request<Bytes>,
    wanted: &LoginRequest,
    person: Person,
) -> Result<Option<Consent>, ConciergeError> {
    if field(request.body(), "account") != Some(person.fingerprint) {
        return Err(ConciergeError::Conflict(
            "You are now signed in to another account. Open the link again.",
        ));
    }
    match field(request.body(), "decision").as_deref() {
        Some("deny") => Ok(None),
        Some(choice @ ("read" | "write")) => {
            Ok(Some(Consent { account: person.account, may_write: wanted.wants_write && choice == "write" }))
        }
        _ => Err(ConciergeError::Invalid("Choose Allow or Deny.")),
    }
}

fn day(time: Timestamp) -> String {
    time.strftime("%-d %B %Y").to_string()
}

const CODE_LIFETIME: SignedDuration = SignedDuration::from_mins(2);
