//! The cascade over one page. Few elements differ in what they inherit and match, so each distinct case
//! is worked out once.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::learning::Learner;
use super::tagging::{self, Activation};
use crate::dom::{ElementRef, Name, NodeId, Tree};
use crate::page::Withhold;
use crate::page::rules::PageRules;
use crate::policy::{Decision, Decisions, Matches, PageMatcher, Verb};

pub(in crate::page) struct Verdicts<'r> {
    rules: &'r PageRules,
    withhold: Withhold<'r>,
    pub matcher: PageMatcher<'r>,
    /// The first stands above the root.
    verdicts: Vec<Verdict>,
    cases: HashMap<Case, VerdictId>,
    /// For each of the distinct [`Decisions`], a verdict that has them.
    families: HashMap<Arc<Decisions>, VerdictId>,
    /// By node, with the arrangement of the tree that it holds for.
    known: Vec<(u32, VerdictId)>,
    /// One more than the tree's count of rearrangements.
    arrangement: u32,
    /// By its `id`, what a part of the page that React sends late inherits from its withheld placeholder.
    late_parts: HashMap<String, VerdictId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::page) struct VerdictId(u32);

#[derive(PartialEq, Eq, Hash)]
struct Case {
    inherited: VerdictId,
    matches: Matches,
    inert: bool,
    unseen: bool,
}

pub(in crate::page) struct Verdict {
    pub decisions: Arc<Decisions>,
    pub content: Reading,
    pub metadata: Reading,
    /// In a `<template>`, where nothing is tagged or learned, but what is denied is still withheld.
    pub inert: bool,
    /// In a `<template>` that is not a shadow root.
    pub unseen: bool,
    /// Whether the rules behind its reading of content, and of metadata, have been reported.
    pub reported: [bool; 2],
    family: VerdictId,
    /// That of a child which matches nothing but `*`, once there has been one.
    ordinary_child: Option<VerdictId>,
    /// The verbs that its tags speak of.
    verbs: SmallVec<[Verb; 4]>,
    tags: [Option<Arc<str>>; 3],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::page) enum Reading {
    Served,
    /// By `strict` or a rule on every page's root, which the site's scripts and forms must survive.
    WithheldWithPage,
    /// By a rule that singles the element out.
    Withheld,
}

const ABOVE_ROOT: VerdictId = VerdictId(0);
/// What a new case costs of the tree's budget of steps, which thereby bounds their memory.
const STEPS_PER_CASE: usize = 2000;

impl<'r> Verdicts<'r> {
    pub fn new(rules: &'r PageRules, matcher: PageMatcher<'r>, withhold: Withhold<'r>) -> Self {
        let mut verdicts = Self {
            rules,
            withhold,
            matcher,
            verdicts: Vec::with_capacity(16),
            cases: HashMap::default(),
            families: HashMap::default(),
            known: Vec::new(),
            arrangement: 1,
            late_parts: HashMap::default(),
        };
        let above_root = Arc::new(Decisions::above_root(&rules.policy));
        verdicts.push(above_root, ABOVE_ROOT, false, false, SmallVec::new());
        verdicts
    }

    /// Forgets what no longer holds now that the tree has these new nodes.
    pub fn refresh(&mut self, tree: &Tree, fresh: &[NodeId]) {
        self.matcher.set_quirks(tree.quirks);
        if self.arrangement != tree.rearrangements + 1 {
            self.arrangement = tree.rearrangements + 1;
            self.matcher.forget_positions();
        }
        if !self.known.is_empty() {
            self.known.resize(tree.capacity(), (0, ABOVE_ROOT));
            // A node may have the id of one that was dropped.
            fresh.iter().for_each(|id| self.known[id.index()].0 = 0);
        }
        self.known.resize(tree.capacity(), (0, ABOVE_ROOT));
    }

    #[inline(always)]
    pub fn of(&mut self, tree: &Tree, id: NodeId) -> VerdictId {
        self.known(id).unwrap_or_else(|| self.of_lineage(tree, id))
    }

    /// The same, quickly for the usual element, which differs in nothing from an earlier child of a like parent.
    #[inline(always)]
    pub fn of_element(&mut self, element: ElementRef) -> VerdictId {
        let (tree, parent) = (element.tree, element.tree[element.id].parent.unwrap_or(NodeId::DOCUMENT));
        let in_templates = element.is(Name::TEMPLATE) || tree.is(parent, Name::TEMPLATE);
        let is_ordinary =
            !in_templates && self.placeholder_of(element).is_none() && self.matcher.is_ordinary(element);
        let Some(inherited) = self.known(parent).filter(|_| is_ordinary) else {
            return self.of(tree, element.id);
        };
        let verdict = self[inherited].ordinary_child.unwrap_or_else(|| self.of(tree, element.id));
        self[inherited].ordinary_child = Some(verdict);
        self.known[element.id.index()] = (self.arrangement, verdict);
        verdict
    }

    /// Decides an element, and first those of its ancestors that are undecided.
    fn of_lineage(&mut self, tree: &Tree, id: NodeId) -> VerdictId {
        let mut undecided = SmallVec::<[ElementRef; 4]>::new();
        let mut verdict = ABOVE_ROOT;
        let mut next = tree.element(id);
        while let Some(element) = next {
            if let Some(known) = self.known(element.id) {
                verdict = known;
                break;
            }
            undecided.push(element);
            next = tree[element.id].parent.and_then(|parent| tree.element(parent));
        }
        for element in undecided.into_iter().rev() {
            tree.spend(16);
            let parent = tree[element.id].parent.and_then(|parent| tree.element(parent));
            let case = Case {
                inherited: self[self.placeholder_of(element).unwrap_or(verdict)].family,
                matches: self.matcher.matches(element),
                inert: self[verdict].inert || parent.is_some_and(|p| p.is(Name::TEMPLATE)),
                unseen: self[verdict].unseen || parent.is_some_and(|parent| parent.hides_content()),
            };
            verdict = self.cases.get(&case).copied().unwrap_or_else(|| {
                tree.spend(STEPS_PER_CASE);
                self.work_out(case)
            });
            if let Some(known) = self.known.get_mut(element.id.index()) {
                *known = (self.arrangement, verdict);
            }
            if self[verdict].content == Reading::Withheld
                && let Some(id) = late_part_id(element)
            {
                tree.spend(STEPS_PER_CASE);
                self.late_parts.insert(id, verdict);
            }
        }
        verdict
    }

    /// The attributes to add to an element's start tag.
    #[inline(always)]
    pub fn tags(&mut self, id: VerdictId, tag: ElementRef, learner: &Learner) -> Option<Arc<str>> {
        let verdict = &mut self.verdicts[id.0 as usize];
        if verdict.verbs.is_empty() {
            return None;
        }
        let (role, tied_form) = (Activation::of(tag), learner.tied_form(tag));
        let write = || tagging::tags(&self.rules.policy, &verdict.decisions, &verdict.verbs, role, tied_form);
        Some(if tied_form.is_some() {
            write()
        } else {
            verdict.tags[role as usize].get_or_insert_with(write).clone()
        })
    }

    /// False for a link that is denied.
    pub fn may_follow(&self, id: VerdictId, tag: ElementRef) -> bool {
        let decide =
            |verb| Activation::Link.decide(&self.rules.policy, &self[id].decisions, verb, None).allowed;
        tag.link_target().is_none()
            || decide(Verb::FollowLink) && (!tag.has("download") || decide(Verb::DownloadFile))
    }

    /// The WebMCP attributes that would offer an agent more than the policy does.
    pub fn revoked_tools(&mut self, element: ElementRef, learner: &Learner) -> &'static [&'static str] {
        const OFFER: &[&str] = &["toolautosubmit", "toolname", "tooldescription"];
        let policy = &self.rules.policy;
        if !element.is(Name::FORM) || !OFFER.iter().any(|name| element.has(name)) {
            return &[];
        }
        let mut buttons: Vec<_> = element.descendants().filter(|inner| inner.is_submit_button()).collect();
        if buttons.is_empty() {
            buttons.push(element);
        }
        let mut submissions = Vec::new();
        for button in buttons {
            let verdict = self.of(element.tree, button.id);
            let tied_form = learner.tied_form(button);
            submissions.push(Activation::Submit.decide(
                policy,
                &self[verdict].decisions,
                Verb::SubmitForm,
                tied_form,
            ));
        }
        if submissions.iter().all(|submission| !submission.allowed) {
            OFFER
        } else if submissions
            .iter()
            .any(|submission| !submission.allowed || submission.needs_approval(policy))
        {
            &OFFER[..1]
        } else {
            &[]
        }
    }

    #[inline(always)]
    fn placeholder_of(&self, tag: ElementRef) -> Option<VerdictId> {
        if self.late_parts.is_empty() {
            return None;
        }
        self.late_parts.get(tag.attr("id")?).copied()
    }

    #[inline(always)]
    fn known(&self, id: NodeId) -> Option<VerdictId> {
        let &(arrangement, verdict) = self.known.get(id.index())?;
        (arrangement == self.arrangement).then_some(verdict)
    }

    fn work_out(&mut self, case: Case) -> VerdictId {
        let policy = &self.rules.policy;
        let id = VerdictId(self.verdicts.len() as u32);
        let inherited = &self[case.inherited].decisions;
        let decisions = inherited.child(policy, &case.matches);
        let is_root = case.inherited == ABOVE_ROOT;
        let verbs = tagging::verbs(policy, &case.matches, (!is_root).then_some(inherited), &decisions);
        let (decisions, family) = match self.families.get_key_value(&decisions) {
            Some((shared, family)) => (Arc::clone(shared), *family),
            None => (Arc::new(decisions), id),
        };
        self.families.entry(Arc::clone(&decisions)).or_insert(family);
        self.push(decisions, family, case.inert, case.unseen, verbs);
        self.cases.insert(case, id);
        id
    }

    fn push(
        &mut self,
        decisions: Arc<Decisions>,
        family: VerdictId,
        inert: bool,
        unseen: bool,
        verbs: SmallVec<[Verb; 4]>,
    ) {
        let reads = [Verb::ReadContent, Verb::ReadMetadata].map(|verb| &decisions[verb]);
        let [content, metadata] = reads.map(|decision| self.reading(decision));
        let (tags, reported, ordinary_child) = ([None, None, None], [false; 2], None);
        self.verdicts.push(Verdict {
            decisions,
            content,
            metadata,
            inert,
            unseen,
            reported,
            family,
            ordinary_child,
            verbs,
            tags,
        });
    }

    fn reading(&self, decision: &Decision) -> Reading {
        match self.withhold {
            Withhold::Nothing => Reading::Served,
            _ if decision.modifiers.iter().any(|&rule| self.rules.suspends(self.withhold, rule)) => {
                Reading::Withheld
            }
            _ if decision.allowed => Reading::Served,
            _ if decision.rule.is_some_and(|rule| self.rules.is_narrow(rule)) => Reading::Withheld,
            _ => Reading::WithheldWithPage,
        }
    }
}

impl Index<VerdictId> for Verdicts<'_> {
    type Output = Verdict;

    fn index(&self, id: VerdictId) -> &Verdict {
        &self.verdicts[id.0 as usize]
    }
}

impl IndexMut<VerdictId> for Verdicts<'_> {
    fn index_mut(&mut self, id: VerdictId) -> &mut Verdict {
        &mut self.verdicts[id.0 as usize]
    }
}

/// React leaves `<template id="B:1">` or `"P:1"` where content is not ready. It sends that at the end of
/// the page with the id `S:1`, and a script moves it into place. A site may prefix all three.
fn late_part_id(element: ElementRef) -> Option<String> {
    let id = element.is(Name::TEMPLATE).then(|| element.attr("id"))??;
    let (kind, number) = id.rsplit_once(':')?;
    Some(format!("{}S:{number}", kind.strip_suffix(['B', 'P'])?))
}
