//! One thing that is wrong with a site.

use serde::{Serialize, Serializer};

use crate::diagnostic::{Diagnostic, Located, Severity};

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub severity: Severity,
    pub message: String,
    pub help: Option<String>,
    /// The page or file that it is about.
    pub url: String,
    pub line: Option<usize>,
    pub column: Option<usize>,
}

impl Finding {
    pub(super) fn new(kind: FindingKind, diagnostic: Diagnostic, url: &str) -> Self {
        let Diagnostic { severity, message, help, .. } = diagnostic;
        Self { kind, severity, message, help, url: url.to_owned(), line: None, column: None }
    }

    pub(super) fn located(kind: FindingKind, found: &Located<'_>, file: &str) -> Self {
        let Located { severity, line, column, .. } = *found;
        let (message, help) = (found.message.clone(), found.help.map(str::to_owned));
        Self { kind, severity, message, help, url: file.to_owned(), line, column }
    }
}

/// In the order they are listed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FindingKind {
    NoPages,
    MissingPolicy,
    InvalidFile,
    LeakedText,
    CacheBypass,
    BypassedRule,
    Unchecked,
    UncoveredForm,
    DeadEndpoint,
    BrokenFlow,
    ForbiddenStep,
    UnmatchedSelector,
    ContradictoryRule,
    NoOpRule,
    DoubtfulRule,
    DoubtfulFile,
}

impl FindingKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::NoPages => "no-pages",
            Self::MissingPolicy => "missing-policy",
            Self::InvalidFile => "invalid-file",
            Self::LeakedText => "leaked-text",
            Self::CacheBypass => "cache-bypass",
            Self::BypassedRule => "bypassed-rule",
            Self::Unchecked => "unchecked",
            Self::UncoveredForm => "uncovered-form",
            Self::DeadEndpoint => "dead-endpoint",
            Self::BrokenFlow => "broken-flow",
            Self::ForbiddenStep => "forbidden-step",
            Self::UnmatchedSelector => "unmatched-selector",
            Self::ContradictoryRule => "contradictory-rule",
            Self::NoOpRule => "no-op-rule",
            Self::DoubtfulRule => "doubtful-rule",
            Self::DoubtfulFile => "doubtful-file",
        }
    }
}

impl Serialize for FindingKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
