//! A page or a snippet to ask questions of, for the commands and for routes. It is the tree that the rewriter
//! works on, so they see the same elements and the same forms.

use std::borrow::Cow;
use std::rc::Rc;

use foldhash::HashMap;

use crate::dom::{ElementRef, Kind, Name, NodeId, Parser, Syntax, Tree};
use crate::policy::{Decisions, Match, Matches, Policy, StartTag};

/// HTML as a browser parses it with scripts off.
pub struct Document {
    source: String,
    tree: Tree<'static>,
    is_whole: bool,
}

impl Document {
    /// A page that is too complex is read as far as the parser's budget goes.
    pub fn parse(html: &str) -> Self {
        let mut parser = Parser::new(Syntax { encoding: encoding_rs::UTF_8, xml: false });
        let mut steps = std::iter::repeat_with(|| parser.step(0, html.as_bytes(), true));
        let is_whole = matches!(steps.find(|step| !matches!(step, Ok(true))), Some(Ok(_)));
        Self { source: html.to_owned(), tree: parser.into_tree(), is_whole }
    }

    /// A page with just this HTML in it.
    pub(crate) fn snippet(html: &str) -> Self {
        let first_tag = html.split(|c: char| !c.is_ascii_alphanumeric()).find(|word| !word.is_empty());
        // Outside a table, the parser would drop a table's parts.
        let opening = match first_tag.unwrap_or_default().to_ascii_lowercase().as_str() {
            "caption" | "col" | "colgroup" | "tbody" | "td" | "tfoot" | "th" | "thead" | "tr" => "<table>",
            "html" | "body" => "",
            _ => "<body>",
        };
        Self::parse(&format!("<!doctype html>{opening}{html}"))
    }

    /// False if the budget ran out before the end.
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// In document order, with those in shadow roots, and without the unshown contents of a `<template>`.
    pub fn elements(&self) -> impl Iterator<Item = DocumentElement<'_>> {
        self.walk(NodeId::DOCUMENT).filter_map(|(id, _)| self.element(id))
    }

    /// Those and the text between them, each with its depth, which is 1 for the root.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = (DocumentNode<'_>, usize)> {
        let node = |id| {
            self.element(id).map(DocumentNode::Element).or_else(|| self.text(id).map(DocumentNode::Text))
        };
        self.walk(NodeId::DOCUMENT).filter_map(move |(id, depth)| Some((node(id)?, depth)))
    }

    /// The element that a snippet stands for: the deepest and, of several, the last.
    pub(crate) fn innermost(&self) -> Option<DocumentElement<'_>> {
        let elements = self.walk(NodeId::DOCUMENT).filter_map(|(id, depth)| Some((self.element(id)?, depth)));
        elements.max_by_key(|(_, depth)| *depth).map(|(element, _)| element)
    }

    /// Each form with the controls that it sends, which need not be inside it.
    pub(crate) fn forms(&self) -> Vec<(DocumentElement<'_>, Vec<DocumentElement<'_>>)> {
        let forms = self.elements().filter(|form| form.element.is(Name::FORM));
        let mut forms: Vec<_> = forms.map(|form| (form, Vec::new())).collect();
        let places = || forms.iter().map(|(form, _)| *form).zip(0..forms.len());
        let by_node: HashMap<_, _> = places().map(|(form, place)| (form.element.id, place)).collect();
        let by_id: HashMap<_, _> =
            places().rev().filter_map(|(form, place)| Some((form.attr("id")?, place))).collect();
        for control in self.elements().filter(|control| control.element.is_control()) {
            let owner = match control.attr("form") {
                Some(id) => by_id.get(id),
                None => control.element.open_form().and_then(|form| by_node.get(&form)),
            };
            owner.into_iter().for_each(|&place| forms[place].1.push(control));
        }
        forms
    }

    /// Calls `each` with every element, the rules that match it and its decisions.
    pub(crate) fn cascade<'d>(
        &'d self,
        policy: &Policy,
        mut each: impl FnMut(DocumentElement<'d>, &[Match], &Rc<Decisions>),
    ) {
        let mut matcher = policy.matcher().for_any_page();
        matcher.set_quirks(self.tree.quirks);
        let mut open = vec![Rc::new(Decisions::above_root(policy))];
        for (id, depth) in self.walk(NodeId::DOCUMENT) {
            let Some(element) = self.element(id) else { continue };
            open.truncate(depth);
            let (matches, inherited) = (matcher.matches(element.element), &open[depth - 1]);
            let own = if matches.is_empty() {
                inherited.clone()
            } else {
                Rc::new(inherited.child(policy, &matches))
            };
            each(element, &matches, &own);
            open.push(own);
        }
    }

    fn element(&self, id: NodeId) -> Option<DocumentElement<'_>> {
        Some(DocumentElement { document: self, element: self.tree.element(id)? })
    }

    /// The nodes below `top`, each with its depth, which is 1 for a child.
    fn walk(&self, top: NodeId) -> impl Iterator<Item = (NodeId, usize)> {
        let mut open = vec![self.tree.children(top)];
        std::iter::from_fn(move || {
            loop {
                let Some(id) = open.last_mut()?.next() else {
                    open.pop();
                    continue;
                };
                let depth = open.len();
                if self.tree.element(id).is_some_and(|element| !element.hides_content()) {
                    open.push(self.tree.children(id));
                }
                return Some((id, depth));
            }
        })
    }

    fn text(&self, id: NodeId) -> Option<Cow<'_, str>> {
        let node = &self.tree[id];
        let source = self.source.get(node.source()).filter(|_| node.kind == Kind::Text)?;
        Some(self.tree.element(node.parent?)?.decode(source.as_bytes(), node.source().start))
    }
}

pub(crate) enum DocumentNode<'d> {
    Element(DocumentElement<'d>),
    Text(Cow<'d, str>),
}

/// An element of a [`Document`].
#[derive(Clone, Copy)]
pub struct DocumentElement<'d> {
    document: &'d Document,
    element: ElementRef<'d>,
}

impl<'d> DocumentElement<'d> {
    /// In lower case, for an HTML element.
    pub fn name(self) -> &'d str {
        self.element.name()
    }

    /// An attribute's value, with its entities decoded.
    pub fn attr(self, name: &str) -> Option<&'d str> {
        self.element.attr(name)
    }

    /// Its parent first.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        self.element.ancestors().map(move |element| Self { element, ..self })
    }

    /// The runs of text that are its children.
    pub fn own_text(self) -> impl Iterator<Item = Cow<'d, str>> {
        self.document.tree.children(self.element.id).filter_map(move |id| self.document.text(id))
    }

    /// Those and its descendants'.
    pub(crate) fn text(self) -> impl Iterator<Item = Cow<'d, str>> {
        self.document.walk(self.element.id).filter_map(move |(id, _)| self.document.text(id))
    }

    /// Tells it from the document's other elements.
    pub(crate) fn index(self) -> usize {
        self.element.id.index()
    }

    pub(crate) fn is_inside(self, outer: Self) -> bool {
        self.ancestors().any(|ancestor| ancestor.index() == outer.index())
    }

    pub(crate) fn is_code(self) -> bool {
        matches!(self.name(), "script" | "style")
    }

    pub(crate) fn is_submit_button(self) -> bool {
        self.element.is_submit_button()
    }

    /// In lower case: an input's or a button's type, or else the element's name.
    pub(crate) fn control_type(self) -> String {
        let stated = |default| self.attr("type").unwrap_or(default).to_ascii_lowercase();
        match self.name() {
            "input" => stated("text"),
            "button" => stated("submit"),
            other => other.to_owned(),
        }
    }

    /// Whether it is a control that a visitor fills in.
    pub(crate) fn is_editable(self) -> bool {
        let tag = self.element;
        let is_fixed =
            self.name() == "button" || tag.has_type(&["hidden", "submit", "image", "button", "reset"]);
        tag.is_control() && !is_fixed
    }

    /// With the attributes that `keeps` picks by name and value.
    pub(crate) fn start_tag(self, keeps: impl Fn(&str, &str) -> bool) -> StartTag {
        let kept = self.element.attributes().filter(|(name, value)| keeps(name, value));
        let attributes = kept.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        StartTag { name: self.name().to_owned(), attributes }
    }

    /// It and its ancestors from the root down, each with the rules that match it.
    pub(crate) fn lineage(self, policy: &Policy) -> Vec<(Self, Matches)> {
        let mut matcher = policy.matcher().for_any_page();
        matcher.set_quirks(self.document.tree.quirks);
        let upwards = [self].into_iter().chain(self.ancestors());
        let mut lineage: Vec<_> = upwards.map(|each| (each, matcher.matches(each.element))).collect();
        lineage.reverse();
        lineage
    }

    pub(crate) fn decide(self, policy: &Policy) -> Decisions {
        let inherit = |parent: Decisions, (_, matches): &(_, Matches)| parent.child(policy, matches);
        self.lineage(policy).iter().fold(Decisions::above_root(policy), inherit)
    }
}

/// The decisions of the element that a snippet of HTML stands for.
pub(crate) fn decide_snippet(policy: &Policy, html: &str) -> Decisions {
    let document = Document::snippet(html);
    document.innermost().map_or_else(|| Decisions::above_root(policy), |element| element.decide(policy))
}
