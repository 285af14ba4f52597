//! What can be told about a selector without a page.

use selectors::attr::{AttrSelectorOperator, ParsedAttrSelectorOperation};
use selectors::parser::{Combinator, Component, Selector};

use super::syntax::CssDialect;

/// One member of a selector list.
#[derive(Debug, Clone, Default)]
pub(super) struct Structure {
    /// From the subject leftwards; never empty.
    pub compounds: Vec<Compound>,
    /// It depends on parents, siblings or children, not only on which ancestors there are.
    pub structural: bool,
    /// It depends on markup that comes after the element's start tag.
    pub looks_ahead: bool,
    /// Every attribute it mentions.
    pub attributes: Vec<String>,
    /// Every comparison of an attribute with a value, at any depth.
    pub tests: Vec<AttributeTest>,
}

/// One `[attribute=value]`, with any operator.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AttributeTest {
    /// In lower case.
    pub name: String,
    pub value: String,
    /// Whether the value is compared with the attribute's start.
    pub from_start: bool,
}

/// What an element must have to match one compound. Names are in lower case.
#[derive(Debug, Clone, Default)]
pub(super) struct Compound {
    /// One of these names, or any name if there are none.
    pub tags: Vec<String>,
    /// Attributes, each with a piece of its value, which may be empty.
    pub attributes: Vec<(String, String)>,
}

impl Structure {
    pub fn of(selector: &Selector<CssDialect>) -> Self {
        let mut shape = Self::default();
        let mut compound = Compound::default();
        for component in selector.iter_raw_match_order() {
            if let Component::Combinator(combinator) = component {
                shape.structural |= *combinator != Combinator::Descendant;
                shape.compounds.push(std::mem::take(&mut compound));
            } else {
                shape.read(component, &mut compound);
            }
        }
        shape.compounds.push(compound);
        shape
    }

    pub fn subject(&self) -> &Compound {
        &self.compounds[0]
    }

    /// Whether they ask for different names or different ids, so that no element matches both.
    pub fn excludes(&self, other: &Self) -> bool {
        let (own, theirs) = (self.subject(), other.subject());
        !own.tags.is_empty() && !own.tags.iter().any(|tag| theirs.can_match(tag))
            || self.id().zip(other.id()).is_some_and(|(own, theirs)| own != theirs)
    }

    /// The subject's `#id`. An attribute test may ask for only a part of one.
    fn id(&self) -> Option<&str> {
        let (_, id) = self.subject().attributes.iter().find(|(name, id)| name == "id" && !id.is_empty())?;
        self.tests.iter().all(|test| test.name != "id").then_some(id)
    }

    pub fn needs_page(&self, tag: &str, known: &[&str]) -> bool {
        let subject = self.subject();
        if !subject.can_match(tag) && !subject.can_contain(tag) {
            return false;
        }
        let alone = self.compounds.len() == 1 && !self.structural;
        let only_known = self.attributes.iter().all(|name| known.contains(&name.as_str()));
        let on_every_page = |name: &String| self.attributes.is_empty() && (name == "html" || name == "body");
        let no_other_element = subject.tags.iter().all(|name| name == tag || on_every_page(name));
        !(alone && only_known && no_other_element)
    }

    fn read(&mut self, component: &Component<CssDialect>, compound: &mut Compound) {
        let mut require = |name: &str, value: &str| {
            self.attributes.push(name.to_ascii_lowercase());
            compound.attributes.push((name.to_ascii_lowercase(), value.to_ascii_lowercase()));
        };
        match component {
            Component::ID(id) => require("id", &id.0),
            Component::Class(class) => require("class", &class.0),
            Component::AttributeInNoNamespaceExists { local_name, .. } => require(&local_name.0, ""),
            Component::AttributeInNoNamespace { local_name, operator, value, .. } => {
                require(&local_name.0, &value.0);
                self.compare(&local_name.0, *operator, &value.0);
            }
            Component::AttributeOther(test) => match &test.operation {
                ParsedAttrSelectorOperation::Exists => require(&test.local_name.0, ""),
                ParsedAttrSelectorOperation::WithValue { operator, value, .. } => {
                    require(&test.local_name.0, &value.0);
                    self.compare(&test.local_name.0, *operator, &value.0);
                }
            },
            Component::NonTSPseudoClass(_) => {
                require("href", "");
                compound.restrict_to(vec!["a".to_owned(), "area".to_owned()]);
            }
            Component::LocalName(name) => compound.restrict_to(vec![name.lower_name.0.to_string()]),
            Component::Root | Component::Scope => compound.restrict_to(vec!["html".to_owned()]),
            Component::Is(list) | Component::Where(list) => {
                let members = self.nest(list.slice());
                if members.iter().all(|member| !member.subject().tags.is_empty()) {
                    compound.restrict_to(members.iter().flat_map(|m| m.subject().tags.clone()).collect());
                }
            }
            Component::Negation(list) => {
                // `:not(a)` singles out every other element, ancestors included.
                let members = self.nest(list.slice());
                self.structural |=
                    compound.tags.is_empty() && members.iter().any(|m| m.attributes.is_empty());
            }
            Component::Nth(nth) => {
                self.structural = true;
                self.looks_ahead |= nth.ty.is_from_end() || nth.ty.is_only();
            }
            Component::NthOf(nth) => {
                self.nest(nth.selectors());
                self.structural = true;
                self.looks_ahead |= nth.nth_data().ty.is_from_end();
            }
            Component::Has(list) => {
                self.nest(&Vec::from_iter(list.iter().map(|relative| relative.selector.clone())));
                (self.structural, self.looks_ahead) = (true, true);
            }
            Component::Empty => (self.structural, self.looks_ahead) = (true, true),
            _ => {}
        }
    }

    fn compare(&mut self, name: &str, operator: AttrSelectorOperator, value: &str) {
        let from_start = !matches!(operator, AttrSelectorOperator::Substring | AttrSelectorOperator::Suffix);
        self.tests.push(AttributeTest {
            name: name.to_ascii_lowercase(),
            value: value.to_owned(),
            from_start,
        });
    }

    fn nest(&mut self, list: &[Selector<CssDialect>]) -> Vec<Self> {
        let members: Vec<_> = list.iter().map(Self::of).collect();
        for member in &members {
            self.structural |= member.structural || member.compounds.len() > 1;
            self.looks_ahead |= member.looks_ahead;
            self.attributes.extend_from_slice(&member.attributes);
            self.tests.extend_from_slice(&member.tests);
        }
        members
    }
}

impl Compound {
    pub fn can_match(&self, tag: &str) -> bool {
        self.tags.is_empty() || self.tags.iter().any(|name| name == tag)
    }

    pub fn can_contain(&self, tag: &str) -> bool {
        let holds = |name: &String| !CHILDLESS.split(' ').any(|known| known == name) && name != tag;
        self.tags.is_empty() || self.tags.iter().any(holds)
    }

    /// The requirement that the fewest elements are likely to meet.
    pub fn rarest_attribute(&self) -> Option<&(String, String)> {
        self.attributes.iter().max_by_key(|(name, value)| (name == "id", name != "type", value.len()))
    }

    /// Any one of several restrictions is a sound bound, so the first is kept.
    fn restrict_to(&mut self, tags: Vec<String>) {
        if self.tags.is_empty() {
            self.tags = tags;
        }
    }
}

const CHILDLESS: &str =
    "area base br col embed hr iframe img input link meta script source style textarea title track wbr";
