//! Elements without a page, written as start tags.

use std::fmt;

use selectors::attr::ParsedAttrSelectorOperation;
use selectors::parser::{Combinator, Component};

use super::Selector;

/// Displays as HTML.
#[derive(Debug, Clone, Default)]
pub struct StartTag {
    /// Empty if any name will do.
    pub name: String,
    pub attributes: Vec<(String, String)>,
}

impl StartTag {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    fn require(&mut self, name: &str, value: &str) {
        match self.attributes.iter_mut().find(|(known, _)| known == name) {
            Some((_, words)) => *words += &format!(" {value}"),
            None => self.attributes.push((name.to_owned(), value.to_owned())),
        }
    }
}

impl fmt::Display for StartTag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{}", self.name)?;
        for (name, value) in &self.attributes {
            write!(f, " {name}=\"{}\"", htmlize::escape_attribute(value))?;
        }
        f.write_str(">")
    }
}

impl Selector {
    /// The least that the first member asks of its subject, and then of each ancestor. Siblings and
    /// pseudo-classes are left out.
    pub(crate) fn minimal_lineage(&self) -> Vec<StartTag> {
        let (mut lineage, mut tag, mut is_sibling) = (Vec::new(), StartTag::default(), false);
        for component in self.list.slice().iter().take(1).flat_map(|member| member.iter_raw_match_order()) {
            match component {
                Component::Combinator(combinator) => {
                    lineage.extend(Some(std::mem::take(&mut tag)).filter(|_| !is_sibling));
                    is_sibling = matches!(combinator, Combinator::NextSibling | Combinator::LaterSibling);
                }
                Component::LocalName(name) => tag.name = name.lower_name.0.to_string(),
                Component::ID(id) => tag.require("id", &id.0),
                Component::Class(class) => tag.require("class", &class.0),
                Component::AttributeInNoNamespaceExists { local_name, .. } => tag.require(&local_name.0, ""),
                Component::AttributeInNoNamespace { local_name, value, .. } => {
                    tag.require(&local_name.0, &value.0)
                }
                Component::AttributeOther(test) => match &test.operation {
                    ParsedAttrSelectorOperation::Exists => tag.require(&test.local_name_lower.0, ""),
                    ParsedAttrSelectorOperation::WithValue { value, .. } => {
                        tag.require(&test.local_name_lower.0, &value.0)
                    }
                },
                _ => {}
            }
        }
        lineage.extend(Some(tag).filter(|_| !is_sibling));
        lineage
    }
}
