//! Matching where there is no page: a bare element, or a snippet of HTML.

use scraper::{ElementRef, Html};
use selectors::OpaqueElement;

use super::{Element, Matcher, Matches};
use crate::policy::{Decisions, Policy};

impl Matcher {
    /// The rules that match an element in a page that holds it alone. Names are given in lower case.
    pub fn matches_alone(&self, tag: &str, attributes: &[(&str, &str)]) -> Matches {
        self.for_bare_element().matches(Bare { page: &bare_page(tag, attributes), depth: 2 })
    }

    /// The same for that page's `html`, its `body` and the element.
    pub fn matches_bare(&self, tag: &str, attributes: &[(&str, &str)]) -> [Matches; 3] {
        let (page, mut matcher) = (bare_page(tag, attributes), self.for_bare_element());
        [0, 1, 2].map(|depth| matcher.matches(Bare { page: &page, depth }))
    }
}

impl Policy {
    /// The decisions of the innermost element of an HTML snippet. `None` if it holds no element.
    pub(crate) fn decide_snippet(&self, html: &str) -> Option<Decisions> {
        Some(self.decide(innermost(&parse_snippet(html)?)?))
    }

    /// The decisions of an element of a parsed document.
    pub fn decide(&self, element: ElementRef<'_>) -> Decisions {
        let inherit = |parent: Decisions, (_, matches): &(_, Matches)| parent.child(self, matches);
        lineage(self, element).iter().fold(Decisions::above_root(self), inherit)
    }
}

/// A page with just this HTML in it. `None` if it holds no element.
pub fn parse_snippet(html: &str) -> Option<Html> {
    let html = html.trim();
    let first_tag = html.strip_prefix('<')?.split(|c: char| !c.is_ascii_alphanumeric()).next()?;
    // Outside a table, the parser would drop a table's parts.
    let opening = match first_tag.to_ascii_lowercase().as_str() {
        "" => return None,
        "caption" | "tbody" | "td" | "tfoot" | "th" | "thead" | "tr" => "<table>",
        "html" | "body" => "",
        _ => "<body>",
    };
    let document = Html::parse_document(&format!("<!doctype html>{opening}{html}"));
    let is_empty = opening == "<body>" && Element::name(&innermost(&document)?) == "body";
    (!is_empty).then_some(document)
}

/// The element that a snippet stands for: the deepest and, of several, the last.
pub fn innermost(document: &Html) -> Option<ElementRef<'_>> {
    document.root_element().descendent_elements().max_by_key(|element| element.ancestors().count())
}

/// An element and its ancestors from the root down, each with the rules that match it.
pub fn lineage<'d>(policy: &Policy, element: ElementRef<'d>) -> Vec<(ElementRef<'d>, Matches)> {
    let mut matcher = policy.matcher().for_any_page();
    let upwards = std::iter::successors(Some(element), Element::parent);
    let mut lineage: Vec<_> = upwards.map(|element| (element, matcher.matches(element))).collect();
    lineage.reverse();
    lineage
}

fn bare_page<'a>(tag: &'a str, attributes: &'a [(&'a str, &'a str)]) -> [Tag<'a>; 3] {
    [("html", &[]), ("body", &[]), (tag, attributes)]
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
