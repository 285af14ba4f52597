//! Finding the routes that a request takes.

use http::{HeaderMap, HeaderName, Method};
use smallvec::SmallVec;

use super::preset::Alias;
use super::{FieldCondition, Pattern, Preset, Route};
use crate::action::field::key_of;
use crate::action::{Field, FieldKind, Graphql, Target};
use crate::path_pattern::segments;

/// A site's own routes, then those of its presets.
#[derive(Debug, Default)]
pub struct Routes {
    /// Each with the name of its preset.
    routes: Vec<(Route, Option<&'static str>)>,
    aliases: Vec<Alias>,
    volatile: Vec<Vec<u8>>,
}

/// The routes that one request takes.
#[derive(Debug, Default)]
pub struct MatchedRoutes {
    /// Positions in [`Routes::iter`].
    pub routes: SmallVec<[usize; 2]>,
    /// Whether they account for the request however the origin reads it. If not, they only restrict it.
    pub certain: bool,
    /// Whether one of them is for this path in particular, rather than for a field at any path.
    pub by_path: bool,
    /// What the request asks for, if it is for the path of a `graphql` route.
    pub graphql: Option<Graphql>,
}

/// A route that matches one reading of a request.
struct RouteMatch<'r> {
    position: usize,
    route: &'r Route,
    from_preset: bool,
    weight: usize,
    /// Whether the request's fields can be read in no other way.
    certain: bool,
}

impl Routes {
    pub fn new(declared: &[Route], presets: &[Preset]) -> Self {
        let mut routes = Self::default();
        routes.routes.extend(declared.iter().map(|route| (route.clone(), None)));
        presets.iter().for_each(|preset| routes.include(preset));
        routes
    }

    fn include(&mut self, preset: &Preset) {
        if self.routes.iter().any(|(_, source)| *source == Some(preset.name())) {
            return;
        }
        let file = &preset.file;
        self.routes.extend(file.route.iter().map(|route| (route.clone(), Some(preset.name()))));
        self.aliases.extend_from_slice(&file.alias);
        self.volatile.extend(file.volatile.iter().map(|name| key_of(name.as_bytes())));
        file.includes.iter().for_each(|included| self.include(included));
    }

    /// Every route, with the name of its preset.
    pub fn iter(&self) -> impl Iterator<Item = (&Route, Option<&'static str>)> {
        self.routes.iter().map(|(route, preset)| (route, *preset))
    }

    pub fn get(&self, position: usize) -> (&Route, Option<&'static str>) {
        let (route, preset) = &self.routes[position];
        (route, *preset)
    }

    /// Whether a field may differ between a request and its approved repeat.
    pub fn is_volatile(&self, field: &Field) -> bool {
        self.volatile.contains(&field.key)
    }

    /// Whether a body, which may also override the method, can decide which route `target` takes.
    pub fn depend_on_body(&self, target: &Target<'_>) -> bool {
        let reaches = |path| {
            let segments: SmallVec<[_; 8]> = segments(path).collect();
            self.iter().any(|(route, _)| route.paths.iter().any(|pattern| pattern.matches(&segments)))
        };
        !self.aliases.is_empty() || target.spellings().any(reaches)
    }

    pub fn find(
        &self,
        method: &Method,
        target: &Target<'_>,
        headers: &HeaderMap,
        body: &[Field],
    ) -> MatchedRoutes {
        if self.routes.is_empty() {
            return MatchedRoutes::default();
        }
        let fields = || target.parameters.iter().chain(body);
        let candidates = self.candidates(method, headers, fields());
        let (mut routed, mut graphql) = (MatchedRoutes::default(), None);
        let mut take = |path: &str| {
            let path: SmallVec<[_; 8]> = segments(path).collect();
            let mut hits: SmallVec<[_; 2]> =
                candidates.iter().filter_map(|candidate| candidate.at(&path)).collect();
            if hits.iter().any(|hit| !hit.route.graphql.is_empty()) {
                narrow_to(graphql.get_or_insert_with(|| Graphql::of(fields())), &mut hits);
            }
            let is_opaque = graphql.as_ref().is_some_and(|request| request.is_opaque);
            for hit in hits.iter().filter(|hit| !hits.iter().any(|other| other.supersedes(hit, is_opaque))) {
                routed.by_path |= hit.weight > 0;
                if !routed.routes.contains(&hit.position) {
                    routed.routes.push(hit.position);
                }
            }
            hits.iter().any(|hit| hit.certain)
        };
        // Of a path with nothing but escapes in it, the decoded form is the one that counts.
        let as_sent = target.normal_path() == target.path || take(target.path) || !target.is_ambiguous();
        let mut certain = target.normal_paths().fold(as_sent, |certain, path| take(path) && certain);

        let mut aliased = Vec::new();
        for alias in &self.aliases {
            for field in fields().filter(|field| field.key == alias.field.as_bytes()) {
                let path = format!("{}/{}", alias.prefix, String::from_utf8_lossy(&field.value));
                aliased.push(take(Target::new(&path).normal_path()) && field.name == alias.field.as_bytes());
            }
        }
        // Only the application's front controller reads an alias.
        certain |= aliased == [true] && matches!(target.path, "/" | "/index.php");
        MatchedRoutes { certain, graphql, ..routed }
    }

    /// The routes that the request takes if its path is theirs.
    fn candidates<'f>(
        &self,
        method: &Method,
        headers: &HeaderMap,
        fields: impl Iterator<Item = &'f Field> + Clone,
    ) -> SmallVec<[RouteMatch<'_>; 8]> {
        let takes = |wanted: &Method| wanted == method || wanted == Method::GET && method == Method::HEAD;
        let is_sent = |(name, values): &(HeaderName, Vec<String>)| {
            let says =
                |sent: &[u8]| values.iter().any(|value| is_like(sent, value, <[u8]>::eq_ignore_ascii_case));
            headers.get_all(name).iter().any(|sent| says(sent.as_bytes()))
        };
        let met = self.iter().enumerate().filter(|(_, (route, _))| {
            route.fields.iter().all(|condition| condition.is_met(fields.clone()))
                && (route.methods.is_empty() || route.methods.iter().any(takes))
                && route.headers.iter().all(is_sent)
        });
        met.map(|(position, (route, preset))| {
            // A route for an answer says nothing of what else a request does.
            let certain = !(route.is_twin() || route.fills_element())
                && route.fields.iter().all(|field| field.is_plainly_met(fields.clone()));
            RouteMatch { position, route, from_preset: preset.is_some(), weight: 0, certain }
        })
        .collect()
    }
}

/// Leaves the `graphql` routes whose fields the request may select. They account for it only if they name
/// every one of its mutations.
fn narrow_to(request: &Graphql, hits: &mut SmallVec<[RouteMatch<'_>; 2]>) {
    hits.retain(|RouteMatch { route, .. }| {
        route.graphql.is_empty()
            || request.is_opaque
            || route.graphql.iter().any(|field| field.is_in(request))
    });
    // `mutation *` is for those that have no route of their own.
    let fields = || hits.iter().filter(|hit| hit.certain).flat_map(|hit| &hit.route.graphql);
    let are_named = |exactly: bool| {
        let is_named = |name| fields().any(|field| field.is_mutation(name) && (field.is_exact() || !exactly));
        !request.is_opaque && request.mutations().all(is_named)
    };
    let (named, named_exactly) = (are_named(false), are_named(true));
    hits.retain(|hit| {
        !(named_exactly && matches!(&hit.route.graphql[..], [field] if field.is_mutation("*")))
    });
    hits.iter_mut().for_each(|hit| hit.certain &= named || hit.route.graphql.is_empty());
}

/// Whether `sent` is `wanted`, in which `*` stands for anything.
fn is_like(mut sent: &[u8], wanted: &str, same: fn(&[u8], &[u8]) -> bool) -> bool {
    let Some((first, rest)) = wanted.split_once('*') else { return same(sent, wanted.as_bytes()) };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(end) = sent.len().checked_sub(last.len()).filter(|&end| end >= first.len()) else {
        return false;
    };
    if !same(&sent[..first.len()], first.as_bytes()) || !same(&sent[end..], last.as_bytes()) {
        return false;
    }
    sent = &sent[first.len()..end];
    middle.split('*').filter(|piece| !piece.is_empty()).all(|piece| {
        let found = sent.windows(piece.len()).position(|window| same(window, piece.as_bytes()));
        found.map(|at| sent = &sent[at + piece.len()..]).is_some()
    })
}

/// `/pay.php/wp-login.php` matches a preset's `/{*base}/wp-login.php`, but it is `pay.php` that runs.
fn runs_another_script(path: &[&str], pattern: &Pattern) -> bool {
    let script = path.iter().find(|segment| segment.ends_with(".php"));
    script
        .is_some_and(|script| *script != "index.php" && !pattern.text().split('/').any(|own| own == *script))
}

impl RouteMatch<'_> {
    /// The same, if one of the route's patterns matches `path`.
    fn at(&self, path: &[&str]) -> Option<Self> {
        let matching = self.route.paths.iter().filter(|pattern| pattern.matches(path));
        let pattern = matching.max_by_key(|pattern| pattern.weight)?;
        // Anyone can add a header to any request.
        let by_header_alone =
            pattern.weight == 0 && self.route.fields.is_empty() && !self.route.headers.is_empty();
        let doubtful = by_header_alone || self.from_preset && runs_another_script(path, pattern);
        Some(Self { weight: pattern.weight, certain: self.certain && !doubtful, ..*self })
    }

    /// A route gives way to one that asks for all it does and more, and a preset's to an equal one of the site's.
    fn supersedes(&self, other: &Self, is_opaque: bool) -> bool {
        let (own, theirs) = (self.route, other.route);
        let covers = self.weight >= other.weight
            && theirs.fields.iter().all(|field| own.fields.iter().any(|own| own.key == field.key))
            && theirs.headers.iter().all(|(name, _)| own.headers.iter().any(|(own, _)| own == name));
        // Nothing says that a part of the answer is not there, but for naming a stored GraphQL document.
        let stays = match theirs.graphql.is_empty() {
            true => theirs.fills_element() || self.from_preset && theirs.is_twin(),
            false => !is_opaque || own.fields.is_empty(),
        };
        self.certain && covers && !stays && self.detail() > other.detail()
    }

    fn detail(&self) -> impl Ord + use<> {
        let exact_values = self.route.fields.iter().filter(|field| field.values != ["*"]).count();
        let conditions = self.route.fields.len() + self.route.headers.len();
        let names_fields = !self.route.graphql.is_empty();
        (
            self.weight,
            conditions,
            exact_values,
            names_fields,
            !self.from_preset,
            !self.route.methods.is_empty(),
        )
    }
}

impl FieldCondition {
    /// By any field that some application would take for it.
    fn is_met<'f>(&self, mut fields: impl Iterator<Item = &'f Field>) -> bool {
        fields.any(|field| {
            let says = |value: &String| {
                is_like(field.value.trim_ascii(), value, <[u8]>::eq_ignore_ascii_case)
                    || field.may_be_stripped_to(value)
            };
            self.is_about(field) && self.values.iter().any(says)
        })
    }

    /// By every field of its name, to the letter.
    fn is_plainly_met<'f>(&self, fields: impl Iterator<Item = &'f Field>) -> bool {
        fields.filter(|field| self.is_about(field)).all(|field| {
            let named = field.kind == FieldKind::Text && field.name == self.name.as_bytes();
            named && self.values.iter().any(|value| is_like(&field.value, value, <[u8]>::eq))
        })
    }

    fn is_about(&self, field: &Field) -> bool {
        field.key.strip_prefix(&*self.key).is_some_and(|rest| matches!(rest, [] | [b'[', ..]))
    }
}
