//! A route's `element`: a little HTML that stands in for the page.

use scraper::ElementRef;

use crate::action::field::key_of;
use crate::policy::{Decisions, Element, Policy, innermost, parse_snippet};

#[derive(Debug, Clone)]
pub struct Snippet {
    pub html: String,
    /// Of the innermost element, which is the one activated; of several, the last.
    pub kind: SnippetKind,
}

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

impl Snippet {
    pub(super) fn parse(html: &str) -> Result<Self, String> {
        let document = parse_snippet(html)
            .ok_or_else(|| format!("`{html}` holds no element; write HTML such as '<button id=\"buy\">'"))?;
        let innermost = innermost(&document);
        let lineage = || std::iter::successors(innermost, Element::parent);
        let kind = lineage().find_map(|element| {
            let in_form = lineage().any(|ancestor| Element::name(&ancestor) == "form");
            Some(match (Element::name(&element), input_type(element).as_str()) {
                ("a" | "area", _) => SnippetKind::Link { download: element.attr("download").is_some() },
                ("video" | "audio", _) => SnippetKind::Media,
                _ if in_form => SnippetKind::Form,
                ("button", _) | ("input", "submit" | "button" | "image") => SnippetKind::Button,
                ("input", "file") => SnippetKind::FileInput,
                ("input" | "select" | "textarea", _) => SnippetKind::Input,
                _ => return None,
            })
        });
        Ok(Self { html: html.to_owned(), kind: kind.unwrap_or(SnippetKind::Content) })
    }

    /// The named controls that take a value or a file: each one's key, its `value` and its decisions.
    pub fn controls(&self, policy: &Policy) -> Vec<(Vec<u8>, String, Decisions)> {
        let Some(document) = parse_snippet(&self.html) else { return Vec::new() };
        let editable = |element: &ElementRef<'_>| match Element::name(element) {
            "input" => !["hidden", "submit", "button", "image"].contains(&input_type(*element).as_str()),
            name => name == "select" || name == "textarea",
        };
        let control = |element: ElementRef<'_>| {
            let value = element.attr("value").unwrap_or_default().to_owned();
            Some((key_of(element.attr("name")?.as_bytes()), value, policy.decide(element)))
        };
        document.root_element().descendent_elements().filter(editable).filter_map(control).collect()
    }
}

fn input_type(element: ElementRef<'_>) -> String {
    element.attr("type").unwrap_or_default().to_ascii_lowercase()
}
