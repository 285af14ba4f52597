//! A route's `graphql`: `mutation checkout`, or `query post.body`.

use std::collections::BTreeMap;
use std::fmt;

use super::document::Operation;
use super::{Graphql, OperationKind};

#[derive(Debug, Clone)]
pub struct FieldPattern {
    pub kind: OperationKind,
    /// `*` stands for any one.
    names: Vec<String>,
}

/// Parts of an answer, by the keys that lead to them. Lists on the way are looked through.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ResponseKeys {
    pub is_chosen: bool,
    pub below: BTreeMap<String, ResponseKeys>,
}

impl FieldPattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let is_name = |name: &str| {
            name == "*"
                || name.starts_with(|first: char| !first.is_ascii_digit())
                    && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        let (kind, path) = match text.split_whitespace().collect::<Vec<_>>()[..] {
            ["query", path] => (OperationKind::Query, path),
            ["mutation", path] => (OperationKind::Mutation, path),
            _ => (OperationKind::Query, ""),
        };
        match path.split('.').all(is_name) {
            true => Ok(Self { kind, names: path.split('.').map(str::to_owned).collect() }),
            false => Err(format!(
                "`{text}` names no GraphQL field; write \"mutation checkout\", \"mutation *\" or \"query post.body\""
            )),
        }
    }

    /// Whether the request is known to select such a field.
    pub fn is_in(&self, request: &Graphql) -> bool {
        request.operations.iter().any(|operation| self.found_in(operation).next().is_some())
    }

    /// Whether it is the whole of a mutation of this name.
    pub fn is_mutation(&self, name: &str) -> bool {
        self.kind == OperationKind::Mutation && matches!(&self.names[..], [own] if own == "*" || own == name)
    }

    pub fn is_exact(&self) -> bool {
        self.names.iter().all(|name| name != "*")
    }

    /// Adds where the answer to `request` has such fields.
    pub fn locate(&self, request: &Graphql, answer: &mut ResponseKeys) {
        for operation in &request.operations {
            for index in self.found_in(operation) {
                let keys =
                    ["data"].into_iter().chain(operation.path_to(index).into_iter().map(|field| &*field.key));
                keys.fold(&mut *answer, |part, key| part.below.entry(key.to_owned()).or_default())
                    .is_chosen = true;
            }
        }
    }

    /// A mutation is named from the root. What a query reads can be reached from anywhere, even a mutation.
    fn found_in(&self, operation: &Operation) -> impl Iterator<Item = usize> {
        (0..operation.fields.len()).filter(move |&index| {
            let mut fields = operation.upwards(index);
            let is_named = |name: &String| {
                fields
                    .next()
                    .is_some_and(|field| *name == field.name || name == "*" && field.name != "__typename")
            };
            self.names.iter().rev().all(is_named)
                && (self.kind == OperationKind::Query
                    || operation.kind == self.kind && fields.next().is_none())
        })
    }
}

impl fmt::Display for FieldPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.kind == OperationKind::Query { "query" } else { "mutation" };
        write!(f, "{kind} {}", self.names.join("."))
    }
}
