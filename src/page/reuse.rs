//! Reuses the plan of a page for one that differs from it only inside tokens.
//!
//! Most dynamic pages change in a nonce, a hidden input or a timestamp. The two pages are compared, and
//! each difference must lie in a value, text or comment that had no say in the plan, and leave it the same
//! kind of token. The edits then only need shifting.

use std::borrow::Cow;
use std::ops::Range;

use super::bounds::{self, Landmark, Markup};
use super::edit::Edit;
use super::lexer::decode_value;
use super::names::{self, Group};
use super::plan::{Plan, reads_attribute};
use super::rewriter::Page;
use crate::action::elements::PageElements;
use crate::policy::Matcher;

/// A page with more differences than one in this many bytes is sooner planned afresh.
const BYTES_PER_CHANGE: usize = 256;

pub(super) struct Reused<'p> {
    pub edits: Vec<Edit>,
    /// Borrowed if no value that is learned has changed.
    pub elements: Cow<'p, PageElements>,
}

/// `None` unless the result is certain to be what planning `new` afresh would give.
pub(super) fn reuse<'p>(old: &[u8], plan: &'p Plan, new: &Page, matcher: &Matcher) -> Option<Reused<'p>> {
    let mut comparison = Comparison { old, new, plan, matcher, elements: Cow::Borrowed(&plan.elements) };
    // Where each changed stretch ends, in the old page and in the new.
    let mut ends = vec![(0, 0)];
    loop {
        let &(old_at, new_at) = ends.last()?;
        let same = common_prefix(&old[old_at..], &new.bytes[new_at..]);
        if old_at + same == old.len() && new_at + same == new.bytes.len() {
            break;
        }
        let change = comparison.change(old_at + same, |offset| (offset + new_at).checked_sub(old_at))?;
        if change.0 <= old_at || ends.len() > 16 + old.len() / BYTES_PER_CHANGE {
            return None;
        }
        ends.push(change);
    }
    let shift = |offset: usize| {
        let (old_end, new_end) = ends[ends.partition_point(|&(old_end, _)| old_end <= offset) - 1];
        new_end + (offset - old_end)
    };
    let shifted =
        |edit: &Edit| Edit { range: shift(edit.range.start)..shift(edit.range.end), ..edit.clone() };
    Some(Reused { edits: plan.edits.iter().map(shifted).collect(), elements: comparison.elements })
}

struct Comparison<'c, 'p> {
    old: &'c [u8],
    new: &'c Page<'c>,
    plan: &'p Plan,
    matcher: &'c Matcher,
    elements: Cow<'p, PageElements>,
}

impl Comparison<'_, '_> {
    /// The ends, in both pages, of the stretch in which they first differ at `at`. `in_new` translates
    /// offsets between the last change and this one.
    fn change(&mut self, at: usize, in_new: impl Fn(usize) -> Option<usize>) -> Option<(usize, usize)> {
        let landmarks = &self.plan.landmarks;
        let next = landmarks.partition_point(|landmark| landmark.source().start < at);
        let previous = *landmarks.get(next.checked_sub(1)?)?;
        let markup = previous.source();
        let text = markup.end..landmarks.get(next).map_or(self.old.len(), |next| next.source().start);
        // A difference in `</script` may only mean that the new script goes on.
        let raw_before =
            next.checked_sub(2).map(|index| landmarks[index]).filter(|l| l.kind == Markup::RawStartTag);
        match (previous.kind, raw_before) {
            _ if at >= markup.end => self.text(previous, in_new(text.start)?, text),
            (_, Some(opening)) => {
                self.text(opening, in_new(opening.source().end)?, opening.source().end..markup.start)
            }
            (Markup::Comment, _) if self.old[markup.clone()].starts_with(b"<!--") => {
                let new_start = in_new(markup.start)?;
                let new = new_start..bounds::comment_end(&self.new.bytes, new_start)?;
                self.is_free(&markup, &new).then_some((markup.end, new.end))
            }
            (Markup::StartTag | Markup::RawStartTag, _) => self.value(markup, at, in_new),
            _ => None,
        }
    }

    fn text(&self, after: Landmark, new_start: usize, old: Range<usize>) -> Option<(usize, usize)> {
        let new = &self.new.bytes;
        let new_end = if after.kind == Markup::RawStartTag {
            let tag = after.source().start;
            bounds::raw_text_end(new, new_start, &self.old[tag + 1..bounds::name_end(self.old, tag)])?
        } else {
            memchr::memchr(b'<', new.get(new_start..)?).map_or(new.len(), |length| new_start + length)
        };
        // Blank text shapes the tree differently from words, and a reference may be either.
        let has_words = |text: &[u8]| !matches!(text.trim_ascii_start(), [] | [b'&' | b'<' | 0, ..]);
        let alike = has_words(&self.old[old.clone()]) && has_words(&new[new_start..new_end]);
        (alike && self.is_free(&old, &(new_start..new_end))).then_some((old.end, new_end))
    }

    fn value(
        &mut self,
        tag: Range<usize>,
        at: usize,
        in_new: impl Fn(usize) -> Option<usize>,
    ) -> Option<(usize, usize)> {
        let (old, new) = (self.old, &self.new.bytes);
        let name_end = bounds::name_end(old, tag.start);
        let mut found = None;
        bounds::tag_end(old, name_end, |value| {
            if value.quoted && (value.text.start..=value.text.end).contains(&at) {
                found = Some(value);
            }
        })?;
        let (key_source, value) = found.map(|value| (value.name(old), value.text))?;
        let key = str::from_utf8(&old[key_source.clone()]).ok()?.to_ascii_lowercase();
        let name = str::from_utf8(&old[tag.start + 1..name_end]).ok()?.to_ascii_lowercase();
        let new_start = in_new(value.start)?;
        let new_end = new_start + memchr::memchr(old[value.end], new.get(new_start..)?)?;

        // The parser reopens at most three formatting elements that are alike in every attribute.
        let compared = name != "a" && names::group(name.as_bytes()) == Group::Formatting;
        let judged = self.plan.withheld && matches!(key.as_str(), "href" | "id" | "style" | "xlink:href")
            || self.repeats(&(key_source.start..value.end + 1), &(in_new(key_source.start)?..new_end + 1));
        if compared || judged || self.matcher.mentions(&key) {
            return None;
        }
        if reads_attribute(&name, &key) {
            let hidden = &self.plan.hidden_inputs;
            let input = hidden[hidden.binary_search_by_key(&tag.start, |input| input.start).ok()?];
            // Of two `value`s, only the first counts.
            let earlier = old[name_end..key_source.start].to_ascii_lowercase();
            if key != "value"
                || earlier.split(|byte| b" \t\n\x0c\r/\"'=".contains(byte)).any(|word| word == b"value")
            {
                return None;
            }
            if !input.is_token {
                let control =
                    self.elements.to_mut().forms.get_mut(input.form)?.controls.get_mut(input.control)?;
                control.served =
                    vec![decode_value(&new[new_start..new_end], self.new.encoding()).into_owned()];
            }
        }
        // The closing quote goes with it, so that even an empty value is a step forward.
        Some((value.end + 1, new_end + 1))
    }

    /// Whether the plan would neither read nor remove this text or comment, in either page.
    fn is_free(&self, old: &Range<usize>, new: &Range<usize>) -> bool {
        self.plan.consulted.binary_search(&old.start).is_err() && !self.repeats(old, new)
    }

    /// Whether either stretch may have something to mask.
    fn repeats(&self, old: &Range<usize>, new: &Range<usize>) -> bool {
        let is_data =
            |text: &[u8]| text.starts_with(b"self.__") || memchr::memmem::find(text, b"cssS").is_some();
        self.plan.withheld || [&self.old[old.clone()], &self.new.bytes[new.clone()]].into_iter().any(is_data)
    }
}

fn common_prefix(one: &[u8], other: &[u8]) -> usize {
    let mut same = 0;
    for block in [4096, 128, 1] {
        let blocks = one[same..].chunks_exact(block).zip(other[same..].chunks_exact(block));
        same += block * blocks.take_while(|(one, other)| one == other).count();
    }
    same
}
