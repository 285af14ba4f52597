//! What has been fetched about agents. It outlives reloads; requests read it and never wait for it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::sync::Notify;
use url::Url;

use super::agent_list::AgentList;
use super::keys::KeySet;
use super::ranges::RangeList;
use super::reverse_dns::ReverseDns;
use super::settings::without_secrets;

/// The feeds, key directories and DNS answers that identification draws on.
#[derive(Default)]
pub struct Evidence {
    /// A feed lasts as long as some loaded configuration names it.
    feeds: Mutex<Vec<Weak<Feed>>>,
    added: Notify,
    reverse_dns: Arc<ReverseDns>,
}

impl Evidence {
    /// Every feed and key directory that is configured, wanted or not.
    pub fn feeds(&self) -> Vec<Arc<Feed>> {
        self.feeds.lock().iter().filter_map(Weak::upgrade).collect()
    }

    /// When a list of agents last arrived, which a reload then brings into force.
    pub(crate) fn latest_agent_list(&self) -> Option<Timestamp> {
        let lists = self.feeds().into_iter().filter(|feed| feed.kind == FeedKind::Agents);
        lists.filter_map(|feed| feed.fetched_at()).max()
    }

    /// Waits until [`Self::feeds`] has grown.
    pub(crate) async fn feed_added(&self) {
        self.added.notified().await;
    }

    pub(crate) fn reverse_dns(&self) -> &Arc<ReverseDns> {
        &self.reverse_dns
    }

    pub(crate) fn feed(&self, kind: FeedKind, url: &Url) -> Arc<Feed> {
        let mut feeds = self.feeds.lock();
        feeds.retain(|feed| feed.strong_count() > 0);
        let known = feeds.iter().filter_map(Weak::upgrade).find(|feed| feed.kind == kind && feed.url == *url);
        known.unwrap_or_else(|| {
            let feed = Arc::new(Feed {
                kind,
                url: url.clone(),
                copy: ArcSwapOption::empty(),
                wanted: AtomicBool::new(false),
                last_error: Mutex::default(),
                demand: Arc::default(),
            });
            feeds.push(Arc::downgrade(&feed));
            self.added.notify_one();
            feed
        })
    }
}

/// A list of address ranges or of agents, or a key directory, and its last good copy.
pub struct Feed {
    kind: FeedKind,
    url: Url,
    copy: ArcSwapOption<FeedCopy>,
    wanted: AtomicBool,
    last_error: Mutex<Option<String>>,
    demand: Arc<Notify>,
}

impl Feed {
    /// What it lists.
    pub fn kind(&self) -> FeedKind {
        self.kind
    }

    /// Where it is fetched from. It may hold credentials.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// The URL without credentials or query, for logs and metrics.
    pub fn label(&self) -> String {
        without_secrets(&self.url)
    }

    /// Whether its agent has appeared. Until then it is not fetched.
    pub(crate) fn is_wanted(&self) -> bool {
        self.wanted.load(Ordering::Relaxed)
    }

    /// When the copy in use was fetched.
    pub(crate) fn fetched_at(&self) -> Option<Timestamp> {
        self.copy.load().as_ref().map(|copy| copy.fetched_at)
    }

    /// How long the copy itself says that it stays fresh.
    pub(crate) fn lifetime(&self) -> Option<Duration> {
        self.copy.load().as_ref()?.ranges()?.lifetime
    }

    /// The copy of a list of agents. The first call asks for it to be fetched.
    pub(crate) fn agents(&self) -> Option<AgentList> {
        self.read(
            |copy| if let FeedContent::Agents(list) = &copy.content { Some(list.clone()) } else { None },
        )
    }

    /// Why the latest fetch failed, if it did.
    pub(crate) fn last_error(&self) -> Option<String> {
        self.last_error.lock().clone()
    }

    /// Notified when the agent first appears, when the copy seems out of date, and on drop.
    pub(crate) fn demand(&self) -> Arc<Notify> {
        self.demand.clone()
    }

    /// Replaces the copy, or says why `text` is unfit and keeps the last good one.
    pub fn accept(&self, text: &str, fetched_at: Timestamp) -> Result<(), String> {
        let content = match self.kind {
            FeedKind::Ranges => FeedContent::Ranges(RangeList::parse_feed(text)?),
            FeedKind::Agents => FeedContent::Agents(AgentList::parse(text)?),
            FeedKind::Keys => FeedContent::Keys(KeySet::parse(text)?.without_test_keys()),
        };
        self.copy.store(Some(Arc::new(FeedCopy { content, fetched_at })));
        *self.last_error.lock() = None;
        Ok(())
    }

    pub(crate) fn failed(&self, cause: String) {
        *self.last_error.lock() = Some(cause);
    }

    /// Reads the copy, if there is one yet. The first call asks for the feed to be fetched.
    pub(super) fn read<T>(&self, read: impl FnOnce(&FeedCopy) -> Option<T>) -> Option<T> {
        if !self.is_wanted() && !self.wanted.swap(true, Ordering::Relaxed) {
            self.demand.notify_one();
        }
        self.copy.load().as_deref().and_then(read)
    }

    /// Asks for an early refresh, because the copy lacks an address or key that a request used.
    pub(super) fn doubt(&self) {
        self.demand.notify_one();
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.demand.notify_one();
    }
}

/// What a [`Feed`] lists.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FeedKind {
    /// The addresses that an agent comes from.
    Ranges,
    /// A signer's public keys.
    Keys,
    /// More agents for the catalogue.
    Agents,
}

impl FeedKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Ranges => "ranges",
            Self::Keys => "keys",
            Self::Agents => "agents",
        }
    }
}

pub(super) struct FeedCopy {
    content: FeedContent,
    fetched_at: Timestamp,
}

impl FeedCopy {
    pub fn ranges(&self) -> Option<&RangeList> {
        if let FeedContent::Ranges(ranges) = &self.content { Some(ranges) } else { None }
    }

    pub fn keys(&self) -> Option<&KeySet> {
        if let FeedContent::Keys(keys) = &self.content { Some(keys) } else { None }
    }

    /// An old copy still proves the addresses it lists, but no longer that others are false.
    pub fn can_accuse(&self, now: Timestamp) -> bool {
        now.duration_since(self.fetched_at) < MAX_ACCUSING_AGE
    }
}

enum FeedContent {
    Ranges(RangeList),
    Agents(AgentList),
    Keys(KeySet),
}

const MAX_ACCUSING_AGE: SignedDuration = SignedDuration::from_hours(7 * 24);
