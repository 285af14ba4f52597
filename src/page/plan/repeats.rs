//! The places where a page may carry withheld text a second time without showing it.

use std::ops::Range;

use super::{Planner, passages, withholding};
use crate::page::bounds::{self, Landmark, Markup};
use crate::page::edit::{Edit, Window};
use crate::page::lexer::{Lexer, RawAttribute};

impl Planner<'_> {
    /// Keeps this part of the page only if it turns out to repeat nothing.
    pub(super) fn watch(&mut self, source: Range<usize>) {
        if source.len() >= passages::MIN_LETTERS {
            self.undecided.push(source);
        }
    }

    /// Watches comments and attributes, which a skim makes no nodes for.
    pub(super) fn watch_markup(&mut self, landmarks: &[Landmark], page: Window) {
        self.consulted.sort_unstable();
        for markup in landmarks.iter().filter(|markup| markup.source().len() > passages::MIN_LETTERS) {
            let (start, bytes) = (markup.source().start, page.get(markup.source()));
            match markup.kind {
                Markup::StartTag | Markup::RawStartTag => self.watch_attributes(start, bytes),
                // One that was consulted is withheld whole.
                Markup::Comment
                    if bytes.starts_with(b"<!--") && self.consulted.binary_search(&start).is_err() =>
                {
                    let closing = bytes.iter().rev().take_while(|byte| b"-!>".contains(byte)).count();
                    self.watch(start + "<!--".len()..start + bytes.len() - closing);
                }
                _ => {}
            }
        }
    }

    /// Removes what is watched and repeats a withheld passage. Unless the page is `complete`, so that every
    /// passage is known, it also removes what holds any prose.
    pub fn decide_repeats(&mut self, page: Window, complete: bool) {
        for watched in std::mem::take(&mut self.undecided) {
            let text = || self.decode(page, watched.clone());
            let repeats = !self.passages.is_empty() && self.passages.found_in(&text());
            if repeats || !complete && passages::holds_prose(&text()) {
                self.edits.push(Edit::remove(watched));
            }
        }
    }

    fn watch_attributes(&mut self, start: usize, tag: &[u8]) {
        let name_end = bounds::name_end(tag, 0);
        let mut attributes = smallvec::SmallVec::<[RawAttribute; 8]>::new();
        let plainly_written = bounds::tag_end(tag, name_end, |value| {
            attributes.push(RawAttribute { name: value.name(tag), value: Some(value.text) });
        });
        if plainly_written.is_none() {
            let lexed = self.lexer.get_or_insert_with(Lexer::new).read(tag, name_end);
            attributes = lexed.map(|lexed| lexed.attributes.iter().cloned().collect()).unwrap_or_default();
        }

        let encoding = self.encoding;
        let value_of = |name: &str| {
            let is_named = |raw: &&RawAttribute| tag[raw.name.clone()].eq_ignore_ascii_case(name.as_bytes());
            Some(attributes.iter().find(is_named)?.decode(tag, encoding))
        };
        if tag[1..name_end].eq_ignore_ascii_case(b"meta") && withholding::is_functional_meta(value_of) {
            return;
        }
        let is_long =
            |raw: &&RawAttribute| raw.value.as_ref().is_some_and(|v| v.len() >= passages::MIN_LETTERS);
        for attribute in attributes.iter().filter(is_long) {
            if withholding::may_hold_data(&attribute.name(tag), &attribute.decode(tag, encoding)) {
                let extent = attribute.extent(tag);
                self.watch(start + extent.start..start + extent.end);
            }
        }
    }
}
