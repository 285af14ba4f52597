//! Who sent a request, and to which site.

use std::borrow::Cow;
use std::net::IpAddr;
use std::sync::OnceLock;

use http::header::HOST;
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue};
use jiff::Timestamp;
use url::Url;

use super::own::concierge_path;
use super::{ActivePolicy, Site, Snapshot, admission};
use crate::config::Mode;
use crate::identity::{
    Agent, ClientAddress, PeerKind, Signal, Treatment, Trust, Visitor, body_matches_digest, signs_body,
};
use crate::store::Applicant;
use crate::telemetry::AccessVerdict;

pub struct Arrival<'a> {
    pub site: &'a Site,
    /// The one that this visitor is served and, if an agent, held to.
    pub policy: ActivePolicy<'a>,
    pub client: ClientAddress,
    /// As the visitor sees it, which may be beyond a proxy in front.
    pub scheme: &'static str,
    host: Option<HeaderValue>,
    pub visitor: Visitor,
    /// What gave undeclared automation away, also once a treatment has made it an agent.
    pub signal: Option<Signal>,
    pub time: Timestamp,
    /// The pass that a browser without cookies put in the URL.
    pub ticket: Option<String>,
    pub(super) treatment: Treatment<'a>,
    pub(super) mode: VerdictMode,
    /// Once it has been counted.
    pub(super) verdict: OnceLock<AccessVerdict>,
}

/// What comes of the verdict on a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum VerdictMode {
    /// It is charged, counted and applied.
    Enforce,
    /// It is charged and counted.
    Shadow,
    /// It is applied, as to an agent whose budgets are untouched.
    Preview,
    /// The same, and the parts of pages that a limit meters are withheld.
    Unmetered,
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

        let mut visitor =
            self.config.identifier.identify(head, text(host), scheme, secure, client.address, now);
        let is_for_agents = concierge_path(&site.config, head).is_some_and(|path| path.is_for_agents());
        if is_for_agents && visitor.agent().is_none() {
            visitor = Visitor::Agent(Agent::anonymous(client.address));
        }
        if let Visitor::Undeclared(found) = visitor {
            site.telemetry.undeclared.count(found, head, text(host));
        }
        let signal = visitor.signal();
        let visitor = site.config.enlist(visitor, head.uri.path());
        let mode = if site.config.mode == Mode::Shadow { VerdictMode::Shadow } else { VerdictMode::Enforce };
        let arrival = Arrival::new(site, visitor, head.uri.path(), client, mode, now);
        Some(Arrival { scheme, host: host.cloned(), signal, ..arrival })
    }
}

impl<'a> Arrival<'a> {
    fn new(
        site: &'a Site,
        visitor: Visitor,
        path: &str,
        client: ClientAddress,
        mode: VerdictMode,
        time: Timestamp,
    ) -> Self {
        let (treatment, policy) = site.treat(&visitor, path);
        let (scheme, host, signal, ticket, verdict) = ("http", None, None, None, OnceLock::new());
        Self { site, policy, client, scheme, host, visitor, signal, time, ticket, treatment, mode, verdict }
    }

    /// For a request that doorward makes as `agent`.
    pub(super) fn on_behalf(site: &'a Site, agent: &Agent, url: &Url, mode: VerdictMode) -> Self {
        let client = ClientAddress { address: agent.address, peer: PeerKind::Public };
        let scheme = if url.scheme() == "https" { "https" } else { "http" };
        let arrival =
            Self::new(site, Visitor::Agent(agent.clone()), url.path(), client, mode, Timestamp::now());
        Self { scheme, host: url.authority().try_into().ok(), ..arrival }
    }

    /// Whether the verdict depends on the request's body.
    pub fn needs_body(&self, head: &Parts) -> bool {
        admission::needs_body(&self.site.config, &self.visitor, head, self.host())
    }

    /// Whether the agent's proof holds only if the body is the one that it signed.
    pub fn has_signed_body(&self, head: &Parts) -> bool {
        self.visitor.agent().is_some_and(|agent| agent.trust == Trust::Verified && signs_body(&head.headers))
    }

    /// `body` is `None` if not all of it can be seen.
    pub fn check_signed_body(&mut self, head: &Parts, body: Option<&[u8]>) {
        let Visitor::Agent(agent) = &mut self.visitor else { return };
        agent.trust = match body {
            Some(body) if body_matches_digest(&head.headers, body) => return,
            Some(_) => Trust::Impostor,
            None => Trust::Claimed,
        };
        (self.treatment, self.policy) = self.site.treat(&self.visitor, head.uri.path());
    }

    /// Whether this is an agent whose requests are charged, counted and learned from.
    pub(super) fn is_counted_agent(&self) -> bool {
        self.visitor.agent().is_some() && matches!(self.mode, VerdictMode::Enforce | VerdictMode::Shadow)
    }

    /// `None` if the request is charged nothing.
    pub(super) fn applicant<'r>(&'r self, request: &'r Parts, now: Timestamp) -> Option<Applicant<'r>> {
        let agent = self.visitor.agent().filter(|_| self.is_counted_agent())?;
        Some(Applicant { agent, request, ceiling: self.treatment.ceiling, now })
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
