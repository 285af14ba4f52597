//! What a GraphQL request asks for, however it is sent: by GET or POST, alone, in a batch or with files.

mod document;
mod pattern;
#[cfg(test)]
mod tests;

use ring::digest::{SHA256, digest};

use super::body::MAX_FIELDS;
use super::{Body, Field};
use document::Operation;
pub use document::OperationKind;
pub use pattern::{FieldPattern, ResponseKeys};

/// The operations of one request. If a document has several, all of them count.
#[derive(Debug, Default)]
pub struct Graphql {
    operations: Vec<Operation>,
    /// It may do anything: it names a stored document, or has none that can be read.
    pub is_opaque: bool,
    /// It names a document by a hash, and its client will send the document if told that the hash is unknown.
    pub has_bare_hash: bool,
    /// It has fields that are no part of the protocol.
    has_other_fields: bool,
}

impl Graphql {
    /// From the fields of a request's query and body.
    pub fn of<'f>(fields: impl Iterator<Item = &'f Field> + Clone) -> Self {
        // An upload has its JSON in one part of a multipart body.
        let parts = fields.clone().filter(|field| matches!(&*field.key, b"operations" | b"extensions"));
        let nested = parts.flat_map(|part| Body::Whole(&part.value).fields(&Default::default())).flatten();
        let nested: Vec<_> = nested.take(MAX_FIELDS + 1).collect();
        let mut request = Self { is_opaque: nested.len() > MAX_FIELDS, ..Self::default() };
        let (mut documents, mut hashes) = (Vec::new(), Vec::new());
        for field in fields.map(|field| -> &Field { field }).chain(&nested) {
            let name = field.key.split(|&byte| byte == b'[').next().unwrap_or_default();
            match name {
                b"query" if matches!(&*field.value, b"") => {}
                b"query" => documents.push(&field.value),
                b"extensions" | b"persistedquery" if field.key.ends_with(b"[sha256hash]") => {
                    hashes.push(&field.value)
                }
                b"extensions" | b"persistedquery" | b"operationname" | b"variables" => {}
                b"id" | b"documentid" | b"doc_id" | b"operationid" | b"queryid" => request.is_opaque = true,
                _ => request.has_other_fields = true,
            }
        }
        for document in &documents {
            match str::from_utf8(document).ok().and_then(|text| document::parse(text, &request.operations)) {
                Some(operations) => request.operations.extend(operations),
                None => {
                    request.is_opaque = true;
                    break;
                }
            }
        }
        if !hashes.is_empty() {
            let hex = |text: &&Vec<u8>| {
                digest(&SHA256, text).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
            };
            let sent: foldhash::HashSet<String> = documents.iter().map(hex).collect();
            request.has_bare_hash = hashes.iter().any(|hash| !sent.contains(&*String::from_utf8_lossy(hash)));
        }
        request.is_opaque |= request.has_bare_hash || request.operations.is_empty();
        request
    }

    /// Whether it is nothing but GraphQL, and changes nothing.
    pub fn is_read(&self) -> bool {
        !self.is_opaque && !self.has_other_fields && self.mutations().next().is_none()
    }

    /// The names of the mutations that it runs.
    pub fn mutations(&self) -> impl Iterator<Item = &str> {
        let mutations = self.operations.iter().filter(|operation| operation.kind == OperationKind::Mutation);
        let roots = mutations.flat_map(|mutation| &mutation.fields).filter(|field| field.parent.is_none());
        roots.map(|field| field.name.as_str()).filter(|name| *name != "__typename")
    }

    /// The names of the fields that lead to what is answered under these keys of `data`.
    pub fn names_at(&self, keys: &[&str]) -> Option<Vec<&str>> {
        self.operations.iter().find_map(|operation| {
            let mut paths = (0..operation.fields.len()).map(|index| operation.path_to(index));
            let path =
                paths.find(|path| path.iter().map(|field| field.key.as_str()).eq(keys.iter().copied()))?;
            Some(path.iter().map(|field| field.name.as_str()).collect())
        })
    }
}
