//! Formatting elements such as `<a>` and `<b>`, which are opened again after a block has closed them.

use super::Builder;
use super::stack::{OpenElement, Reach};
use crate::dom::tree::Tag;
use crate::dom::{Kind, Name, NodeId};

/// An entry in the list of active formatting elements.
#[derive(Clone, Copy)]
pub(super) struct Active {
    pub id: NodeId,
    name: Name,
    /// Where on the stack it was last seen.
    depth: usize,
}

impl Builder<'_> {
    pub(super) fn start_formatting(&mut self, tag: Tag) {
        if tag.name == Name::A
            && let Some((_, unclosed)) = self.active(Name::A)
        {
            self.end_formatting(Name::A);
            self.tree.spend(self.formatting.len() + self.open.len());
            self.formatting.retain(|entry| entry.is_none_or(|active| active.id != unclosed.id));
            self.open.retain(|open| open.id != unclosed.id);
        }
        self.reopen_formatting();
        if tag.name == Name::NOBR && self.is_open(Reach::Default, Name::NOBR) {
            self.end_formatting(Name::NOBR);
            self.reopen_formatting();
        }
        let id = self.push(tag);
        // At most three that are alike in every attribute are opened again.
        let third = self
            .since_marker()
            .filter(|(_, active)| active.name == tag.name && self.are_alike(active.id, id))
            .nth(2);
        if let Some((position, _)) = third {
            self.formatting.remove(position);
        }
        self.formatting.push(Some(Active { id, name: tag.name, depth: self.open.len() - 1 }));
    }

    pub(super) fn end_formatting(&mut self, name: Name) {
        let top = self.top();
        if top.name == name
            && (self.formatting.pop_if(|last| last.is_some_and(|last| last.id == top.id)).is_some()
                || self.position_of(top.id).is_none())
        {
            self.open.pop();
            return;
        }
        // The adoption agency algorithm.
        for _ in 0..8 {
            let Some((position, active)) = self.active(name) else {
                self.close(Reach::Inline, name);
                return;
            };
            let Some(depth) = self.find(Reach::Default, |open| open.id == active.id) else {
                if !self.is_still_open(active) {
                    self.formatting.remove(position);
                }
                return;
            };
            match (depth + 1..self.open.len()).find(|&inner| self.bounds(self.open[inner], Reach::Inline)) {
                Some(block) => self.move_out(depth, block),
                None => {
                    self.open.truncate(depth);
                    self.formatting.remove(position);
                    return;
                }
            }
        }
    }

    #[inline(always)]
    pub(super) fn reopen_formatting(&mut self) {
        if let Some(&Some(last)) = self.formatting.last()
            && !self.is_still_open(last)
        {
            self.reopen_closed();
        }
    }

    /// Clears the list up to its last marker.
    pub(super) fn forget_formatting(&mut self) {
        while self.formatting.pop().flatten().is_some() {}
    }

    #[cold]
    fn reopen_closed(&mut self) {
        let closed: Vec<_> =
            self.since_marker().take_while(|(_, active)| !self.is_still_open(*active)).collect();
        for (position, active) in closed.into_iter().rev() {
            let id = self.imply(self.tag_of(active.id));
            self.formatting[position] = Some(Active { id, depth: self.open.len() - 1, ..active });
        }
    }

    /// Takes the block at one depth out of the formatting element at another, and gives it a copy of that.
    fn move_out(&mut self, depth: usize, block: usize) {
        let (outer, block) = (self.open[depth], self.open[block]);
        let block_depth =
            |open: &[OpenElement]| open.iter().rposition(|open| open.id == block.id).unwrap_or(depth);
        let (mut last, mut bookmark) = (block.id, outer.id);
        self.tree.detach(block.id);
        for (passed, between) in (depth + 1..block_depth(&self.open)).rev().enumerate() {
            self.tree.spend(self.open.len() - between);
            match self.position_of(self.open[between].id) {
                Some(position) if passed < 3 => {
                    let OpenElement { id, name, .. } = self.open[between];
                    let id = self.copy(id);
                    (self.formatting[position], self.open[between].id) =
                        (Some(Active { id, name, depth: between }), id);
                    bookmark = if last == block.id { id } else { bookmark };
                    self.tree.insert(id, last, None);
                    last = id;
                }
                listed => {
                    listed.map(|position| self.formatting.remove(position));
                    self.open.remove(between);
                }
            }
        }
        self.append(self.open[depth - 1], last);

        let id = self.copy(outer.id);
        while let Some(child) = self.tree[block.id].first_child {
            self.tree.spend(1);
            self.tree.detach(child);
            self.tree.insert(id, child, None);
        }
        self.tree.insert(block.id, id, None);
        self.tree.rearrangements += 1;

        self.open.remove(depth);
        let depth = block_depth(&self.open) + 1;
        self.open.insert(depth, OpenElement { id, name: outer.name, ..block });
        let after = self.position_of(bookmark).map_or(self.formatting.len(), |position| position + 1);
        self.formatting.insert(after, Some(Active { id, name: outer.name, depth }));
        self.position_of(outer.id).map(|position| self.formatting.remove(position));
    }

    fn copy(&mut self, id: NodeId) -> NodeId {
        let copy = self.tree.create(Kind::Element, self.tag_of(id), self.token.start..self.token.start);
        self.tree.fresh.push(copy);
        copy
    }

    /// A copy shares its original's attributes, but each will be read again.
    fn tag_of(&self, id: NodeId) -> Tag {
        let attributes = self.tree.element(id).into_iter().flat_map(|element| element.raw_attributes());
        self.tree.spend(attributes.map(|attribute| 8 + attribute.raw_value().len() / 4).sum());
        self.tree[id].tag
    }

    fn are_alike(&self, one: NodeId, other: NodeId) -> bool {
        let (Some(one), Some(other)) = (self.tree.element(one), self.tree.element(other)) else {
            return false;
        };
        self.tree.spend(8 * (one.raw_attributes().len() + other.raw_attributes().len()).pow(2));
        one.attributes().chain(other.attributes()).all(|(name, _)| one.attr(name) == other.attr(name))
    }

    #[inline(always)]
    fn is_still_open(&self, active: Active) -> bool {
        self.open.get(active.depth).is_some_and(|open| open.id == active.id)
            || self.find(Reach::Everywhere, |open| open.id == active.id).is_some()
    }

    fn active(&self, name: Name) -> Option<(usize, Active)> {
        self.since_marker().find(|(_, active)| active.name == name)
    }

    fn position_of(&self, id: NodeId) -> Option<usize> {
        self.tree.spend(self.formatting.len());
        self.formatting.iter().rposition(|entry| entry.is_some_and(|active| active.id == id))
    }

    /// From the last entry back, each with its position.
    fn since_marker(&self) -> impl Iterator<Item = (usize, Active)> {
        self.formatting.iter().enumerate().rev().map_while(|(position, entry)| {
            self.tree.spend(1);
            Some((position, (*entry)?))
        })
    }
}
