//! A fetched page: its document, and where its references lead.

use url::Url;

use super::fetched::Fetched;
use crate::page::{Document, DocumentElement};

pub struct ParsedPage {
    pub url: Url,
    base: Url,
    pub document: Document,
}

impl ParsedPage {
    pub fn parse(fetched: &Fetched) -> Self {
        Self::new(&fetched.text(), fetched.url.clone())
    }

    pub fn new(html: &str, url: Url) -> Self {
        let mut page = Self { base: url.clone(), url, document: Document::parse(html) };
        let base = page.named(&["base"]).find_map(|base| page.resolve(base.attr("href")?));
        page.base = base.unwrap_or(page.base);
        page
    }

    /// The elements with one of these names, in document order.
    pub fn named<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = DocumentElement<'a>> {
        self.document.elements().filter(|element| names.contains(&element.name()))
    }

    /// Without its fragment.
    pub fn resolve(&self, reference: &str) -> Option<Url> {
        let mut url = self.base.join(reference).ok()?;
        url.set_fragment(None);
        Some(url)
    }

    /// Whether it has scripts and next to nothing else, as an application that is built in the browser sends.
    pub fn is_shell(&self) -> bool {
        let is_unseen = |element: &DocumentElement<'_>| {
            let parent = element.ancestors().next();
            element.is_code()
                || parent.into_iter().chain([*element]).any(|e| matches!(e.name(), "noscript" | "head"))
        };
        let shown = self.document.elements().filter(|element| !is_unseen(element));
        let letters: usize = shown.flat_map(DocumentElement::own_text).map(|text| text.trim().len()).sum();
        let has = |names| self.named(names).next().is_some();
        letters < MAX_SHELL_TEXT && has(&["script"]) && !has(&["form", "a"])
    }

    /// What it offers in other formats.
    pub fn feeds(&self) -> impl Iterator<Item = Url> {
        self.linked("alternate").filter(|(_, link)| link.attr("hreflang").is_none()).map(|(url, _)| url)
    }

    /// The targets of `<link>` elements with this relation.
    pub fn linked<'a>(&'a self, relation: &'a str) -> impl Iterator<Item = (Url, DocumentElement<'a>)> {
        let has_relation = move |link: &DocumentElement<'_>| {
            let mut relations = link.attr("rel").unwrap_or_default().split_ascii_whitespace();
            relations.any(|own| own.eq_ignore_ascii_case(relation))
        };
        let links = self.named(&["link"]).filter(has_relation);
        links.filter_map(|link| Some((self.resolve(link.attr("href")?)?, link)))
    }
}

/// Room for "Loading…" and its kin.
const MAX_SHELL_TEXT: usize = 100;
