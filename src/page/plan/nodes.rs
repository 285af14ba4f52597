//! What the plan holds for each kind of node.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use html5ever::local_name;

use super::verdicts::{Reading, Verdict};
use super::withholding::{self, MIN_DATA_BYTES, TextFate};
use super::{Planner, tagging};
use crate::page::bounds::{self, Landmark, Markup};
use crate::page::edit::{Edit, Window};
use crate::page::lexer::{self, Lexer};
use crate::page::tree::{ElementRef, Kind, NodeId, Tag, Tree};
use crate::policy::{RuleId, Verb};

impl Planner<'_> {
    pub(super) fn element(&mut self, element: ElementRef, page: Window) {
        let (tag, source) = (element.tag, element.tree[element.id].source.clone());
        let id = self.verdicts.of(element.tree, element.id);
        let verdict = &self.verdicts[id];
        let (content, metadata, inert) = (verdict.content, verdict.metadata, verdict.inert);
        let describes_page = withholding::is_metadata(tag);
        let reads = [(Verb::ReadContent, content), (Verb::ReadMetadata, metadata)];
        for (verb, reading) in &reads[..1 + usize::from(describes_page)] {
            let decision = &verdict.decisions[*verb];
            if *reading != Reading::Served {
                self.withheld = true;
                note(&mut self.withheld_by, decision.rule.filter(|_| !decision.allowed));
            } else if !inert {
                let narrow = decision.modifiers.iter().copied().filter(|&rule| self.rewriter.is_narrow(rule));
                note(&mut self.narrow_reads, narrow);
            }
        }

        let tags = if inert { None } else { self.verdicts.tags(id, tag, self.learner.tied_form(element)) };
        if source.is_empty() {
            // An implied element is written out. A reopened one has the tags of its original.
            let implied = matches!(&*tag.name, "html" | "head" | "body" | "tbody" | "tr" | "colgroup" | "p");
            if let Some(tags) = tags.filter(|_| implied) {
                self.edits.push(Edit::insert(source.start, format!("<{}{tags}>", tag.name)));
            }
        } else {
            let tools = self.verdicts.revoked_tools(element, &self.learner);
            let unlinked = self.markdown && !self.verdicts.may_follow(id, tag);
            self.remove_attributes(tag, &source, page, |name, value| {
                tools.contains(&name)
                    || unlinked && name == "href"
                    || withholding::drops_attribute(tag, name, value, content, metadata)
            });
            if let Some(tags) = tags {
                self.edits
                    .push(Edit::insert(source.start + attribute_slot(page.get(source.clone()), tag), tags));
            }
            if !inert {
                self.learner.add(element, &self.verdicts[id].decisions);
            }
        }
        if tag.is(&local_name!("head")) && !std::mem::replace(&mut self.linked, true) {
            let links = &self.rewriter.head_links;
            let links = if self.xhtml { links.replace("\">", "\"/>").into() } else { Arc::clone(links) };
            if !tag.self_closing || !self.xhtml {
                self.edits.push(Edit::insert(source.end, links));
            }
        }
    }

    pub(super) fn text(&mut self, tree: &Tree, parent: NodeId, source: Range<usize>, page: Window) {
        let (is_value, fate) = (self.learner.reads_text(tree, parent), self.fate(tree, parent));
        if is_value || matches!(fate, TextFate::Removed | TextFate::Withheld) {
            self.consulted.push(source.start);
        }
        if is_value {
            let text = lexer::normalise(self.decode(page, source.clone()));
            self.learner.add_text(&htmlize::unescape(text));
        }
        match fate {
            TextFate::Kept => {}
            TextFate::KeptUnlessRepeating => self.undecided.push(source),
            TextFate::Removed => self.edits.push(Edit::remove(source)),
            TextFate::Withheld => {
                self.passages.add(&self.decode(page, source.clone()));
                self.edits.push(Edit::remove(source));
            }
        }
    }

    /// A comment, or a tag that makes no element.
    pub(super) fn aside(&mut self, tree: &Tree, parent: NodeId, id: NodeId, page: Window) {
        let verdict = self.verdicts.of(tree, parent);
        let Verdict { content, metadata, .. } = self.verdicts[verdict];
        let node = &tree[id];
        if let Kind::Stray(tag) = &node.kind {
            self.remove_attributes(tag, &node.source, page, |name, value| {
                withholding::drops_attribute(tag, name, value, content, metadata)
            });
        } else if content != Reading::Served && parent != NodeId::DOCUMENT {
            self.consulted.push(node.source.start);
            self.edits.push(Edit::remove(node.source.clone()));
        }
    }

    pub(super) fn fate(&mut self, tree: &Tree, parent: NodeId) -> TextFate {
        let Some(element) = tree.element(parent) else { return TextFate::Kept };
        let verdict = self.verdicts.of(tree, parent);
        match withholding::text_fate(element.tag, &self.verdicts[verdict]) {
            TextFate::KeptUnlessRepeating if !self.watch_repeats => TextFate::Kept,
            fate => fate,
        }
    }

    /// Removes the attributes that `drops` picks by name and value, and any that pose as our tags.
    fn remove_attributes(
        &mut self,
        tag: &Tag,
        source: &Range<usize>,
        page: Window,
        drops: impl Fn(&str, &str) -> bool,
    ) {
        let drops = |name: &str, value: &str| tagging::NAMES.contains(&name) || drops(name, value);
        if !tag.attributes.iter().any(|(name, value)| drops(name, value)) {
            return;
        }
        let bytes = page.get(source.clone());
        let name_end = bounds::name_end(bytes, 0);
        let at = |offset: usize| source.start + offset;
        let Some(lexed) = self.lexer.get_or_insert_with(Lexer::new).read(bytes, name_end) else {
            return self.edits.push(Edit::remove(at(name_end)..source.end - 1));
        };
        for attribute in &lexed.attributes {
            let name = String::from_utf8_lossy(&bytes[attribute.name.clone()]).to_ascii_lowercase();
            if drops(&name, &attribute.decode(bytes, self.encoding)) {
                let extent = attribute.extent(bytes);
                self.edits.push(Edit::remove(at(extent.start)..at(extent.end)));
            }
        }
    }

    /// Frameworks keep a page's data in attributes too, so the long ones are watched as scripts are.
    pub(super) fn watch_attributes(&mut self, landmarks: &[Landmark], page: Window) {
        let start_tags =
            landmarks.iter().filter(|tag| matches!(tag.kind, Markup::StartTag | Markup::RawStartTag));
        for source in start_tags.map(|tag| tag.source()).filter(|source| source.len() > MIN_DATA_BYTES) {
            let bytes = page.get(source.clone());
            let Some(lexed) =
                self.lexer.get_or_insert_with(Lexer::new).read(bytes, bounds::name_end(bytes, 0))
            else {
                continue;
            };
            for attribute in lexed
                .attributes
                .iter()
                .filter(|a| a.value.as_ref().is_some_and(|v| v.len() >= MIN_DATA_BYTES))
            {
                let name = String::from_utf8_lossy(&bytes[attribute.name.clone()]).to_ascii_lowercase();
                if withholding::may_hold_data(&name, &attribute.decode(bytes, self.encoding)) {
                    let extent = attribute.extent(bytes);
                    self.undecided.push(source.start + extent.start..source.start + extent.end);
                }
            }
        }
    }

    pub(super) fn decode<'p>(&self, page: Window<'p>, range: Range<usize>) -> Cow<'p, str> {
        self.encoding.decode_without_bom_handling(page.get(range)).0
    }
}

/// Adds to a sorted set.
fn note(set: &mut Vec<RuleId>, rules: impl IntoIterator<Item = RuleId>) {
    for rule in rules {
        if let Err(place) = set.binary_search(&rule) {
            set.insert(place, rule);
        }
    }
}

/// Where in a start tag attributes can be added: after the last, unless that one awaits its value.
fn attribute_slot(source: &[u8], tag: &Tag) -> usize {
    let closing = if tag.self_closing { "/>" } else { ">" };
    let open = source[..source.len().saturating_sub(closing.len())].trim_ascii_end();
    if open.ends_with(b"=") { bounds::name_end(source, 0) } else { open.len() }
}
