//! Fetches the documents of a site's listed APIs from its upstream, and has its gates open what they name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{anyhow, ensure};
use bytes::Bytes;
use http::{Response, StatusCode};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::AbortHandle;
use tokio::time::timeout;
use url::Position;

use super::failure_response;
use super::origin_client::fetch_file;
use crate::config::SiteConfig;
use crate::discovery::{ApiDocument, ApiListing, ApiListings, DiscoveryFile};

/// The fetching ends when this is dropped.
pub struct ApiDocuments {
    state: Arc<DocumentState>,
    task: AbortHandle,
}

struct DocumentState {
    site: Arc<SiteConfig>,
    read: Mutex<ApiListings>,
    /// The origin's own `agent.txt` and `agents.json`, for as long as no agent has asked for them. Most sites
    /// have neither, and need not be asked.
    dormant: Mutex<BTreeSet<ApiDocument>>,
    /// Those that doorward serves itself.
    published: BTreeSet<ApiDocument>,
    /// Whether a document is yet to be tried for the first time.
    is_behind: AtomicBool,
    wake: Notify,
    caught_up: Notify,
}

impl ApiDocuments {
    /// What was read before a reload stays open until it has been fetched again.
    pub fn start(site: Arc<SiteConfig>, old: Option<&Self>) -> Self {
        let mut read = old.map(|old| old.state.read.lock().clone()).unwrap_or_default();
        let own = published_listings(&site);
        let published = own.keys().cloned().collect();
        read.retain(|document, _| old.is_none_or(|old| !old.state.published.contains(document)));
        read.extend(own);
        let dormant = ORIGIN_FILES
            .into_iter()
            .filter_map(ApiDocument::of_file)
            .filter(|file| !read.contains_key(file))
            .collect();
        let state = Arc::new(DocumentState {
            site,
            read: Mutex::new(read),
            dormant: Mutex::new(dormant),
            published,
            is_behind: AtomicBool::new(false),
            wake: Notify::new(),
            caught_up: Notify::new(),
        });
        let wanted = state.open();
        state.is_behind.store(old.is_none() && !wanted.is_empty(), Ordering::Relaxed);
        Self { task: tokio::spawn(state.clone().keep_fresh()).abort_handle(), state }
    }

    /// Whether an agent's request for `path` should wait for [`Self::catch_up`], lest an open API be refused.
    pub fn is_behind(&self, path: &str) -> bool {
        let file = ORIGIN_FILES.into_iter().find(|file| file.path() == path).and_then(ApiDocument::of_file);
        if file.is_some_and(|file| self.state.dormant.lock().remove(&file)) {
            self.state.is_behind.store(true, Ordering::Relaxed);
            self.state.wake.notify_one();
        }
        self.state.is_behind.load(Ordering::Relaxed)
    }

    pub async fn catch_up(&self) {
        let caught_up = self.state.caught_up.notified();
        if self.state.is_behind.load(Ordering::Relaxed) && timeout(MAX_WAIT, caught_up).await.is_err() {
            self.state.is_behind.store(false, Ordering::Relaxed);
        }
    }
}

impl Drop for ApiDocuments {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl DocumentState {
    /// Hands the gates what has been read. Returns the documents that are to come from the origin.
    fn open(&self) -> BTreeSet<ApiDocument> {
        let mut read = self.read.lock();
        let mut wanted: BTreeSet<_> =
            self.site.policies.iter().flat_map(|policy| policy.gate.open_apis(&read)).collect();
        read.retain(|document, _| wanted.contains(document) || self.published.contains(document));
        let dormant = self.dormant.lock();
        wanted.retain(|document| !dormant.contains(document) && !self.published.contains(document));
        wanted
    }

    async fn keep_fresh(self: Arc<Self>) {
        let (mut retry, mut faults) = (FIRST_RETRY, BTreeMap::new());
        loop {
            let (mut tried, mut has_failed) = (BTreeSet::new(), false);
            while let Some(document) = self.open().into_iter().find(|document| !tried.contains(document)) {
                let fault = self.refresh(&document).await.err().map(|fault| format!("{fault:#}"));
                if let Some(fault) =
                    fault.as_ref().filter(|&fault| faults.get(&document) != Some(&Some(fault.clone())))
                {
                    tracing::warn!(
                        site = self.site.name,
                        document = document.target,
                        fault,
                        "cannot read what an API opens"
                    );
                }
                has_failed |= fault.is_some();
                faults.insert(document.clone(), fault);
                tried.insert(document);
            }
            faults.retain(|document, _| tried.contains(document));
            self.is_behind.store(false, Ordering::Relaxed);
            self.caught_up.notify_waiters();
            let _ = timeout(if has_failed { retry } else { REFRESH }, self.wake.notified()).await;
            retry = if has_failed { REFRESH.min(retry * 2) } else { FIRST_RETRY };
        }
    }

    /// The last copy stays while the origin is in trouble. A document that is gone or broken opens nothing.
    async fn refresh(&self, document: &ApiDocument) -> anyhow::Result<()> {
        let response = self.fetch(document).await?;
        let (status, body) = (response.status(), response.into_body());

        let reading = document.clone();
        let listing = match status.is_success() {
            true => {
                tokio::task::spawn_blocking(move || reading.read(&String::from_utf8_lossy(&body))).await?
            }
            false => Err(format!("the origin answers {status}")),
        };
        match listing {
            Ok(listing) => _ = self.read.lock().insert(document.clone(), Arc::new(listing)),
            Err(fault) => {
                self.read.lock().remove(document);
                // Without `hosts`, a document that names a host may be another site's.
                let is_promised =
                    !document.is_optional() && (document.host.is_none() || !self.site.hosts.is_empty());
                ensure!(!is_promised, anyhow!(fault));
            }
        }
        Ok(())
    }

    /// From the first server that answers. With forward-auth there is none, and so no document.
    async fn fetch(&self, document: &ApiDocument) -> anyhow::Result<Response<Bytes>> {
        let Some(home) = self.site.home() else { return Ok(failure_response(StatusCode::NOT_FOUND, "")) };
        let url = match document
            .host
            .as_deref()
            .filter(|_| self.site.hosts.is_empty() && self.site.public_url.is_none())
        {
            Some(host) => format!("https://{host}{}", document.target),
            None => [&home[..Position::BeforePath], &document.target].concat(),
        };
        fetch_file(&self.site, &url.parse()?, "application/json, */*;q=0.5").await
    }
}

/// What the files that doorward serves name. Of the concierge's own, only an outside OAuth server is not doorward's.
pub fn published_listings(site: &SiteConfig) -> ApiListings {
    let published = site.policies.first().and_then(|policy| policy.published.as_ref());
    let listing = |file| {
        let (document, text) = (ApiDocument::of_file(file)?, published?.text(file)?);
        let listing = match site.concierge.as_ref().filter(|_| file == DiscoveryFile::AgentTxt) {
            Some(concierge) => concierge.outside_issuer().map(ApiListing::of_issuer),
            None => document.read(text).ok(),
        };
        Some((document, Arc::new(listing.unwrap_or_default())))
    };
    DiscoveryFile::EVERY.into_iter().filter_map(listing).collect()
}

const ORIGIN_FILES: [DiscoveryFile; 2] = [DiscoveryFile::AgentTxt, DiscoveryFile::AgentsJson];
const MAX_WAIT: Duration = Duration::from_secs(3);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const REFRESH: Duration = Duration::from_secs(300);
