//! Keeps each wanted feed fresh, and answers reverse DNS questions.

use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::{Notify, mpsc};
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{sleep, timeout};

use super::dns::{self, DnsServer};
use super::download::download;
use super::saved::{SavedFeeds, restore_saved_feeds};
use crate::identity::{DnsQuestion, Evidence, Feed, FeedKind};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FetchSettings {
    /// Fetch nothing and look nothing up. Saved copies are still used.
    pub offline: bool,
    /// Where the last good copies are kept across restarts.
    pub state_dir: Option<PathBuf>,
    /// The system's when empty.
    pub dns_servers: Vec<DnsServer>,
}

pub struct Fetcher {
    evidence: Arc<Evidence>,
    saved: SavedFeeds,
    dns_servers: Vec<DnsServer>,
    /// `None` when offline.
    questions: Option<mpsc::Receiver<DnsQuestion>>,
}

impl Fetcher {
    /// Restores the saved copies of the feeds configured so far, so that the first request has them.
    pub fn new(settings: FetchSettings, evidence: Arc<Evidence>) -> Self {
        let saved = SavedFeeds::new(settings.state_dir.as_deref());
        restore_saved_feeds(&evidence.feeds(), settings.state_dir.as_deref());
        let questions = (!settings.offline).then(|| evidence.reverse_dns().questions());
        Self { evidence, saved, dns_servers: settings.dns_servers, questions }
    }

    /// Runs until dropped, and follows the feeds that reloads add and remove.
    pub async fn run(self) {
        let mut tasks = JoinSet::new();
        let online = self.questions.is_some();
        if let Some(questions) = self.questions {
            tasks.spawn(dns::answer(questions, self.dns_servers, self.evidence.reverse_dns().clone()));
        }
        let mut followed: Vec<Weak<Feed>> = Vec::new();
        loop {
            followed.retain(|feed| feed.strong_count() > 0);
            while tasks.try_join_next().is_some() {}
            for feed in self.evidence.feeds() {
                let weak = Arc::downgrade(&feed);
                if !followed.iter().any(|known| known.ptr_eq(&weak)) {
                    self.saved.restore(&feed);
                    if online {
                        tasks.spawn(keep_fresh(weak.clone(), feed.demand(), self.saved.clone()));
                    }
                    followed.push(weak);
                }
            }
            self.evidence.feed_added().await;
        }
    }
}

/// Waits for the feed's agent to appear, then refreshes it until no configuration names it.
async fn keep_fresh(feed: Weak<Feed>, demand: Arc<Notify>, saved: SavedFeeds) {
    demand.notified().await;
    let mut retry = FIRST_RETRY;
    while let Some(feed) = feed.upgrade() {
        let pace = RefreshIntervals::of(feed.kind());
        match refresh(&feed, &saved).await {
            Ok(max_age) => {
                tracing::info!(feed = feed.label(), "fetched {}", feed.kind().name());
                drop(feed);
                retry = FIRST_RETRY;
                sleep(pace.on_doubt).await;
                let lifetime = max_age.unwrap_or(pace.usual).clamp(pace.shortest, LONGEST_LIFETIME);
                let _ = timeout(jittered(lifetime - pace.on_doubt), demand.notified()).await;
            }
            Err(cause) => {
                // One line for each outage, however long it lasts.
                if retry == FIRST_RETRY {
                    let effect = match feed.fetched_at() {
                        Some(_) => "keeping the last good copy",
                        None if feed.kind() == FeedKind::Agents => "its agents stay unknown",
                        None => "its agents stay unverified",
                    };
                    tracing::warn!(
                        feed = feed.label(),
                        "cannot fetch {}, {effect}: {cause:#}",
                        feed.kind().name()
                    );
                }
                feed.failed(format!("{cause:#}"));
                drop(feed);
                sleep(jittered(retry)).await;
                retry = LONGEST_RETRY.min(retry * 2);
            }
        }
    }
}

/// Returns how long the server says the copy stays fresh.
async fn refresh(feed: &Arc<Feed>, saved: &SavedFeeds) -> anyhow::Result<Option<Duration>> {
    let (text, max_age) = download(feed.url(), feed.kind()).await?;
    let (owned, saved) = (feed.clone(), saved.clone());
    let store = move || owned.accept(&text, Timestamp::now()).map(|()| saved.save(&owned, &text));
    spawn_blocking(store).await?.map_err(anyhow::Error::msg)?;
    Ok(feed.lifetime().or(max_age))
}

/// The time between fetches.
struct RefreshIntervals {
    /// When requests use an address or key that the copy lacks. Visitors can force no faster pace.
    on_doubt: Duration,
    /// However briefly the server says to cache.
    shortest: Duration,
    /// When the server does not say.
    usual: Duration,
}

impl RefreshIntervals {
    fn of(kind: FeedKind) -> Self {
        let (on_doubt, shortest, usual) = match kind {
            FeedKind::Ranges | FeedKind::Agents => {
                (Duration::from_mins(15), Duration::from_hours(1), LONGEST_LIFETIME)
            }
            FeedKind::Keys => (Duration::from_secs(30), Duration::from_mins(5), Duration::from_hours(1)),
        };
        Self { on_doubt, shortest, usual }
    }
}

/// Up to a tenth shorter, so that replicas drift apart.
fn jittered(wait: Duration) -> Duration {
    wait - wait / 1000 * (RandomState::new().hash_one(()) % 100) as u32
}

const LONGEST_LIFETIME: Duration = Duration::from_hours(24);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_mins(5);
