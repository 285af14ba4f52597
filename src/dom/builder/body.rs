//! The "in body" insertion mode.

use super::Builder;
use super::head::is_metadata;
use super::stack::Reach;
use crate::dom::tree::{Namespace, Tag};
use crate::dom::{Group, Name, NodeId};

impl Builder<'_> {
    #[inline(always)]
    pub(super) fn start_in_body(&mut self, tag: Tag) {
        match tag.name.group() {
            Group::Block | Group::Paragraph if !matches!(tag.name, Name::PRE | Name::LISTING) => {
                self.close_paragraph()
            }
            Group::Other if tag.name != Name::IMAGE => self.reopen_formatting(),
            _ => return self.start_particular(tag),
        }
        self.push(tag);
    }

    /// The start tags that do more than open an element.
    fn start_particular(&mut self, tag: Tag) {
        let (name, end) = (tag.name, self.token.end);
        match name.group() {
            Group::Formatting => return self.start_formatting(tag),
            Group::Item => {
                let is_item =
                    |open: Name| open.group() == Group::Item && (open == Name::LI) == (name == Name::LI);
                self.close_any(Reach::Sibling, |open| is_item(open.name));
                self.close_paragraph();
            }
            _ if is_metadata(name) => return self.start_metadata(tag),
            Group::Heading => {
                self.close_paragraph();
                self.open.pop_if(|open| open.name.group() == Group::Heading);
            }
            Group::Block => {
                self.close_paragraph();
                self.newline_dropped_at = end;
            }
            Group::Rows | Group::Cell => return self.start_stray_table_part(tag),
            Group::Void => return self.start_void(tag),
            Group::Raw => {
                match name {
                    Name::TEXTAREA => self.newline_dropped_at = end,
                    Name::PLAINTEXT | Name::XMP => {
                        self.close_paragraph();
                        self.reopen_formatting();
                    }
                    _ => {}
                }
                let id = self.insert(tag);
                self.raw = Some(id);
                return self.tie_to_form(id);
            }
            Group::Form => {
                let in_template = self.is_open(Reach::Everywhere, Name::TEMPLATE);
                if self.form.is_none() || in_template {
                    self.close_paragraph();
                    let id = self.push(tag);
                    self.form = if in_template { self.form } else { Some(id) };
                }
                return;
            }
            Group::Widget => {
                if !self.close(Reach::Default, name) || name == Name::BUTTON {
                    self.reopen_formatting();
                    let id = self.push(tag);
                    self.tie_to_form(id);
                }
                return;
            }
            Group::Option => {
                if self.is_open(Reach::Default, Name::SELECT) {
                    self.close_implied(if name == Name::OPTION { Name::OPTGROUP } else { Name::NONE });
                } else {
                    self.open.pop_if(|open| open.name == Name::OPTION);
                }
                self.reopen_formatting();
            }
            Group::Annotation if self.is_open(Reach::Default, Name::RUBY) => {
                self.close_implied(if matches!(name, Name::RP | Name::RT) { Name::RTC } else { Name::NONE });
            }
            Group::Barrier => {
                self.reopen_formatting();
                self.formatting.push(None);
            }
            Group::Table if !self.tree.quirks => self.close_paragraph(),
            Group::Foreign => {
                self.reopen_formatting();
                return self
                    .open_foreign(tag, if name == Name::SVG { Namespace::Svg } else { Namespace::MathMl });
            }
            Group::Frame if name == Name::FRAMESET && self.top().name == Name::FRAMESET => {}
            Group::Frame => {
                let root =
                    self.open.iter().take(2).find(|open| open.name == name && name != Name::HEAD).copied();
                if let Some(root) = root.filter(|_| !self.is_open(Reach::Everywhere, Name::TEMPLATE)) {
                    self.merge(root.id, tag);
                }
                return;
            }
            Group::Other => return self.start_void(Tag { name: Name::IMG, ..tag }),
            Group::Paragraph | Group::Annotation | Group::Table => {}
        }
        self.push(tag);
    }

    fn start_void(&mut self, tag: Tag) {
        match tag.name {
            Name::COL => return self.start_stray_table_part(tag),
            Name::FRAME if self.top().name != Name::FRAMESET => return,
            Name::PARAM | Name::SOURCE | Name::TRACK => {}
            Name::HR => {
                self.close_paragraph();
                if self.is_open(Reach::Default, Name::SELECT) {
                    self.close_implied(Name::NONE);
                }
            }
            name => {
                if name == Name::INPUT {
                    self.close(Reach::Default, Name::SELECT);
                }
                self.reopen_formatting();
            }
        }
        let id = self.insert(tag);
        self.tie_to_form(id);
    }

    /// A document ignores it. A fragment is meant for a table that its page already has.
    fn start_stray_table_part(&mut self, tag: Tag) {
        if self.tree.document_from.is_none() && !self.is_open(Reach::Everywhere, Name::TEMPLATE) {
            self.imply(Tag::named(Name::TABLE));
            self.start(tag);
        }
    }

    pub(super) fn tie_to_form(&mut self, id: NodeId) {
        let is_untied =
            || self.tree.element(id).is_some_and(|element| element.is_control() && !element.has("form"));
        if self.form.is_some() && is_untied() && !self.is_open(Reach::Everywhere, Name::TEMPLATE) {
            self.tree[id].form = self.form;
        }
    }

    pub(super) fn end_in_body(&mut self, name: Name) {
        match name.group() {
            Group::Formatting => self.end_formatting(name),
            Group::Item if name == Name::LI => _ = self.close(Reach::ListItem, name),
            Group::Block | Group::Item | Group::Widget => _ = self.close(Reach::Default, name),
            Group::Heading => {
                _ = self.close_any(Reach::Default, |open| open.name.group() == Group::Heading);
            }
            Group::Paragraph => {
                if !self.top().in_paragraph {
                    self.imply(Tag::named(Name::P));
                }
                self.close_paragraph();
            }
            Group::Form if self.is_open(Reach::Everywhere, Name::TEMPLATE) => {
                _ = self.close(Reach::Default, name);
            }
            Group::Form => {
                let form = self.form.take();
                if let Some(depth) = self.find(Reach::Default, |open| Some(open.id) == form) {
                    self.close_implied(Name::NONE);
                    self.open.remove(depth);
                }
            }
            Group::Barrier => {
                if self.close(Reach::Default, name) {
                    self.forget_formatting();
                }
            }
            Group::Void if name == Name::BR => self.start_void(Tag::named(name)),
            // The outermost stays open, as a body does.
            Group::Frame if name != Name::FRAMESET || self.open.len() <= 2 => {}
            _ => _ = self.close(Reach::Inline, name),
        }
    }
}
