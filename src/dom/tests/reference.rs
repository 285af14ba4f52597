//! html5ever's tree of a page, to compare ours with.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt::Write;
use std::rc::{Rc, Weak};

use html5ever::tendril::{StrTendril, TendrilSink};
use html5ever::tree_builder::{ElementFlags, NodeOrText, QuirksMode, TreeSink};
use html5ever::{Attribute, ExpandedName, QualName, ns};

/// A line for each element and each text with words, and the quirks mode.
pub fn outline(html: &str) -> String {
    let mut options = html5ever::ParseOpts::default();
    options.tree_builder.scripting_enabled = false;
    let sink = html5ever::parse_document(Sink::default(), options).one(html);
    let mut outline = Outline::new(*sink.quirks.borrow());
    sink.document.describe(0, &mut outline);
    outline.text
}

pub struct Outline {
    pub text: String,
    /// The depth of the text on the last line.
    in_text: Option<usize>,
}

impl Outline {
    pub fn new(quirks: bool) -> Self {
        Self { text: format!("quirks: {quirks}"), in_text: None }
    }

    pub fn element<'a>(
        &mut self,
        depth: usize,
        name: &str,
        html: bool,
        tied: bool,
        attributes: impl Iterator<Item = (&'a str, &'a str)>,
    ) {
        let mut attributes: Vec<_> =
            attributes.map(|(name, value)| (name.to_ascii_lowercase(), value)).collect();
        attributes.sort_by(|one, other| one.0.cmp(&other.0));
        attributes.dedup_by(|one, other| one.0 == other.0);
        let name = name.to_ascii_lowercase();
        write!(self.text, "\n{:depth$}<{name}> html={html} tied={tied} {attributes:?}", "").unwrap();
        self.in_text = None;
    }

    /// Spaces and NULs are left out, since a run of text is never split here.
    pub fn words(&mut self, depth: usize, text: &str) {
        let words =
            text.replace(|letter: char| letter.is_ascii_whitespace() || "\0\u{fffd}".contains(letter), "");
        if !words.is_empty() && self.in_text.replace(depth) != Some(depth) {
            write!(self.text, "\n{:depth$}", "").unwrap();
        }
        self.text += &words;
    }
}

#[derive(Default)]
struct Sink {
    document: Rc<Node>,
    quirks: RefCell<bool>,
}

#[derive(Default)]
struct Node {
    name: Option<QualName>,
    holds_html: bool,
    text: StrTendril,
    attributes: RefCell<Vec<Attribute>>,
    tied: RefCell<bool>,
    parent: RefCell<Weak<Node>>,
    children: RefCell<Vec<Rc<Node>>>,
}

impl Node {
    fn describe(&self, depth: usize, outline: &mut Outline) {
        outline.words(depth, &self.text);
        if let Some(name) = &self.name {
            let spell = |Attribute { name, value }: &Attribute| match &name.prefix {
                Some(prefix) if !prefix.is_empty() => (format!("{prefix}:{}", name.local), value.to_string()),
                _ => (name.local.to_string(), value.to_string()),
            };
            let attributes: Vec<_> = self.attributes.borrow().iter().map(spell).collect();
            let attributes = attributes.iter().map(|(name, value)| (&**name, &**value));
            let tied =
                *self.tied.borrow() && ["button", "input", "select", "textarea"].contains(&&*name.local);
            outline.element(depth, &name.local, name.ns == ns!(html), tied, attributes);
        }
        self.children.borrow().iter().for_each(|child| child.describe(depth + 1, outline));
    }

    fn position(self: &Rc<Self>) -> Option<(Rc<Self>, usize)> {
        let parent = self.parent.borrow().upgrade()?;
        let position = parent.children.borrow().iter().rposition(|child| Rc::ptr_eq(child, self))?;
        Some((parent, position))
    }

    fn insert(self: &Rc<Self>, position: usize, child: NodeOrText<Rc<Self>>) {
        let child = match child {
            NodeOrText::AppendNode(node) => node,
            NodeOrText::AppendText(text) => Rc::new(Self { text, ..Self::default() }),
        };
        child.parent.replace(Rc::downgrade(self));
        self.children.borrow_mut().insert(position, child);
    }
}

impl TreeSink for Sink {
    type Handle = Rc<Node>;
    type Output = Self;
    type ElemName<'a> = ExpandedName<'a>;

    fn finish(self) -> Self {
        self
    }

    fn parse_error(&self, _: Cow<'static, str>) {}

    fn get_document(&self) -> Rc<Node> {
        Rc::clone(&self.document)
    }

    fn elem_name<'a>(&'a self, element: &'a Rc<Node>) -> ExpandedName<'a> {
        element.name.as_ref().unwrap().expanded()
    }

    fn same_node(&self, one: &Rc<Node>, other: &Rc<Node>) -> bool {
        Rc::ptr_eq(one, other)
    }

    fn create_element(&self, name: QualName, attributes: Vec<Attribute>, flags: ElementFlags) -> Rc<Node> {
        let holds_html = flags.mathml_annotation_xml_integration_point;
        Rc::new(Node { name: Some(name), holds_html, attributes: attributes.into(), ..Node::default() })
    }

    fn create_comment(&self, _: StrTendril) -> Rc<Node> {
        Rc::default()
    }

    fn create_pi(&self, _: StrTendril, _: StrTendril) -> Rc<Node> {
        Rc::default()
    }

    fn append(&self, parent: &Rc<Node>, child: NodeOrText<Rc<Node>>) {
        let end = parent.children.borrow().len();
        parent.insert(end, child);
    }

    fn append_before_sibling(&self, sibling: &Rc<Node>, child: NodeOrText<Rc<Node>>) {
        let (parent, position) = sibling.position().unwrap();
        parent.insert(position, child);
    }

    fn append_based_on_parent_node(&self, table: &Rc<Node>, _: &Rc<Node>, child: NodeOrText<Rc<Node>>) {
        self.append_before_sibling(table, child);
    }

    fn append_doctype_to_document(&self, _: StrTendril, _: StrTendril, _: StrTendril) {}

    fn get_template_contents(&self, template: &Rc<Node>) -> Rc<Node> {
        Rc::clone(template)
    }

    fn set_quirks_mode(&self, mode: QuirksMode) {
        self.quirks.replace(mode == QuirksMode::Quirks);
    }

    fn add_attrs_if_missing(&self, element: &Rc<Node>, attributes: Vec<Attribute>) {
        element.attributes.borrow_mut().extend(attributes);
    }

    fn associate_with_form(&self, control: &Rc<Node>, _: &Rc<Node>, _: (&Rc<Node>, Option<&Rc<Node>>)) {
        control.tied.replace(true);
    }

    fn remove_from_parent(&self, node: &Rc<Node>) {
        node.position().map(|(parent, position)| parent.children.borrow_mut().remove(position));
    }

    fn reparent_children(&self, node: &Rc<Node>, parent: &Rc<Node>) {
        node.children.take().into_iter().for_each(|child| self.append(parent, NodeOrText::AppendNode(child)));
    }

    fn is_mathml_annotation_xml_integration_point(&self, element: &Rc<Node>) -> bool {
        element.holds_html
    }

    fn allow_declarative_shadow_roots(&self, _: &Rc<Node>) -> bool {
        false
    }
}
