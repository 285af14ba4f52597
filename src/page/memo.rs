//! Finished copies, found again by the origin's bytes.

use std::sync::Arc;

use parking_lot::Mutex;

use super::weighted_cache::{CacheKey, WeightedCache};
use super::{AgentCopy, MAX_PAGE_BYTES, PageError, RewriteOptions, Rewriter};

/// What the copies and the pages they were made from may weigh together.
const MAX_COPIES_BYTES: u64 = 16 << 20;
/// The longest page, once inflated, that is rewritten in about a millisecond.
const QUICK_BYTES: usize = 512 << 10;
const HUGE_BYTES: usize = 4 << 20;

/// Remembers copies for every site of the process.
///
/// A copy is served again only for the very same bytes from the origin, compared in full, so it is never
/// stale or another visitor's. A page that is seen once never displaces one that is seen again.
pub struct Memo {
    copies: WeightedCache<MemoEntry>,
    /// Held while a huge page is rewritten, which can take ten times its size.
    huge_page: Mutex<()>,
}

struct MemoEntry {
    /// Still compressed.
    body: Box<[u8]>,
    copy: Arc<AgentCopy>,
}

impl Default for Memo {
    fn default() -> Self {
        Self { copies: WeightedCache::new(MAX_COPIES_BYTES), huge_page: Mutex::new(()) }
    }
}

impl Memo {
    /// The copy, if this page has been rewritten before. Cheap enough to call on any thread.
    pub fn recall(
        &self,
        rewriter: &Rewriter,
        options: &RewriteOptions,
        body: &[u8],
    ) -> Option<Arc<AgentCopy>> {
        let entry = self.copies.get(&CacheKey::of((rewriter.id, options, body.len())))?;
        (*entry.body == *body).then(|| Arc::clone(&entry.copy))
    }

    /// Makes the copy and remembers it.
    pub fn rewrite(
        &self,
        rewriter: &Rewriter,
        options: &RewriteOptions,
        body: &[u8],
    ) -> Result<Arc<AgentCopy>, PageError> {
        self.remember(rewriter, options, body, MAX_PAGE_BYTES)
    }

    /// The same, if that is quick enough not to hold up other connections. `None` also on any error.
    pub fn rewrite_if_quick(
        &self,
        rewriter: &Rewriter,
        options: &RewriteOptions,
        body: &[u8],
    ) -> Option<Arc<AgentCopy>> {
        self.remember(rewriter, options, body, QUICK_BYTES).ok()
    }

    fn remember(
        &self,
        rewriter: &Rewriter,
        options: &RewriteOptions,
        body: &[u8],
        limit: usize,
    ) -> Result<Arc<AgentCopy>, PageError> {
        let page = options.coding.inflate(body, limit)?;
        let _alone = (page.len() > HUGE_BYTES).then(|| self.huge_page.lock());
        let copy = Arc::new(rewriter.make_copy(options, &page)?);
        let weight = body.len() + copy.body.len() + copy.actions.weight();
        let key = CacheKey::of((rewriter.id, options, body.len()));
        self.copies.offer(key, body, weight, || MemoEntry { body: body.into(), copy: Arc::clone(&copy) });
        Ok(copy)
    }
}
