//! Changes to a page, and the one place where they are applied.

use std::ops::Range;
use std::sync::Arc;

/// Replaces a range of the page's bytes. The text is ASCII, so it suits any charset.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Edit {
    pub range: Range<usize>,
    pub text: Option<Arc<str>>,
}

impl Edit {
    pub fn insert(at: usize, text: impl Into<Arc<str>>) -> Self {
        Self { range: at..at, text: Some(text.into()) }
    }

    pub fn remove(range: Range<usize>) -> Self {
        Self { range, text: None }
    }
}

/// The part of a page that is in memory. Offsets count from the start of the page.
#[derive(Clone, Copy)]
pub(super) struct Window<'p> {
    pub start: usize,
    pub bytes: &'p [u8],
}

impl<'p> Window<'p> {
    pub fn whole(bytes: &'p [u8]) -> Self {
        Self { start: 0, bytes }
    }

    pub fn end(self) -> usize {
        self.start + self.bytes.len()
    }

    /// As much of `range` as is in the window.
    pub fn get(self, range: Range<usize>) -> &'p [u8] {
        let within = |offset: usize| offset.saturating_sub(self.start).min(self.bytes.len());
        self.bytes.get(within(range.start)..within(range.end)).unwrap_or_default()
    }

    /// The window's bytes up to `end`, with `edits`, which are in order, applied.
    pub fn apply(self, edits: &[Edit], end: usize) -> Vec<u8> {
        let added: usize = edits.iter().filter_map(|edit| edit.text.as_ref()).map(|text| text.len()).sum();
        let mut copy = Vec::with_capacity(end.saturating_sub(self.start) + added);
        let mut copied = self.start;
        for edit in edits {
            copy.extend_from_slice(self.get(copied..edit.range.start));
            copy.extend_from_slice(edit.text.as_deref().unwrap_or_default().as_bytes());
            copied = copied.max(edit.range.end);
        }
        copy.extend_from_slice(self.get(copied..end));
        copy
    }
}
