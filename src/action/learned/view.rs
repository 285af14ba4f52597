//! What is learned, read under the policy in force.
//!
//! A fact is *outdated* if the policy has changed in a way that could change its decisions. It then
//! still restricts, but allows nothing, and gives way to what a page says afresh.

use parking_lot::RwLockReadGuard;
use smallvec::SmallVec;

use super::{FoundFact, SiteTables};
use crate::action::facts::SubjectKind;
use crate::action::url_key::{KnownUrl, UrlKey, UrlRole, find};
use crate::action::{Interest, LinkDecisions, Target};
use crate::policy::Decision;

/// What is known at one moment.
pub struct LearnedView<'l> {
    pub(in crate::action) tables: RwLockReadGuard<'l, SiteTables>,
    pub(in crate::action) interest: &'l Interest,
}

impl LearnedView<'_> {
    /// The links to each known URL that `target` may mean. `plain` is a link that no rule singles out.
    pub fn links(
        &self,
        target: &Target<'_>,
        plain: &LinkDecisions,
    ) -> SmallVec<[KnownUrl<LinkDecisions>; 1]> {
        let rules = &self.interest.rules.links;
        self.leading_to(target, UrlRole::Link, self.interest.links, |known| {
            let SubjectKind::Link(link) = &known.subject.kind else { return None };
            Some((link.load(rules, plain), rules.upholds(&known.subject.provenance, link.decisions())))
        })
    }

    /// The same for media elements, with the decisions on playing them.
    pub fn media(&self, target: &Target<'_>) -> SmallVec<[KnownUrl<Decision>; 1]> {
        let rules = &self.interest.rules.media;
        self.leading_to(target, UrlRole::Media, self.interest.media, |known| {
            let SubjectKind::Media(play) = &known.subject.kind else { return None };
            Some((rules.load(play)?, rules.upholds(&known.subject.provenance, [play].into_iter())))
        })
    }

    pub(super) fn has_page(&self, page: &Target<'_>) -> bool {
        let (url, rules) = (UrlKey::new(page), &self.interest.rules.all);
        self.tables.get(url.key(UrlRole::Page)).any(|known| {
            known.detail == url.spelling
                && known.seen > self.tables.forgotten_until()
                && known.subject.kind == SubjectKind::Page(self.interest.digest())
                && rules.upholds_all(&known.subject.provenance)
        })
    }

    /// `load` also says whether a fact is up to date.
    fn leading_to<T>(
        &self,
        target: &Target<'_>,
        role: UrlRole,
        wanted: bool,
        load: impl Fn(&FoundFact<'_>) -> Option<(T, bool)>,
    ) -> SmallVec<[KnownUrl<T>; 1]> {
        let paths = target.normal_paths().filter(|_| wanted);
        let found = paths.flat_map(|path| find(&self.tables, role, path, &target.parameters));
        let newest_only = |found: KnownUrl<FoundFact<'_>>| {
            let loaded: SmallVec<[_; 2]> =
                found.values.iter().filter_map(|known| Some((load(known)?, known.seen))).collect();
            let (current, newest) = loaded.iter().map(|((_, current), seen)| (*current, *seen)).max()?;
            let holds = |((_, up_to_date), seen): &((T, bool), u32)| {
                *up_to_date == current && newest - seen <= SUPERSEDED_AFTER_SECONDS
            };
            let values: SmallVec<[T; 2]> =
                loaded.into_iter().filter(holds).map(|((value, _), _)| value).collect();
            Some(KnownUrl { values, exact: found.exact && current, root: found.root })
        };
        found.filter_map(newest_only).collect()
    }
}

/// Where pages disagree about a URL, what none has repeated for this long gives way: the site has changed.
pub const SUPERSEDED_AFTER_SECONDS: u32 = 24 * 60 * 60;
