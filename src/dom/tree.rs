//! A page's nodes, each with its range of the source.
//!
//! It can drop finished nodes, so that a page of any length fits in bounded memory.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};
use std::num::NonZeroU32;
use std::ops::{Index, IndexMut, Range};

use encoding_rs::Encoding;

use super::name::{Name, Names};
use super::{ElementRef, TooComplex};

/// The most nodes and attributes held at once.
const MAX_PARTS: usize = 800_000;
/// So many bytes of names, or of a streamed page's tags, count as one more part.
const BYTES_PER_PART: usize = 32;
/// Steps through the tree that parsing and matching may take, so that their time stays linear.
const FREE_STEPS: usize = 20_000_000;
const STEPS_PER_BYTE: usize = 32;

pub struct Tree<'p> {
    /// What attributes are ranges of: the whole page, or copies of a streamed page's start tags.
    pub(super) text: Cow<'p, [u8]>,
    pub(super) attributes: Vec<Attribute>,
    pub(super) names: Names,
    pub(super) encoding: &'static Encoding,
    nodes: Vec<Node>,
    vacant: Vec<NodeId>,
    steps: Cell<usize>,
    /// The nodes that its reader has yet to take, in source order.
    pub fresh: Vec<NodeId>,
    /// Counts the times that nodes were given other ancestors, siblings or attributes than they first had.
    pub rearrangements: u32,
    pub quirks: bool,
    /// Where the page shows that it is no fragment: by a doctype, `<html>`, `<head>` or `<body>`, or by a
    /// `<meta>` or `<title>` before any content.
    pub document_from: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct NodeId(NonZeroU32);

#[derive(Clone, Copy)]
pub struct Node {
    pub kind: Kind,
    pub parent: Option<NodeId>,
    pub(super) previous: Option<NodeId>,
    pub(super) next: Option<NodeId>,
    pub(super) first_child: Option<NodeId>,
    last_child: Option<NodeId>,
    source: (u32, u32),
    pub(super) tag: Tag,
    /// The form that was open when the parser met this control.
    pub(super) form: Option<NodeId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Document,
    Element,
    /// A start tag with attributes that made no element.
    Stray,
    /// A doctype, or an end tag with attributes. The parser ignores what they say, but a reader need not.
    Ignored,
    Text,
    Comment,
    Vacant,
}

/// What a start tag says.
#[derive(Clone, Copy)]
pub(super) struct Tag {
    pub name: Name,
    pub namespace: Namespace,
    pub self_closing: bool,
    /// Among the tree's.
    pub attributes: (u32, u32),
    /// The [`name_bit`] of each. Most searches for an attribute end here.
    pub attribute_names: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Namespace {
    Html,
    Svg,
    MathMl,
}

/// Two ranges of the tree's text.
#[derive(Clone)]
pub(super) struct Attribute {
    pub name: (u32, u32),
    pub value: (u32, u32),
    /// Its name and value, once they are asked for, if they differ from their bytes.
    pub decoded: OnceCell<Box<[String; 2]>>,
}

impl<'p> Tree<'p> {
    pub(super) fn new(text: Cow<'p, [u8]>, encoding: &'static Encoding) -> Self {
        // Enough for most pages, and alike for many, so that each gets the memory that the last left in the cache.
        let expected = (text.len() / 48 + 8).next_power_of_two().min(MAX_PARTS);
        let mut tree = Self {
            text,
            attributes: Vec::with_capacity(expected),
            names: Names::new(),
            encoding,
            nodes: Vec::with_capacity(expected),
            vacant: Vec::new(),
            steps: Cell::new(0),
            fresh: Vec::with_capacity(expected),
            rearrangements: 0,
            quirks: false,
            document_from: None,
        };
        tree.create(Kind::Document, Tag::named(Name::NONE), 0..0);
        tree
    }

    #[inline(always)]
    pub fn element(&self, id: NodeId) -> Option<ElementRef<'_>> {
        let node = &self[id];
        (node.kind == Kind::Element).then_some(ElementRef { tree: self, id, node })
    }

    /// An element or a stray start tag.
    pub fn tag(&self, id: NodeId) -> Option<ElementRef<'_>> {
        let node = &self[id];
        matches!(node.kind, Kind::Element | Kind::Stray).then_some(ElementRef { tree: self, id, node })
    }

    /// Whether a node is the HTML element of this name.
    #[inline(always)]
    pub fn is(&self, id: NodeId, name: Name) -> bool {
        // The name first, which seldom matches.
        self[id].tag.name == name && self.element(id).is_some_and(ElementRef::is_html)
    }

    /// Nodes of every kind, and for a `<template>` its content.
    pub fn children(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(self[id].first_child, |&id| self[id].next)
    }

    /// Above the index of every node.
    pub fn capacity(&self) -> usize {
        self.nodes.len()
    }

    /// A node that is not yet in the tree.
    #[inline(always)]
    pub(super) fn create(&mut self, kind: Kind, tag: Tag, source: Range<usize>) -> NodeId {
        self.store(Node::new(kind, tag, source))
    }

    /// Makes a node the last child of `parent`. Most are made so, and this writes each only once.
    #[inline(always)]
    pub(super) fn append(&mut self, parent: NodeId, kind: Kind, tag: Tag, source: Range<usize>) -> NodeId {
        let id = self.vacant.last().copied().unwrap_or(NodeId::at(self.nodes.len()));
        let previous = self[parent].last_child.replace(id);
        // Without a branch, which would be mispredicted.
        let [first, next] = [self[parent].first_child.or(Some(id)), previous.map(|_| id)];
        self[parent].first_child = first;
        let sibling = previous.unwrap_or(NodeId::DOCUMENT);
        self[sibling].next = next;
        self.store(Node { parent: Some(parent), previous, ..Node::new(kind, tag, source) })
    }

    #[inline(always)]
    fn store(&mut self, node: Node) -> NodeId {
        let Some(id) = self.vacant.pop() else {
            self.nodes.push(node);
            return NodeId::at(self.nodes.len() - 1);
        };
        self[id] = node;
        id
    }

    /// Makes a node that has no parent a child of `parent`: the last, unless it goes before `next`.
    #[inline(always)]
    pub(super) fn insert(&mut self, parent: NodeId, child: NodeId, next: Option<NodeId>) {
        let previous = match next {
            Some(next) => self[next].previous.replace(child),
            None => self[parent].last_child.replace(child),
        };
        match previous {
            Some(previous) => self[previous].next = Some(child),
            None => self[parent].first_child = Some(child),
        }
        let node = &mut self[child];
        (node.parent, node.previous, node.next) = (Some(parent), previous, next);
    }

    pub(super) fn detach(&mut self, id: NodeId) {
        let node = &mut self[id];
        let Some(parent) = node.parent.take() else { return };
        let (previous, next) = (node.previous.take(), node.next.take());
        match previous {
            Some(previous) => self[previous].next = next,
            None => self[parent].first_child = next,
        }
        match next {
            Some(next) => self[next].previous = previous,
            None => self[parent].last_child = previous,
        }
    }

    /// For each node, whether it is one of `open` or an ancestor of one.
    pub fn lineage_of(&self, open: &[NodeId]) -> Vec<bool> {
        let mut marked = vec![false; self.nodes.len()];
        for &id in open {
            let mut next = Some(id);
            while let Some(id) = next.filter(|id| !marked[id.index()]) {
                marked[id.index()] = true;
                next = self[id].parent;
            }
        }
        marked
    }

    /// Drops every node that is not marked.
    pub fn retain(&mut self, marked: &[bool]) {
        let (mut attributes, mut text) = (Vec::new(), Vec::new());
        for id in (1..self.nodes.len()).map(NodeId::at) {
            if marked[id.index()] {
                let first = attributes.len();
                for Attribute { name, value, .. } in &self.attributes[widen(self[id].tag.attributes)] {
                    let [name, value] = [name, value].map(|&part| {
                        text.extend_from_slice(&self.text[widen(part)]);
                        narrow(text.len() - widen(part).len()..text.len())
                    });
                    attributes.push(Attribute { name, value, decoded: OnceCell::new() });
                }
                self[id].tag.attributes = narrow(first..attributes.len());
            } else if self[id].kind != Kind::Vacant {
                self.detach(id);
                self[id].kind = Kind::Vacant;
                self.vacant.push(id);
            }
        }
        (self.attributes, self.text) = (attributes, text.into());
    }

    #[inline(always)]
    pub fn spend(&self, steps: usize) {
        self.steps.set(self.steps.get().saturating_add(steps));
    }

    /// Fails once the page's first `length` bytes have taken more than their share of memory or time.
    #[inline(always)]
    pub fn check_budget(&self, length: usize) -> Result<(), TooComplex> {
        let copied = if let Cow::Owned(text) = &self.text { text.len() } else { 0 };
        let bytes = self.names.bytes + copied;
        let parts = self.nodes.len() - self.vacant.len() + self.attributes.len() + bytes / BYTES_PER_PART;
        let steps = FREE_STEPS.saturating_add(length.saturating_mul(STEPS_PER_BYTE));
        if parts > MAX_PARTS || self.steps.get() > steps { Err(TooComplex) } else { Ok(()) }
    }
}

impl Index<NodeId> for Tree<'_> {
    type Output = Node;

    #[inline(always)]
    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}

impl IndexMut<NodeId> for Tree<'_> {
    #[inline(always)]
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id.index()]
    }
}

impl NodeId {
    pub const DOCUMENT: Self = Self(NonZeroU32::MIN);

    pub fn index(self) -> usize {
        self.0.get() as usize - 1
    }

    fn at(index: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }
}

impl Node {
    #[inline(always)]
    fn new(kind: Kind, tag: Tag, source: Range<usize>) -> Self {
        let (parent, previous, next, first_child, last_child, form) = Default::default();
        Self { kind, parent, previous, next, first_child, last_child, source: narrow(source), tag, form }
    }

    /// An element's start tag, or all of any other node. Empty for an implied element.
    pub fn source(&self) -> Range<usize> {
        widen(self.source)
    }

    pub(super) fn set_source(&mut self, source: Range<usize>) {
        self.source = narrow(source);
    }
}

impl Tag {
    pub fn named(name: Name) -> Self {
        Self { name, namespace: Namespace::Html, self_closing: false, attributes: (0, 0), attribute_names: 0 }
    }

    pub fn has_attributes(self) -> bool {
        self.attributes.0 < self.attributes.1
    }
}

/// One bit for an attribute's name, the same in any case.
#[inline(always)]
pub(super) fn name_bit(name: &[u8]) -> u32 {
    1 << ((name.len() * 5 + name.first().map_or(0, |&letter| letter.into())) % 32)
}

/// The parser refuses a page whose offsets would not fit.
pub(super) fn narrow(range: Range<usize>) -> (u32, u32) {
    (range.start as u32, range.end as u32)
}

pub(super) fn widen((start, end): (u32, u32)) -> Range<usize> {
    start as usize..end as usize
}
