//! The result of a scan, to which each check adds.

use serde::Serialize;

use super::finding::{Finding, FindingKind};
use crate::audit::check::RuleSummary;
use crate::audit::words::counted;
use crate::diagnostic::{Diagnostic, Report, Severity, Source};
use crate::policy::RuleId;

/// Displays as text.
#[derive(Debug, Default, Serialize)]
pub struct Scan {
    pub(super) site: String,
    pub(super) pages: usize,
    /// Whether every page that was found was read, and every check ran.
    pub(super) complete: bool,
    /// Whether agents were seen to get doorward's answers; `None` if that could not be told.
    pub(super) enforcing: Option<bool>,
    /// Whether a config was given. Routes cannot be seen from outside.
    pub(super) routes_known: bool,
    pub(super) files: Vec<FileSummary>,
    pub findings: Vec<Finding>,
    pub(super) rules: Vec<RuleReport>,
    /// What was not checked, and what is worth knowing but no fault.
    pub(super) notes: Vec<String>,
}

impl Scan {
    /// Notes what was left out by a limit or by design.
    pub(super) fn skipped(&mut self, note: String) {
        self.complete = false;
        self.notes.push(note);
    }

    /// A check that should have run could not, so a fault may hide behind it.
    pub(super) fn failed(&mut self, message: String) {
        self.complete = false;
        let help =
            "scan again later or with a longer --delay; if agents are limited, scan the origin with --config";
        self.findings.push(Finding::new(
            FindingKind::Unchecked,
            Diagnostic::warning(message).help(help),
            &self.site,
        ));
    }

    /// Text that `rule` withholds can be read all the same, so the rule is not called enforced.
    pub(super) fn leaks(&mut self, rule: Option<RuleId>) {
        if let Some(report) = rule.and_then(|rule| self.rules.get_mut(rule.index())) {
            report.rule.coverage = "leaking";
        }
    }

    /// Files diagnostics of a file as findings, or as notes where they are no more.
    pub(super) fn add(&mut self, kind: FindingKind, file: &Source, diagnostics: Vec<Diagnostic>) {
        if diagnostics.is_empty() {
            return;
        }
        self.complete &= kind != FindingKind::Unchecked;
        let report = Report::new(file, diagnostics);
        let located = report.located();
        for found in located.iter().take(MAX_FINDINGS_PER_FILE) {
            match found.severity {
                Severity::Note => self.notes.push(format!("{}: {}", file.name, found.message)),
                _ => self.findings.push(Finding::located(kind, found, &file.name)),
            }
        }
        if let Some(rest @ 1..) = located.len().checked_sub(MAX_FINDINGS_PER_FILE) {
            self.notes.push(format!(
                "{} has {}; `doorward check` lists them",
                file.name,
                counted(rest, "more fault")
            ));
        }
    }
}

#[derive(Debug, Serialize)]
pub struct FileSummary {
    pub format: Option<&'static str>,
    pub url: String,
    pub found_by: &'static str,
    pub valid: bool,
}

#[derive(Debug, Serialize)]
pub struct RuleReport {
    #[serde(flatten)]
    pub rule: RuleSummary,
    pub matches: usize,
    pub pages: usize,
    /// TOML that would make an inferred rule hold from the first request.
    pub routes: Vec<String>,
}

const MAX_FINDINGS_PER_FILE: usize = 200;
