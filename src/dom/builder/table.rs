//! The insertion modes inside a table.

use super::Builder;
use super::stack::{InsertionMode, OpenElement, Reach};
use crate::dom::tree::Tag;
use crate::dom::{Group, Name, NodeId};

impl Builder<'_> {
    pub(super) fn start_in_table(&mut self, tag: Tag) {
        let (name, mode) = (tag.name, self.top().mode);
        let is_part = matches!(name.group(), Group::Rows | Group::Cell) || name == Name::COL;
        match (mode, name) {
            (InsertionMode::Cell | InsertionMode::Caption, _) if !is_part => self.start_in_body(tag),
            (InsertionMode::ColumnGroup, Name::COL) => _ = self.insert(tag),
            (InsertionMode::ColumnGroup, Name::HTML) => self.start_in_body(tag),
            (_, Name::TEMPLATE) => self.start_metadata(tag),
            (InsertionMode::Row, Name::TD | Name::TH) | (InsertionMode::Table, Name::CAPTION) => {
                self.close_misplaced();
                self.push(tag);
                self.formatting.push(None);
            }
            (InsertionMode::TableBody, Name::TR)
            | (InsertionMode::Table, Name::COLGROUP | Name::TBODY | Name::TFOOT | Name::THEAD) => {
                self.close_misplaced();
                self.push(tag);
            }
            (InsertionMode::TableBody, Name::TD | Name::TH) => self.start_inside(Name::TR, tag),
            (InsertionMode::Table, Name::COL) => self.start_inside(Name::COLGROUP, tag),
            (InsertionMode::Table, Name::TD | Name::TH | Name::TR) => self.start_inside(Name::TBODY, tag),
            _ if is_part || mode == InsertionMode::ColumnGroup => {
                if self.close_part() {
                    self.start(tag);
                }
            }
            (_, Name::TABLE) => {
                if self.close(Reach::Table, name) {
                    self.start(tag);
                }
            }
            (_, Name::SCRIPT | Name::STYLE) => self.start_metadata(tag),
            (_, Name::INPUT) if self.attribute_of(tag, "type").as_deref() == Some("hidden") => {
                let id = self.insert(tag);
                self.tie_to_form(id);
            }
            (_, Name::FORM) => {
                if self.form.is_none() && !self.is_open(Reach::Everywhere, Name::TEMPLATE) {
                    self.form = Some(self.insert(tag));
                }
            }
            _ => {
                self.fostering = true;
                self.start_in_body(tag);
                self.fostering = false;
            }
        }
    }

    pub(super) fn end_in_table(&mut self, name: Name) {
        let mode = self.top().mode;
        match name.group() {
            _ if name == Name::COL => {}
            _ if mode == InsertionMode::ColumnGroup => {
                if self.close_part() && name != Name::COLGROUP {
                    self.end(name);
                }
            }
            Group::Table | Group::Rows | Group::Cell => {
                let depth = self.find(Reach::Table, |open| open.name == name);
                // In a template, `</table>` closes the parts even though it has no table to close.
                if depth.is_some() || name == Name::TABLE && mode != InsertionMode::Cell {
                    while self.open.len() > depth.unwrap_or(0) && self.close_part() {}
                    self.open.truncate(depth.unwrap_or(self.open.len()));
                }
            }
            _ => {
                self.fostering = mode < InsertionMode::Template;
                self.end_in_body(name);
                self.fostering = false;
            }
        }
    }

    /// Puts a node in front of the table that it was written in.
    #[cold]
    pub(super) fn foster(&mut self, id: NodeId) {
        let holder = self.find(Reach::Everywhere, |open| matches!(open.name, Name::TABLE | Name::TEMPLATE));
        let holder = holder.map_or(self.top(), |depth| self.open[depth]);
        match self.tree[holder.id].parent {
            Some(parent) if holder.name == Name::TABLE => self.tree.insert(parent, id, Some(holder.id)),
            _ => self.tree.insert(holder.id, id, None),
        }
        self.tree.rearrangements += 1;
    }

    fn start_inside(&mut self, implied: Name, tag: Tag) {
        self.close_misplaced();
        self.imply(Tag::named(implied));
        self.start(tag);
    }

    /// Closes what was opened between the cells.
    fn close_misplaced(&mut self) {
        let is_misplaced = |open: &mut OpenElement| !open.holds_only_rows() && open.name != Name::TEMPLATE;
        while self.open.pop_if(is_misplaced).is_some() {}
    }

    /// Closes the innermost cell, row or group of them. False if the table, or the template, has none open.
    fn close_part(&mut self) -> bool {
        let holds_content = matches!(self.top().mode, InsertionMode::Cell | InsertionMode::Caption);
        let closed =
            self.close_any(Reach::Table, |open| matches!(open.name.group(), Group::Rows | Group::Cell));
        if closed && holds_content {
            self.forget_formatting();
        }
        closed
    }
}
