//! What the plan holds for each kind of node.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use html5ever::local_name;

use super::verdicts::{Reading, Verdict};
use super::withholding::{self, TextFate};
use super::{Planner, tagging};
use crate::page::bounds;
use crate::page::edit::{Edit, Window};
use crate::page::lexer::{self, Lexer};
use crate::page::names::{self, Group};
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

        if content != Reading::Served && self.starts_paragraph(element) {
            self.passages.end_paragraph();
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
                let guard = self.loads_guard.then(|| Arc::clone(&self.rewriter.guard_tag));
                self.edits
                    .extend(guard.into_iter().chain([links]).map(|tags| Edit::insert(source.end, tags)));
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
            TextFate::KeptUnlessRepeating => self.watch(source),
            TextFate::Removed => self.edits.push(Edit::remove(source)),
            TextFate::Withheld => {
                self.passages.add(&self.decode(page, source.clone()));
                self.edits.push(Edit::remove(source));
            }
        }
    }

    /// A comment, or markup that makes no element.
    pub(super) fn aside(&mut self, tree: &Tree, parent: NodeId, id: NodeId, page: Window) {
        let verdict = self.verdicts.of(tree, parent);
        let Verdict { content, metadata, .. } = self.verdicts[verdict];
        let node = &tree[id];
        if let Kind::Stray(tag) = &node.kind {
            self.remove_attributes(tag, &node.source, page, |name, value| {
                withholding::drops_attribute(tag, name, value, content, metadata)
            });
        } else if content != Reading::Served && parent != NodeId::DOCUMENT {
            let (bytes, Range { start, end }) = (page.get(node.source.clone()), node.source.clone());
            // An end tag must still end its element.
            let is_end_tag = matches!(node.kind, Kind::Ignored) && bytes.starts_with(b"</");
            if withholding::is_marker(bytes) {
                return;
            }
            self.consulted.push(start);
            self.edits.push(Edit::remove(if is_end_tag {
                start + bounds::name_end(bytes, 0)..end - 1
            } else {
                start..end
            }));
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

    /// Whether a withheld element's text stands apart from the withheld text before it.
    fn starts_paragraph(&mut self, element: ElementRef) -> bool {
        let parent = element.tree[element.id].parent.map(|parent| self.verdicts.of(element.tree, parent));
        let group = names::group(element.tag.name.as_bytes());
        !matches!(group, Group::Formatting | Group::Other | Group::Void)
            || parent.is_none_or(|parent| self.verdicts[parent].content == Reading::Served)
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
            if drops(&attribute.name(bytes), &attribute.decode(bytes, self.encoding)) {
                let extent = attribute.extent(bytes);
                self.edits.push(Edit::remove(at(extent.start)..at(extent.end)));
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
