//! Matching where there is no page: a bare element, or a snippet of HTML.

use scraper::{ElementRef, Html};
use selectors::OpaqueElement;

use super::{Element, Matcher, Matches};
use crate::policy::{Decisions, Policy};

impl Matcher {
    /// The rules that match `html`, `body` and the element, in a page that holds that element alone.
    /// Names are given in lower case.
    pub fn matches_bare(&self, tag: &str, attributes: &[(&str, &str)]) -> [Matches; 3] {
        let page = [("html", &[][..]), ("body", &[]), (tag, attributes)];
        let mut matcher = self.for_bare_element();
        [0, 1, 2].map(|depth| matcher.matches(Bare { page: &page, depth }))
    }

    /// The rules that match the last of the innermost elements of `html`, and each of its ancestors, from
    /// the root down. `None` if `html` holds no element.
    fn matches_snippet(&self, html: &str) -> Option<Vec<Matches>> {
        let html = html.trim();
        let first_tag = html.strip_prefix('<')?.split(|c: char| !c.is_ascii_alphanumeric()).next()?;
        let first_tag = first_tag.to_ascii_lowercase();
        // Outside a table, the parser would drop a table's parts.
        let opening = match first_tag.as_str() {
            "" => return None,
            "caption" | "tbody" | "td" | "tfoot" | "th" | "thead" | "tr" => "<table>",
            "html" | "body" => "",
            _ => "<body>",
        };
        let document = Html::parse_document(&format!("<!doctype html>{opening}{html}"));
        let elements = document.root_element().descendent_elements();
        let innermost = elements.max_by_key(|element| element.ancestors().count())?;
        if Element::name(&innermost) == "body" && opening == "<body>" {
            return None;
        }
        let mut matcher = self.for_any_page();
        let lineage = std::iter::successors(Some(innermost), Element::parent);
        let mut matches: Vec<_> = lineage.map(|element| matcher.matches(element)).collect();
        matches.reverse();
        Some(matches)
    }
}

impl Policy {
    /// The decisions of the innermost element of an HTML snippet. `None` if it holds no element.
    pub fn decide_snippet(&self, html: &str) -> Option<Decisions> {
        let lineage = self.matcher().matches_snippet(html)?;
        Some(lineage.iter().fold(Decisions::above_root(self), |parent, matches| parent.child(self, matches)))
    }
}

type Tag<'a> = (&'a str, &'a [(&'a str, &'a str)]);

#[derive(Clone, Copy)]
struct Bare<'a> {
    page: &'a [Tag<'a>; 3],
    depth: usize,
}

impl Element for Bare<'_> {
    fn identity(&self) -> OpaqueElement {
        OpaqueElement::new(&self.page[self.depth])
    }

    fn name(&self) -> &str {
        self.page[self.depth].0
    }

    fn is_html(&self) -> bool {
        true
    }

    fn attributes(&self) -> impl Iterator<Item = (&str, &str)> {
        self.page[self.depth].1.iter().copied()
    }

    fn parent(&self) -> Option<Self> {
        Some(Self { depth: self.depth.checked_sub(1)?, ..*self })
    }

    fn previous_sibling(&self) -> Option<Self> {
        None
    }

    fn next_sibling(&self) -> Option<Self> {
        None
    }

    fn first_child(&self) -> Option<Self> {
        (self.depth + 1 < self.page.len()).then_some(Self { depth: self.depth + 1, ..*self })
    }

    fn is_empty(&self) -> bool {
        self.first_child().is_none()
    }
}

impl Element for ElementRef<'_> {
    fn identity(&self) -> OpaqueElement {
        selectors::Element::opaque(self)
    }

    fn name(&self) -> &str {
        self.value().name()
    }

    fn is_html(&self) -> bool {
        selectors::Element::is_html_element_in_html_document(self)
    }

    fn attributes(&self) -> impl Iterator<Item = (&str, &str)> {
        self.value().attrs()
    }

    fn parent(&self) -> Option<Self> {
        selectors::Element::parent_element(self)
    }

    fn previous_sibling(&self) -> Option<Self> {
        selectors::Element::prev_sibling_element(self)
    }

    fn next_sibling(&self) -> Option<Self> {
        selectors::Element::next_sibling_element(self)
    }

    fn first_child(&self) -> Option<Self> {
        selectors::Element::first_element_child(self)
    }

    fn is_empty(&self) -> bool {
        selectors::Element::is_empty(self)
    }
}
