//! Finished copies, found again by the origin's bytes.

use std::borrow::Cow;
use std::sync::Arc;

use parking_lot::Mutex;

use super::plan::Plan;
use super::reuse::reuse;
use super::rewriter::{Effort, Page};
use super::shelf::{Key, Shelf};
use super::{AgentCopy, Format, PageError, Recipe, Rewriter};
use crate::action::Lesson;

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
    copies: Shelf<Entry>,
    /// The last page that was planned at each path, whatever its query.
    originals: Shelf<Original>,
    /// Held while a huge page is rewritten, which can take ten times its size.
    huge_page: Mutex<()>,
}

struct Original {
    url: String,
    /// As [`Page`] holds it.
    page: Box<[u8]>,
    plan: Plan,
    lesson: Arc<Lesson>,
}

struct Entry {
    /// Still compressed.
    body: Box<[u8]>,
    copy: Arc<AgentCopy>,
}

impl Default for Memo {
    fn default() -> Self {
        Self {
            copies: Shelf::new(MAX_COPIES_BYTES),
            originals: Shelf::new(MAX_ORIGINALS_BYTES),
            huge_page: Mutex::new(()),
        }
    }
}

impl Memo {
    /// The copy, if this page has been rewritten before. Cheap enough to call on any thread.
    pub fn recall(&self, rewriter: &Rewriter, recipe: &Recipe, body: &[u8]) -> Option<Arc<AgentCopy>> {
        let entry = self.copies.get(&Key::of((rewriter.id, recipe, body.len())))?;
        (*entry.body == *body).then(|| Arc::clone(&entry.copy))
    }

    /// Makes the copy and remembers it.
    pub fn rewrite(
        &self,
        rewriter: &Rewriter,
        recipe: &Recipe,
        body: &[u8],
    ) -> Result<Arc<AgentCopy>, PageError> {
        self.remember(rewriter, recipe, body, Effort::ANY)
    }

    /// The same, if that is quick enough not to hold up other connections. `None` also on any error.
    pub fn rewrite_if_quick(
        &self,
        rewriter: &Rewriter,
        recipe: &Recipe,
        body: &[u8],
    ) -> Option<Arc<AgentCopy>> {
        (recipe.format == Format::Html).then(|| self.remember(rewriter, recipe, body, Effort::QUICK).ok())?
    }

    fn remember(
        &self,
        rewriter: &Rewriter,
        recipe: &Recipe,
        body: &[u8],
        effort: Effort,
    ) -> Result<Arc<AgentCopy>, PageError> {
        let page = recipe.coding.inflate(body, effort.page_bytes)?;
        let _alone = (page.len() > HUGE_BYTES).then(|| self.huge_page.lock());
        let copy = Arc::new(self.make_copy(rewriter, recipe, &page, effort)?);
        let weight = body.len() + copy.body.len() + copy.lesson.weight();
        let key = Key::of((rewriter.id, recipe, body.len()));
        self.copies.offer(key, body, weight, || Entry { body: body.into(), copy: Arc::clone(&copy) });
        Ok(copy)
    }

    fn make_copy(
        &self,
        rewriter: &Rewriter,
        recipe: &Recipe,
        body: &[u8],
        effort: Effort,
    ) -> Result<AgentCopy, PageError> {
        let page = Page::new(body, recipe)?;
        let path = recipe.url.split('?').next();
        let key = Key::of((
            rewriter.id,
            path,
            recipe.is_xhtml(),
            recipe.format,
            recipe.withhold,
            page.charset.name(),
        ));
        if let Some(original) = self.originals.get(&key)
            && let Some(reused) = reuse(&original.page, &original.plan, &page, rewriter.policy.matcher())
        {
            let lesson = match &reused.elements {
                Cow::Borrowed(_) if original.url == recipe.url => Arc::clone(&original.lesson),
                elements => rewriter.lesson(elements, recipe)?,
            };
            return rewriter.make_copy(recipe, &page, &original.plan, &reused.edits, lesson);
        }

        let plan = rewriter.plan(recipe, &page, effort)?;
        let lesson = rewriter.lesson(&plan.elements, recipe)?;
        let copy = rewriter.make_copy(recipe, &page, &plan, &plan.edits, Arc::clone(&lesson))?;
        let weight = page.bytes.len() + plan.weight() + lesson.weight();
        let original = || Original { url: recipe.url.to_owned(), page: (*page.bytes).into(), plan, lesson };
        self.originals.offer(key, &[], weight, original);
        Ok(copy)
    }
}
