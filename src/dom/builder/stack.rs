//! The stack of open elements, and the scopes that end tags reach through.

use super::Builder;
use crate::dom::tree::{Namespace, Tag};
use crate::dom::{Group, Name, NodeId};

#[derive(Clone, Copy)]
pub(super) struct OpenElement {
    pub id: NodeId,
    /// [`Name::NONE`] for an element of SVG or MathML, which no rule for an HTML name is about.
    pub name: Name,
    pub mode: InsertionMode,
    /// A `<p>` is in button scope here. Every block asks, so the stack is not searched for it.
    pub in_paragraph: bool,
}

/// The insertion modes. Text is ordinary from `Template` on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum InsertionMode {
    BeforeHtml,
    BeforeHead,
    Head,
    HeadNoscript,
    AfterHead,
    ColumnGroup,
    Table,
    TableBody,
    Row,
    Template,
    Caption,
    Cell,
    Body,
}

/// What stops the search for an open element.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    Default,
    ListItem,
    Table,
    /// Any of the standard's special elements.
    Inline,
    /// The same, but for those that a list item's end tag may be left out around.
    Sibling,
    Everywhere,
}

impl Builder<'_> {
    #[inline(always)]
    pub(super) fn top(&self) -> OpenElement {
        const DOCUMENT: OpenElement = OpenElement {
            id: NodeId::DOCUMENT,
            name: Name::HTML,
            mode: InsertionMode::BeforeHtml,
            in_paragraph: false,
        };
        self.open.last().copied().unwrap_or(DOCUMENT)
    }

    #[inline(always)]
    pub(super) fn keep_open(&mut self, id: NodeId, tag: Tag) {
        let mut open = OpenElement { id, name: tag.name, ..self.top() };
        if tag.namespace != Namespace::Html {
            open.name = Name::NONE;
            open.in_paragraph &= !self.is_integration_point(id);
        } else if !matches!(tag.name.group(), Group::Block | Group::Formatting | Group::Item | Group::Other) {
            open.mode = match tag.name {
                Name::HTML => InsertionMode::BeforeHead,
                Name::HEAD => InsertionMode::Head,
                Name::BODY | Name::FRAMESET => InsertionMode::Body,
                Name::TEMPLATE => InsertionMode::Template,
                Name::TABLE => InsertionMode::Table,
                Name::CAPTION => InsertionMode::Caption,
                Name::COLGROUP => InsertionMode::ColumnGroup,
                Name::TBODY | Name::TFOOT | Name::THEAD => InsertionMode::TableBody,
                Name::TR => InsertionMode::Row,
                Name::TD | Name::TH => InsertionMode::Cell,
                _ => open.mode,
            };
            open.in_paragraph &= tag.name != Name::BUTTON && !self.bounds(open, Reach::Default);
            open.in_paragraph |= tag.name == Name::P;
        }
        self.open.push(open);
    }

    pub(super) fn set_mode(&mut self, mode: InsertionMode) {
        if let Some(top) = self.open.last_mut() {
            top.mode = mode;
        }
    }

    /// The depth of the innermost element within `reach` that is `wanted`.
    pub(super) fn find(&self, reach: Reach, wanted: impl Fn(OpenElement) -> bool) -> Option<usize> {
        let stop = self.open.iter().rposition(|&open| wanted(open) || self.bounds(open, reach));
        self.tree.spend(self.open.len() - stop.unwrap_or(0));
        stop.filter(|&depth| wanted(self.open[depth]))
    }

    pub(super) fn is_open(&self, reach: Reach, name: Name) -> bool {
        self.find(reach, |open| open.name == name).is_some()
    }

    /// Closes an element and all inside it. False if none of this name is within reach.
    pub(super) fn close(&mut self, reach: Reach, name: Name) -> bool {
        self.close_any(reach, |open| open.name == name)
    }

    pub(super) fn close_any(&mut self, reach: Reach, wanted: impl Fn(OpenElement) -> bool) -> bool {
        self.find(reach, wanted).map(|depth| self.open.truncate(depth)).is_some()
    }

    #[inline(always)]
    pub(super) fn close_paragraph(&mut self) {
        if self.top().in_paragraph {
            self.close(Reach::Everywhere, Name::P);
        }
    }

    /// Closes the innermost elements whose end tags may be left out, up to one named `except`.
    pub(super) fn close_implied(&mut self, except: Name) {
        let is_implied = |open: &mut OpenElement| {
            let group = open.name.group();
            open.name != except
                && matches!(group, Group::Item | Group::Option | Group::Paragraph | Group::Annotation)
        };
        while self.open.pop_if(is_implied).is_some() {}
    }

    pub(super) fn bounds(&self, open: OpenElement, reach: Reach) -> bool {
        let (name, group) = (open.name, open.name.group());
        match reach {
            Reach::Everywhere => false,
            Reach::Table => matches!(name, Name::HTML | Name::TABLE | Name::TEMPLATE),
            _ if open.is_foreign() => self.is_integration_point(open.id),
            Reach::ListItem if matches!(name, Name::OL | Name::UL) => true,
            Reach::Default | Reach::ListItem => {
                matches!(group, Group::Barrier | Group::Table | Group::Cell)
                    || matches!(name, Name::HTML | Name::SELECT)
            }
            Reach::Sibling if matches!(name, Name::ADDRESS | Name::DIV | Name::P) => false,
            Reach::Inline | Reach::Sibling => match group {
                Group::Formatting | Group::Option | Group::Annotation | Group::Other => {
                    name == Name::NOSCRIPT
                }
                _ => name != Name::DIALOG,
            },
        }
    }
}

impl OpenElement {
    pub fn is_foreign(self) -> bool {
        self.name == Name::NONE
    }

    /// Whether its end tag does nothing but close it, when it is the innermost.
    #[inline(always)]
    pub fn closes_plainly(self) -> bool {
        matches!(
            self.name.group(),
            Group::Block | Group::Paragraph | Group::Heading | Group::Item | Group::Other
        )
    }

    /// Whether anything else is moved out of it.
    pub fn holds_only_rows(self) -> bool {
        matches!(self.name, Name::TABLE | Name::TBODY | Name::TFOOT | Name::THEAD | Name::TR)
    }
}
