//! Every selector of a policy, ready to be tried on elements.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use selectors::matching::{
    MatchingContext, MatchingForInvalidation, MatchingMode, NeedsSelectorFlags, QuirksMode, SelectorCaches,
    matches_selector,
};
use smallvec::SmallVec;

use super::element::{Element, Subject, without_prefix};
use super::index::{Bucket, Index};
use super::occurrence::{self, Clues, Occurrences};
use super::shape::Structure;
use super::syntax::Dialect;
use crate::policy::{Match, Rule, RuleId};

/// The rules that match an element, in file order.
pub type Matches = SmallVec<[Match; 4]>;

/// Indexed, so that the cost of an element does not grow with the number of rules.
#[derive(Debug)]
pub struct Matcher {
    members: Vec<Member>,
    index: Index,
    clues: Clues,
    attributes: HashSet<String>,
    everything: Shortlist,
    /// The members that can match in a document of `html`, `body` and one element.
    bare: Shortlist,
}

/// One member of a rule's selector list.
#[derive(Debug)]
struct Member {
    selector: selectors::parser::Selector<Dialect>,
    shape: Structure,
    found: Match,
    /// Each compound's offset, under each of its buckets.
    filed: Vec<(Bucket, usize)>,
}

/// Some of the members, and their compounds by bucket as (member, offset).
#[derive(Debug, Clone, Default)]
struct Shortlist {
    members: Vec<usize>,
    buckets: HashMap<Bucket, SmallVec<[(usize, usize); 1]>>,
}

impl Matcher {
    pub(in crate::policy) fn new(rules: &[Rule]) -> Self {
        let mut index = Index::default();
        let mut members = Vec::new();
        for (position, rule) in rules.iter().enumerate() {
            for (selector, shape) in rule.selector.list.slice().iter().zip(&rule.selector.shapes) {
                let mut filed = Vec::new();
                for compound in &shape.compounds {
                    filed.extend(index.file(compound).into_iter().map(|bucket| (bucket, compound.offset)));
                }
                let found = Match {
                    rule: RuleId::from_index(position),
                    specificity: selector.specificity(),
                    universal: selector.is_universal(),
                };
                members.push(Member { selector: selector.clone(), shape: shape.clone(), found, filed });
            }
        }
        index.seal();
        let fits_bare = |position: usize| {
            members[position].shape.compounds[1..].iter().all(|compound| {
                let always_there = ["html", "head", "body"].iter().any(|tag| compound.can_match(tag));
                compound.attributes.is_empty() && always_there
            })
        };
        let attributes = members.iter().flat_map(|member| &member.shape.attributes);
        Self {
            clues: Clues::new(members.iter().map(|member| &member.shape)),
            attributes: attributes.map(|name| without_prefix(name).to_owned()).collect(),
            everything: Shortlist::of(&members, |_| true),
            bare: Shortlist::of(&members, fits_bare),
            members,
            index,
        }
    }

    /// For a document of which nothing is known in advance.
    pub fn for_any_page(&self) -> PageMatcher<'_> {
        PageMatcher::new(self, Cow::Borrowed(&self.everything))
    }

    /// For a document that is still arriving. Leaves out the selectors that look ahead.
    pub fn for_start_tags(&self) -> PageMatcher<'_> {
        let shortlist = Shortlist::of(&self.members, |position| !self.members[position].shape.looks_ahead);
        PageMatcher::new(self, Cow::Owned(shortlist))
    }

    /// Leaves out the selectors that cannot match in this HTML, whose ASCII is given in lower case.
    pub fn for_page(&self, lower_case: &[u8]) -> PageMatcher<'_> {
        let Occurrences { possible, places } = self.clues.search(lower_case);
        let shortlist = Shortlist::of(&self.members, |position| possible[position]);
        PageMatcher { places, ..PageMatcher::new(self, Cow::Owned(shortlist)) }
    }

    /// Whether any selector tests this attribute, which is given in lower case.
    pub fn mentions(&self, attribute: &str) -> bool {
        self.attributes.contains(without_prefix(attribute))
    }

    pub(super) fn for_bare_element(&self) -> PageMatcher<'_> {
        PageMatcher::new(self, Cow::Borrowed(&self.bare))
    }
}

impl Shortlist {
    fn of(members: &[Member], keep: impl Fn(usize) -> bool) -> Self {
        let mut shortlist = Self::default();
        for (position, member) in members.iter().enumerate().filter(|(position, _)| keep(*position)) {
            shortlist.members.push(position);
            for &(bucket, offset) in &member.filed {
                shortlist.buckets.entry(bucket).or_default().push((position, offset));
            }
        }
        shortlist
    }
}

/// Matches the elements of one document. It caches their positions among their siblings.
pub struct PageMatcher<'a> {
    matcher: &'a Matcher,
    shortlist: Cow<'a, Shortlist>,
    quirks: QuirksMode,
    caches: SelectorCaches,
    places: Option<Vec<usize>>,
}

/// Which of a page's start tags can be [involved](PageMatcher::involves) in a match.
pub struct Sites<'a> {
    /// Those that contain one of these offsets, which are in order.
    pub places: Vec<usize>,
    /// And those with one of these names, which are sorted.
    names: Vec<&'a [u8]>,
}

impl Sites<'_> {
    pub fn names(&self, name: &[u8]) -> bool {
        match self.names.len() {
            0..8 => self.names.iter().any(|known| known.first() == name.first() && *known == name),
            _ => self.names.binary_search(&name).is_ok(),
        }
    }
}

impl<'a> PageMatcher<'a> {
    fn new(matcher: &'a Matcher, shortlist: Cow<'a, Shortlist>) -> Self {
        Self {
            matcher,
            shortlist,
            quirks: QuirksMode::NoQuirks,
            caches: SelectorCaches::default(),
            places: None,
        }
    }

    /// In quirks mode, ids and classes match in any case.
    pub fn set_quirks(&mut self, quirks: bool) {
        self.quirks = if quirks { QuirksMode::Quirks } else { QuirksMode::NoQuirks };
    }

    /// To be called when elements have moved.
    pub fn forget_positions(&mut self) {
        self.caches = SelectorCaches::default();
    }

    /// The rules that match `element`, each by its most specific matching member.
    pub fn matches(&mut self, element: impl Element) -> Matches {
        let mut found = Matches::new();
        self.try_compounds(element, |offset| offset == 0, |member| found.push(member.found));
        found.sort_unstable_by_key(|found| {
            (found.rule, std::cmp::Reverse(found.specificity), found.universal)
        });
        found.dedup_by_key(|found| found.rule);
        found
    }

    /// Whether `element` matches anything but `*`, or is an ancestor that some selector asks for.
    pub fn involves(&mut self, element: impl Element) -> bool {
        let mut involved = false;
        self.try_compounds(element, |_| true, |member| involved |= !member.found.universal);
        involved
    }

    /// The rules that are still in question.
    pub fn rules(&self) -> impl Iterator<Item = RuleId> {
        self.members().map(|member| member.found.rule)
    }

    /// Whether some selector depends on parents, siblings or children.
    pub fn is_structural(&self) -> bool {
        self.members().any(|member| member.shape.structural)
    }

    /// Whether some selector is no more specific than `*`, which can then overrule it in the next element down.
    pub fn ties_with_universal(&self) -> bool {
        self.members().any(|member| member.found.specificity == 0 && !member.found.universal)
    }

    /// The rules with a selector that depends on what comes after an element's start tag.
    pub fn rules_looking_ahead(&self) -> impl Iterator<Item = RuleId> {
        self.members().filter(|member| member.shape.looks_ahead).map(|member| member.found.rule)
    }

    /// Gives up the sites that [`Matcher::for_page`] found. `None` unless an element's start tag and those
    /// of its ancestors are all that decides whether it matches.
    pub fn sites(&mut self) -> Option<Sites<'a>> {
        let mut names = Vec::new();
        for compound in self.members().filter(|m| !m.found.universal).flat_map(|m| &m.shape.compounds) {
            if occurrence::word(compound).is_none() {
                let implied =
                    |tag: &String| matches!(tag.as_str(), "colgroup" | "tbody" | "tr") || !tag.is_ascii();
                if compound.tags.is_empty() || compound.tags.iter().any(implied) {
                    return None;
                }
                names.extend(compound.tags.iter().map(String::as_bytes));
            }
        }
        names.sort_unstable();
        names.dedup();
        (!self.is_structural()).then_some(Sites { places: self.places.take()?, names })
    }

    fn members(&self) -> impl Iterator<Item = &'a Member> {
        let members = &self.matcher.members;
        self.shortlist.members.iter().map(move |&position| &members[position])
    }

    fn try_compounds(
        &mut self,
        element: impl Element,
        wanted: impl Fn(usize) -> bool,
        mut on_match: impl FnMut(&Member),
    ) {
        let mut context = MatchingContext::new(
            MatchingMode::Normal,
            None,
            &mut self.caches,
            self.quirks,
            NeedsSelectorFlags::No,
            MatchingForInvalidation::No,
        );
        for bucket in self.matcher.index.buckets_of(&element) {
            let compounds = self.shortlist.buckets.get(&bucket).into_iter().flatten();
            for &(position, offset) in compounds.filter(|(_, offset)| wanted(*offset)) {
                let member = &self.matcher.members[position];
                if member.found.universal
                    || matches_selector(&member.selector, offset, None, &Subject(element), &mut context)
                {
                    on_match(member);
                }
            }
        }
    }
}
