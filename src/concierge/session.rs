//! Who a person is, by the site's own session. doorward has no accounts, and never sees a password.

use anyhow::{Context, ensure};
use bytes::Bytes;
use http::header::{ACCEPT, COOKIE, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use serde::Serialize;
use serde_json::Value;
use serde_json_path::JsonPath;
use url::Url;

use super::error::ConciergeError;
use super::pages;
use super::paths::base_path;
use super::service::ConciergeService;
use super::settings::LoginSettings;
use super::website::{Requester, Website};
use super::wire::field;

#[derive(Serialize)]
pub struct Person {
    #[serde(skip)]
    pub account: String,
    pub label: String,
    /// For a form to show that it was made for this account.
    pub fingerprint: String,
}

/// The person who sent the request, or else the response that sends them to sign in. A POST
/// must come from the page's own form.
pub async fn require_person(
    service: &ConciergeService,
    request: &Request<Bytes>,
    from: &Requester,
) -> Result<Result<Person, Response<Bytes>>, ConciergeError> {
    pages::is_submission(request, &from.base_url)?;
    let login =
        service.settings.login.as_ref().ok_or(ConciergeError::NotFound("This site has no logins."))?;
    if from.agent.is_some() {
        let text = "Only the account's holder can decide here. Hand this link to the person you are helping.";
        return Ok(Err(pages::notice(StatusCode::FORBIDDEN, "This page is for people", text, None)));
    }
    if let Some(person) = signed_in(service, request, from).await? {
        return Ok(Ok(person));
    }
    let query = request.uri().query().unwrap_or_default();
    let has_been_sent = field(query, RETURNED).is_some();
    let mark = if has_been_sent {
        String::new()
    } else {
        format!("{}{RETURNED}=1", if query.is_empty() { "" } else { "&" })
    };
    let sign_in = sign_in_url(login, &from.base_url, &format!("{}?{query}{mark}", request.uri().path()));
    // A site that takes the person for signed in would send them straight back, for ever.
    Ok(Err(match has_been_sent || request.method() == Method::POST {
        true => {
            let text = "The site does not know who you are yet.";
            pages::notice(StatusCode::FORBIDDEN, "Sign in first", text, Some(("Sign in", &sign_in)))
        }
        false => pages::redirect(&sign_in),
    }))
}

/// `None` if nobody is, and for an agent, whatever cookies it has.
pub async fn signed_in(
    service: &ConciergeService,
    request: &Request<Bytes>,
    from: &Requester,
) -> Result<Option<Person>, ConciergeError> {
    let is_possible = from.agent.is_none() && request.headers().contains_key(COOKIE);
    let Some(login) = service.settings.login.as_ref().filter(|_| is_possible) else { return Ok(None) };
    whoami(login, &*service.website(), request.headers(), from).await.map_err(|cause| {
        tracing::warn!(
            whoami = login.whoami,
            cause = format!("{cause:#}"),
            "the site does not say who is signed in"
        );
        ConciergeError::Unavailable
    })
}

/// `target` is where to come back to, below the site's address.
pub fn sign_in_url(login: &LoginSettings, base_url: &str, target: &str) -> String {
    let start = if login.sign_in.starts_with('/') { base_path(base_url) } else { base_url };
    let back: String = form_urlencoded::byte_serialize([start, target].concat().as_bytes()).collect();
    login.sign_in.replace("{return}", &back)
}

async fn whoami(
    login: &LoginSettings,
    website: &dyn Website,
    sent: &HeaderMap,
    from: &Requester,
) -> anyhow::Result<Option<Person>> {
    // HTTP/2 may split the cookies over several lines, which an origin on HTTP/1.1 does not expect.
    let cookies = sent.get_all(COOKIE).iter().map(HeaderValue::as_bytes).collect::<Vec<_>>().join(&b"; "[..]);
    let mut headers = HeaderMap::from_iter([
        (COOKIE, cookies.try_into()?),
        (ACCEPT, HeaderValue::from_static("application/json")),
    ]);
    // Some sites tie a session to these.
    headers.extend(sent.get(USER_AGENT).map(|name| (USER_AGENT, name.clone())));
    if let Some(address) = from.address {
        headers.insert("x-forwarded-for", address.to_string().try_into()?);
    }
    let response = website.ask_origin(&Url::parse(&from.base_url)?.join(&login.whoami)?, headers).await?;
    let status = response.status();
    if status.is_redirection() || matches!(status.as_u16(), 204 | 401 | 403) {
        return Ok(None);
    }
    ensure!(status.is_success(), "it answered {status}");
    let answer = serde_json::from_slice(response.body()).ok().context("its answer is not JSON")?;
    Ok(name_at(&login.account, &answer).map(|account| Person {
        label: login.label.as_ref().and_then(|label| name_at(label, &answer)).unwrap_or(account.clone()),
        fingerprint: blake3::hash(account.as_bytes()).to_string(),
        account,
    }))
}

/// Applications such as WordPress and Drupal give a guest the id 0.
fn name_at(path: &JsonPath, answer: &Value) -> Option<String> {
    let name = match path.query(answer).exactly_one().ok()? {
        Value::String(name) => name.clone(),
        Value::Number(number) => number.to_string(),
        _ => return None,
    };
    (!matches!(name.as_str(), "" | "0")).then_some(name)
}

/// Marks the way back from the site's sign-in.
const RETURNED: &str = "returned";
