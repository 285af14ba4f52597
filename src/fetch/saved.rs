//! The last good copy of each feed, kept in the state folder across restarts.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;

use crate::diagnostic::Source;
use crate::identity::Feed;
use crate::state_file;

/// Gives every feed that has no copy the one saved in the state folder, and fetches nothing.
pub fn restore_saved_feeds<'a>(feeds: impl IntoIterator<Item = &'a Arc<Feed>>, state_dir: Option<&Path>) {
    let saved = SavedFeeds::new(state_dir);
    feeds.into_iter().for_each(|feed| saved.restore(feed));
}

/// Does nothing without a state folder. A copy's modification time is when it was fetched.
#[derive(Clone)]
pub struct SavedFeeds {
    folder: Option<PathBuf>,
}

impl SavedFeeds {
    pub fn new(state_dir: Option<&Path>) -> Self {
        Self { folder: state_dir.map(|state_dir| state_dir.join("feeds")) }
    }

    /// Gives a feed that has no copy its saved one.
    pub fn restore(&self, feed: &Feed) {
        let Some(path) = self.path(feed).filter(|path| feed.fetched_at().is_none() && path.exists()) else {
            return;
        };
        let restore = || {
            let fetched_at = Timestamp::try_from(fs::metadata(&path)?.modified()?)?;
            feed.accept(&Source::read(&path)?.text, fetched_at).map_err(anyhow::Error::msg)
        };
        if let Err(cause) = restore() {
            tracing::warn!(feed = feed.label(), "ignoring the copy saved in {}: {cause}", path.display());
        }
    }

    pub fn save(&self, feed: &Feed, text: &str) {
        if let Some(path) = self.path(feed)
            && let Err(cause) = state_file::replace(&path, text)
        {
            tracing::warn!(feed = feed.label(), "cannot save a copy in {}: {cause}", path.display());
        }
    }

    fn path(&self, feed: &Feed) -> Option<PathBuf> {
        let hash = blake3::hash(feed.url().as_str().as_bytes()).to_hex();
        Some(self.folder.as_ref()?.join(format!("{}-{hash:.32}", feed.kind().name())))
    }
}
