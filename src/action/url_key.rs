//! Where links and forms lead, and finding them again from a request that adds or reorders parameters.

use std::sync::Arc;

use smallvec::SmallVec;

use super::digest::Digest;
use super::facts::{FactSubject, Facts, SubjectKind};
use super::learned::{FoundFact, SiteTables};
use super::{Field, FieldKind, Target};

/// A URL of the site, digested.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct UrlKey {
    pub path: Digest,
    /// The path with the query.
    whole: Digest,
    names: QueryNames,
    /// Tells apart URLs that differ only in case or a trailing slash.
    pub spelling: u16,
}

/// The names in a query, sorted.
pub(super) type QueryNames = SmallVec<[Digest; 2]>;

/// What a URL is known as. Each has keys of its own.
#[derive(Debug, Clone, Copy)]
pub(super) enum UrlRole {
    Link,
    Media,
    FormAction,
    Readable,
    Page,
}

impl UrlKey {
    pub fn new(target: &Target<'_>) -> Self {
        let path = path_digest(target.normal_path());
        let query =
            DigestedQuery::new(target.parameters.iter().filter(|field| field.kind == FieldKind::Text));
        let mut names: QueryNames = query.0.iter().map(|parameter| parameter.name).collect();
        names.dedup();
        Self { path, whole: query.after(path), names, spelling: spelling(target.normal_path()) }
    }

    /// The key of exactly this URL.
    pub fn key(&self, role: UrlRole) -> Digest {
        role.key(self.whole)
    }

    /// Notes that `subject` leads here, so that [`find`] finds it.
    pub fn add_to(&self, facts: &mut Facts, role: UrlRole, subject: &Arc<FactSubject>) {
        facts.add(subject, self.key(role), self.spelling);
        if !self.names.is_empty() {
            let names = FactSubject::new(SubjectKind::Query(self.names.clone()), subject.restricts, None);
            facts.add(&names, role.key_of_names(self.path), 0);
        }
    }
}

impl UrlRole {
    fn key(self, url: Digest) -> Digest {
        url.and([self as u8])
    }

    fn key_of_names(self, path: Digest) -> Digest {
        path.and([self as u8, b'?'])
    }
}

/// What leads to one known URL that a request reaches.
pub struct KnownUrl<T> {
    pub values: SmallVec<[T; 2]>,
    /// Whether the request is for exactly this URL, rather than a variation on it.
    pub exact: bool,
    /// Whether the URL is `/`.
    pub root: bool,
}

/// The known URLs at `normal_path` whose parameters are all in `query`, unless a longer one covers them.
pub(super) fn find<'t>(
    tables: &'t SiteTables,
    role: UrlRole,
    normal_path: &str,
    query: &[Field],
) -> SmallVec<[KnownUrl<FoundFact<'t>>; 1]> {
    let (path, spelling) = (path_digest(normal_path), spelling(normal_path));
    let at = |url, exact| {
        let mut values: SmallVec<[FoundFact<'_>; 2]> = tables.get(role.key(url)).collect();
        if values.iter().any(|known| known.detail == spelling) {
            values.retain(|known| known.detail == spelling);
        }
        (!values.is_empty()).then_some(KnownUrl { values, exact, root: url == path && normal_path == "/" })
    };
    if query.iter().all(Field::is_token) {
        return at(path, true).into_iter().collect();
    }
    let query = DigestedQuery::new(query.iter());
    if let Some(found) = at(query.after(path), true) {
        return SmallVec::from_buf([found]);
    }
    let at = |url| at(url, false);
    let mut found = Vec::new();
    for known in tables.get(role.key_of_names(path)) {
        let SubjectKind::Query(names) = &known.subject.kind else { continue };
        let mut urls: SmallVec<[_; 3]> = query.cut_down(path, names).into_iter().flatten().collect();
        urls.dedup();
        // With a repeated name, the origin may read a value that is not the one found here.
        let settled = urls.iter().all(|&url| at(url).is_some());
        found.extend(urls.into_iter().filter_map(at).map(|one| (names, settled, one)));
    }
    let settled: Vec<_> = found.iter().filter(|found| found.1).map(|found| found.0).collect();
    let covered = |names: &[Digest]| {
        settled.iter().any(|other| other.len() > names.len() && names.iter().all(|name| other.contains(name)))
    };
    let bare = at(path).filter(|_| settled.is_empty());
    found.into_iter().filter(|found| !covered(found.0)).map(|found| found.2).chain(bare).collect()
}

/// Case and a trailing slash are left out, since many servers ignore them.
pub(super) fn path_digest(normal_path: &str) -> Digest {
    let mut folded = SmallVec::<[u8; 128]>::from_slice(normal_path.trim_end_matches('/').as_bytes());
    folded.make_ascii_lowercase();
    Digest::of(folded)
}

fn spelling(normal_path: &str) -> u16 {
    Digest::of(normal_path).0 as u16
}

/// A query without its anti-forgery tokens, sorted by name; one name's values keep their order.
struct DigestedQuery(SmallVec<[Parameter; 4]>);

struct Parameter {
    name: Digest,
    pair: Digest,
}

impl DigestedQuery {
    fn new<'f>(fields: impl Iterator<Item = &'f Field>) -> Self {
        let parameter = |field: &Field| {
            let name = Digest::of(&field.key);
            Parameter { name, pair: name.and(field.value.trim_ascii().to_ascii_lowercase()) }
        };
        let mut parameters: SmallVec<[Parameter; 4]> =
            fields.filter(|field| !field.is_token()).map(parameter).collect();
        parameters.sort_by_key(|parameter| parameter.name);
        Self(parameters)
    }

    fn after(&self, path: Digest) -> Digest {
        self.0.iter().fold(path, |url, parameter| url.with(parameter.pair))
    }

    /// The URLs with this query cut down to `names`. Of a repeated name, an application reads the
    /// first value, the last, or all of them.
    fn cut_down(&self, path: Digest, names: &QueryNames) -> Option<[Digest; 3]> {
        let [mut first, mut last, mut all] = [path; 3];
        for &name in names {
            let rest = &self.0[self.0.partition_point(|parameter| parameter.name < name)..];
            let values = &rest[..rest.partition_point(|parameter| parameter.name == name)];
            first = first.with(values.first()?.pair);
            last = last.with(values.last()?.pair);
            all = values.iter().take(MAX_REPEATS).fold(all, |url, parameter| url.with(parameter.pair));
        }
        Some([first, last, all])
    }
}

/// Of one name in a query, that are looked up together.
const MAX_REPEATS: usize = 16;
