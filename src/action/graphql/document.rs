//! A document's operations, with their fragments written out.

use apollo_parser::Parser;
use apollo_parser::cst::{Definition, Name, Selection, SelectionSet};
use foldhash::HashMap;

/// The most selections in one request, counting those of a fragment each time that it is spread.
const MAX_SELECTIONS: usize = 50_000;
const MAX_DEPTH: usize = 64;
const MAX_NAME_BYTES: usize = 256;

#[derive(Debug)]
pub struct Operation {
    pub kind: OperationKind,
    /// Each comes after its parent.
    pub fields: Vec<SelectedField>,
    selections: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OperationKind {
    /// Also a subscription, which only reads too.
    Query,
    Mutation,
}

#[derive(Debug)]
pub struct SelectedField {
    pub name: String,
    /// What the answer calls it: its alias, if it has one.
    pub key: String,
    pub parent: Option<usize>,
}

/// `None` if it is malformed or, with the request's `earlier` operations, too large.
pub fn parse(text: &str, earlier: &[Operation]) -> Option<Vec<Operation>> {
    let tree = Parser::new(text).recursion_limit(2 * MAX_DEPTH).token_limit(4 * MAX_SELECTIONS).parse();
    if tree.errors().next().is_some() {
        return None;
    }
    let (mut fragments, mut definitions) = (HashMap::default(), Vec::new());
    for definition in tree.document().definitions() {
        match definition {
            Definition::OperationDefinition(operation) => definitions.push(operation),
            Definition::FragmentDefinition(fragment) => {
                let name = text_of(fragment.fragment_name()?.name())?;
                // Servers might differ on which of two counts.
                fragments.insert(name, fragment.selection_set()?).is_none().then_some(())?;
            }
            _ => return None,
        }
    }
    let mut selections = earlier.last().map_or(0, |operation| operation.selections);
    let operations = definitions.into_iter().map(|definition| {
        let mutates = definition.operation_type().is_some_and(|kind| kind.mutation_token().is_some());
        let kind = if mutates { OperationKind::Mutation } else { OperationKind::Query };
        let mut operation = Operation { kind, fields: Vec::new(), selections };
        operation.select(&definition.selection_set()?, None, &fragments, 0)?;
        selections = operation.selections;
        Some(operation)
    });
    operations.collect()
}

impl Operation {
    /// A field, after those that it lies in.
    pub fn path_to(&self, index: usize) -> Vec<&SelectedField> {
        let mut path: Vec<_> = self.upwards(index).collect();
        path.reverse();
        path
    }

    /// A field, and then those that it lies in.
    pub fn upwards(&self, index: usize) -> impl Iterator<Item = &SelectedField> {
        std::iter::successors(self.fields.get(index), |field| self.fields.get(field.parent?))
    }

    fn select(
        &mut self,
        set: &SelectionSet,
        parent: Option<usize>,
        fragments: &HashMap<String, SelectionSet>,
        depth: usize,
    ) -> Option<()> {
        for selection in set.selections() {
            self.selections += 1;
            (self.selections <= MAX_SELECTIONS && depth < MAX_DEPTH).then_some(())?;
            let (inner, parent) = match selection {
                Selection::Field(field) => {
                    let name = text_of(field.name())?;
                    let key = text_of(field.alias().map_or(field.name(), |alias| alias.name()))?;
                    self.fields.push(SelectedField { name, key, parent });
                    (field.selection_set(), Some(self.fields.len() - 1))
                }
                Selection::InlineFragment(fragment) => (fragment.selection_set(), parent),
                Selection::FragmentSpread(spread) => {
                    (Some(fragments.get(&text_of(spread.fragment_name()?.name())?)?.clone()), parent)
                }
            };
            if let Some(inner) = inner {
                self.select(&inner, parent, fragments, depth + 1)?;
            }
        }
        Some(())
    }
}

fn text_of(name: Option<Name>) -> Option<String> {
    let token = name?.ident_token()?;
    (token.text().len() <= MAX_NAME_BYTES).then(|| token.text().to_owned())
}
