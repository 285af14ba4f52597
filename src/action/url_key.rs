//! Where links and forms lead, and finding them again from a request that adds or reorders parameters.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::digest::Digest;
use super::table::Table;
use super::{Field, FieldKind, Target};

/// A URL of the site, digested.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UrlKey {
    path: Digest,
    /// The path with the query.
    key: Digest,
    names: Names,
    /// Tells apart URLs that differ only in case or a trailing slash.
    spelling: u64,
}

/// The names in a query, sorted.
type Names = SmallVec<[u64; 2]>;

impl UrlKey {
    pub fn new(target: &Target<'_>) -> Self {
        Self::with_query(target, &target.parameters)
    }

    /// A GET form replaces the query of its action.
    pub fn without_query(target: &Target<'_>) -> Self {
        Self::with_query(target, &[])
    }

    fn with_query(target: &Target<'_>, fields: &[Field]) -> Self {
        let path = path_digest(target.normal_path());
        let query = Query::new(fields.iter().filter(|field| field.kind == FieldKind::Text));
        let mut names: Names = query.0.iter().map(|parameter| parameter.name).collect();
        names.dedup();
        let key = query.0.iter().fold(path, |key, parameter| key.and(parameter.pair));
        Self { path, key, names, spelling: spelling(target.normal_path()) }
    }

    /// Appends bytes that differ for any other place.
    pub fn identify(&self, content: &mut Vec<u8>) {
        content.extend(self.key.bytes());
        content.extend(self.spelling.to_le_bytes());
    }
}

/// Case and a trailing slash are left out, since many servers ignore them.
pub fn path_digest(normal_path: &str) -> Digest {
    let mut folded = SmallVec::<[u8; 128]>::from_slice(normal_path.trim_end_matches('/').as_bytes());
    folded.make_ascii_lowercase();
    Digest::of(&folded)
}

fn spelling(normal_path: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(normal_path.as_bytes())
}

/// A query without its anti-forgery tokens, sorted by name; one name's values keep their order.
struct Query(SmallVec<[Parameter; 4]>);

struct Parameter {
    name: u64,
    pair: Digest,
}

impl Query {
    fn new<'f>(fields: impl Iterator<Item = &'f Field>) -> Self {
        let mut parameters: SmallVec<[Parameter; 4]> = fields
            .filter(|field| !field.is_token())
            .map(|field| Parameter {
                name: xxhash_rust::xxh3::xxh3_64(&field.key),
                pair: Digest::of_parts([&*field.key, &field.value.trim_ascii().to_ascii_lowercase()]),
            })
            .collect();
        parameters.sort_by_key(|parameter| parameter.name);
        Self(parameters)
    }

    /// The keys of this query cut down to `names`. Of a repeated name, an application reads the
    /// first value, the last, or all of them.
    fn cut_down(&self, path: Digest, names: &Names) -> Option<[Digest; 3]> {
        let [mut first, mut last, mut all] = [path; 3];
        for &name in names {
            let rest = &self.0[self.0.partition_point(|parameter| parameter.name < name)..];
            let values = &rest[..rest.partition_point(|parameter| parameter.name == name)];
            first = first.and(values.first()?.pair);
            last = last.and(values.last()?.pair);
            all = values.iter().take(MAX_REPEATS).fold(all, |key, parameter| key.and(parameter.pair));
        }
        Some([first, last, all])
    }
}

/// What is known to lead to each URL.
#[derive(Debug)]
pub struct UrlIndex<V> {
    values: Table<(u64, V)>,
    /// For each path, the sets of query names it is known with.
    names: Table<Names>,
}

/// The values at one known URL that a request reaches.
pub struct Found<'p, V> {
    pub values: SmallVec<[&'p V; 2]>,
    /// Whether the request is for exactly this URL, rather than a variation on it.
    pub exact: bool,
    /// Whether the URL is `/`.
    pub root: bool,
}

impl<V: PartialEq> UrlIndex<V> {
    pub fn new(capacity: usize) -> Self {
        Self { values: Table::new(capacity), names: Table::new(capacity) }
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn evicted(&self) -> u64 {
        self.values.evicted + self.names.evicted
    }

    pub fn insert(&mut self, place: &UrlKey, value: V, group: u64, now: i64) {
        self.values.insert(place.key, (place.spelling, value), group, now);
        if !place.names.is_empty() {
            self.names.insert(place.path, place.names.clone(), group, now);
        }
    }

    /// The known URLs at `normal_path` whose parameters are all in `query`, unless a longer one covers them.
    pub fn find(&self, normal_path: &str, query: &[Field], now: i64) -> SmallVec<[Found<'_, V>; 1]> {
        let path = path_digest(normal_path);
        let at =
            |key, exact| self.at(key, spelling(normal_path), exact, key == path && normal_path == "/", now);
        let no_query = query.iter().all(Field::is_token);
        if no_query || self.names.get(path, now).next().is_none() {
            return at(path, no_query).into_iter().collect();
        }
        let query = Query::new(query.iter());
        let whole = query.0.iter().fold(path, |key, parameter| key.and(parameter.pair));
        if let Some(found) = at(whole, true) {
            return SmallVec::from_buf([found]);
        }
        let at = |key| at(key, false);
        let mut found = Vec::new();
        for names in self.names.get(path, now) {
            let keys = query.cut_down(path, names).into_iter().flatten();
            // With a repeated name, the origin may read a value that is not the one found here.
            let settled = keys.clone().all(|key| at(key).is_some());
            found.extend(keys.filter_map(at).map(|one| (names, settled, one)));
        }
        let settled: Vec<_> = found.iter().filter(|found| found.1).map(|found| found.0).collect();
        let covered = |names: &[u64]| {
            settled.iter().any(|other| other.len() > names.len() && names.iter().all(|n| other.contains(n)))
        };
        let bare = at(path).filter(|_| settled.is_empty());
        found.into_iter().filter(|found| !covered(found.0)).map(|found| found.2).chain(bare).collect()
    }

    fn at(&self, key: Digest, spelling: u64, exact: bool, root: bool, now: i64) -> Option<Found<'_, V>> {
        let known = self.values.get(key, now);
        let spelt_so = known.clone().any(|(known, _)| *known == spelling);
        let values: SmallVec<_> =
            known.filter(|(known, _)| !spelt_so || *known == spelling).map(|(_, value)| value).collect();
        (!values.is_empty()).then_some(Found { values, exact, root })
    }
}

/// Of one name in a query, that are looked up together.
const MAX_REPEATS: usize = 16;
