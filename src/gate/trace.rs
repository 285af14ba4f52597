//! The steps behind a verdict, for `doorward explain`.

use crate::policy::{Decision, Verb};

/// One decision that a request needed.
#[derive(Debug, Clone, PartialEq)]
pub struct VerdictStep {
    pub verb: Verb,
    pub decision: Decision,
    pub basis: Basis,
    /// It applies only if the response is not an asset.
    pub deferred: bool,
}

/// How the request was tied to an element.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Basis {
    /// Every GET reads a whole page.
    Page,
    Route {
        route: String,
        preset: Option<&'static str>,
        /// `None` for a twin.
        element: Option<String>,
    },
    /// The guard named the element in the live page.
    Guard,
    LearnedLink,
    LearnedMedia,
    LearnedForm {
        /// The field that was filled in; `None` for the submission itself.
        field: Option<String>,
    },
    /// Nothing is known but the request, which stands for this HTML.
    Bare(String),
}

impl Basis {
    pub(super) fn bare(tag: &str, attributes: &[(&str, &str)]) -> Self {
        let attribute =
            |(name, value): &(&str, &str)| format!(" {name}=\"{}\"", htmlize::escape_attribute(*value));
        Self::Bare(format!("<{tag}{}>", attributes.iter().map(attribute).collect::<String>()))
    }
}
