//! The places where a page may carry withheld text a second time without showing it.

use std::borrow::Cow;
use std::ops::Range;

use encoding_rs::{Encoding, UTF_8};

use super::verdicts::Reading;
use super::{Planner, withholding};
use crate::data::{self, MIN_LETTERS, flight};
use crate::dom::{ElementRef, Kind, Name, NodeId, Tree, decode_value, tokenizer};
use crate::page::Withhold;
use crate::page::edit::{Edit, Window};
use crate::page::lexer::AttributeSource;
use crate::policy::{Selector, Verb};

/// How much of what a stream has sent is kept, to tell what the page shows.
const MAX_SENT_BYTES: usize = 1 << 20;

pub(in crate::page) struct Repeats<'r> {
    withhold: Withhold<'r>,
    watched: Vec<Watched>,
    sent: Vec<u8>,
}

/// A script, comment, attribute value or template text whose repeats are yet to be masked.
struct Watched {
    text: Range<usize>,
    /// All of an attribute without quotes. It cannot hold spaces, so it is dropped instead.
    unquoted: Option<Range<usize>>,
}

impl<'r> Repeats<'r> {
    pub(super) fn new(withhold: Withhold<'r>) -> Self {
        Self { withhold, watched: Vec::new(), sent: Vec::new() }
    }
}

impl Watched {
    fn start(&self) -> usize {
        self.unquoted.as_ref().unwrap_or(&self.text).start
    }
}

impl Planner<'_> {
    pub(super) fn watch(&mut self, text: Range<usize>) {
        if text.len() >= MIN_LETTERS {
            self.repeats.watched.push(Watched { text, unquoted: None });
        }
    }

    /// Watches the comments and attributes among these nodes.
    pub(super) fn watch_markup(&mut self, tree: &Tree, nodes: &[NodeId], page: Window) {
        for &id in nodes.iter().filter(|&&id| tree[id].source().len() > MIN_LETTERS) {
            let (start, bytes) = (tree[id].source().start, page.get(tree[id].source()));
            if let Some(tag) = tree.tag(id) {
                self.watch_attributes(tag, bytes);
            } else if tree[id].kind == Kind::Comment && bytes.starts_with(b"<!--") {
                let parent = tree[id].parent.and_then(|parent| tree.element(parent));
                let verdict = parent.map(|parent| self.verdicts.of(tree, parent.id));
                if verdict.is_none_or(|verdict| self.verdicts[verdict].content == Reading::Served) {
                    let closing = bytes.iter().rev().take_while(|byte| b"-!>".contains(byte)).count();
                    self.watch(start + "<!--".len()..start + bytes.len() - closing);
                }
            }
        }
    }

    /// Notes a part of the copy that has left the window.
    pub fn note_sent(&mut self, copy: &[u8]) {
        if self.watch_repeats && self.repeats.sent.len() < MAX_SENT_BYTES {
            self.repeats.sent.extend_from_slice(copy);
        }
    }

    /// Where the first thing that is watched begins.
    pub fn undecided_from(&self) -> Option<usize> {
        self.repeats.watched.iter().map(Watched::start).min()
    }

    /// Decides what is watched, up to the first that holds a sentence or React's elements, which the rest of
    /// the page may yet withhold. Says where that begins.
    pub fn decide_up_to_prose(&mut self, page: Window) -> Option<usize> {
        let watched = &mut self.repeats.watched;
        watched.sort_unstable_by_key(Watched::start);
        let first = watched.iter().map(|watched| page.get(watched.text.clone())).position(|text| {
            flight::inline_piece(text).is_some() || data::holds_sentence(&to_utf8(text, self.encoding))
        });
        let waiting = watched.split_off(first.unwrap_or(watched.len()));
        self.mask_repeats(page);
        self.repeats.watched = waiting;
        self.undecided_from()
    }

    /// Decides all that is watched before the page has ended. Sentences go, since their text may yet come.
    pub fn decide_early(&mut self, page: Window) {
        self.mask(page, true);
    }

    /// Masks the withheld text in all that is watched.
    pub(super) fn mask_repeats(&mut self, page: Window) {
        self.mask(page, false);
    }

    fn mask(&mut self, page: Window, all_sentences: bool) {
        let watched = std::mem::take(&mut self.repeats.watched);
        if watched.is_empty() {
            return;
        }
        self.passages.end_paragraph();
        let (rules, withhold, policy) = (self.rules, self.repeats.withhold, &self.rules.policy);
        let withholds = |rule| rules.withholds_by(withhold, rule);
        let names_withheld = |selector: &str| {
            let Ok(named) = Selector::parse(selector) else { return false };
            let mut reads = policy.rules().filter(|(_, rule)| rule.verb.covers(Verb::ReadContent));
            reads.any(|(id, rule)| withholds(id) && rule.selector.shares_subject(&named))
        };
        let (mut edits, mut has_exempted) = (Vec::new(), false);
        let mut mask = |source: &[u8], is_flight: bool| {
            let mut text = to_utf8(source, self.encoding);
            let by_rules = match is_flight {
                true => flight::mask_inline(&text, policy, &withholds),
                false => data::mask_article_body(&text, names_withheld),
            };
            let mut is_masked = apply(&mut text, by_rules);
            if self.passages.occur_in(&text) {
                if !std::mem::replace(&mut has_exempted, true) {
                    self.exempt_shown(page, &watched);
                }
                let repeats = self.passages.mask(&text);
                is_masked |= apply(&mut text, repeats);
            }
            let sentences = all_sentences.then(|| data::mask_sentences(&text)).flatten();
            is_masked |= apply(&mut text, sentences);
            is_masked.then(|| from_utf8(text.into_owned(), source, self.encoding))
        };

        let mut pieces = Vec::new();
        for Watched { text, unquoted } in &watched {
            let source = page.get(text.clone());
            if let Some(piece) = flight::inline_piece(source) {
                pieces.push(text.start + piece.start..text.start + piece.end);
            } else if let Some(masked) = mask(source, false) {
                match unquoted {
                    Some(attribute) => edits.push(Edit::remove(attribute.clone())),
                    None => edits.extend(differences(text.start, source, &masked)),
                }
            }
        }
        let payload = pieces.iter().map(|piece| page.get(piece.clone())).collect::<Vec<_>>().concat();
        if let Some(masked) = (!payload.is_empty()).then(|| mask(&payload, true)).flatten() {
            let mut offset = 0;
            for piece in pieces {
                edits.extend(differences(piece.start, page.get(piece.clone()), &masked[offset..]));
                offset += piece.len();
            }
        }
        if !edits.is_empty() {
            // An attribute of a withheld element is watched too, and is gone already.
            self.sort_edits();
            let covers = |edit: &Edit| {
                let before = self.edits.partition_point(|other| other.range.start <= edit.range.start);
                self.edits[..before].last().is_some_and(|other| other.range.end >= edit.range.end)
            };
            edits.retain(|edit| !covers(edit));
            self.edits.append(&mut edits);
        }
    }

    /// Takes out of the passages what the copy shows, as far as it is planned.
    fn exempt_shown(&mut self, page: Window, watched: &[Watched]) {
        let removals = self.edits.iter().map(|edit| edit.range.clone()).filter(|range| !range.is_empty());
        let mut hidden: Vec<_> = removals.chain(watched.iter().map(|watched| watched.text.clone())).collect();
        hidden.sort_by_key(|range| range.start);
        let (mut html, mut from) = (std::mem::take(&mut self.repeats.sent), page.start);
        for range in hidden.into_iter().chain(std::iter::once(page.end()..page.end())) {
            html.extend_from_slice(page.get(from..range.start));
            from = from.max(range.end);
        }
        self.passages.exempt(&to_utf8(&html, self.encoding));
    }

    fn watch_attributes(&mut self, element: ElementRef, tag: &[u8]) {
        let in_page =
            |range: Range<usize>| element.source().start + range.start..element.source().start + range.end;
        let is_functional =
            || element.is(Name::META) && withholding::is_functional_meta(|name| element.attr(name));
        // Most long values are of these kinds, which hold no data.
        let may_hold_data = |name: &[u8], value: &[u8]| match (name, value) {
            (b"class" | b"d" | b"id" | b"src" | b"srcset" | b"style", _) => false,
            (b"href", [b'/' | b'#' | b'h', ..]) => false,
            _ => value.len() >= MIN_LETTERS,
        };
        if !element
            .raw_attributes()
            .any(|attribute| may_hold_data(attribute.raw_name(), attribute.raw_value()))
        {
            return;
        }
        tokenizer::attributes(tag, tokenizer::name_end(tag, 0).unwrap_or(tag.len()), |name, value| {
            if !may_hold_data(&tag[name.clone()], &tag[value.clone()]) {
                return;
            }
            let attribute = AttributeSource { name, value: Some(value.clone()) };
            if withholding::may_hold_data(
                &attribute.name(tag),
                &decode_value(&tag[value.clone()], self.encoding),
            ) && !is_functional()
            {
                let is_quoted = matches!(tag[value.start - 1], b'"' | b'\'');
                let unquoted = (!is_quoted).then(|| in_page(attribute.extent(tag)));
                self.repeats.watched.push(Watched { text: in_page(value), unquoted });
            }
        });
    }
}

fn apply(text: &mut Cow<[u8]>, masked: Option<Vec<u8>>) -> bool {
    masked.map(|masked| *text = masked.into()).is_some()
}

fn to_utf8<'t>(text: &'t [u8], encoding: &'static Encoding) -> Cow<'t, [u8]> {
    match encoding == UTF_8 || text.is_ascii() {
        true => text.into(),
        false => encoding.decode_without_bom_handling(text).0.into_owned().into_bytes().into(),
    }
}

/// `source` with each character masked that is so in its UTF-8.
fn from_utf8(masked: Vec<u8>, source: &[u8], encoding: &'static Encoding) -> Vec<u8> {
    if encoding == UTF_8 || source.is_ascii() {
        return masked;
    }
    let (mut decoder, mut copy) = (encoding.new_decoder_without_bom_handling(), source.to_vec());
    let (mut start, mut rest, mut decoded) = (0, &masked[..], [0; 16]);
    for end in 1..=source.len() {
        let (_, _, length, _) = decoder.decode_to_utf8(&source[end - 1..end], &mut decoded, false);
        let Some((char, after)) = rest.split_at_checked(length).filter(|_| length > 0) else { continue };
        if *char != decoded[..length] {
            copy[start..end].fill(if length == 1 { char[0] } else { b' ' });
        }
        (start, rest) = (end, after);
    }
    copy
}

/// The edits that turn `source`, which is at `offset` in the page, into the start of `masked`.
fn differences(offset: usize, source: &[u8], masked: &[u8]) -> impl Iterator<Item = Edit> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let pairs = |from: usize| source[from..].iter().zip(&masked[from..]);
        // Little of a long script differs.
        end += 64
            * source[end..]
                .chunks_exact(64)
                .zip(masked[end..].chunks_exact(64))
                .take_while(|(old, new)| old == new)
                .count();
        let start = end + pairs(end).position(|(old, new)| old != new)?;
        end = start + pairs(start).take_while(|&(old, new)| old != new || *new == b' ').count();
        let text = String::from_utf8_lossy(&masked[start..end]);
        Some(Edit { range: offset + start..offset + end, text: Some(text.into()) })
    })
}
