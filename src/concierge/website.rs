//! What the concierge needs from the layers above it: the site's pages, and who is asking.

use std::net::IpAddr;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use http::{HeaderMap, Response};
use url::Url;

use super::message::Channel;
use crate::identity::Agent;
use crate::policy::Policy;

/// The site behind the concierge, under one configuration. Every request goes to its own upstream.
#[async_trait]
pub trait Website: Send + Sync {
    /// Differs whenever an anonymous agent may read something else.
    fn revision(&self) -> &str;

    /// The policy that an anonymous agent is held to there.
    fn policy(&self, url: &Url) -> &Policy;

    /// `None` with forward-auth, where doorward sees no page.
    fn home(&self) -> Option<&Url>;

    /// Whether `host` is one of the site's names, or the site takes any.
    fn answers_for(&self, host: &str) -> bool;

    /// An anonymous agent's copy, without anything metered. It is charged to nobody, and no redirect is followed.
    async fn public_copy(&self, url: &Url) -> Result<Response<Bytes>, WebsiteError>;

    /// What `agent` gets when it asks for Markdown, judged and charged as its own request would be.
    async fn read_as(&self, agent: &Agent, url: Url) -> Result<Response<Bytes>, WebsiteError>;

    /// The origin's own answer.
    async fn ask_origin(&self, url: &Url, headers: HeaderMap) -> anyhow::Result<Response<Bytes>>;
}

#[derive(Debug, thiserror::Error)]
pub enum WebsiteError {
    /// Holds the refusal, as the agent would be told it.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Failed(#[from] anyhow::Error),
}

/// Who sent a request to the concierge.
pub struct Requester {
    /// The site's public address, without a trailing slash.
    pub base_url: String,
    pub address: Option<IpAddr>,
    /// `None` for a person.
    pub agent: Option<Agent>,
    /// The one that this visitor is held to.
    pub policy: Arc<Policy>,
}

impl Requester {
    /// Its name as a caller, on a channel that has none of its own.
    pub(super) fn caller(&self, channel: Channel) -> String {
        format!("{}:{}", channel.name(), self.agent.as_ref().map_or("", |agent| &agent.name))
    }
}
