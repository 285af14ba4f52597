//! Reading an element: its name, its attributes, its neighbours, and what it is to a browser.

use std::borrow::Cow;
use std::ops::Range;

use encoding_rs::UTF_8;

use super::scan::{self, Block, is};
use super::text::{decode_raw, decode_text, decode_value};
use super::tree::{Attribute, Namespace, Node, name_bit, widen};
use super::{Group, Kind, Name, NodeId, Tree};

#[derive(Clone, Copy)]
pub struct ElementRef<'t> {
    pub tree: &'t Tree<'t>,
    pub id: NodeId,
    pub(super) node: &'t Node,
}

/// An attribute as it is written.
#[derive(Clone, Copy)]
pub struct RawAttribute<'t> {
    tree: &'t Tree<'t>,
    attribute: &'t Attribute,
}

impl<'t> ElementRef<'t> {
    /// In lower case.
    pub fn name(self) -> &'t str {
        self.tree.names.spelling(self.node.tag.name)
    }

    /// Its name, whatever its namespace.
    pub fn local_name(self) -> Name {
        self.node.tag.name
    }

    /// Whether it is the HTML element of this name.
    pub fn is(self, name: Name) -> bool {
        self.node.tag.name == name && self.is_html()
    }

    /// False inside SVG and MathML.
    pub fn is_html(self) -> bool {
        self.node.tag.namespace == Namespace::Html
    }

    pub fn is_self_closing(self) -> bool {
        self.node.tag.self_closing
    }

    /// Its start tag in the page. Empty if it is implied.
    pub fn source(self) -> Range<usize> {
        self.node.source()
    }

    /// The form of a control without `form=`: the one that the parser had open, or else the one around it.
    pub fn open_form(self) -> Option<NodeId> {
        self.form().or_else(|| Some(self.ancestors().find(|outer| outer.is(Name::FORM))?.id))
    }

    /// The form that was open when the parser met this control.
    pub fn form(self) -> Option<NodeId> {
        self.node.form
    }

    #[inline(always)]
    pub fn attr(self, name: &str) -> Option<&'t str> {
        self.raw_attribute(name).map(RawAttribute::value)
    }

    #[inline(always)]
    pub fn has(self, name: &str) -> bool {
        self.raw_attribute(name).is_some()
    }

    #[inline(always)]
    pub fn raw_attribute(self, name: &str) -> Option<RawAttribute<'t>> {
        if self.node.tag.attribute_names & name_bit(name.as_bytes()) == 0 {
            return None;
        }
        self.raw_attributes().find(|attribute| attribute.is(name))
    }

    /// Names and values. Of several with one name, only the first counts.
    pub fn attributes(self) -> impl Iterator<Item = (&'t str, &'t str)> {
        self.raw_attributes().map(|attribute| (attribute.name(), attribute.value()))
    }

    #[inline(always)]
    pub fn raw_attributes(self) -> impl ExactSizeIterator<Item = RawAttribute<'t>> {
        let attributes = &self.tree.attributes[widen(self.node.tag.attributes)];
        attributes.iter().map(move |attribute| RawAttribute { tree: self.tree, attribute })
    }

    pub fn parent(self) -> Option<Self> {
        self.tree.spend(1);
        self.tree.element(self.node.parent?)
    }

    pub fn previous_sibling(self) -> Option<Self> {
        self.seek(self.node.previous, |node| node.previous)
    }

    pub fn next_sibling(self) -> Option<Self> {
        self.seek(self.node.next, |node| node.next)
    }

    pub fn first_child(self) -> Option<Self> {
        self.seek(self.first_node(), |node| node.next)
    }

    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.parent(), |element| element.parent())
    }

    pub fn descendants(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.first_child(), move |&element| {
            let mut lineage =
                [element].into_iter().chain(element.ancestors()).take_while(|e| e.id != self.id);
            element.first_child().or_else(|| lineage.find_map(Self::next_sibling))
        })
    }

    /// Whether it holds neither elements nor text.
    pub fn is_empty(self) -> bool {
        let mut children = std::iter::successors(self.first_node(), |&id| self.tree[id].next);
        self.first_child().is_none() && !children.any(|id| self.tree[id].kind == Kind::Text)
    }

    /// What one of its text nodes says, given that node's bytes and where they begin.
    pub fn decode<'b>(self, raw: &'b [u8], start: usize) -> Cow<'b, str> {
        let name = if self.is_html() { self.local_name() } else { Name::NONE };
        if let Some(section) = raw.strip_prefix(b"<![CDATA[").filter(|_| name.group() != Group::Raw) {
            return decode_raw(section.strip_suffix(b"]]>").unwrap_or(section), self.tree.encoding);
        }
        let text = match name {
            Name::TEXTAREA | Name::TITLE => decode_text(raw, self.tree.encoding),
            _ if name.group() == Group::Raw => decode_raw(raw, self.tree.encoding),
            _ => decode_text(raw, self.tree.encoding),
        };
        match text.strip_prefix('\n') {
            Some(rest) if self.drops_newline_at(start) => rest.to_owned().into(),
            _ => text,
        }
    }

    pub fn has_type(self, types: &[&str]) -> bool {
        self.attr("type").is_some_and(|own| types.iter().any(|kind| own.eq_ignore_ascii_case(kind)))
    }

    pub fn link_target(self) -> Option<&'t str> {
        let is_link = self.local_name() == Name::A || self.is(Name::AREA);
        is_link.then(|| self.attr("href").or_else(|| self.attr("xlink:href").filter(|_| !self.is_html())))?
    }

    pub fn is_submit_button(self) -> bool {
        self.is(Name::BUTTON) && !self.has_type(&["button", "reset"])
            || self.is(Name::INPUT) && self.has_type(&["submit", "image"])
    }

    pub fn is_control(self) -> bool {
        self.is_html()
            && matches!(self.local_name(), Name::INPUT | Name::BUTTON | Name::SELECT | Name::TEXTAREA)
    }

    /// A browser turns such a `<template>` into a shadow root, and leaves no element in its place.
    pub fn is_shadow_root(self) -> bool {
        self.is(Name::TEMPLATE) && self.has("shadowrootmode")
    }

    /// Any other `<template>`, whose content is not shown.
    pub fn hides_content(self) -> bool {
        self.is(Name::TEMPLATE) && !self.is_shadow_root()
    }

    /// A line end straight after some start tags is not text.
    pub(super) fn drops_newline_at(self, start: usize) -> bool {
        self.source().end == start
            && [Name::PRE, Name::LISTING, Name::TEXTAREA].iter().any(|&name| self.is(name))
    }

    fn seek(self, mut next: Option<NodeId>, step: impl Fn(&Node) -> Option<NodeId>) -> Option<Self> {
        loop {
            let id = next?;
            self.tree.spend(1);
            match self.tree.element(id).filter(|element| !element.is_shadow_root()) {
                None => next = step(&self.tree[id]),
                found => return found,
            }
        }
    }

    /// What is in a `<template>` is not among its children.
    fn first_node(self) -> Option<NodeId> {
        self.node.first_child.filter(|_| !self.is(Name::TEMPLATE))
    }
}

impl<'t> RawAttribute<'t> {
    #[inline(always)]
    fn is(self, name: &str) -> bool {
        let is_same = |(own, other): (&u8, u8)| *own == other || own.eq_ignore_ascii_case(&other);
        widen(self.attribute.name).len() == name.len()
            && self.raw_name().iter().zip(name.bytes()).all(is_same)
    }

    #[inline(always)]
    pub fn raw_name(self) -> &'t [u8] {
        &self.tree.text[widen(self.attribute.name)]
    }

    /// From its name to the end of its value, in a page that was parsed whole.
    pub fn source(self) -> Range<usize> {
        widen((self.attribute.name.0, self.attribute.value.1))
    }

    /// Without its quotes.
    #[inline(always)]
    pub fn raw_value(self) -> &'t [u8] {
        &self.tree.text[widen(self.attribute.value)]
    }

    /// In lower case.
    pub fn name(self) -> &'t str {
        let is_plain = |name: &&str| !name.bytes().any(|byte| byte.is_ascii_uppercase() || byte == 0);
        str::from_utf8(self.raw_name()).ok().filter(is_plain).unwrap_or_else(|| &self.decoded()[0])
    }

    pub fn value(self) -> &'t str {
        let raw = self.raw_value();
        self.tree.spend(raw.len() / 16);
        let is_plain = (self.tree.encoding == UTF_8 || raw.is_ascii())
            && !self.any_in_value(|block, _| is(block, b'&') | is(block, b'\r') | is(block, 0));
        is_plain.then(|| str::from_utf8(raw).ok()).flatten().unwrap_or_else(|| &self.decoded()[1])
    }

    /// Whether some byte of its raw value passes `test`, which is also given the byte two further on.
    #[inline(always)]
    pub fn any_in_value(self, test: impl Fn(Block, Block) -> Block) -> bool {
        let Range { mut start, end } = widen(self.attribute.value);
        let text = &*self.tree.text;
        let passed = |at: usize| test(scan::block(text, at), scan::block(text, at + 2)).to_bitmask();
        while start < end {
            let passed = passed(start) | passed(start + 16) << 16;
            if passed & (u32::MAX >> 32usize.saturating_sub(end - start)) != 0 {
                return true;
            }
            start += 32;
        }
        false
    }

    fn decoded(self) -> &'t [String; 2] {
        self.attribute.decoded.get_or_init(|| {
            let name = decode_raw(self.raw_name(), self.tree.encoding).to_ascii_lowercase();
            Box::new([name, decode_value(self.raw_value(), self.tree.encoding).into_owned()])
        })
    }
}
