//! What the plan holds for each kind of node.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::verdicts::{Reading, Verdict, VerdictId};
use super::withholding::{self, TextFate};
use super::{Head, Planner, tagging};
use crate::dom::{self, ElementRef, Group, Kind, Name, NodeId, Tree, tokenizer};
use crate::page::edit::{Edit, Window};
use crate::page::lexer::Lexer;
use crate::policy::{RuleId, Verb};

impl Planner<'_> {
    #[inline(always)]
    pub(super) fn element(&mut self, element: ElementRef, page: Window) {
        let (id, source) = (self.verdicts.of_element(element), element.source());
        let Verdict { content, metadata, inert, reported, .. } = self.verdicts[id];
        if !reported[0] {
            self.report(id, Verb::ReadContent, content);
        }
        if !reported[1] && withholding::is_metadata(element) {
            self.report(id, Verb::ReadMetadata, metadata);
        }
        if content != Reading::Served && self.starts_paragraph(element) {
            self.passages.end_paragraph();
        }

        let tags = if inert { None } else { self.verdicts.tags(id, element, &self.learner) };
        if source.is_empty() {
            // An implied element is written out. A reopened one has the tags of its original.
            let in_document = element.tree.document_from.is_some_and(|from| from <= source.start);
            let is_implied =
                || matches!(element.name(), "html" | "head" | "body" | "tbody" | "tr" | "colgroup" | "p");
            if let Some(tags) = tags.filter(|_| in_document && is_implied()) {
                self.edits.push(Edit::insert(source.start, format!("<{}{tags}>", element.name())));
            }
        } else {
            let tools = if element.is(Name::FORM) {
                self.verdicts.revoked_tools(element, &self.learner)
            } else {
                &[]
            };
            let unlinked = self.markdown && !self.verdicts.may_follow(id, element);
            let is_served =
                content == Reading::Served && (metadata == Reading::Served || !element.is(Name::META));
            if !is_served || unlinked || !tools.is_empty() || tagging::is_imitated_by(element) {
                let policy = &self.rules.policy;
                self.remove_attributes(element, page, |name, value| {
                    tools.contains(&name)
                        || unlinked && name == "href"
                        || withholding::drops_attribute(element, name, value, content, metadata)
                            && !withholding::only_selects(policy, name, value)
                });
            }
            if let Some(tags) = tags {
                self.edits.push(Edit::insert(source.start + attribute_slot(page.get(source), element), tags));
            }
            if !inert {
                self.learner.add(element, &self.verdicts[id].decisions);
            }
        }
        if element.is(Name::HEAD) && self.head == Head::Awaited {
            self.head = if self.xhtml && element.is_self_closing() {
                Head::Done
            } else {
                Head::At(element.source().end)
            };
            self.link_head(element.tree, element.source().end);
        }
    }

    /// Adds to the head of a document, as soon as the page up to `end` has shown that it is one.
    pub(super) fn link_head(&mut self, tree: &Tree, end: usize) {
        let (Head::At(head), Some(from)) = (self.head, tree.document_from.filter(|&from| from <= end)) else {
            return;
        };
        let links = &self.rules.head_links;
        let links = if self.xhtml { links.replace("\">", "\"/>").into() } else { Arc::clone(links) };
        let guard = self.loads_guard.then(|| Arc::clone(&self.rules.guard_tag));
        self.edits.extend(guard.into_iter().chain([links]).map(|tags| Edit::insert(head.max(from), tags)));
        self.head = Head::Done;
    }

    /// Notes the rules that withhold, or that count the reading of, what has this verdict.
    fn report(&mut self, id: VerdictId, verb: Verb, reading: Reading) {
        let verdict = &mut self.verdicts[id];
        verdict.reported[usize::from(verb == Verb::ReadMetadata)] = true;
        let decision = &verdict.decisions[verb];
        if reading != Reading::Served {
            self.withheld = true;
            note(&mut self.withheld_by, decision.rule.filter(|_| !decision.allowed));
        } else if !verdict.inert {
            let narrow = decision.modifiers.iter().copied().filter(|&rule| self.rules.is_narrow(rule));
            note(&mut self.narrow_reads, narrow);
        }
    }

    #[inline(always)]
    pub(super) fn text(&mut self, tree: &Tree, parent: NodeId, source: Range<usize>, page: Window) {
        let fate = self.fate(tree, parent);
        if self.learner.reads_text(tree, parent) {
            self.learner.add_text(&dom::decode_text(page.get(source.clone()), self.encoding));
        }
        match fate {
            TextFate::Kept => {}
            TextFate::KeptUnlessRepeating => self.watch(source),
            TextFate::Removed => self.edits.push(Edit::remove(source)),
            TextFate::Withheld => {
                // Most texts are only indentation.
                let is_blank = page.get(source.clone()).trim_ascii_start().is_empty();
                self.passages.add(&if is_blank { " ".into() } else { self.decode(page, source.clone()) });
                self.edits.push(Edit::remove(source));
            }
        }
    }

    /// A comment, or markup that makes no element.
    pub(super) fn aside(&mut self, tree: &Tree, parent: NodeId, id: NodeId, page: Window) {
        let verdict = self.verdicts.of(tree, parent);
        let Verdict { content, metadata, .. } = self.verdicts[verdict];
        let node = &tree[id];
        if let Some(tag) = tree.tag(id) {
            self.remove_attributes(tag, page, |name, value| {
                withholding::drops_attribute(tag, name, value, content, metadata)
            });
        } else if content != Reading::Served && parent != NodeId::DOCUMENT {
            let (bytes, Range { start, end }) = (page.get(node.source()), node.source());
            // An end tag must still end its element.
            let is_end_tag = matches!(node.kind, Kind::Ignored) && bytes.starts_with(b"</");
            if withholding::is_marker(bytes) {
                return;
            }
            self.edits.push(Edit::remove(if is_end_tag {
                start + tokenizer::name_end(bytes, 0).unwrap_or(0)..end - 1
            } else {
                start..end
            }));
        }
    }

    #[inline(always)]
    pub(super) fn fate(&mut self, tree: &Tree, parent: NodeId) -> TextFate {
        let Some(element) = tree.element(parent) else { return TextFate::Kept };
        let verdict = self.verdicts.of(tree, parent);
        match withholding::text_fate(element, &self.verdicts[verdict]) {
            TextFate::KeptUnlessRepeating if !self.watch_repeats => TextFate::Kept,
            fate => fate,
        }
    }

    /// Whether a withheld element's text stands apart from the withheld text before it.
    fn starts_paragraph(&mut self, element: ElementRef) -> bool {
        let parent = element.tree[element.id].parent.map(|parent| self.verdicts.of(element.tree, parent));
        let group = element.local_name().group();
        !matches!(group, Group::Formatting | Group::Other | Group::Void)
            || parent.is_none_or(|parent| self.verdicts[parent].content == Reading::Served)
    }

    /// Removes the attributes that `drops` picks by name and value, and any that pose as our tags.
    fn remove_attributes(&mut self, tag: ElementRef, page: Window, drops: impl Fn(&str, &str) -> bool) {
        let drops = |name: &str, value: &str| tagging::NAMES.contains(&name) || drops(name, value);
        if !tag.attributes().any(|(name, value)| drops(name, value)) {
            return;
        }
        let (source, bytes) = (tag.source(), page.get(tag.source()));
        let name_end = tokenizer::name_end(bytes, 0).unwrap_or(0);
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
pub(super) fn note(set: &mut Vec<RuleId>, rules: impl IntoIterator<Item = RuleId>) {
    for rule in rules {
        if let Err(place) = set.binary_search(&rule) {
            set.insert(place, rule);
        }
    }
}

/// Where in a start tag attributes can be added: after the last, unless that one awaits its value.
fn attribute_slot(source: &[u8], tag: ElementRef) -> usize {
    let closing = if tag.is_self_closing() { "/>" } else { ">" };
    let open = source[..source.len().saturating_sub(closing.len())].trim_ascii_end();
    if open.ends_with(b"=") { tokenizer::name_end(source, 0).unwrap_or(0) } else { open.len() }
}
