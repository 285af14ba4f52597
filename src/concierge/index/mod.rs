//! `answer = "site"`: a full-text index of the site's pages as an anonymous agent gets them.
//!
//! Each page is stored with the revision of the rules that it was read under, and is found only while that
//! revision is in force. So a new rule holds for the very next answer, however long the site takes to read again.

mod crawl;
mod extract;
mod query;
mod store;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::watch;

use self::crawl::Crawler;
use self::query::Query;
use self::store::IndexStore;
use super::error::ConciergeError;
use super::message::{Quote, Reply};
use super::paths::base_path;
use super::settings::IndexSettings;
use super::website::Website;

pub struct SiteIndex {
    store: IndexStore,
    website: watch::Receiver<Arc<dyn Website>>,
    status: Mutex<IndexStatus>,
}

#[derive(Debug, Clone, Default)]
pub struct IndexStatus {
    pub pages: u64,
    /// When the site was last read to its end under the rules in force.
    pub completed: Option<Timestamp>,
    /// What is missing from the index, and why.
    pub fault: Option<String>,
}

impl SiteIndex {
    /// Keeps the index fresh for as long as the current runtime lasts.
    pub fn start(
        site: &str,
        settings: &IndexSettings,
        website: watch::Receiver<Arc<dyn Website>>,
    ) -> Arc<Self> {
        let store = IndexStore::new(site, settings.folder.as_deref());
        let index = Arc::new(Self { store, website, status: Mutex::default() });
        tokio::spawn(index.clone().keep_fresh(site.to_owned(), settings.clone()));
        index
    }

    pub fn status(&self) -> IndexStatus {
        let pages = self.store.pages();
        IndexStatus { pages, ..self.status.lock().clone() }
    }

    /// The best passage of each of the best pages. Empty if none has enough of what is asked for.
    pub async fn search(
        &self,
        text: &str,
        base_url: &str,
        limit: usize,
    ) -> Result<Vec<Quote>, ConciergeError> {
        let revision = self.website.borrow().revision().to_owned();
        let mut query = Query::new(text);
        self.store.weigh(&mut query).await?;
        let origin = &base_url[..base_url.len() - base_path(base_url).len()];
        let found = self.store.search(&query, &revision, limit.max(CANDIDATES)).await?;
        let quotes = query.best_passages(&found).into_iter().take(limit);
        Ok(quotes.map(|quote| Quote { url: [origin, &quote.url].concat(), ..quote }).collect())
    }

    pub async fn answer(&self, question: &str, base_url: &str) -> Result<Reply, ConciergeError> {
        let quotes = self.search(question, base_url, QUOTES_IN_A_REPLY).await?;
        let text = if quotes.is_empty() { self.no_answer() } else { "From this site's pages:" };
        Ok(Reply { text: text.into(), unanswered: quotes.is_empty(), quotes, ..Reply::default() })
    }

    pub fn no_answer(&self) -> &'static str {
        match self.status.lock().completed {
            Some(_) => {
                "I found no answer to that on this site. I search its pages by their words, so try other words."
            }
            None => "I found no answer to that, but I have not finished reading this site. Try again later.",
        }
    }

    async fn keep_fresh(self: Arc<Self>, site: String, settings: IndexSettings) {
        let mut changes = self.website.clone();
        let mut retry = FIRST_RETRY;
        loop {
            let website = changes.borrow_and_update().clone();
            let read_and_rest = async {
                let outcome = Crawler::new(&*website, &self.store, &settings).run().await;
                let rest = if outcome.is_ok() { settings.refresh } else { retry.min(settings.refresh) };
                retry = if outcome.is_ok() { FIRST_RETRY } else { MAX_RETRY.min(retry * 2) };
                self.report(&site, outcome);
                tokio::time::sleep(rest).await;
            };
            let revised =
                async { changes.wait_for(|new| new.revision() != website.revision()).await.is_ok() };
            tokio::select! {
                () = read_and_rest => {}
                is_running = revised => {
                    if !is_running {
                        return;
                    }
                    *self.status.lock() = IndexStatus::default();
                }
            }
        }
    }

    fn report(&self, site: &str, outcome: anyhow::Result<Option<String>>) {
        let mut status = self.status.lock();
        if outcome.is_ok() {
            status.completed = Some(Timestamp::now());
            tracing::info!(site, pages = self.store.pages(), "the concierge has read the site");
        }
        let fault = outcome.unwrap_or_else(|fault| Some(format!("{fault:#}")));
        if let Some(fault) = fault.as_ref().filter(|_| fault != status.fault) {
            tracing::warn!(site, fault, "the concierge's index is incomplete");
        }
        status.fault = fault;
    }
}

const QUOTES_IN_A_REPLY: usize = 3;
/// The pages whose passages are looked at.
const CANDIDATES: usize = 6;
const FIRST_RETRY: Duration = Duration::from_secs(1);
const MAX_RETRY: Duration = Duration::from_secs(600);
