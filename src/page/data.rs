//! The agent's copy of an answer that is data rather than a page.

use std::borrow::Cow;

use super::edit::Window;
use super::plan::Plan;
use super::rewriter::Page;
use super::{AgentCopy, MAX_PAGE_BYTES, PageError, RewriteOptions, Rewriter, charset, embedded};
use crate::action::AnswerPart;
use crate::data::{self, flight};

/// A whole answer, still compressed.
pub struct Data<'d> {
    pub body: &'d [u8],
    pub is_flight: bool,
    /// What routes say fills a withheld element.
    pub parts: &'d [AnswerPart],
    /// The page that it is another format of.
    pub page: Option<(RewriteOptions<'d>, &'d [u8])>,
}

impl Rewriter {
    /// Whether some page's text could be withheld, now or once a rule is spent.
    pub(crate) fn may_withhold_text(&self) -> bool {
        self.guards_text
    }

    /// Masks what must not be read. The copy has the actions and the charges of the page, and no body unless
    /// something is `withheld`.
    pub(crate) fn mask(&self, options: &RewriteOptions, data: &Data) -> Result<AgentCopy, PageError> {
        let mut plan = data
            .page
            .as_ref()
            .map(|(options, page)| self.plan_page(options, page))
            .transpose()?
            .unwrap_or_default();
        let original = options.coding.inflate(data.body, MAX_PAGE_BYTES)?;
        let mut text = Cow::Borrowed(&*original);
        if !data.parts.is_empty() && !text.is_empty() {
            text = data::mask_parts(&text, data.parts).ok_or(PageError::NotJson)?.into();
        }
        if data.is_flight {
            let withholds = |rule| self.rules.withholds_by(options.withhold, rule);
            text = flight::mask(&text, &self.rules.policy, &withholds).map_or(text, Cow::Owned);
        }
        if plan.passages.occur_in(&text) {
            text = plan.passages.mask(&text).map_or(text, Cow::Owned);
        }
        let withheld = text != original;
        Ok(AgentCopy {
            body: if withheld {
                options.wanted.encode(text.into_owned())?.into()
            } else {
                Default::default()
            },
            actions: self
                .actions(&plan.elements, data.page.as_ref().map_or(options, |(options, _)| options))?,
            narrow_reads: plan.narrow_reads,
            withheld,
            withheld_by: plan.withheld_by,
            tokens: None,
        })
    }

    /// The copy of a page at a route's path. It may be the JSON itself, mislabelled, or have it embedded.
    pub(crate) fn rewrite_without(
        &self,
        parts: &[AnswerPart],
        options: &RewriteOptions,
        body: &[u8],
    ) -> Result<AgentCopy, PageError> {
        let page = options.coding.inflate(body, MAX_PAGE_BYTES)?;
        let embedded = || embedded::mask(&page, charset::of(&page, options.content_type), parts);
        let masked = data::mask_parts(&page, parts).map_or_else(embedded, Ok)?;
        Ok(AgentCopy { withheld: true, ..self.make_copy(options, &masked)? })
    }

    /// Its passages leave out what the agent's copy shows.
    fn plan_page(&self, options: &RewriteOptions, body: &[u8]) -> Result<Plan, PageError> {
        let body = options.coding.inflate(body, MAX_PAGE_BYTES)?;
        let page = Page::new(&body, options)?;
        let (mut plan, _) = self.plan(options, &page)?;
        plan.elements.encoding = Some(page.charset);
        if !plan.passages.is_empty() {
            let copy = Window::whole(&page.bytes).apply(&plan.edits, page.bytes.len());
            plan.passages.exempt(page.encoding().decode_without_bom_handling(&copy).0.as_bytes());
        }
        Ok(plan)
    }
}
