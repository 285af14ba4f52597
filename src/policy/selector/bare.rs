//! Matching where there is no page: an element known only by its name and a few attributes.

use selectors::OpaqueElement;

use super::{Element, Matcher, Matches};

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

fn bare_page<'a>(tag: &'a str, attributes: &'a [(&'a str, &'a str)]) -> [BareTag<'a>; 3] {
    [("html", &[]), ("body", &[]), (tag, attributes)]
}

type BareTag<'a> = (&'a str, &'a [(&'a str, &'a str)]);

#[derive(Clone, Copy)]
struct Bare<'a> {
    page: &'a [BareTag<'a>; 3],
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

    /// An attribute that is given several times has each of those values.
    fn has_value(&self, name: &str, test: impl Fn(&str) -> bool) -> bool {
        self.attributes().any(|(known, value)| known.eq_ignore_ascii_case(name) && test(value))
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
