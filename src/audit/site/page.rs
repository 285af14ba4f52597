//! A fetched page: its document, and where its references lead.

use url::Url;

use super::fetched::Fetched;
use crate::page::{Document, DocumentElement};

pub struct Page {
    pub url: Url,
    base: Url,
    pub document: Document,
}

impl Page {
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
