//! The places where a page may carry withheld text a second time without showing it.

use std::ops::Range;

use super::{Planner, passages, withholding};
use crate::page::bounds::{self, Landmark, Markup};
use crate::page::edit::{Edit, Window};
use crate::page::lexer::{Lexer, RawAttribute};

/// A script, comment, attribute or template text that is kept only if it turns out to repeat nothing.
pub(super) struct Watched {
    text: Range<usize>,
    /// What goes otherwise, which for an attribute includes its name.
    extent: Range<usize>,
}

impl Planner<'_> {
    pub(super) fn watch(&mut self, text: Range<usize>) {
        if text.len() >= passages::MIN_LETTERS {
            self.undecided.push(Watched { extent: text.clone(), text });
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

    /// Where the first thing that is watched begins.
    pub fn undecided_from(&self) -> Option<usize> {
        self.undecided.iter().map(|watched| watched.extent.start).min()
    }

    /// Decides what is watched, up to the first that holds prose. Says where that begins.
    pub fn decide_up_to_prose(&mut self, page: Window) -> Option<usize> {
        self.undecided.sort_unstable_by_key(|watched| watched.extent.start);
        let is_prose = |watched: &Watched| passages::holds_prose(&self.decode(page, watched.text.clone()));
        let first = self.undecided.iter().position(is_prose).unwrap_or(self.undecided.len());
        let waiting = self.undecided.split_off(first);
        self.decide_repeats(page, |_| false);
        self.undecided = waiting;
        self.undecided_from()
    }

    /// Decides all that is watched before the page has ended. Prose goes, since the text may yet come.
    pub fn decide_early(&mut self, page: Window) {
        self.decide_repeats(page, passages::holds_prose);
    }

    /// Removes what is watched and either repeats a withheld passage or `is_suspect`.
    pub(super) fn decide_repeats(&mut self, page: Window, is_suspect: fn(&str) -> bool) {
        for Watched { text, extent } in std::mem::take(&mut self.undecided) {
            self.passages.end_paragraph();
            let text = self.decode(page, text);
            if !self.passages.is_empty() && self.passages.found_in(&text) || is_suspect(&text) {
                self.edits.push(Edit::remove(extent));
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
        let in_page = |range: Range<usize>| start + range.start..start + range.end;
        for attribute in &attributes {
            if let Some(value) = attribute.value.clone().filter(|value| value.len() >= passages::MIN_LETTERS)
                && withholding::may_hold_data(&attribute.name(tag), &attribute.decode(tag, encoding))
            {
                self.undecided.push(Watched { text: in_page(value), extent: in_page(attribute.extent(tag)) });
            }
        }
    }
}
