//! What `check` prints.

use std::fmt;

use serde_json::{Value, json};

use super::checked::CheckedFile;
use crate::audit::words::{counted, printable};
use crate::diagnostic::Severity;
use crate::discovery::DiscoveryFile;

/// Displays as text; `{:#}` adds colour.
#[derive(Default)]
pub struct CheckOutcome {
    pub files: Vec<CheckedFile>,
    /// Why an argument led to no file.
    pub failures: Vec<anyhow::Error>,
}

impl CheckOutcome {
    pub fn worst(&self) -> Option<Severity> {
        self.files.iter().flat_map(|file| &file.report.diagnostics).map(|found| found.severity).max()
    }

    pub fn to_json(&self) -> Value {
        let file = |file: &CheckedFile| {
            json!({
                "file": file.report.file.name,
                "format": file.format.map(DiscoveryFile::file_name),
                "valid": !file.report.has_errors(),
                "diagnostics": file.report.located(),
                "rules": file.rules,
                "routes": file.routes,
                "apis": file.apis,
            })
        };
        json!({
            "valid": self.failures.is_empty() && self.worst() < Some(Severity::Error),
            "files": self.files.iter().map(file).collect::<Vec<_>>(),
            "failures": self.failures.iter().map(|error| format!("{error:#}")).collect::<Vec<_>>(),
        })
    }
}

impl fmt::Display for CheckOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for file in &self.files {
            file.report.fmt(f)?;
            let verdict = if file.report.has_errors() { "invalid" } else { "valid" };
            let is_config = file.format.is_none() && !file.report.file.text.is_empty();
            let kind =
                file.format.map_or(if is_config { "config" } else { "file" }, DiscoveryFile::file_name);
            write!(f, "{}: {verdict} {kind}", printable(&file.report.file.name))?;
            for severity in [Severity::Error, Severity::Warning] {
                let count = file.report.diagnostics.iter().filter(|found| found.severity == severity).count();
                if count > 0 {
                    write!(f, ", {}", counted(count, severity.name()))?;
                }
            }
            writeln!(f)?;
            file.rules.iter().try_for_each(|rule| writeln!(f, "  {rule}"))?;
            file.routes.iter().try_for_each(|route| writeln!(f, "  route     {}", printable(route)))?;
            for api in &file.apis {
                let count = counted(api.operations.len(), "operation");
                writeln!(f, "  api       {} opens {count}", printable(&api.endpoint))?;
                let operations = api.operations.iter().map(ToString::to_string);
                let mut lines =
                    operations.chain(api.unread.iter().map(|why| format!("and whatever is in {why}")));
                lines.try_for_each(|line| writeln!(f, "              {}", printable(&line)))?;
            }
        }
        Ok(())
    }
}
