//! Showing diagnostics: as annotated excerpts for people, and with line and column for programs.

use std::cmp::Reverse;
use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde::Serialize;

use super::secret::mask;
use super::{Diagnostic, Severity, Source, whole_characters};

/// A file's text and what is wrong with it. Displays as annotated excerpts; `{:#}` adds colour.
#[derive(Debug, Clone, thiserror::Error)]
pub struct Report {
    pub(crate) file: Source,
    /// In the order they were found.
    pub diagnostics: Vec<Diagnostic>,
}

impl Report {
    /// The spans of `diagnostics` are offsets into `file`.
    pub fn new(file: &Source, diagnostics: Vec<Diagnostic>) -> Self {
        Self { file: file.clone(), diagnostics }
    }

    pub(crate) fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    /// The diagnostics in file order, found in one pass over the text.
    pub(crate) fn located(&self) -> Vec<Located<'_>> {
        let text = self.file.text.as_str();
        let mut ordered: Vec<_> = self.diagnostics.iter().collect();
        ordered.sort_by_key(|diagnostic| diagnostic.span.as_ref().map(|span| span.start));
        let (mut offset, mut line, mut column) = (0, 1, 1);
        let mut located = Vec::with_capacity(ordered.len());
        for Diagnostic { severity, message, span, help } in ordered {
            let span = span.clone().map(|span| whole_characters(text, span));
            if let Some(span) = &span {
                for c in text[offset..span.start].chars() {
                    (line, column) = if c == '\n' { (line + 1, 1) } else { (line, column + 1) };
                }
                offset = span.start;
            }
            let (line, column) = span.as_ref().map(|_| (line, column)).unzip();
            located.push(Located {
                severity: *severity,
                message: mask(message),
                line,
                column,
                help: help.as_deref(),
                span,
            });
        }
        located
    }

    /// The heading is rendered apart, since the renderer would count the column within the excerpt.
    fn render(&self, found: &Located<'_>, text: &str, renderer: &Renderer) -> String {
        let level = match found.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Note => Level::NOTE,
        };
        let (title, origin) = (level.clone().primary_title(&found.message), Origin::path(&self.file.name));
        let help = found.help.map(|help| Level::HELP.message(help));
        let (Some(span), Some(line), Some(column)) = (&found.span, found.line, found.column) else {
            return renderer.render(&[title.element(origin).elements(help)]);
        };
        let (text, span) = excerpt(text, span);
        let snippet = Snippet::source(text).line_start(line).annotation(AnnotationKind::Primary.span(span));
        let heading = renderer.render(&[title.element(origin.line(line).char_column(column))]);
        format!("{heading}\n{}", renderer.render(&[Group::with_level(level).element(snippet).elements(help)]))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let renderer = if f.alternate() { Renderer::styled() } else { Renderer::plain() };
        let mut located = self.located();
        located.sort_by_key(|found| Reverse(found.severity));
        let text = mask(&self.file.text);
        for found in located.iter().take(MAX_SHOWN) {
            writeln!(f, "{}\n", self.render(found, &text, &renderer))?;
        }
        match located.len().saturating_sub(MAX_SHOWN) {
            0 => Ok(()),
            rest => writeln!(f, "and {rest} more; `doorward check --format json` lists them all\n"),
        }
    }
}

/// A diagnostic with its place spelled out. Lines and columns count from 1, columns in characters.
#[derive(Debug, Serialize)]
pub(crate) struct Located<'a> {
    pub severity: Severity,
    pub message: String,
    pub line: Option<usize>,
    pub column: Option<usize>,
    pub help: Option<&'a str>,
    #[serde(skip)]
    span: Option<Range<usize>>,
}

impl fmt::Display for Located<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((line, column)) = self.line.zip(self.column) {
            write!(f, "line {line}, column {column}: ")?;
        }
        f.write_str(&self.message)?;
        self.help.map_or(Ok(()), |help| write!(f, " ({help})"))
    }
}

/// The text around `span`, short even if the file is one long line, and the span within it.
fn excerpt<'a>(text: &'a str, span: &Range<usize>) -> (&'a str, Range<usize>) {
    let end = text.floor_char_boundary(span.end.min(span.start + MARKED_BYTES));
    let before = &text[text.ceil_char_boundary(span.start.saturating_sub(CONTEXT_BYTES))..span.start];
    let before = before.rsplit('\n').next().unwrap_or_default().len();
    let after = &text[end..text.floor_char_boundary(end + CONTEXT_BYTES)];
    let after = after.split(['\r', '\n']).next().unwrap_or_default().len();
    (&text[span.start - before..end + after], before..before + end - span.start)
}

/// The most diagnostics of one file that are shown with excerpts.
const MAX_SHOWN: usize = 100;
const MARKED_BYTES: usize = 400;
const CONTEXT_BYTES: usize = 100;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_characters_and_lines_may_end_in_crlf() {
        let file = Source::new("f", "a\r\néé x\r\n");
        let report = Report::new(&file, vec![Diagnostic::error("bad").at(8..9)]);
        assert!(report.to_string().contains("f:2:4"), "{report}");
    }

    #[test]
    fn thousands_of_errors_on_one_line_give_a_short_report() {
        let file = Source::new("f", "é".repeat(200_000));
        let errors = (0..5000).map(|n| Diagnostic::error("bad").at(n * 79..n * 79 + 1)).collect();
        let report = Report::new(&file, errors);
        let shown = report.to_string();
        assert!(shown.len() < 100_000 && shown.contains("and 4900 more"));
        assert_eq!(report.located().len(), 5000);
    }

    #[test]
    fn a_span_outside_the_text_is_shown_at_its_end() {
        for text in ["", "a\n"] {
            let report = Report::new(&Source::new("f", text), vec![Diagnostic::error("bad").at(7..90)]);
            assert!(report.to_string().contains("error: bad"));
        }
    }
}
