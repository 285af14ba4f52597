//! Who sent a request, and to which site.

use std::borrow::Cow;
use std::net::IpAddr;

use http::header::HOST;
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue};
use jiff::Timestamp;

use super::{ActivePolicy, Site, Snapshot};
use crate::identity::{Agent, ClientAddress, PeerKind, Treatment, Trust, body_matches_digest, signs_body};

pub struct Arrival<'a> {
    pub site: &'a Site,
    /// The one that this visitor is served and, if an agent, held to.
    pub book: ActivePolicy<'a>,
    pub client: ClientAddress,
    /// As the visitor sees it, which may be beyond a proxy in front.
    pub scheme: &'static str,
    host: Option<HeaderValue>,
    /// `None` for a person.
    pub agent: Option<Agent>,
    pub(super) treatment: Treatment<'a>,
}

impl Snapshot {
    /// `None` if no site answers for the request's host. `peer` is `None` on a unix socket.
    pub fn receive(
        &self,
        head: &Parts,
        peer: Option<IpAddr>,
        tls: bool,
        now: Timestamp,
    ) -> Option<Arrival<'_>> {
        let headers = &head.headers;
        let client = self.config.client_addresses.resolve(peer, headers);
        let mut host = headers.get(HOST);
        let site = self.site_for(text(host))?;
        if client.peer == PeerKind::Trusted {
            // A proxy that rewrites `Host` passes on the name that signatures and links use.
            let is_this_site = |host: &&HeaderValue| {
                is_authority(host.as_bytes())
                    && self.site_for(text(Some(host))).is_some_and(|named| std::ptr::eq(named, site))
            };
            host = headers.get(&X_FORWARDED_HOST).filter(is_this_site).or(host);
        }
        let secure =
            forwarded_scheme(headers).filter(|_| client.peer != PeerKind::Public).map_or(tls, |scheme| {
                scheme.eq_ignore_ascii_case(b"https") || scheme.eq_ignore_ascii_case(b"wss")
            });
        let scheme = if secure || site.config.public_url.as_ref().is_some_and(|url| url.starts_with("https:"))
        {
            "https"
        } else {
            "http"
        };

        let agent =
            self.config.identifier.identify(head, text(host), scheme, client.address, now).agent().cloned();
        let (treatment, book) = site.treat(agent.as_ref());
        Some(Arrival { site, book, client, scheme, host: host.cloned(), agent, treatment })
    }
}

impl Arrival<'_> {
    /// Whether the agent's proof holds only if the body is the one that it signed.
    pub fn has_signed_body(&self, head: &Parts) -> bool {
        self.agent.as_ref().is_some_and(|agent| agent.trust == Trust::Verified && signs_body(&head.headers))
    }

    /// `body` is `None` if not all of it can be seen.
    pub fn check_signed_body(&mut self, head: &Parts, body: Option<&[u8]>) {
        let Some(agent) = &mut self.agent else { return };
        agent.trust = match body {
            Some(body) if body_matches_digest(&head.headers, body) => return,
            Some(_) => Trust::Impostor,
            None => Trust::Claimed,
        };
        (self.treatment, self.book) = self.site.treat(Some(agent));
    }

    /// With its port, if it was given one.
    pub fn host(&self) -> &str {
        Some(text(self.host.as_ref())).filter(|host| !host.is_empty()).unwrap_or("localhost")
    }

    /// Where the visitor reaches the site, without a trailing slash.
    pub fn base_url(&self) -> Cow<'_, str> {
        match &self.site.config.public_url {
            Some(url) => url.into(),
            None => [self.scheme, "://", self.host()].concat().into(),
        }
    }
}

/// Whether `host` holds only what a host and port can, so that it is safe inside a URL.
pub fn is_authority(host: &[u8]) -> bool {
    host.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-._~:[]".contains(byte))
}

/// Of a chain of proxies, the first saw the visitor's.
fn forwarded_scheme(headers: &HeaderMap) -> Option<&[u8]> {
    Some(headers.get(&X_FORWARDED_PROTO)?.as_bytes().split(|&byte| byte == b',').next()?.trim_ascii())
}

fn text(value: Option<&HeaderValue>) -> &str {
    value.and_then(|value| value.to_str().ok()).unwrap_or_default()
}

pub const AGENT_HEADER: &str = "Doorward-Agent";
pub const TRUST_HEADER: &str = "Doorward-Trust";
pub static X_FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
pub static X_FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
pub static X_FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");
