//! Problems in a file, located in its text.
//!
//! A [`Source`] is parsed into a tree of `SpannedNode`s that remember where they stand, the tree is held against a
//! `Schema`, and the resulting [`Diagnostic`]s are shown as a [`Report`].

mod json;
mod report;
pub(crate) mod scalar;
mod secret;
mod shape;
mod source;
mod suggest;
mod toml;
mod tree;
mod yaml;

use std::ops::Range;

pub(crate) use json::parse_json;
pub(crate) use report::Located;
pub use report::Report;
pub(crate) use shape::{OtherKeys, Property, Schema};
pub(crate) use source::MAX_FILE_BYTES;
pub use source::{ReadError, Source};
pub(crate) use suggest::{closest, quote};
pub(crate) use tree::{ObjectMember, SpannedNode, Value};

/// One thing that is wrong with a file, or worth knowing about it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnostic {
    pub(crate) severity: Severity,
    pub(crate) message: String,
    /// Byte offsets into the source.
    pub span: Option<Range<usize>>,
    pub(crate) help: Option<String>,
}

impl Diagnostic {
    pub(crate) fn error(message: impl Into<String>) -> Self {
        Self::new(Severity::Error, message)
    }

    pub(crate) fn warning(message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, message)
    }

    pub(crate) fn note(message: impl Into<String>) -> Self {
        Self::new(Severity::Note, message)
    }

    /// An error for a word that is not among `known`, with the nearest of them as a suggestion.
    pub(crate) fn unknown<'a>(
        what: &str,
        word: &str,
        known: impl IntoIterator<Item = &'a str> + Clone,
    ) -> Self {
        let help = match closest(word, known.clone()) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => {
                format!("expected one of {}", known.into_iter().map(quote).collect::<Vec<_>>().join(", "))
            }
        };
        Self::error(format!("unknown {what} {}", quote(word))).help(help)
    }

    fn new(severity: Severity, message: impl Into<String>) -> Self {
        Self { severity, message: message.into(), span: None, help: None }
    }

    pub(crate) fn at(self, span: Range<usize>) -> Self {
        Self { span: Some(span), ..self }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// The same, but no worse than `severity`.
    pub(crate) fn at_most(self, severity: Severity) -> Self {
        Self { severity: self.severity.min(severity), ..self }
    }

    /// Whether it makes the file invalid.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Severity {
    Note,
    Warning,
    Error,
}

impl Severity {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

/// The offset of a line, counted from 1.
fn line_start(text: &str, line: usize) -> usize {
    text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum()
}

/// Parsers may point at a single byte of a longer character, or past the end.
fn whole_characters(text: &str, bytes: Range<usize>) -> Range<usize> {
    text.floor_char_boundary(bytes.start)..text.ceil_char_boundary(bytes.end.max(bytes.start))
}
