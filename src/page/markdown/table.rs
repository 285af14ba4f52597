//! Tables. Markdown has no spans, so a cell that spans several places is repeated in each.

use std::rc::Rc;

use super::Converter;
use super::writer::{Gap, MAX_MARKDOWN_BYTES, MarkdownWriter};
use crate::dom::{ElementRef, Group, Name};

/// Authors write a huge span to mean "all the columns".
const MAX_COLUMN_SPAN: usize = 64;

impl<'t> Converter<'t> {
    pub(super) fn table(&mut self, table: ElementRef<'t>) -> Option<()> {
        let mut parts = self.shown_children(table);
        parts.sort_by_key(|part| (!part.is(Name::THEAD), part.is(Name::TFOOT)));
        let (captions, parts): (Vec<_>, Vec<_>) = parts.into_iter().partition(|part| part.is(Name::CAPTION));
        // In XHTML, rows need no group.
        let mut groups: Vec<Vec<_>> =
            parts.iter().filter(|part| !part.is(Name::TR)).map(|&part| self.shown_children(part)).collect();
        groups.push(parts.into_iter().filter(|part| part.is(Name::TR)).collect());
        let cells = |row: ElementRef<'t>| {
            self.shown_children(row)
                .into_iter()
                .filter(|cell| cell.local_name().group() == Group::Cell)
                .collect()
        };
        let groups: Vec<Vec<Vec<_>>> =
            groups.into_iter().map(|rows| rows.into_iter().map(cells).collect()).collect();
        let rows = || groups.iter().flatten();
        let has_headers = rows().flatten().any(|cell| cell.is(Name::TH));
        let is_structure = |inner: ElementRef| {
            inner.is(Name::TABLE)
                || !has_headers && (inner.is(Name::PRE) || inner.local_name().group() == Group::Heading)
        };
        let lays_out_page = rows().all(|row| row.len() < 2)
            || table.attr("role") == Some("presentation")
            || table.descendants().any(is_structure);
        if lays_out_page || self.out.is_one_line() {
            return self.between(table, Gap::Paragraph);
        }

        captions.into_iter().try_for_each(|caption| self.node(caption.id))?;
        let is_header = |cell: &ElementRef| {
            cell.is(Name::TH)
                || cell.is_empty()
                || cell.ancestors().take(2).any(|outer| outer.is(Name::THEAD))
        };
        let has_header_row = rows().find(|row| !row.is_empty()).is_some_and(|row| row.iter().all(is_header));
        let (mut grid, mut room) = (Vec::new(), MAX_MARKDOWN_BYTES);
        for rows in &groups {
            grid.extend(self.lay_out(rows, &mut room)?);
        }
        grid.retain(|row| row.iter().any(|cell| !cell.is_empty()));
        let Some(width) = grid.iter().map(Vec::len).max() else { return Some(()) };
        if !has_header_row {
            grid.insert(0, Vec::new());
        }
        grid[0].resize(width, "".into());
        grid.insert(1, vec!["-".into(); width]);
        let lines: Vec<_> = grid.iter().map(|row| format!("| {} |", row.join(" | "))).collect();
        self.out.lines(lines.iter().map(String::as_str));
        Some(())
    }

    /// The text at each place of a group of rows, which may take up to `room` bytes.
    fn lay_out(&mut self, rows: &[Vec<ElementRef<'t>>], room: &mut usize) -> Option<Vec<Vec<Rc<str>>>> {
        let mut grid: Vec<Vec<Option<Rc<str>>>> = vec![Vec::new(); rows.len()];
        for (top, cells) in rows.iter().enumerate() {
            let mut left = 0;
            for &cell in cells {
                let span = |name| cell.attr(name).and_then(|span| span.trim().parse::<usize>().ok());
                let height = span("rowspan").map_or(1, |rows| if rows == 0 { usize::MAX } else { rows });
                // A row of one cell is a heading or a note.
                let is_alone = cells.len() == 1 && grid[top].is_empty() && height == 1;
                let width =
                    span("colspan").filter(|_| !is_alone).map_or(1, |span| span.clamp(1, MAX_COLUMN_SPAN));
                left += grid[top].iter().skip(left).take_while(|place| place.is_some()).count();
                let text: Rc<str> = self.apart(cell, MarkdownWriter::for_cell())?.into();
                for row in grid[top..].iter_mut().take(height) {
                    let added = (left + width).saturating_sub(row.len());
                    *room = room.checked_sub(added * size_of::<Rc<str>>() + width * (text.len() + 1))?;
                    row.resize(row.len() + added, None);
                    row[left..left + width].fill(Some(Rc::clone(&text)));
                }
                left += width;
            }
        }
        Some(grid.into_iter().map(|row| row.into_iter().map(Option::unwrap_or_default).collect()).collect())
    }
}
