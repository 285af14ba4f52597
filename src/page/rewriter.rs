//! From the origin's whole page to the agent's copy.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use encoding_rs::Encoding;
use url::Url;

use super::charset::{self, Transcoder};
use super::edit::Window;
use super::plan::{Plan, Planner};
use super::rules::{PageRules, READS};
use super::{MAX_PAGE_BYTES, PageError, PageFormat, RewriteOptions, Withhold, json, markdown, sniff};
use crate::action::elements::PageElements;
use crate::action::{Interest, PageActions};
use crate::dom::Tree;
use crate::policy::{Decision, Policy, RuleId, Verb};

/// Makes agents' copies of one site's pages under one policy.
#[derive(Debug)]
pub struct Rewriter {
    /// Tells it from every other in a [`Memo`](super::Memo).
    pub(super) id: u64,
    pub(super) rules: PageRules,
    guards_reading: bool,
    pub(super) guards_text: bool,
    /// Whatever no rule allows is withheld.
    hides_root: bool,
}

/// A whole page as an agent gets it, and what is learned from it.
#[derive(Debug)]
pub struct AgentCopy {
    /// In the format and coding that were asked for.
    pub body: Bytes,
    /// To be recorded before the body is sent.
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
        let [html, ..] = policy.matcher().matches_bare("p", &[]);
        let limited = policy.rules().filter(|(_, rule)| !rule.modifiers.is_empty());
        let spent: Vec<_> = limited.map(|(id, _)| id).collect();
        let hides_root = !Decision::above_root(&policy).child(&policy, Verb::ReadContent, &html).allowed;
        let rules = PageRules { policy, interest, head_links: head_links.into(), guard_tag: "".into() };
        let guards = |verbs| rules.can_withhold(Withhold::Denied { spent: &spent }, verbs);
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            guards_reading: guards(READS),
            guards_text: guards(&[Verb::ReadContent]),
            hides_root,
            rules,
        }
    }

    /// `tag` loads the guard, ahead of everything else in an agent's copy.
    pub fn with_guard(mut self, tag: &str) -> Self {
        self.rules.guard_tag = tag.into();
        self
    }

    /// Whether anything could be withheld from some page, now or once a rule is spent. If not, a page that
    /// cannot be rewritten may be sent as it is.
    pub(crate) fn may_withhold(&self, withhold: Withhold) -> bool {
        self.guards_reading && matches!(withhold, Withhold::Denied { .. })
    }

    /// The copy of a whole page, worked out afresh.
    pub fn rewrite(&self, options: &RewriteOptions, body: &Bytes) -> Result<AgentCopy, PageError> {
        self.make_copy(options, &options.coding.inflate(body, MAX_PAGE_BYTES)?)
    }

    /// The copy of a page that has been inflated.
    pub(super) fn make_copy(&self, options: &RewriteOptions, body: &[u8]) -> Result<AgentCopy, PageError> {
        let page = Page::new(body, options)?;
        let (mut plan, tree) = self.plan(options, &page)?;
        plan.elements.encoding = Some(page.charset);
        let html = || Window::whole(&page.bytes).apply(&plan.edits, page.bytes.len());
        let (copy, tokens) = match (options.format, Transcoder::new(page.charset)) {
            (PageFormat::Html, None) => (html(), None),
            (PageFormat::Html, Some(mut transcoder)) => (transcoder.encode(&html(), true), None),
            (PageFormat::Markdown, _) => {
                let text = markdown::convert(
                    &tree.ok_or(PageError::NoMarkdown)?,
                    &page.bytes,
                    &plan.edits,
                    &self.rules.policy,
                )?;
                let tokens = markdown::estimate_tokens(&text);
                (text.into_bytes(), Some(tokens))
            }
        };
        Ok(AgentCopy {
            body: options.wanted.encode(copy)?.into(),
            actions: self.actions(&plan.elements, options)?,
            narrow_reads: plan.narrow_reads,
            withheld: plan.withheld,
            withheld_by: plan.withheld_by,
            tokens,
        })
    }

    /// With the page's tree, if there is a whole one.
    pub(super) fn plan<'p>(
        &self,
        options: &RewriteOptions,
        page: &'p Page,
    ) -> Result<(Plan, Option<Tree<'p>>), PageError> {
        let at_stake = || self.rules.can_withhold(options.withhold, READS);
        let planned = if page.bytes.is_empty() {
            Ok((Plan::default(), None))
        } else if json::is_json(&page.bytes) && !(self.hides_root && at_stake()) {
            json::plan(&self.rules, options, &page.bytes).map(|plan| (plan, None))
        } else {
            Planner::new(&self.rules, self.rules.policy.matcher().for_any_page(), options, page.encoding())
                .plan(&page.bytes)
        };
        match planned {
            Err(PageError::TooComplex) if options.format == PageFormat::Markdown => {
                Err(PageError::NoMarkdown)
            }
            Err(PageError::TooComplex) if !at_stake() => Ok((Plan::default(), None)),
            planned => planned,
        }
    }

    pub(super) fn actions(
        &self,
        elements: &PageElements,
        options: &RewriteOptions,
    ) -> Result<Arc<PageActions>, PageError> {
        Ok(Arc::new(PageActions::new(
            elements,
            &Url::parse(options.url)?,
            &self.rules.policy,
            &self.rules.interest,
        )))
    }
}

/// A page in an encoding whose bytes can be edited.
pub(super) struct Page<'b> {
    pub bytes: Cow<'b, [u8]>,
    /// What the origin sent it in.
    pub charset: &'static Encoding,
}

impl<'b> Page<'b> {
    pub fn new(body: &'b [u8], options: &RewriteOptions) -> Result<Self, PageError> {
        let charset = match options.format {
            PageFormat::Html => charset::of(body, options.content_type),
            PageFormat::Markdown => charset::as_shown(body, options.content_type),
        };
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
