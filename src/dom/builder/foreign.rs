//! What is written as XML: SVG and MathML within HTML, and whole pages of XHTML.

use super::Builder;
use super::stack::{OpenElement, Reach};
use crate::dom::tree::{Namespace, Tag};
use crate::dom::{Group, Name, NodeId};

impl Builder<'_> {
    /// The innermost open element is foreign.
    pub(super) fn start_in_foreign(&mut self, tag: Tag) {
        let parent = self.tree[self.top().id].tag;
        let is_html = match (parent.namespace, parent.name, tag.name) {
            (Namespace::MathMl, Name::ANNOTATION_XML, Name::SVG) => true,
            (Namespace::MathMl, parent, Name::MGLYPH | Name::MALIGNMARK)
                if parent != Name::ANNOTATION_XML =>
            {
                false
            }
            _ => self.holds_html_text(),
        };
        if !is_html && !self.breaks_out(tag) {
            return self.open_foreign(tag, parent.namespace);
        }
        if !is_html {
            self.leave_foreign();
        }
        self.start(tag);
    }

    pub(super) fn end_in_foreign(&mut self, name: Name) {
        if matches!(name, Name::BR | Name::P) {
            self.leave_foreign();
        }
        let stop =
            self.find(Reach::Everywhere, |open| !open.is_foreign() || self.tree[open.id].tag.name == name);
        match stop {
            Some(depth) if self.open[depth].is_foreign() => self.open.truncate(depth),
            _ => self.end(name),
        }
    }

    pub(super) fn open_foreign(&mut self, tag: Tag, namespace: Namespace) {
        let tag = Tag { namespace, ..tag };
        let id = self.insert(tag);
        if !tag.self_closing {
            self.keep_open(id, tag);
        }
    }

    /// Whether the innermost open element, which is foreign, holds text and tags as HTML does.
    pub(super) fn holds_html_text(&self) -> bool {
        let id = self.top().id;
        let tag = self.tree[id].tag;
        let names_html = || {
            matches!(
                self.attribute_of(tag, "encoding").as_deref(),
                Some("text/html" | "application/xhtml+xml")
            )
        };
        self.is_integration_point(id) && (tag.name != Name::ANNOTATION_XML || names_html())
    }

    pub(super) fn is_integration_point(&self, id: NodeId) -> bool {
        let Tag { namespace, name, .. } = self.tree[id].tag;
        match namespace {
            Namespace::Svg => matches!(name, Name::DESC | Name::FOREIGNOBJECT | Name::TITLE),
            _ => {
                matches!(name, Name::ANNOTATION_XML | Name::MI | Name::MN | Name::MO | Name::MS | Name::MTEXT)
            }
        }
    }

    pub(super) fn start_in_xml(&mut self, tag: Tag) {
        let id = self.insert(tag);
        if !tag.self_closing && tag.name.group() != Group::Void {
            self.open.push(OpenElement { id, name: tag.name, ..self.top() });
        }
    }

    pub(super) fn end_in_xml(&mut self, name: Name) {
        self.close(Reach::Everywhere, name);
    }

    fn leave_foreign(&mut self) {
        while self.top().is_foreign() && !self.holds_html_text() {
            self.open.pop();
        }
    }

    /// Whether a tag shows that the foreign element was left open by mistake.
    fn breaks_out(&self, tag: Tag) -> bool {
        match tag.name {
            Name::A => false,
            Name::FONT => ["color", "face", "size"].iter().any(|name| self.attribute_of(tag, name).is_some()),
            Name::BLOCKQUOTE | Name::BODY | Name::BR | Name::CENTER | Name::DIV | Name::DL | Name::EMBED => {
                true
            }
            Name::HEAD
            | Name::HR
            | Name::IMG
            | Name::LISTING
            | Name::MENU
            | Name::META
            | Name::OL
            | Name::P => true,
            Name::PRE
            | Name::RUBY
            | Name::SPAN
            | Name::SUB
            | Name::SUP
            | Name::TABLE
            | Name::UL
            | Name::VAR => true,
            name => matches!(name.group(), Group::Formatting | Group::Heading | Group::Item),
        }
    }
}
