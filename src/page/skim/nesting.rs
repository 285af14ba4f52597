//! Proves that an element holds exactly what lies between its tags, or gives up.
//!
//! Most of a page needs no such proof and may be as sloppy as it likes. It is needed in an *island*: an
//! element whose descendants matter, such as a form or one that a rule matches. There, each end tag must
//! close the innermost open element, and no start tag may be one that makes a browser close or move anything.

use smallvec::SmallVec;

use crate::page::names::{self, Group};
use crate::page::tree::NodeId;

/// Deeper islands are left to the full parser, which keeps a budget.
const MAX_DEPTH: usize = 128;

#[derive(Default)]
pub(super) struct Nesting<'p> {
    /// The open elements of the current island.
    island: Vec<Open<'p>>,
    outside: Outside<'p>,
}

pub(super) struct Open<'p> {
    pub name: &'p [u8],
    pub group: Group,
    pub content: Content,
    pub foreign: bool,
    /// A block here would close a `<p>`.
    pub in_paragraph: bool,
}

/// What is kept of an open element's content.
#[derive(Clone, Copy)]
pub(super) struct Content {
    /// The node that its descendants go under: its own, or that of its nearest ancestor with one.
    pub node: NodeId,
    /// Every element, text and comment needs a node, not just those that matter in themselves.
    pub whole: bool,
}

/// What may be open around an island. Every doubt counts as open.
#[derive(Default)]
struct Outside<'p> {
    /// Formatting elements, buttons and selects.
    inline: SmallVec<[&'p [u8]; 8]>,
    /// One of those may have outlived its end tag.
    tangled: bool,
    paragraph: bool,
    /// A `<p>` may have outlived its end tag.
    buried_paragraph: bool,
    /// In a table but not in a cell, where a browser moves what it finds.
    between_cells: bool,
}

impl<'p> Nesting<'p> {
    pub fn innermost(&self) -> Option<&Open<'p>> {
        self.island.last()
    }

    /// Notes a start tag outside any island.
    pub fn pass_start(&mut self, name: &'p [u8], group: Group) {
        let outside = &mut self.outside;
        match group {
            Group::Block | Group::Heading | Group::Item => outside.paragraph = false,
            Group::Paragraph => outside.paragraph = true,
            Group::Formatting | Group::Widget => {
                outside.buried_paragraph |= outside.paragraph && group == Group::Widget;
                outside.tangled |= outside.inline.len() >= MAX_DEPTH;
                if !outside.tangled {
                    outside.inline.push(name);
                }
            }
            Group::Barrier | Group::Table | Group::Rows | Group::Cell => {
                outside.tangled |= !outside.inline.is_empty();
                outside.buried_paragraph |= outside.paragraph;
                if group != Group::Barrier {
                    outside.between_cells = group != Group::Cell;
                }
            }
            Group::Void => outside.between_cells |= name == b"col",
            _ => {}
        }
    }

    /// Notes an end tag outside any island.
    pub fn pass_end(&mut self, name: &[u8], group: Group) {
        let outside = &mut self.outside;
        match group {
            Group::Paragraph => outside.paragraph = false,
            Group::Formatting | Group::Widget if outside.inline.last() == Some(&name) => {
                outside.inline.pop();
            }
            Group::Formatting | Group::Widget => outside.tangled |= outside.inline.contains(&name),
            Group::Table => outside.between_cells = false,
            Group::Rows | Group::Cell => outside.between_cells = true,
            _ => {}
        }
    }

    /// Whether a start tag makes an element right here, and does nothing else that matters.
    pub fn admits(&self, name: &[u8], group: Group) -> bool {
        let Some(parent) = self.innermost() else { return self.admits_island(name, group) };
        if parent.foreign {
            return admits_in_foreign(parent.name, name, group);
        }
        let fits = match (parent.name, name) {
            (b"table", b"caption" | b"colgroup" | b"tbody" | b"tfoot" | b"thead" | b"tr")
            | (b"tbody" | b"tfoot" | b"thead", b"tr")
            | (b"tr", b"td" | b"th")
            | (b"colgroup", b"col")
            | (b"select", b"optgroup")
            | (b"select" | b"optgroup" | b"datalist", b"option")
            | (b"ruby", b"rb" | b"rp" | b"rt")
            | (b"ul" | b"ol" | b"menu", b"li")
            | (b"dl", b"dd" | b"dt") => true,
            (b"select" | b"optgroup" | b"option", _) | (_, b"col") => false,
            _ if matches!(parent.group, Group::Table | Group::Rows) => false,
            (_, b"a" | b"nobr" | b"button") => !self.may_be_open(name),
            _ => match group {
                Group::Form => {
                    self.outside.is_settled() && !self.has_open(b"form") && !self.has_open(b"template")
                }
                Group::Heading => parent.group != Group::Heading,
                Group::Item | Group::Option | Group::Annotation | Group::Rows | Group::Cell => false,
                Group::Frame | Group::Exotic => false,
                _ => true,
            },
        };
        fits && !(parent.in_paragraph && closes_paragraph(name, group)) && self.island.len() < MAX_DEPTH
    }

    /// Whether text with words in it stays where it is written.
    pub fn admits_words(&self) -> bool {
        self.innermost().is_none_or(|parent| !matches!(parent.group, Group::Table | Group::Rows))
    }

    pub fn open(&mut self, name: &'p [u8], group: Group, content: Content) {
        let outside = &self.outside;
        let (foreign, in_paragraph) = match self.innermost() {
            Some(parent) => (parent.foreign, parent.in_paragraph),
            None => (false, outside.paragraph || outside.buried_paragraph),
        };
        let shields = closes_paragraph(name, group) || name == b"button" || group == Group::Barrier;
        self.island.push(Open {
            name,
            group,
            content,
            foreign: foreign || group == Group::Foreign,
            in_paragraph: group == Group::Paragraph || in_paragraph && !shields,
        });
    }

    /// Closes the innermost elements whose end tags this start tag implies.
    pub fn close_implied(&mut self, name: &[u8], group: Group) {
        while self.island.pop_if(|open| !open.foreign && implies_end(open, name, group)).is_some() {}
    }

    /// Closes an element of the island. `None` unless it is the innermost, leaving aside those whose end
    /// tags may be left out. `Some(false)` for a `</p>` that closes nothing, and so makes an empty paragraph.
    pub fn close(&mut self, name: &[u8]) -> Option<bool> {
        let innermost = self.island.last()?;
        if innermost.name != name && name == b"p" {
            let clear = !innermost.in_paragraph && !innermost.foreign && self.admits(name, Group::Paragraph);
            return clear.then_some(false);
        }
        loop {
            let open = self.island.pop()?;
            if open.name == name {
                return Some(true);
            }
            let parent = self.island.last()?.group;
            let ends_with_parent = match open.group {
                Group::Paragraph => matches!(parent, Group::Block | Group::Form | Group::Item | Group::Cell),
                group => matches!(group, Group::Item | Group::Option | Group::Cell | Group::Rows),
            };
            // The end tag of a form or of an inline element stops at what it finds open.
            let reaches = matches!(names::group(name), Group::Block | Group::Table | Group::Rows)
                && (!matches!(open.group, Group::Cell | Group::Rows) || names::group(name) != Group::Block)
                || matches!(open.group, Group::Paragraph | Group::Option) && self.island.last()?.name == name;
            if !ends_with_parent || !reaches || open.group == Group::Option && name == b"datalist" {
                return None;
            }
        }
    }

    fn admits_island(&self, name: &[u8], group: Group) -> bool {
        let outside = &self.outside;
        match group {
            Group::Void => name != b"col",
            Group::Raw => true,
            Group::Rows | Group::Cell | Group::Option | Group::Annotation | Group::Frame | Group::Exotic => {
                false
            }
            // In the head, `<noscript>` ends at the first tag that does not belong there.
            _ if outside.between_cells || name == b"noscript" => false,
            Group::Foreign => true,
            Group::Form => outside.is_settled(),
            _ => !self.may_be_open(b"select"),
        }
    }

    fn may_be_open(&self, name: &[u8]) -> bool {
        self.outside.tangled || self.outside.inline.contains(&name) || self.has_open(name)
    }

    fn has_open(&self, name: &[u8]) -> bool {
        self.island.iter().any(|open| open.name == name)
    }
}

impl Outside<'_> {
    /// A formatting element that is reopened inside a form stays open past `</form>`.
    fn is_settled(&self) -> bool {
        self.inline.is_empty() && !self.tangled
    }
}

fn implies_end(open: &Open, name: &[u8], group: Group) -> bool {
    match (open.name, name) {
        // A table closes a paragraph only outside quirks mode.
        (b"p", _) => group != Group::Table && closes_paragraph(name, group),
        (b"li", b"li") | (b"dd" | b"dt", b"dd" | b"dt") | (b"option", b"option" | b"optgroup") => true,
        (b"td" | b"th", b"td" | b"th" | b"tr") | (b"tr", b"tr") => true,
        _ => false,
    }
}

fn closes_paragraph(name: &[u8], group: Group) -> bool {
    matches!(
        group,
        Group::Block | Group::Paragraph | Group::Heading | Group::Item | Group::Form | Group::Table
    ) || name == b"hr"
}

/// HTML tags break out of SVG and MathML, except in the elements that hold HTML.
fn admits_in_foreign(parent: &[u8], name: &[u8], group: Group) -> bool {
    let holds_html = matches!(
        parent,
        b"annotation-xml" | b"desc" | b"foreignobject" | b"mi" | b"mn" | b"mo" | b"ms" | b"mtext" | b"title"
    );
    !holds_html
        && match group {
            Group::Other => !matches!(name, b"ruby" | b"span" | b"sub" | b"sup" | b"var"),
            Group::Foreign => true,
            _ => matches!(name, b"a" | b"image" | b"style" | b"title"),
        }
}
