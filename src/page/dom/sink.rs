//! Carries out the tree builder's instructions.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::ops::Range;

use html5ever::tendril::StrTendril;
use html5ever::tree_builder::{ElementFlags, NodeOrText, QuirksMode, TreeSink};
use html5ever::{Attribute, ExpandedName, LocalName, Namespace, QualName, local_name, ns};

use crate::page::names::{self, Group};
use crate::page::tree::{Kind, NodeId, Tag, Tree};

pub(super) struct Sink {
    pub tree: RefCell<Tree>,
    /// The node for the text since the last markup.
    pub text: Cell<Option<NodeId>>,
    /// The last element that the current token made or gave its attributes to.
    pub latest_element: Cell<Option<NodeId>>,
    token: Cell<(usize, usize)>,
}

#[derive(Clone)]
pub(super) struct Handle {
    pub id: NodeId,
    namespace: Namespace,
    name: LocalName,
    holds_html: bool,
}

impl Sink {
    pub fn new() -> Self {
        Self {
            tree: RefCell::new(Tree::new()),
            text: Cell::default(),
            latest_element: Cell::default(),
            token: Cell::default(),
        }
    }

    pub fn begin_token(&self, source: Range<usize>) {
        self.token.set((source.start, source.end));
        self.latest_element.set(None);
    }

    pub fn tag(name: LocalName, html: bool, attributes: Vec<Attribute>) -> Tag {
        let attributes = attributes.into_iter().map(|Attribute { name, value }| match name.prefix {
            Some(prefix) if !prefix.is_empty() => (format!("{prefix}:{}", name.local).into(), value),
            _ => (name.local, value),
        });
        Tag { name, attributes: attributes.collect(), html, self_closing: false, form: None }
    }

    fn create(&self, kind: Kind, source: Range<usize>) -> Handle {
        let mut tree = self.tree.borrow_mut();
        let id = tree.create(kind, source);
        tree.fresh.push(id);
        Handle::unnamed(id)
    }

    fn insert(&self, parent: NodeId, child: NodeOrText<Handle>, next: Option<NodeId>) {
        let mut tree = self.tree.borrow_mut();
        match child {
            NodeOrText::AppendNode(child) => {
                tree.rearranged |= next.is_some();
                tree.insert(parent, child.id, next);
                if names::group(child.name.as_bytes()) == Group::Formatting {
                    // The tree builder compares it with each open one, unseen by this sink.
                    let ancestors = tree.element(child.id).into_iter().flat_map(|child| child.ancestors());
                    tree.spend(32 * ancestors.filter(|ancestor| ancestor.tag.name == child.name).count());
                }
            }
            // Only leading spaces can go elsewhere than the rest of a run, so the last parent has it all.
            NodeOrText::AppendText(_)
                if self.text.get().is_some_and(|text| tree[text].parent == Some(parent)) => {}
            NodeOrText::AppendText(_) => {
                let text = tree.create(Kind::Text, 0..0);
                tree.insert(parent, text, next);
                self.text.set(Some(text));
            }
        }
    }
}

impl Handle {
    fn unnamed(id: NodeId) -> Self {
        Self { id, namespace: ns!(), name: local_name!(""), holds_html: false }
    }
}

impl TreeSink for Sink {
    type Handle = Handle;
    type Output = ();
    type ElemName<'a> = ExpandedName<'a>;

    fn finish(self) {}

    fn parse_error(&self, _: Cow<'static, str>) {}

    fn get_document(&self) -> Handle {
        Handle::unnamed(NodeId::DOCUMENT)
    }

    /// Asked at each step of the tree builder's searches, which makes it a measure of their cost.
    fn elem_name<'a>(&'a self, element: &'a Handle) -> ExpandedName<'a> {
        self.tree.borrow().spend(1);
        ExpandedName { ns: &element.namespace, local: &element.name }
    }

    fn same_node(&self, one: &Handle, other: &Handle) -> bool {
        self.tree.borrow().spend(1);
        one.id == other.id
    }

    fn create_element(&self, name: QualName, attributes: Vec<Attribute>, flags: ElementFlags) -> Handle {
        let tag = Self::tag(name.local.clone(), name.ns == ns!(html), attributes);
        let (start, _) = self.token.get();
        let id = self.create(Kind::Element(tag), start..start).id;
        self.latest_element.set(Some(id));
        let holds_html = flags.mathml_annotation_xml_integration_point;
        Handle { id, namespace: name.ns, name: name.local, holds_html }
    }

    fn create_comment(&self, _: StrTendril) -> Handle {
        let (start, end) = self.token.get();
        self.create(Kind::Comment, start..end)
    }

    fn create_pi(&self, _: StrTendril, data: StrTendril) -> Handle {
        self.create_comment(data)
    }

    fn append(&self, parent: &Handle, child: NodeOrText<Handle>) {
        self.insert(parent.id, child, None);
    }

    fn append_before_sibling(&self, sibling: &Handle, child: NodeOrText<Handle>) {
        let parent = self.tree.borrow()[sibling.id].parent;
        if let Some(parent) = parent {
            self.insert(parent, child, Some(sibling.id));
        }
    }

    fn append_based_on_parent_node(&self, table: &Handle, previous: &Handle, child: NodeOrText<Handle>) {
        let has_parent = self.tree.borrow()[table.id].parent.is_some();
        if has_parent { self.append_before_sibling(table, child) } else { self.append(previous, child) }
    }

    fn append_doctype_to_document(&self, _: StrTendril, _: StrTendril, _: StrTendril) {}

    fn get_template_contents(&self, template: &Handle) -> Handle {
        template.clone()
    }

    fn set_quirks_mode(&self, mode: QuirksMode) {
        self.tree.borrow_mut().quirks = mode == QuirksMode::Quirks;
    }

    /// A late `<html>` or `<body>`. It becomes the element's start tag if the element had none.
    fn add_attrs_if_missing(&self, element: &Handle, attributes: Vec<Attribute>) {
        let mut tree = self.tree.borrow_mut();
        let Kind::Element(tag) = &mut tree[element.id].kind else { return };
        let mut merged = std::mem::take(&mut tag.attributes).into_vec();
        let steps = merged.len() * (attributes.len() + 1);
        for Attribute { name, value } in attributes {
            if !merged.iter().any(|(known, _)| *known == name.local) {
                merged.push((name.local, value));
            }
        }
        tag.attributes = merged.into();
        tree.spend(steps);
        tree.rearranged = true;
        if tree[element.id].source.is_empty() {
            self.latest_element.set(Some(element.id));
            if !tree.fresh.contains(&element.id) {
                tree.fresh.push(element.id);
            }
        }
    }

    fn associate_with_form(&self, control: &Handle, form: &Handle, _: (&Handle, Option<&Handle>)) {
        if let Kind::Element(tag) = &mut self.tree.borrow_mut()[control.id].kind {
            tag.form = Some(form.id);
        }
    }

    fn remove_from_parent(&self, node: &Handle) {
        let mut tree = self.tree.borrow_mut();
        tree.detach(node.id);
        tree.rearranged = true;
    }

    fn reparent_children(&self, node: &Handle, parent: &Handle) {
        let mut tree = self.tree.borrow_mut();
        while let Some(child) = tree.first_child(node.id) {
            tree.insert(parent.id, child, None);
            tree.spend(1);
        }
        tree.rearranged = true;
    }

    fn is_mathml_annotation_xml_integration_point(&self, element: &Handle) -> bool {
        element.holds_html
    }

    fn allow_declarative_shadow_roots(&self, _: &Handle) -> bool {
        false
    }
}
