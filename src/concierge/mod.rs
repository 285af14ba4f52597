//! Where agents and people ask the site a question, by CAP, MCP, A2A or a chat page.
//!
//! Each channel reads its request into an `Ask`, and the `ConciergeService` carries it out: it checks the
//! caller's token and limits, gets a reply from the webhook or the site's index, and stores the message. All of
//! that runs on a thread of the concierge's own, so a slow disk, database or webhook holds up no proxy thread.

mod a2a;
mod cap;
mod chat;
mod concurrency;
mod confirm;
mod error;
mod index;
mod introspection;
mod login;
mod mcp;
mod message;
mod pages;
mod paths;
mod service;
mod session;
mod settings;
mod storage;
mod throttle;
mod webhook;
mod website;
mod wire;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use tokio::runtime::{Builder, Handle};

use self::concurrency::ConcurrencyLimit;
use self::error::ConciergeError;
pub use self::index::IndexStatus;
use self::message::Channel;
pub use self::message::Resolution;
pub use self::paths::ConciergePath;
use self::service::ConciergeService;
pub use self::settings::ConciergeSettings;
pub use self::storage::AskedQuestion;
pub use self::website::{Requester, Website, WebsiteError};
pub use self::wire::MAX_BODY_BYTES;
use crate::discovery::DiscoveryFile;

/// One site's concierge. Its thread ends once every clone is dropped and every answer is in.
#[derive(Clone)]
pub struct Concierge {
    service: Arc<ConciergeService>,
    runtime: Handle,
    open_requests: ConcurrencyLimit,
}

impl Concierge {
    /// Returns at once. The database is opened in the background, and messages get 503 while it is down.
    pub fn start(site: &str, settings: &ConciergeSettings, website: Arc<dyn Website>) -> io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        let service = {
            let _inside = handle.enter();
            ConciergeService::new(site, settings, website).map(Arc::new)
        };
        let tended = service.as_ref().map(Arc::downgrade).unwrap_or_default();
        // The runtime goes to its thread even after an error: async callers may not drop one.
        std::thread::Builder::new()
            .name("concierge".into())
            .spawn(move || runtime.block_on(service::tend(tended)))?;
        Ok(Self {
            service: service?,
            runtime: handle,
            open_requests: ConcurrencyLimit::new(MAX_OPEN_REQUESTS, BYTES_PER_OPEN_REQUEST),
        })
    }

    pub fn settings(&self) -> &ConciergeSettings {
        &self.service.settings
    }

    /// Takes the site as a reload left it. From now on, no answer quotes what it may no longer allow.
    pub fn follow(&self, website: Arc<dyn Website>) {
        self.service.website.send_replace(website);
    }

    pub async fn handle(
        &self,
        path: ConciergePath,
        request: Request<Bytes>,
        from: Requester,
    ) -> Response<Bytes> {
        let reservation = self.open_requests.reserve(request.body().len());
        let service = self.service.clone();
        let work = async move {
            let _reservation = reservation?;
            match path {
                ConciergePath::Cap => cap::handle(&service, &request, &from).await,
                ConciergePath::Mcp => mcp::handle(service, request, from).await,
                ConciergePath::A2a => a2a::handle(&service, &request, &from).await,
                ConciergePath::Chat => chat::handle(&service, &request, &from).await,
                ConciergePath::Confirmation => confirm::handle(&service, &request, &from).await,
                ConciergePath::Login(endpoint) => login::handle(endpoint, &service, &request, &from).await,
                ConciergePath::McpMetadata => Ok(mcp::resource_metadata(&service.settings, &from.base_url)),
            }
        };
        let deadline = self.settings().wait + HUNG_DATABASE_WAIT;
        let finished = self.runtime.spawn(async move { tokio::time::timeout(deadline, work).await }).await;
        let answer = finished.ok().and_then(Result::ok).unwrap_or(Err(ConciergeError::Unavailable));
        answer.unwrap_or_else(|error| if path.is_page() { pages::error(error) } else { wire::error(error) })
    }

    /// The text of one of the [`ConciergeSettings::generated_files`]. `base_url` is the site's public address.
    pub fn generate(&self, file: DiscoveryFile, base_url: &str) -> String {
        match file {
            DiscoveryFile::AgentCard => a2a::card(self.settings(), base_url),
            _ => cap::agent_txt(self.settings(), base_url),
        }
    }

    /// How many questions have ended each way since start-up.
    pub fn counts(&self) -> Vec<(Channel, Resolution, u64)> {
        self.service.counts.lock().iter().map(|(&(channel, end), &count)| (channel, end, count)).collect()
    }

    /// `None` unless it answers from the site's pages.
    pub fn index_status(&self) -> Option<IndexStatus> {
        self.service.index.as_ref().map(|index| index.status())
    }

    /// The latest questions, and the latest that got no answer. `None` while the database is down.
    pub async fn questions(&self) -> Option<[Vec<AskedQuestion>; 2]> {
        let service = self.service.clone();
        let read = async move {
            let messages = &service.database().await.ok()?.messages;
            Some([messages.latest(false).await.ok()?, messages.latest(true).await.ok()?])
        };
        self.runtime.spawn(async { tokio::time::timeout(DASHBOARD_WAIT, read).await }).await.ok()?.ok()?
    }
}

const MAX_OPEN_REQUESTS: usize = 2048;
const BYTES_PER_OPEN_REQUEST: usize = 8 << 10;
/// What a request may take beyond the configured `wait`.
const HUNG_DATABASE_WAIT: Duration = Duration::from_secs(15);
const DASHBOARD_WAIT: Duration = Duration::from_secs(5);
