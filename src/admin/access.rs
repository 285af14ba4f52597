//! Who may use the admin listener, and from which pages.

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::uri::Authority;
use http::{HeaderMap, StatusCode, header};

use crate::approval::is_same_origin;

pub(super) struct Access {
    /// Hashed, since hashes compare in constant time.
    token: Option<blake3::Hash>,
    on_loopback: bool,
}

impl Access {
    pub(super) fn new(token: Option<&str>, on_loopback: bool) -> Self {
        // A token read from a file or a secret often ends in a newline; an empty one is no token.
        let token = token.map(str::trim).filter(|token| !token.is_empty());
        Self { token: token.map(|token| blake3::hash(token.as_bytes())), on_loopback }
    }

    pub(super) fn dashboard_is_off(&self) -> bool {
        self.token.is_none() && !self.on_loopback
    }

    /// A scraper needs no token, and elsewhere than on loopback may use any name for this host.
    pub(super) fn check_metrics(&self, headers: &HeaderMap) -> Result<(), Denial> {
        if !self.on_loopback || self.has_token(headers) { Ok(()) } else { check_host(headers) }
    }

    pub(super) fn check_dashboard(&self, request: &Request) -> Result<(), Denial> {
        let headers = request.headers();
        // A page that links here learns nothing by it, and a GET changes nothing.
        let follows_link =
            request.method().is_safe() && text_of(headers, "sec-fetch-dest") == Some("document");
        if !follows_link && !is_same_origin(headers, request.uri(), None) {
            return Err(Denial::CrossSite);
        }
        match self.token {
            Some(_) if self.has_token(headers) => Ok(()),
            Some(_) => Err(Denial::TokenNeeded),
            None if self.on_loopback => check_host(headers),
            None => Err(Denial::DashboardOff),
        }
    }

    fn has_token(&self, headers: &HeaderMap) -> bool {
        self.token.is_some() && offered_token(headers) == self.token
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Denial {
    #[error("Give the admin token as a bearer token, or as the password with any user name.")]
    TokenNeeded,
    #[error(
        "This listener is not on loopback, so it serves only metrics and probes until admin_token is set."
    )]
    DashboardOff,
    #[error("Use localhost or an IP address in the URL, or set admin_token and send it.")]
    ForeignHost,
    #[error("Pages of other sites cannot use the admin listener.")]
    CrossSite,
}

impl IntoResponse for Denial {
    fn into_response(self) -> Response {
        let text = format!("{self}\n");
        match self {
            Self::TokenNeeded => {
                let challenge = [(header::WWW_AUTHENTICATE, r#"Basic realm="doorward", charset="UTF-8""#)];
                (StatusCode::UNAUTHORIZED, challenge, text).into_response()
            }
            Self::DashboardOff | Self::ForeignHost | Self::CrossSite => {
                (StatusCode::FORBIDDEN, text).into_response()
            }
        }
    }
}

fn offered_token(headers: &HeaderMap) -> Option<blake3::Hash> {
    let (scheme, credentials) = text_of(headers, "authorization")?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(blake3::hash(credentials.trim().as_bytes())),
        "basic" => {
            let user_and_password = BASE64_STANDARD.decode(credentials.trim()).ok()?;
            user_and_password.splitn(2, |&byte| byte == b':').nth(1).map(blake3::hash)
        }
        _ => None,
    }
}

/// Any other name could be one that a web page has rebound to this machine.
fn check_host(headers: &HeaderMap) -> Result<(), Denial> {
    let Some(host) = headers.get(header::HOST) else { return Ok(()) };
    let authority = Authority::try_from(host.as_bytes()).map_err(|_| Denial::ForeignHost)?;
    match url::Host::parse(authority.host()) {
        Ok(url::Host::Ipv4(_) | url::Host::Ipv6(_)) => Ok(()),
        Ok(url::Host::Domain(name)) if name == "localhost" || name.ends_with(".localhost") => Ok(()),
        _ => Err(Denial::ForeignHost),
    }
}

fn text_of<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    str::from_utf8(headers.get(name)?.as_bytes()).ok()
}
