//! The requests that doorward answers itself: discovery files, approvals and the concierge.

use bytes::Bytes;
use http::header::{CACHE_CONTROL, VARY};
use http::request::Parts;
use http::{HeaderValue, Request, Response, StatusCode, Uri};
use jiff::Timestamp;

use super::{Arrival, failure_response};
use crate::approval::{self, ApprovalSite};
use crate::concierge::{self, ConciergePath, Requester};
use crate::config::{CompiledPolicy, SiteConfig};
use crate::discovery::DiscoveryFile;
use crate::header::path_and_query;
use crate::store::Store;
use crate::{challenge, guard};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OwnEndpoint {
    File(DiscoveryFile),
    Approval,
    Guard,
    /// The copy of a write to another host. It is judged like any write, and only then answered.
    Elsewhere,
    Challenge,
    Concierge(ConciergePath),
}

impl OwnEndpoint {
    /// The one that a request is for, if any. `policy` is the visitor's.
    pub(super) fn at(site: &SiteConfig, policy: &CompiledPolicy, head: &Parts) -> Option<Self> {
        let path = below_base(site, head.uri.path());
        if approval::serves(path) {
            Some(Self::Approval)
        } else if path == guard::SCRIPT_PATH && site.policies.iter().any(|each| each.gate.guard().is_some()) {
            Some(Self::Guard)
        } else if site.challenge.is_some() && path == challenge::PATH {
            Some(Self::Challenge)
        } else if let Some(path) = concierge_path(site, head) {
            Some(Self::Concierge(path))
        } else {
            DiscoveryFile::at_path(path).filter(|&file| policy.publishes(file)).map(Self::File)
        }
    }

    /// The most of a request's body that is worth reading.
    pub fn max_body_bytes(self) -> usize {
        match self {
            Self::File(_) | Self::Guard | Self::Elsewhere | Self::Challenge => 0,
            Self::Approval => approval::MAX_BODY_BYTES,
            Self::Concierge(_) => concierge::MAX_BODY_BYTES,
        }
    }
}

impl Arrival<'_> {
    pub fn endpoint(&self, head: &Parts) -> Option<OwnEndpoint> {
        OwnEndpoint::at(&self.site.config, self.policy.compiled, head)
    }

    pub async fn answer(
        &self,
        endpoint: OwnEndpoint,
        mut head: Parts,
        body: Bytes,
        store: &Store,
        now: Timestamp,
    ) -> Response<Bytes> {
        let target = below_base(&self.site.config, path_and_query(&head.uri));
        head.uri = Uri::try_from(target).unwrap_or_default();
        let (site, base_url) = (&self.site.config, &*self.base_url());
        let response = match (endpoint, &self.site.concierge) {
            (OwnEndpoint::Guard, _) => self.guard(&head),
            (OwnEndpoint::Elsewhere, _) => {
                Response::builder().status(StatusCode::NO_CONTENT).body(Bytes::new()).ok()
            }
            (OwnEndpoint::File(format), _) => self.file(format, &head),
            (OwnEndpoint::Concierge(path), Some(concierge)) => {
                let from = Requester {
                    base_url: base_url.to_owned(),
                    address: self.client.address,
                    agent: self.visitor.agent().cloned(),
                    policy: self.policy.compiled.policy.clone(),
                };
                Some(concierge.handle(path, Request::from_parts(head, body), from).await)
            }
            (OwnEndpoint::Challenge, _) => self.answer_challenge(&head).await,
            (OwnEndpoint::Concierge(_), None) => None,
            (OwnEndpoint::Approval, _) => {
                let approval_site = ApprovalSite {
                    approvals: store.approvals(),
                    name: &site.name,
                    approver: site.approver,
                    base_url,
                };
                Some(
                    approval::handle(
                        Request::from_parts(head, body),
                        approval_site,
                        self.visitor.agent().is_some(),
                        now,
                    )
                    .await,
                )
            }
        };
        response.unwrap_or_else(|| failure_response(StatusCode::NOT_FOUND, "Nothing is published here."))
    }

    /// An agent may sign for its page and not for a script, so the URL says which policy's is wanted.
    fn guard(&self, head: &Parts) -> Option<Response<Bytes>> {
        let (query, mut guards) =
            (head.uri.query(), self.site.config.policies.iter().filter_map(|each| each.gate.guard()));
        let guard = guards.find(|guard| guard.is_named_by(query)).or(self.policy.compiled.gate.guard())?;
        Some(guard.respond(query, &head.headers))
    }

    fn file(&self, format: DiscoveryFile, head: &Parts) -> Option<Response<Bytes>> {
        let site = &self.site.config;
        let published = self.policy.compiled.published.as_ref()?;
        let (mut response, depends_on_request) = match &self.site.concierge {
            Some(concierge) if published.text(format) == Some("") => {
                let mut published = published.clone();
                published.add(format, concierge.generate(format, &self.base_url()));
                (published.respond(head)?, site.public_url.is_none())
            }
            _ => (published.respond(head)?, format == DiscoveryFile::Policy && site.policies.len() > 1),
        };
        if depends_on_request {
            response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("private, max-age=300"));
            response.headers_mut().append(VARY, HeaderValue::from_static("User-Agent"));
        }
        Some(response)
    }
}

pub(super) fn concierge_path(site: &SiteConfig, head: &Parts) -> Option<ConciergePath> {
    let settings = site.concierge.as_ref()?;
    ConciergePath::of(below_base(site, head.uri.path()), settings, &site.base_path)
}

/// A proxy in front may or may not have taken the base path off.
pub(super) fn below_base<'p>(site: &SiteConfig, path: &'p str) -> &'p str {
    path.strip_prefix(&site.base_path).filter(|rest| rest.starts_with('/')).unwrap_or(path)
}
