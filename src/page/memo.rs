//! Finished copies, found again by the origin's bytes.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use bytes::Bytes;
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, Weighter};
use smallvec::SmallVec;

use super::plan::Plan;
use super::reuse::reuse;
use super::rewriter::Page;
use super::{AgentCopy, PageError, Recipe, Rewriter};
use crate::action::Lesson;

/// What the copies and the pages they were made from may weigh together.
const MAX_COPIES_BYTES: u64 = 16 << 20;
/// What the pages and plans that are kept for reuse may weigh together.
const MAX_ORIGINALS_BYTES: u64 = 10 << 20;

/// Remembers copies for every site of the process.
///
/// A copy is served again only for the very same bytes from the origin, compared in full, so it is never
/// stale or another visitor's. A page that is seen once never displaces one that is seen again.
pub struct Memo {
    copies: Shelf<Entry>,
    /// The last page that was planned at each path, whatever its query.
    originals: Shelf<Original>,
}

struct Original {
    url: String,
    /// As [`Page`] holds it.
    page: Bytes,
    plan: Plan,
    lesson: Arc<Lesson>,
}

struct Entry {
    /// Still compressed.
    body: Bytes,
    copy: Arc<AgentCopy>,
}

impl Default for Memo {
    fn default() -> Self {
        Self { copies: shelf(MAX_COPIES_BYTES), originals: shelf(MAX_ORIGINALS_BYTES) }
    }
}

impl Memo {
    /// The copy, if this page has been rewritten before. Cheap enough to call on any thread.
    pub fn recall(&self, rewriter: &Rewriter, recipe: &Recipe, body: &[u8]) -> Option<Arc<AgentCopy>> {
        let (entry, _) = self.copies.get(&Key::of((rewriter.id, recipe, body.len())))?;
        (entry.body == body).then(|| Arc::clone(&entry.copy))
    }

    /// Makes the copy and remembers it.
    pub fn rewrite(
        &self,
        rewriter: &Rewriter,
        recipe: &Recipe,
        body: &[u8],
    ) -> Result<Arc<AgentCopy>, PageError> {
        // The caller's buffer may be far larger than the page.
        let body = Bytes::copy_from_slice(body);
        let copy = Arc::new(self.make_copy(rewriter, recipe, &recipe.coding.decode(&body)?)?);
        let weight = body.len() + copy.body.len() + copy.lesson.weight();
        let key = Key::of((rewriter.id, recipe, body.len()));
        self.copies.insert(key, (Arc::new(Entry { body, copy: Arc::clone(&copy) }), weight));
        Ok(copy)
    }

    fn make_copy(&self, rewriter: &Rewriter, recipe: &Recipe, body: &Bytes) -> Result<AgentCopy, PageError> {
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
        if let Some((original, _)) = self.originals.get(&key)
            && let Some(reused) = reuse(&original.page, &original.plan, &page, rewriter.policy.matcher())
        {
            let lesson = match &reused.elements {
                Cow::Borrowed(_) if original.url == recipe.url => Arc::clone(&original.lesson),
                elements => rewriter.lesson(elements, recipe)?,
            };
            return rewriter.make_copy(recipe, &page, &original.plan, &reused.edits, lesson);
        }

        let plan = rewriter.plan(recipe, &page)?;
        let lesson = rewriter.lesson(&plan.elements, recipe)?;
        let copy = rewriter.make_copy(recipe, &page, &plan, &plan.edits, Arc::clone(&lesson))?;
        let page = match page.bytes {
            Cow::Borrowed(_) => body.clone(),
            Cow::Owned(transcoded) => transcoded.into(),
        };
        let weight = page.len() + plan.weight() + lesson.weight();
        self.originals
            .insert(key, (Arc::new(Original { url: recipe.url.to_owned(), page, plan, lesson }), weight));
        Ok(copy)
    }
}

/// A value's bytes as `Hash` spells them out. Keys are compared in full, so nothing rests on a hash.
#[derive(Default, PartialEq, Eq, Hash)]
struct Key(SmallVec<[u8; 192]>);

impl Key {
    fn of(value: impl Hash) -> Self {
        let mut key = Self::default();
        value.hash(&mut key);
        key
    }
}

impl Hasher for Key {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(&self.0)
    }
}

/// Values with their weights in bytes.
type Shelf<T> = Cache<Key, (Arc<T>, usize), ByBytes>;

fn shelf<T>(capacity: u64) -> Shelf<T> {
    let items = (capacity / (32 << 10)) as usize;
    // One shard, so that a single page may take a good part of the capacity.
    match OptionsBuilder::new().shards(1).estimated_items_capacity(items).weight_capacity(capacity).build() {
        Ok(options) => Cache::with_options(options, ByBytes, Default::default(), DefaultLifecycle::default()),
        Err(_) => Cache::with_weighter(items, capacity, ByBytes),
    }
}

#[derive(Clone)]
struct ByBytes;

impl<T> Weighter<Key, (Arc<T>, usize)> for ByBytes {
    fn weight(&self, key: &Key, (_, weight): &(Arc<T>, usize)) -> u64 {
        const BOOKKEEPING: usize = 1024;
        (key.0.len() + weight + BOOKKEEPING) as u64
    }
}
