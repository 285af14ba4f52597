//! What kind of element a route's snippet of HTML stands for.

use crate::page::Document;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SnippetKind {
    Link {
        download: bool,
    },
    /// A form, or something in one.
    Form,
    Button,
    Input,
    FileInput,
    Media,
    /// Anything else: a GET reads it, and a write clicks it.
    Content,
}

impl SnippetKind {
    /// Of the innermost element, which is the one activated, or of its nearest ancestor that does something.
    pub fn of(snippet: &Document) -> Self {
        let innermost = snippet.innermost().into_iter();
        let lineage: Vec<_> =
            innermost.flat_map(|inner| [inner].into_iter().chain(inner.ancestors())).collect();
        let in_form = lineage.iter().any(|element| element.name() == "form");
        let kind = lineage.iter().find_map(|element| {
            Some(match (element.name(), element.control_type().as_str()) {
                ("a" | "area", _) => Self::Link { download: element.attr("download").is_some() },
                ("video" | "audio", _) => Self::Media,
                _ if in_form => Self::Form,
                ("button", _) | ("input", "submit" | "button" | "image") => Self::Button,
                ("input", "file") => Self::FileInput,
                ("input" | "select" | "textarea", _) => Self::Input,
                _ => return None,
            })
        });
        kind.unwrap_or(Self::Content)
    }
}
