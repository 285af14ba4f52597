//! A scan as text and as a page. Its JSON is its fields.

use std::fmt;

use super::Scan;
use crate::audit::{counted, printable};
use crate::diagnostic::Severity;
use crate::html::{RenderError, Templates};

impl Scan {
    /// One page that loads nothing else.
    pub fn to_html(&self) -> Result<String, RenderError> {
        Templates::new(&[("report.html", include_str!("report.html"))]).render("report.html", self)
    }
}

impl fmt::Display for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: {} read", self.site, counted(self.pages, "page"))?;
        if !self.files.is_empty() {
            writeln!(f, "\nFiles")?;
        }
        for file in &self.files {
            writeln!(
                f,
                "  {:8}  {} (by {})",
                if file.valid { "valid" } else { "invalid" },
                file.url,
                file.found_by
            )?;
        }
        if !self.rules.is_empty() {
            writeln!(f, "\nRules")?;
        }
        for report in &self.rules {
            writeln!(
                f,
                "  {}  matches {} on {}",
                report.rule,
                counted(report.matches, "element"),
                counted(report.pages, "page")
            )?;
        }
        let mut routes = self.rules.iter().flat_map(|report| &report.routes).peekable();
        if routes.peek().is_some() {
            writeln!(f, "\nWith these routes in the config, inferred rules hold from the first request:")?;
        }
        for route in routes {
            writeln!(f)?;
            route.lines().try_for_each(|line| writeln!(f, "  {}", printable(line)))?;
        }
        writeln!(f)?;
        for finding in &self.findings {
            let place = finding.line.zip(finding.column).map(|(line, column)| format!(":{line}:{column}"));
            writeln!(
                f,
                "{}[{}]: {}",
                finding.severity.name(),
                finding.kind.name(),
                printable(&finding.message)
            )?;
            writeln!(f, "  --> {}{}", finding.url, place.unwrap_or_default())?;
            finding.help.iter().try_for_each(|help| writeln!(f, "  = help: {}", printable(help)))?;
            writeln!(f)?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "note: {}", printable(note)))?;
        let errors = self.findings.iter().filter(|finding| finding.severity == Severity::Error).count();
        match self.findings.len() {
            0 => writeln!(f, "No findings."),
            all => writeln!(f, "{}, {}.", counted(errors, "error"), counted(all - errors, "warning")),
        }
    }
}
