//! Problems in a file, located in its text.
//!
//! A [`Source`] is parsed into a tree of [`Node`]s that remember where they stand, the tree is held against a
//! [`Shape`], and the resulting [`Diagnostic`]s are shown as a [`Report`].

mod json;
mod report;
pub mod scalar;
mod secret;
mod shape;
mod source;
mod suggest;
mod tree;
mod yaml;

use std::ops::Range;

pub use report::{Located, Report};
pub use shape::{Field, OtherKeys, Shape};
pub use source::{MAX_FILE_BYTES, ReadError, Source};
pub use suggest::{closest, quote};
pub use tree::{Member, Node, Value};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    /// Byte offsets into the source.
    pub span: Option<Range<usize>>,
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn error(message: impl Into<String>) -> Self {
        Self::new(Severity::Error, message)
    }

    pub fn warning(message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, message)
    }

    pub fn note(message: impl Into<String>) -> Self {
        Self::new(Severity::Note, message)
    }

    /// An error for a word that is not among `known`, with the nearest of them as a suggestion.
    pub fn unknown<'a>(what: &str, word: &str, known: impl IntoIterator<Item = &'a str> + Clone) -> Self {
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

    pub fn at(self, span: Range<usize>) -> Self {
        Self { span: Some(span), ..self }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// The same, but no worse than `severity`.
    pub fn at_most(self, severity: Severity) -> Self {
        Self { severity: self.severity.min(severity), ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Note,
    Warning,
    Error,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

/// Parsers may point at a single byte of a longer character, or past the end.
fn whole_characters(text: &str, bytes: Range<usize>) -> Range<usize> {
    text.floor_char_boundary(bytes.start)..text.ceil_char_boundary(bytes.end.max(bytes.start))
}
