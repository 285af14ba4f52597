//! Who may use the admin listener, and from which pages.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::request::Parts;
use http::uri::Authority;
use http::{StatusCode, header};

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
    pub(super) fn check_metrics(&self, request: &Parts) -> Result<(), Denial> {
        if !self.on_loopback || self.has_token(request) { Ok(()) } else { check_host(request) }
    }

    pub(super) fn check_dashboard(&self, request: &Parts) -> Result<(), Denial> {
        if is_from_another_site(request) {
            return Err(Denial::CrossSite);
        }
        match self.token {
            Some(_) if self.has_token(request) => Ok(()),
            Some(_) => Err(Denial::TokenNeeded),
            None if self.on_loopback => check_host(request),
            None => Err(Denial::DashboardOff),
        }
    }

    fn has_token(&self, request: &Parts) -> bool {
        self.token.is_some() && offered_token(request) == self.token
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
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

impl Denial {
    pub(super) fn status(&self) -> StatusCode {
        match self {
            Self::TokenNeeded => StatusCode::UNAUTHORIZED,
            Self::DashboardOff | Self::ForeignHost | Self::CrossSite => StatusCode::FORBIDDEN,
        }
    }
}

fn offered_token(request: &Parts) -> Option<blake3::Hash> {
    let (scheme, credentials) = text_of(request, "authorization")?.split_once(' ')?;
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
fn check_host(request: &Parts) -> Result<(), Denial> {
    let Some(host) = request.headers.get(header::HOST) else { return Ok(()) };
    let authority = Authority::try_from(host.as_bytes()).map_err(|_| Denial::ForeignHost)?;
    match url::Host::parse(authority.host()) {
        Ok(url::Host::Ipv4(_) | url::Host::Ipv6(_)) => Ok(()),
        Ok(url::Host::Domain(name)) if name == "localhost" || name.ends_with(".localhost") => Ok(()),
        _ => Err(Denial::ForeignHost),
    }
}

/// Following a link to the dashboard is allowed: the linking page learns nothing, and a GET changes nothing.
fn is_from_another_site(request: &Parts) -> bool {
    match text_of(request, "sec-fetch-site") {
        Some("same-origin" | "none") => false,
        Some(_) => !(request.method.is_safe() && text_of(request, "sec-fetch-dest") == Some("document")),
        // Browsers send those headers only to https and localhost.
        None => request.headers.get(header::ORIGIN).is_some_and(|origin| {
            let authority = origin.to_str().ok().and_then(|origin| Some(origin.split_once("://")?.1));
            authority.is_none() || authority != text_of(request, "host")
        }),
    }
}

fn text_of<'a>(request: &'a Parts, name: &str) -> Option<&'a str> {
    str::from_utf8(request.headers.get(name)?.as_bytes()).ok()
}
