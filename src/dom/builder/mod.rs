//! The HTML standard's tree construction: which element each token goes in, and which it closes.
//!
//! The standard keeps the insertion mode as a variable. Here each open element carries the mode that holds
//! inside it, so closing an element restores the mode by itself.

mod body;
mod foreign;
mod formatting;
mod head;
mod stack;
mod table;

use std::ops::Range;

use super::tree::Tag;
use super::{ElementRef, Group, Kind, Name, NodeId, Tree};
use formatting::Active;
use stack::{InsertionMode, OpenElement};

pub(super) struct Builder<'p> {
    pub tree: Tree<'p>,
    /// The end of the last `<pre>`, `<listing>` or `<textarea>` tag.
    pub newline_dropped_at: usize,
    xml: bool,
    /// The stack of open elements.
    open: Vec<OpenElement>,
    /// The list of active formatting elements. `None` is a marker.
    formatting: Vec<Option<Active>>,
    /// The element whose raw text is being read.
    raw: Option<NodeId>,
    head: Option<NodeId>,
    form: Option<NodeId>,
    /// What does not belong in a table goes in front of it.
    fostering: bool,
    awaits_doctype: bool,
    /// The current token. It is empty once an element has it as its start tag.
    token: Range<usize>,
}

impl<'p> Builder<'p> {
    pub fn new(mut tree: Tree<'p>, xml: bool) -> Self {
        tree.quirks = !xml;
        Self {
            tree,
            newline_dropped_at: usize::MAX,
            xml,
            open: Vec::with_capacity(32),
            formatting: Vec::new(),
            raw: None,
            head: None,
            form: None,
            fostering: false,
            awaits_doctype: !xml,
            token: 0..0,
        }
    }

    #[inline(always)]
    pub fn start_tag(&mut self, tag: Tag, source: Range<usize>) {
        if tag.name.group() == Group::Frame {
            self.tree.document_from.get_or_insert(source.end);
        }
        self.token = source;
        match self.top() {
            _ if self.xml => self.start_in_xml(tag),
            top if top.is_foreign() => self.start_in_foreign(tag),
            _ => self.start(tag),
        }
        if !self.token.is_empty() && tag.has_attributes() {
            self.add(Kind::Stray, tag, self.token.clone());
        }
    }

    #[inline(always)]
    pub fn end_tag(&mut self, name: Name, at: usize) {
        self.token = at..at;
        match self.top() {
            _ if self.raw.is_some() => self.raw = None,
            top if top.name == name && top.closes_plainly() => _ = self.open.pop(),
            _ if self.xml => self.end_in_xml(name),
            top if top.is_foreign() => self.end_in_foreign(name),
            _ => self.end(name),
        }
    }

    /// The node for a run of text, which is not yet fresh. `None` for spaces before the head.
    #[inline(always)]
    pub fn text(&mut self, source: Range<usize>, is_blank: impl Fn() -> bool) -> Option<NodeId> {
        self.token = source.start..source.start;
        let top = self.top();
        if let Some(parent) = self.raw {
            return Some(self.tree.append(parent, Kind::Text, Tag::named(Name::NONE), source));
        } else if top.mode >= InsertionMode::Template && !top.is_foreign() {
            self.reopen_formatting();
        } else if !self.xml && (!top.is_foreign() || self.holds_html_text()) {
            self.prepare_for_text(is_blank())?;
        }
        let id = self.place(Kind::Text, Tag::named(Name::NONE), source);
        self.fostering = false;
        Some(id)
    }

    /// A comment, or markup that makes no element.
    pub fn aside(&mut self, kind: Kind, source: Range<usize>) {
        let id = self.tree.append(self.raw.unwrap_or(self.top().id), kind, Tag::named(Name::NONE), source);
        self.tree.fresh.push(id);
    }

    /// `text` is what stands between `<!doctype` and `>`.
    pub fn doctype(&mut self, text: &[u8], source: Range<usize>) {
        if std::mem::take(&mut self.awaits_doctype) {
            self.tree.quirks = head::asks_for_quirks(&String::from_utf8_lossy(text).to_ascii_lowercase());
        }
        self.tree.document_from.get_or_insert(source.end);
        self.aside(Kind::Ignored, source);
    }

    /// Every page has an `html`, a `head` and a `body`, however little it says.
    pub fn end_page(&mut self, length: usize) {
        self.token = length..length;
        if let Some(depth) = self.open.iter().take(4).position(|open| open.name == Name::TEMPLATE) {
            self.open.truncate(depth);
        }
        while !self.xml && self.top().mode <= InsertionMode::AfterHead {
            self.imply_next_part();
        }
    }

    #[inline(always)]
    pub fn raw_element(&self) -> Option<ElementRef<'_>> {
        self.tree.element(self.raw?)
    }

    /// Whether `<![CDATA[` opens text rather than a comment.
    pub fn reads_sections(&self) -> bool {
        self.xml || self.top().is_foreign()
    }

    pub fn open_nodes(&self) -> impl Iterator<Item = NodeId> {
        let formatting = self.formatting.iter().flatten().map(|active| active.id);
        self.open
            .iter()
            .map(|open| open.id)
            .chain(formatting)
            .chain(self.raw)
            .chain(self.head)
            .chain(self.form)
    }

    #[inline(always)]
    fn start(&mut self, tag: Tag) {
        match self.top().mode {
            InsertionMode::Body => self.start_in_body(tag),
            mode if mode <= InsertionMode::AfterHead => self.start_before_body(tag),
            InsertionMode::Template => self.start_in_template(tag),
            _ => self.start_in_table(tag),
        }
    }

    fn end(&mut self, name: Name) {
        match self.top().mode {
            _ if name == Name::TEMPLATE => self.end_template(),
            InsertionMode::Body => self.end_in_body(name),
            mode if mode <= InsertionMode::AfterHead => self.end_before_body(name),
            InsertionMode::Template => {}
            _ => self.end_in_table(name),
        }
    }

    /// Opens or closes what text implies. `None` if the text is dropped.
    fn prepare_for_text(&mut self, is_blank: bool) -> Option<()> {
        loop {
            let top = self.top();
            match top.mode {
                InsertionMode::BeforeHtml | InsertionMode::BeforeHead if is_blank => return None,
                mode if mode <= InsertionMode::ColumnGroup && is_blank => return Some(()),
                mode if mode <= InsertionMode::AfterHead => self.imply_next_part(),
                InsertionMode::ColumnGroup if top.name == Name::COLGROUP => _ = self.open.pop(),
                _ if is_blank && top.holds_only_rows() => return Some(()),
                mode => {
                    self.fostering = mode < InsertionMode::Template;
                    self.reopen_formatting();
                    return Some(());
                }
            }
        }
    }

    /// Makes the element of the current start tag.
    #[inline(always)]
    fn insert(&mut self, tag: Tag) -> NodeId {
        let source = self.token.clone();
        self.token.end = self.token.start;
        self.add(Kind::Element, tag, source)
    }

    /// The same, and leaves it open.
    #[inline(always)]
    fn push(&mut self, tag: Tag) -> NodeId {
        let id = self.insert(tag);
        self.keep_open(id, tag);
        id
    }

    /// Opens an element that has no start tag here.
    fn imply(&mut self, tag: Tag) -> NodeId {
        let id = self.add(Kind::Element, tag, self.token.start..self.token.start);
        self.keep_open(id, tag);
        id
    }

    #[inline(always)]
    fn add(&mut self, kind: Kind, tag: Tag, source: Range<usize>) -> NodeId {
        let id = self.place(kind, tag, source);
        self.tree.fresh.push(id);
        id
    }

    #[inline(always)]
    fn place(&mut self, kind: Kind, tag: Tag, source: Range<usize>) -> NodeId {
        if !self.fostering {
            return self.tree.append(self.top().id, kind, tag, source);
        }
        let id = self.tree.create(kind, tag, source);
        self.append(self.top(), id);
        id
    }

    #[inline(always)]
    fn append(&mut self, parent: OpenElement, id: NodeId) {
        if self.fostering && parent.holds_only_rows() {
            self.foster(id);
        } else {
            self.tree.insert(parent.id, id, None);
        }
    }

    /// Asks something of a start tag before it has an element.
    fn attribute_of(&self, tag: Tag, name: &str) -> Option<String> {
        let attributes = &self.tree.attributes[super::tree::widen(tag.attributes)];
        let bytes = |range| &self.tree.text[super::tree::widen(range)];
        let found =
            attributes.iter().find(|known| bytes(known.name).eq_ignore_ascii_case(name.as_bytes()))?;
        Some(super::decode_value(bytes(found.value), self.tree.encoding).to_ascii_lowercase())
    }
}
