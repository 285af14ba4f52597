//! Every selector of a policy, ready to be tried on elements.

use std::borrow::Cow;

use foldhash::HashMap;
use selectors::matching::{
    MatchingContext, MatchingForInvalidation, MatchingMode, NeedsSelectorFlags, QuirksMode, SelectorCaches,
    matches_selector,
};
use smallvec::SmallVec;

use super::element::{Element, Subject};
use super::index::{BucketId, Index};
use super::shape::Structure;
use super::siblings::SiblingAnswers;
use super::sieve::Sieve;
use super::syntax::{self, CssDialect};
use crate::dom::ElementRef;
use crate::policy::{Match, Rule, RuleId};

/// The rules that match an element, in file order.
pub type Matches = SmallVec<[Match; 4]>;

/// Indexed, so that the cost of an element does not grow with the number of rules.
#[derive(Debug)]
pub struct Matcher {
    members: Vec<CompiledMember>,
    index: Index,
    sieve: Sieve,
    everything: Shortlist,
    /// The members that can match in a document of `html`, `body` and one element.
    bare: Shortlist,
}

/// One member of a rule's selector list.
#[derive(Debug)]
struct CompiledMember {
    selector: selectors::parser::Selector<CssDialect>,
    shape: Structure,
    found: Match,
    /// Those of its subject.
    buckets: SmallVec<[BucketId; 1]>,
}

/// Some of the members, also by bucket.
#[derive(Debug, Clone, Default)]
struct Shortlist {
    members: Vec<usize>,
    buckets: HashMap<BucketId, SmallVec<[usize; 2]>>,
}

impl Matcher {
    pub(in crate::policy) fn new(rules: &[Rule]) -> Self {
        let mut index = Index::default();
        let mut members = Vec::new();
        for (position, rule) in rules.iter().enumerate() {
            let (written, for_matching) =
                (rule.selector.list.slice(), syntax::for_matching(&rule.selector.list));
            for ((selector, matched), shape) in
                written.iter().zip(for_matching.slice()).zip(&rule.selector.shapes)
            {
                let found = Match {
                    rule: RuleId::from_index(position),
                    specificity: selector.specificity(),
                    universal: selector.is_universal(),
                };
                members.push(CompiledMember {
                    selector: matched.clone(),
                    shape: shape.clone(),
                    found,
                    buckets: index.file(shape.subject()),
                });
            }
        }
        index.seal();
        let fits_bare = |position: usize| {
            members[position].shape.compounds[1..].iter().all(|compound| {
                let always_there = ["html", "head", "body"].iter().any(|tag| compound.can_match(tag));
                compound.attributes.is_empty() && always_there
            })
        };
        let particular = members.iter().filter(|member| !member.found.universal);
        Self {
            sieve: Sieve::new(particular.map(|member| member.shape.subject())),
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

    pub(super) fn for_bare_element(&self) -> PageMatcher<'_> {
        PageMatcher::new(self, Cow::Borrowed(&self.bare))
    }
}

impl Shortlist {
    fn of(members: &[CompiledMember], keep: impl Fn(usize) -> bool) -> Self {
        let mut shortlist = Self::default();
        for (position, member) in members.iter().enumerate().filter(|(position, _)| keep(*position)) {
            shortlist.members.push(position);
            for &bucket in &member.buckets {
                shortlist.buckets.entry(bucket).or_default().push(position);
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
    siblings: SiblingAnswers,
}

impl<'a> PageMatcher<'a> {
    fn new(matcher: &'a Matcher, shortlist: Cow<'a, Shortlist>) -> Self {
        Self {
            matcher,
            shortlist,
            quirks: QuirksMode::NoQuirks,
            caches: SelectorCaches::default(),
            siblings: SiblingAnswers::default(),
        }
    }

    /// In quirks mode, ids and classes match in any case.
    pub fn set_quirks(&mut self, quirks: bool) {
        self.quirks = if quirks { QuirksMode::Quirks } else { QuirksMode::NoQuirks };
    }

    /// To be called when elements have moved.
    pub fn forget_positions(&mut self) {
        (self.caches, self.siblings) = Default::default();
    }

    /// A quick test that is true of most elements, and only of those that match nothing but `*`.
    #[inline]
    pub fn is_ordinary(&self, element: ElementRef) -> bool {
        !self.matcher.sieve.passes(element)
    }

    /// The rules that match `element`, each by its most specific matching member.
    pub fn matches(&mut self, element: impl Element) -> Matches {
        let mut context = MatchingContext::new(
            MatchingMode::Normal,
            None,
            &mut self.caches,
            self.quirks,
            NeedsSelectorFlags::No,
            MatchingForInvalidation::No,
        );
        context.extra_data = Some(&mut self.siblings);
        let mut found = Matches::new();
        for bucket in self.matcher.index.buckets_of(&element) {
            for &position in self.shortlist.buckets.get(&bucket).into_iter().flatten() {
                let member = &self.matcher.members[position];
                if member.found.universal
                    || matches_selector(&member.selector, 0, None, &Subject(element), &mut context)
                {
                    found.push(member.found);
                }
            }
        }
        found.sort_unstable_by_key(|found| {
            (found.rule, std::cmp::Reverse(found.specificity), found.universal)
        });
        found.dedup_by_key(|found| found.rule);
        found
    }

    /// Whether some selector depends on parents, siblings or children.
    pub fn is_structural(&self) -> bool {
        self.members().any(|member| member.shape.structural)
    }

    /// The rules with a selector that depends on what comes after an element's start tag.
    pub fn rules_looking_ahead(&self) -> impl Iterator<Item = RuleId> {
        self.members().filter(|member| member.shape.looks_ahead).map(|member| member.found.rule)
    }

    fn members(&self) -> impl Iterator<Item = &'a CompiledMember> {
        let members = &self.matcher.members;
        self.shortlist.members.iter().map(move |&position| &members[position])
    }
}
