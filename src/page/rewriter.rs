//! From the origin's whole page to the agent's copy.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use encoding_rs::Encoding;
use url::Url;

use super::charset::{self, Transcoder};
use super::edit::{Edit, Window};
use super::plan::{Plan, Planner};
use super::skim::skim;
use super::{MAX_PAGE_BYTES, PageError, PageFormat, RewriteOptions, Withhold, markdown, sniff};
use crate::action::elements::PageElements;
use crate::action::{Interest, PageActions};
use crate::policy::{Decision, Policy, RuleId, Verb};

/// Makes agents' copies of one site's pages under one policy.
#[derive(Debug)]
pub struct Rewriter {
    /// Tells it from every other in a [`Memo`](super::Memo).
    pub(super) id: u64,
    pub(super) policy: Arc<Policy>,
    pub(super) interest: Interest,
    pub(super) head_links: Arc<str>,
    /// Goes before them in an agent's HTML copy.
    pub(super) guard_tag: Arc<str>,
    /// The rules that match the `html` or `body` of every page.
    page_wide: Vec<RuleId>,
    guards_reading: bool,
    /// Whatever no rule allows is withheld, so every text of a page matters.
    pub(super) hides_root: bool,
}

/// A whole page as an agent gets it, and what it teaches.
#[derive(Debug)]
pub struct AgentCopy {
    /// In the recipe's format and wanted coding.
    pub body: Bytes,
    /// To be taught before the body is sent.
    pub actions: Arc<PageActions>,
    /// The read rules with modifiers that decide part of this copy and are not page-wide. They are still
    /// to be charged; if one is spent or closed, the page is rewritten with it as `spent`.
    pub narrow_reads: Vec<RuleId>,
    /// Whether any part of the page was withheld.
    pub(crate) withheld: bool,
    /// The deny rules that withheld it.
    pub withheld_by: Vec<RuleId>,
    /// An estimate of a Markdown copy's length in tokens.
    pub(crate) tokens: Option<usize>,
}

impl Rewriter {
    /// `head_links` is the markup that goes at the start of each page's head.
    pub fn new(policy: Arc<Policy>, interest: Interest, head_links: &str) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let [html, body, _] = policy.matcher().matches_bare("p", &[]);
        let mut page_wide: Vec<_> = html.iter().chain(&body).map(|found| found.rule).collect();
        page_wide.sort_unstable();
        let limited = policy.rules().filter(|(_, rule)| !rule.modifiers.is_empty());
        let spent: Vec<_> = limited.map(|(id, _)| id).collect();
        let mut rewriter = Self {
            guards_reading: false,
            hides_root: !Decision::above_root(&policy).child(&policy, Verb::ReadContent, &html).allowed,
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            interest,
            head_links: head_links.into(),
            guard_tag: "".into(),
            policy,
            page_wide,
        };
        let rules = rewriter.policy.rules().map(|(rule, _)| rule);
        rewriter.guards_reading = rewriter.can_withhold(rules, Withhold::Denied { spent: &spent }, READS);
        rewriter
    }

    /// `tag` loads the guard, ahead of everything else in an agent's copy.
    pub fn with_guard(self, tag: &str) -> Self {
        Self { guard_tag: tag.into(), ..self }
    }

    /// Whether anything could be withheld from some page, now or once a rule is spent. If not, a page that
    /// cannot be rewritten may be sent as it is.
    pub(crate) fn may_withhold(&self, withhold: Withhold) -> bool {
        self.guards_reading && matches!(withhold, Withhold::Denied { .. })
    }

    /// The copy of a whole page, worked out afresh.
    pub fn rewrite(&self, options: &RewriteOptions, body: &Bytes) -> Result<AgentCopy, PageError> {
        let body = options.coding.inflate(body, MAX_PAGE_BYTES)?;
        let page = Page::new(&body, options)?;
        let plan = self.plan(options, &page, Effort::ANY)?;
        self.make_copy(options, &page, &plan, &plan.edits, self.actions(&plan.elements, options)?)
    }

    pub(super) fn plan(
        &self,
        options: &RewriteOptions,
        page: &Page,
        effort: Effort,
    ) -> Result<Plan, PageError> {
        if page.bytes.is_empty() {
            return Ok(Plan::default());
        }
        let lower = page.bytes.to_ascii_lowercase();
        let mut matcher = self.policy.matcher().for_page(&lower);
        let at_stake = self.can_withhold(matcher.rules(), options.withhold, READS);
        let meters_metadata = matcher.rules().filter(|&id| self.is_narrow(id)).any(|id| {
            self.policy[id].verb.covers(Verb::ReadMetadata) && !self.policy[id].modifiers.is_empty()
        });
        let withholds = at_stake || meters_metadata;
        let can_skim = !(options.is_xhtml() || at_stake && self.hides_root);
        let skimmed =
            can_skim.then(|| skim(self, &mut matcher, page, &lower, withholds, options.format)).flatten();
        drop(lower);
        if skimmed.is_none() && page.bytes.len() > effort.parsed_bytes {
            return Err(PageError::TooLarge);
        }
        let planner = Planner::new(self, matcher, options, page.encoding());
        let plan = match skimmed {
            Some(tree) => planner.plan(tree, &page.bytes),
            None => planner.parse_and_plan(&page.bytes),
        };
        match plan {
            Ok(mut plan) => {
                plan.elements.encoding = Some(page.charset);
                Ok(plan)
            }
            Err(PageError::TooComplex) if options.format == PageFormat::Markdown => {
                Err(PageError::NoMarkdown)
            }
            Err(PageError::TooComplex) if !at_stake => Ok(Plan::default()),
            Err(error) => Err(error),
        }
    }

    pub(super) fn actions(
        &self,
        elements: &PageElements,
        options: &RewriteOptions,
    ) -> Result<Arc<PageActions>, PageError> {
        Ok(Arc::new(PageActions::new(elements, &Url::parse(options.url)?, &self.policy, &self.interest)))
    }

    pub(super) fn make_copy(
        &self,
        options: &RewriteOptions,
        page: &Page,
        plan: &Plan,
        edits: &[Edit],
        actions: Arc<PageActions>,
    ) -> Result<AgentCopy, PageError> {
        let html = Window::whole(&page.bytes).apply(edits, page.bytes.len());
        let (copy, tokens) = match (options.format, Transcoder::new(page.charset)) {
            (PageFormat::Html, None) => (html, None),
            (PageFormat::Html, Some(mut transcoder)) => (transcoder.encode(&html, true), None),
            (PageFormat::Markdown, _) => {
                let text = markdown::convert(&page.encoding().decode(&html).0, options, &self.policy)?;
                let tokens = markdown::estimate_tokens(&text);
                (text.into_bytes(), Some(tokens))
            }
        };
        let body = options.wanted.encode(copy)?.into();
        Ok(AgentCopy {
            body,
            actions,
            narrow_reads: plan.narrow_reads.clone(),
            withheld: plan.withheld,
            withheld_by: plan.withheld_by.clone(),
            tokens,
        })
    }

    pub(super) fn is_narrow(&self, rule: RuleId) -> bool {
        self.page_wide.binary_search(&rule).is_err()
    }

    /// Whether `rules`, or `strict`, could withhold what one of `verbs` reads.
    pub(super) fn can_withhold(
        &self,
        mut rules: impl Iterator<Item = RuleId>,
        withhold: Withhold,
        verbs: &[Verb],
    ) -> bool {
        let covers = |rule: RuleId, verb: Verb| self.policy[rule].verb.covers(verb);
        let left_to_strict = |&verb: &Verb| {
            !self
                .page_wide
                .iter()
                .any(|&rule| covers(rule, verb) && self.policy[rule].selector.is_universal())
        };
        matches!(withhold, Withhold::Denied { .. })
            && self.policy.strict()
            && verbs.iter().any(left_to_strict)
            || rules
                .any(|rule| verbs.iter().any(|&verb| covers(rule, verb)) && withhold.applies_to(rule, self))
    }
}

/// The longest page that is taken on, once inflated, and the longest that is given the full parser.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    pub page_bytes: usize,
    parsed_bytes: usize,
}

impl Effort {
    pub const ANY: Self = Self { page_bytes: MAX_PAGE_BYTES, parsed_bytes: usize::MAX };
    /// About a millisecond.
    pub const QUICK: Self = Self { page_bytes: 320 << 10, parsed_bytes: 32 << 10 };
}

pub(super) const READS: &[Verb] = &[Verb::ReadContent, Verb::ReadMetadata];

/// A page in an encoding whose bytes can be edited.
pub(super) struct Page<'b> {
    pub bytes: Cow<'b, [u8]>,
    /// What the origin sent it in.
    pub charset: &'static Encoding,
}

impl<'b> Page<'b> {
    pub fn new(body: &'b [u8], options: &RewriteOptions) -> Result<Self, PageError> {
        let charset = charset::of(body, options.content_type);
        let transcoded = Transcoder::new(charset).map(|mut transcoder| transcoder.decode(body, true));
        let bytes = transcoded.map_or(Cow::Borrowed(body), Cow::Owned);
        if sniff::looks_binary(&bytes) || charset::has_false_mark(body) {
            return Err(PageError::NotText);
        }
        Ok(Self { bytes, charset })
    }

    pub fn encoding(&self) -> &'static Encoding {
        charset::edited_in(self.charset)
    }
}
