//! A scan as text and as a page. Its JSON is its fields.

use std::fmt;

use super::report::Scan;
use crate::audit::words::{counted, printable};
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
            let caveat = match (self.enforcing, self.routes_known) {
                (Some(false), _) => ", as doorward would apply them (nothing does at this address)",
                (_, false) => ", not counting the config's routes (pass --config)",
                (_, true) => "",
            };
            writeln!(f, "\nRules{caveat}")?;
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
            let unless = if self.routes_known { "" } else { ", unless it has them already" };
            writeln!(f, "\nFor rules on forms and links to be enforced, add to the config{unless}:")?;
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
            0 if self.complete => writeln!(f, "No findings."),
            0 => writeln!(f, "Nothing was found in what was checked, but the scan is incomplete."),
            all => writeln!(f, "{}, {}.", counted(errors, "error"), counted(all - errors, "warning")),
        }
    }
}
