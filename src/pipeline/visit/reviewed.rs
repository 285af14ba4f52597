//! A request whose response has begun, until the last of its charges is known.

use std::ops::ControlFlow;
use std::sync::Arc;

use http::header::CACHE_CONTROL;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use jiff::Timestamp;
use smallvec::SmallVec;

use super::Visit;
use crate::action::PageActions;
use crate::page::{AgentCopy, PageError, PageFormat, Piece};
use crate::pipeline::data::Masking;
use crate::pipeline::{OriginData, PageRequest, VerdictMode};
use crate::policy::RuleId;
use crate::store::Permit;

pub struct Reviewed<'a> {
    visit: Box<Visit<'a>>,
    page: PageRequest,
}

impl<'a> Reviewed<'a> {
    pub(super) fn new(visit: Box<Visit<'a>>, page: PageRequest) -> Self {
        Self { visit, page }
    }

    /// The copy that the visitor is entitled to, as far as is known yet.
    pub fn page(&self) -> &PageRequest {
        &self.page
    }

    /// Charges for a copy of [`Self::page`] and learns from it. `Continue` asks for the page to be rewritten
    /// again: as HTML if it makes no Markdown, or without what the agent has no budget left to read.
    pub async fn accept(
        &mut self,
        outcome: Result<Arc<AgentCopy>, PageError>,
        now: Timestamp,
    ) -> ControlFlow<Result<Arc<AgentCopy>, PageError>> {
        let copy = match outcome {
            Err(PageError::NoMarkdown) if self.page.format == PageFormat::Markdown => {
                self.page.format = PageFormat::Html;
                return ControlFlow::Continue(());
            }
            Err(error) => {
                self.visit.keep_reads(&[]);
                return ControlFlow::Break(Err(error));
            }
            Ok(copy) => copy,
        };
        if self.page.spent.is_empty() && !copy.narrow_reads.is_empty() {
            self.page.spent = self.visit.charge_reads(&copy.narrow_reads, now).await;
            if !self.page.spent.is_empty() {
                return ControlFlow::Continue(());
            }
        }
        self.visit.keep_reads(&copy.narrow_reads);
        if self.visit.arrival.is_counted_agent() {
            self.visit.arrival.policy.recorder.withheld(&copy.withheld_by);
        }
        self.visit.learn(&copy.actions, now).await;
        ControlFlow::Break(Ok(copy))
    }

    /// `None` if nothing in the answer can be withheld, which gives it another disposition.
    pub async fn prepare_to_mask(
        &mut self,
        status: StatusCode,
        headers: &HeaderMap,
        data: OriginData,
    ) -> anyhow::Result<Option<Masking>> {
        let masking =
            Masking::prepare(self.visit.arrival, (&self.visit.head, &self.page), (status, headers), data)
                .await?;
        match &masking {
            Some(masking) if masking.is_page() => {}
            Some(_) => self.page.format = PageFormat::Html,
            None => self.page.may_mask = false,
        }
        Ok(masking)
    }

    /// As [`Self::accept`], for data. It costs what its page would, and its page is learned.
    pub async fn accept_masked(
        &mut self,
        masking: &Masking,
        outcome: Result<Arc<AgentCopy>, PageError>,
        now: Timestamp,
    ) -> ControlFlow<Result<Arc<AgentCopy>, PageError>> {
        let outcome =
            if masking.has_page() { self.accept(outcome, now).await } else { ControlFlow::Break(outcome) };
        if matches!(&outcome, ControlFlow::Break(Ok(copy)) if copy.withheld)
            && self.visit.arrival.is_counted_agent()
        {
            let rules = self.visit.pass.as_ref().map_or(&[][..], |pass| pass.withheld_parts().1);
            self.visit.arrival.policy.recorder.withheld(rules);
        }
        outcome
    }

    /// Which narrow read rules a streamed page needs shows too late, so all are charged and the rest given back.
    pub async fn prepare_to_stream(&mut self, now: Timestamp) {
        self.page.format = PageFormat::Html;
        self.page.spent = self.visit.charge_reads(self.visit.gate().narrow_read_rules(), now).await;
    }

    /// The verdict is final once the response's head is ready.
    pub fn settle(mut self) -> Settled<'a> {
        self.visit.count();
        Settled { visit: self.visit, needed: None }
    }
}

pub struct Settled<'a> {
    visit: Box<Visit<'a>>,
    /// The narrow read rules that a streamed page has needed so far.
    needed: Option<Vec<RuleId>>,
}

impl Settled<'_> {
    /// What the response tells an agent of its limits and of the uses that the site allows.
    pub fn notices(&self) -> SmallVec<[(HeaderName, HeaderValue); 2]> {
        let (visit, mut notices) = (&*self.visit, SmallVec::new());
        if visit.arrival.mode == VerdictMode::Shadow || visit.arrival.visitor.agent().is_none() {
            return notices;
        }
        notices.extend(visit.quotas.headers());
        if let Some(resource) = visit.gate().resource(&visit.request()) {
            notices.push((HeaderName::from_static("content-usage"), resource.content_usage.clone()));
            notices.push((HeaderName::from_static("content-signal"), resource.content_signal.clone()));
            notices.extend(resource.no_store.then(|| (CACHE_CONTROL, HeaderValue::from_static("no-store"))));
        }
        notices
    }

    /// Learns from a piece of a streamed page, before the visitor gets it.
    pub async fn accept(&mut self, piece: &Piece, now: Timestamp) {
        self.needed.get_or_insert_default().extend(&piece.narrow_reads);
        if let Some(actions) = &piece.actions {
            self.visit.learn(actions, now).await;
        }
    }

    /// What counts the request as in flight until its response has been sent.
    pub fn into_permits(mut self) -> SmallVec<[Permit; 1]> {
        if let Some(needed) = &self.needed {
            self.visit.keep_reads(needed);
        }
        let mut permits = std::mem::take(&mut self.visit.permits);
        permits.extend(self.visit.reads.drain(..).map(|(_, permit)| permit));
        permits
    }
}

impl Visit<'_> {
    async fn learn(&self, actions: &Arc<PageActions>, now: Timestamp) {
        if self.arrival.is_counted_agent() {
            self.arrival.policy.state.record(actions, now).await;
        }
    }
}
