//! Finished copies, found again by the origin's bytes.

use std::borrow::Cow;
use std::sync::Arc;

use parking_lot::Mutex;

use super::plan::Plan;
use super::reuse::reuse;
use super::rewriter::{Effort, Page};
use super::weighted_cache::{Key, WeightedCache};
use super::{AgentCopy, PageError, PageFormat, RewriteOptions, Rewriter};
use crate::action::PageActions;

/// What the copies and the pages they were made from may weigh together.
const MAX_COPIES_BYTES: u64 = 16 << 20;
/// What the pages and plans that are kept for reuse may weigh together.
const MAX_ORIGINALS_BYTES: u64 = 10 << 20;
const HUGE_BYTES: usize = 4 << 20;

/// Remembers copies for every site of the process.
///
/// A copy is served again only for the very same bytes from the origin, compared in full, so it is never
/// stale or another visitor's. A page that is seen once never displaces one that is seen again.
pub struct Memo {
    copies: WeightedCache<Entry>,
    /// The last page that was planned at each path, whatever its query.
    originals: WeightedCache<Original>,
    /// Held while a huge page is rewritten, which can take ten times its size.
    huge_page: Mutex<()>,
}

struct Original {
    url: String,
    /// As [`Page`] holds it.
    page: Box<[u8]>,
    plan: Plan,
    actions: Arc<PageActions>,
}

struct Entry {
    /// Still compressed.
    body: Box<[u8]>,
    copy: Arc<AgentCopy>,
}

impl Default for Memo {
    fn default() -> Self {
        Self {
            copies: WeightedCache::new(MAX_COPIES_BYTES),
            originals: WeightedCache::new(MAX_ORIGINALS_BYTES),
            huge_page: Mutex::new(()),
        }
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
        let entry = self.copies.get(&Key::of((rewriter.id, options, body.len())))?;
        (*entry.body == *body).then(|| Arc::clone(&entry.copy))
    }

    /// Makes the copy and remembers it.
    pub fn rewrite(
        &self,
        rewriter: &Rewriter,
        options: &RewriteOptions,
        body: &[u8],
    ) -> Result<Arc<AgentCopy>, PageError> {
        self.remember(rewriter, options, body, Effort::ANY)
    }

    /// The same, if that is quick enough not to hold up other connections. `None` also on any error.
    pub fn rewrite_if_quick(
        &self,
        rewriter: &Rewriter,
        options: &RewriteOptions,
        body: &[u8],
    ) -> Option<Arc<AgentCopy>> {
        (options.format == PageFormat::Html)
            .then(|| self.remember(rewriter, options, body, Effort::QUICK).ok())?
    }

    fn remember(
        &self,
        rewriter: &Rewriter,
        options: &RewriteOptions,
        body: &[u8],
        effort: Effort,
    ) -> Result<Arc<AgentCopy>, PageError> {
        let page = options.coding.inflate(body, effort.page_bytes)?;
        let _alone = (page.len() > HUGE_BYTES).then(|| self.huge_page.lock());
        let copy = Arc::new(self.make_copy(rewriter, options, &page, effort)?);
        let weight = body.len() + copy.body.len() + copy.actions.weight();
        let key = Key::of((rewriter.id, options, body.len()));
        self.copies.offer(key, body, weight, || Entry { body: body.into(), copy: Arc::clone(&copy) });
        Ok(copy)
    }

    fn make_copy(
        &self,
        rewriter: &Rewriter,
        options: &RewriteOptions,
        body: &[u8],
        effort: Effort,
    ) -> Result<AgentCopy, PageError> {
        let page = Page::new(body, options)?;
        let path = options.url.split('?').next();
        let key = Key::of((
            rewriter.id,
            path,
            options.is_xhtml(),
            options.format,
            options.withhold,
            page.charset.name(),
        ));
        if let Some(original) = self.originals.get(&key)
            && let Some(reused) = reuse(&original.page, &original.plan, &page, rewriter.policy.matcher())
        {
            let actions = match &reused.elements {
                Cow::Borrowed(_) if original.url == options.url => Arc::clone(&original.actions),
                elements => rewriter.actions(elements, options)?,
            };
            return rewriter.make_copy(options, &page, &original.plan, &reused.edits, actions);
        }

        let plan = rewriter.plan(options, &page, effort)?;
        let actions = rewriter.actions(&plan.elements, options)?;
        let copy = rewriter.make_copy(options, &page, &plan, &plan.edits, Arc::clone(&actions))?;
        let weight = page.bytes.len() + plan.weight() + actions.weight();
        let original = || Original { url: options.url.to_owned(), page: (*page.bytes).into(), plan, actions };
        self.originals.offer(key, &[], weight, original);
        Ok(copy)
    }
}
