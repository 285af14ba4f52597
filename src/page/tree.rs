//! A page's nodes, each with its range of the source.
//!
//! Unlike the trees of the DOM crates, it keeps no text and can drop finished nodes, so that a page of
//! any length fits in bounded memory.

use std::cell::Cell;
use std::num::{NonZeroU32, NonZeroUsize};
use std::ops::{Index, IndexMut, Range};
use std::ptr::NonNull;

use html5ever::tendril::StrTendril;
use html5ever::{LocalName, local_name};
use selectors::OpaqueElement;

use super::PageError;
use super::bounds::Landmark;
use crate::policy::Element;

/// The most nodes and attributes held at once.
const MAX_PARTS: usize = 800_000;
/// Steps through the tree that parsing and matching may take, so that their time stays linear.
const FREE_STEPS: usize = 20_000_000;
const STEPS_PER_BYTE: usize = 32;

pub(super) struct Tree {
    nodes: Vec<Node>,
    vacant: Vec<NodeId>,
    parts: usize,
    steps: Cell<usize>,
    /// The nodes that the planner has yet to see, in source order.
    pub fresh: Vec<NodeId>,
    /// Some node has new ancestors, siblings or attributes since the planner last looked.
    pub rearranged: bool,
    pub quirks: bool,
    /// All the markup read so far, whether or not it made a node.
    pub landmarks: Vec<Landmark>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct NodeId(NonZeroU32);

pub(super) struct Node {
    pub kind: Kind,
    /// An element's start tag, or all of a text or comment. Empty for an implied element.
    pub source: Range<usize>,
    pub parent: Option<NodeId>,
    previous: Option<NodeId>,
    next: Option<NodeId>,
    first_child: Option<NodeId>,
    last_child: Option<NodeId>,
}

pub(super) enum Kind {
    Document,
    Element(Tag),
    /// A start tag that the parser ignored.
    Stray(Tag),
    /// A doctype, or an end tag with attributes. The parser ignores what they say, but a reader need not.
    Ignored,
    /// A link that no rule matches and that needs no edit. Its source is its `href`.
    PlainLink,
    Text,
    Comment,
    Vacant,
}

pub(super) struct Tag {
    pub name: LocalName,
    pub attributes: Box<[(LocalName, StrTendril)]>,
    pub html: bool,
    pub self_closing: bool,
    /// The form that was open when the parser met this control.
    pub form: Option<NodeId>,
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

impl Tree {
    pub fn new() -> Self {
        let mut tree = Self {
            nodes: Vec::new(),
            vacant: Vec::new(),
            parts: 0,
            steps: Cell::new(0),
            fresh: Vec::new(),
            rearranged: false,
            quirks: false,
            landmarks: Vec::new(),
        };
        tree.create(Kind::Document, 0..0);
        tree
    }

    pub fn reserve(&mut self, nodes: usize) {
        self.nodes.reserve(nodes.min(MAX_PARTS + 1024));
    }

    pub fn create(&mut self, kind: Kind, source: Range<usize>) -> NodeId {
        self.parts += kind.parts();
        let node = Node {
            kind,
            source,
            parent: None,
            previous: None,
            next: None,
            first_child: None,
            last_child: None,
        };
        let Some(id) = self.vacant.pop() else {
            self.nodes.push(node);
            return NodeId::at(self.nodes.len() - 1);
        };
        self[id] = node;
        id
    }

    /// Makes `child` a child of `parent`: the last, unless it goes before `next`.
    pub fn insert(&mut self, parent: NodeId, child: NodeId, next: Option<NodeId>) {
        self.detach(child);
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

    pub fn detach(&mut self, id: NodeId) {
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

    pub fn first_child(&self, id: NodeId) -> Option<NodeId> {
        self[id].first_child
    }

    /// Text and comments too.
    pub fn children(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(self[id].first_child, |&child| self[child].next)
    }

    pub fn element(&self, id: NodeId) -> Option<ElementRef<'_>> {
        match &self[id].kind {
            Kind::Element(tag) => Some(ElementRef { tree: self, id, tag }),
            _ => None,
        }
    }

    /// Whether a node is the HTML element of this name.
    pub fn is(&self, id: NodeId, name: &LocalName) -> bool {
        self.element(id).is_some_and(|element| element.tag.is(name))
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
        for id in (1..self.nodes.len()).filter(|&index| !marked[index]).map(NodeId::at) {
            if !matches!(self[id].kind, Kind::Vacant) {
                self.detach(id);
                self.parts = self.parts.saturating_sub(self[id].kind.parts());
                self[id].kind = Kind::Vacant;
                self.vacant.push(id);
            }
        }
    }

    pub fn spend(&self, steps: usize) {
        self.steps.set(self.steps.get().saturating_add(steps));
    }

    /// Fails once the page's first `length` bytes have taken more than their share of memory or time.
    pub fn check_budget(&self, length: usize) -> Result<(), PageError> {
        let steps = FREE_STEPS.saturating_add(length.saturating_mul(STEPS_PER_BYTE));
        if self.parts > MAX_PARTS || self.steps.get() > steps { Err(PageError::TooComplex) } else { Ok(()) }
    }
}

impl Index<NodeId> for Tree {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}

impl IndexMut<NodeId> for Tree {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id.index()]
    }
}

impl Kind {
    fn parts(&self) -> usize {
        match self {
            Self::Element(tag) | Self::Stray(tag) => 1 + tag.attributes.len(),
            _ => 1,
        }
    }
}

impl Tag {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(known, _)| &**known == name).map(|(_, value)| &**value)
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// Whether it is the HTML element of this name.
    pub fn is(&self, name: &LocalName) -> bool {
        self.html && self.name == *name
    }

    pub fn has_type(&self, types: &[&str]) -> bool {
        self.get("type").is_some_and(|own| types.iter().any(|kind| own.eq_ignore_ascii_case(kind)))
    }

    pub fn link_target(&self) -> Option<&str> {
        let is_link = self.name == local_name!("a") || self.is(&local_name!("area"));
        is_link.then(|| self.get("href").or_else(|| self.get("xlink:href").filter(|_| !self.html)))?
    }

    pub fn is_submit_button(&self) -> bool {
        self.is(&local_name!("button")) && !self.has_type(&["button", "reset"])
            || self.is(&local_name!("input")) && self.has_type(&["submit", "image"])
    }

    /// A browser turns such a `<template>` into a shadow root, and leaves no element in its place.
    pub fn is_shadow_root(&self) -> bool {
        self.is(&local_name!("template")) && self.has("shadowrootmode")
    }

    /// Any other `<template>`, whose content is not shown.
    pub fn hides_content(&self) -> bool {
        self.is(&local_name!("template")) && !self.is_shadow_root()
    }

    /// React leaves `<template id="B:1">` or `"P:1"` where content is not ready. It sends that at the end of
    /// the page with the id `S:1`, and a script moves it into place. A site may prefix all three.
    pub fn late_part_id(&self) -> Option<String> {
        let id = self.is(&local_name!("template")).then(|| self.get("id"))??;
        let (kind, number) = id.rsplit_once(':')?;
        Some(format!("{}S:{number}", kind.strip_suffix(['B', 'P'])?))
    }

    pub fn is_control(&self) -> bool {
        self.html && matches!(&*self.name, "input" | "button" | "select" | "textarea")
    }
}

#[derive(Clone, Copy)]
pub(super) struct ElementRef<'t> {
    pub tree: &'t Tree,
    pub id: NodeId,
    pub tag: &'t Tag,
}

impl ElementRef<'_> {
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.parent(), Self::parent)
    }

    /// The form of a control without `form=`: the one that the parser had open, or else the one around it.
    pub fn open_form(self) -> Option<NodeId> {
        self.tag.form.or_else(|| Some(self.ancestors().find(|outer| outer.tag.is(&local_name!("form")))?.id))
    }

    pub fn descendants(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.first_child(), move |element| {
            let mut lineage =
                [*element].into_iter().chain(element.ancestors()).take_while(|e| e.id != self.id);
            element.first_child().or_else(|| lineage.find_map(|element| element.next_sibling()))
        })
    }

    fn seek(self, mut next: Option<NodeId>, step: impl Fn(&Node) -> Option<NodeId>) -> Option<Self> {
        loop {
            let id = next?;
            self.tree.spend(1);
            match self
                .tree
                .element(id)
                .filter(|element| !element.tag.is_shadow_root() || self.tree[self.id].parent == Some(id))
            {
                None => next = step(&self.tree[id]),
                found => return found,
            }
        }
    }

    /// What is in a `<template>` is not among its children.
    fn first_node(self) -> Option<NodeId> {
        self.tree[self.id].first_child.filter(|_| !self.tag.is(&local_name!("template")))
    }
}

impl Element for ElementRef<'_> {
    /// Not the node's address, which changes as the tree grows.
    fn identity(&self) -> OpaqueElement {
        OpaqueElement::from_non_null_ptr(NonNull::without_provenance(
            NonZeroUsize::MIN.saturating_add(self.id.index()),
        ))
    }

    fn name(&self) -> &str {
        &self.tag.name
    }

    fn is_html(&self) -> bool {
        self.tag.html
    }

    fn attributes(&self) -> impl Iterator<Item = (&str, &str)> {
        self.tag.attributes.iter().map(|(name, value)| (&**name, &**value))
    }

    fn parent(&self) -> Option<Self> {
        self.seek(self.tree[self.id].parent, |_| None)
    }

    fn previous_sibling(&self) -> Option<Self> {
        self.seek(self.tree[self.id].previous, |node| node.previous)
    }

    fn next_sibling(&self) -> Option<Self> {
        self.seek(self.tree[self.id].next, |node| node.next)
    }

    fn first_child(&self) -> Option<Self> {
        self.seek(self.first_node(), |node| node.next)
    }

    fn is_empty(&self) -> bool {
        let mut children = std::iter::successors(self.first_node(), |&id| self.tree[id].next);
        self.first_child().is_none() && !children.any(|id| matches!(self.tree[id].kind, Kind::Text))
    }
}
