//! What matching needs to know about an element, whatever holds the page.

use std::fmt;
use std::num::NonZeroUsize;
use std::ptr::NonNull;

use selectors::OpaqueElement;
use selectors::attr::{AttrSelectorOperation, CaseSensitivity, NamespaceConstraint};
use selectors::matching::{ElementSelectorFlags, MatchingContext};

use super::siblings;
use super::syntax::{CssDialect, CssLocalName, CssString, PseudoClass, PseudoElement};
use crate::dom::ElementRef;

/// An element of a document. Neighbours are elements too: text and comments are skipped.
pub trait Element: Copy {
    /// An address that no other element of the document shares.
    fn identity(&self) -> OpaqueElement;
    fn name(&self) -> &str;
    /// False inside SVG and MathML.
    fn is_html(&self) -> bool;
    fn attributes(&self) -> impl Iterator<Item = (&str, &str)>;
    fn parent(&self) -> Option<Self>;
    fn previous_sibling(&self) -> Option<Self>;
    fn next_sibling(&self) -> Option<Self>;
    fn first_child(&self) -> Option<Self>;
    /// Whether it holds neither elements nor text.
    fn is_empty(&self) -> bool;

    /// The name may be in any case.
    fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    /// Whether it has the attribute, with a value that passes `test`.
    fn has_value(&self, name: &str, test: impl Fn(&str) -> bool) -> bool {
        self.attribute(name).is_some_and(test)
    }
}

impl Element for ElementRef<'_> {
    /// Not the node's address, which changes as the tree grows.
    fn identity(&self) -> OpaqueElement {
        OpaqueElement::from_non_null_ptr(NonNull::without_provenance(
            NonZeroUsize::MIN.saturating_add(self.id.index()),
        ))
    }

    fn name(&self) -> &str {
        Self::name(*self)
    }

    fn is_html(&self) -> bool {
        Self::is_html(*self)
    }

    fn attributes(&self) -> impl Iterator<Item = (&str, &str)> {
        ElementRef::attributes(*self)
    }

    fn parent(&self) -> Option<Self> {
        Self::parent(*self)
    }

    fn previous_sibling(&self) -> Option<Self> {
        Self::previous_sibling(*self)
    }

    fn next_sibling(&self) -> Option<Self> {
        Self::next_sibling(*self)
    }

    fn first_child(&self) -> Option<Self> {
        Self::first_child(*self)
    }

    fn is_empty(&self) -> bool {
        Self::is_empty(*self)
    }

    fn attribute(&self, name: &str) -> Option<&str> {
        self.tree.spend(self.raw_attributes().len() / 4);
        self.attr(name)
    }
}

/// Presents an [`Element`] to the `selectors` crate.
#[derive(Clone)]
pub(super) struct Subject<E>(pub E);

impl<E: Element> selectors::Element for Subject<E> {
    type Impl = CssDialect;

    fn opaque(&self) -> OpaqueElement {
        self.0.identity()
    }

    fn parent_element(&self) -> Option<Self> {
        self.0.parent().map(Self)
    }

    fn prev_sibling_element(&self) -> Option<Self> {
        self.0.previous_sibling().map(Self)
    }

    fn next_sibling_element(&self) -> Option<Self> {
        self.0.next_sibling().map(Self)
    }

    fn first_element_child(&self) -> Option<Self> {
        self.0.first_child().map(Self)
    }

    fn is_html_element_in_html_document(&self) -> bool {
        self.0.is_html()
    }

    fn has_local_name(&self, name: &CssLocalName) -> bool {
        self.0.name().eq_ignore_ascii_case(&name.0)
    }

    /// Only `|name` gets here, and every element of an HTML page has a namespace.
    fn has_namespace(&self, _: &CssLocalName) -> bool {
        false
    }

    fn is_same_type(&self, other: &Self) -> bool {
        self.0.name() == other.0.name() && self.0.is_html() == other.0.is_html()
    }

    fn attr_matches(
        &self,
        namespace: &NamespaceConstraint<&CssLocalName>,
        name: &CssLocalName,
        operation: &AttrSelectorOperation<&CssString>,
    ) -> bool {
        if !matches!(namespace, NamespaceConstraint::Any) || self.0.is_html() {
            return self.0.has_value(&name.0, |value| operation.eval_str(value));
        }
        let mut attributes = self.0.attributes();
        attributes.any(|(known, value)| {
            without_prefix(known).eq_ignore_ascii_case(&name.0) && operation.eval_str(value)
        })
    }

    fn match_non_ts_pseudo_class(
        &self,
        class: &PseudoClass,
        context: &mut MatchingContext<CssDialect>,
    ) -> bool {
        match class {
            PseudoClass::AnyLink => self.is_link(),
            PseudoClass::From(selector) => siblings::matches_from(selector, self.0, context),
        }
    }

    fn is_link(&self) -> bool {
        matches!(self.0.name(), "a" | "area")
            && self.0.attributes().any(|(name, _)| without_prefix(name) == "href")
    }

    fn has_id(&self, id: &CssLocalName, case: CaseSensitivity) -> bool {
        self.0.attribute("id").is_some_and(|own| case.eq(own.as_bytes(), id.0.as_bytes()))
    }

    fn has_class(&self, class: &CssLocalName, case: CaseSensitivity) -> bool {
        let mut classes = self.0.attribute("class").unwrap_or_default().split_ascii_whitespace();
        classes.any(|own| case.eq(own.as_bytes(), class.0.as_bytes()))
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn is_root(&self) -> bool {
        self.0.parent().is_none()
    }

    // The rest concerns shadow trees, pseudo-elements and restyling.

    fn parent_node_is_shadow_root(&self) -> bool {
        false
    }

    fn containing_shadow_host(&self) -> Option<Self> {
        None
    }

    fn is_pseudo_element(&self) -> bool {
        false
    }

    fn match_pseudo_element(&self, _: &PseudoElement, _: &mut MatchingContext<CssDialect>) -> bool {
        false
    }

    fn apply_selector_flags(&self, _: ElementSelectorFlags) {}

    fn is_html_slot_element(&self) -> bool {
        false
    }

    fn has_custom_state(&self, _: &CssLocalName) -> bool {
        false
    }

    fn imported_part(&self, _: &CssLocalName) -> Option<CssLocalName> {
        None
    }

    fn is_part(&self, _: &CssLocalName) -> bool {
        false
    }

    fn add_element_unique_hashes(&self, _: &mut selectors::bloom::BloomFilter) -> bool {
        false
    }
}

impl<E: Element> fmt::Debug for Subject<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{}>", self.0.name())
    }
}

/// `href` for `xlink:href`.
pub(super) fn without_prefix(name: &str) -> &str {
    name.strip_prefix("xlink:").or_else(|| name.strip_prefix("xml:")).unwrap_or(name)
}
