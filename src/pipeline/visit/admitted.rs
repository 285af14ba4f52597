//! A request that may go to the origin.

use http::header::CONTENT_TYPE;
use http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use smallvec::SmallVec;

use super::{Reviewed, Settled, Visit};
use crate::gate::{self, Body, Pass, Reason, Refusal, Settlement, UploadWatcher};
use crate::pipeline::people_first::{OriginTurn, Overloaded, RETRY_AFTER};
use crate::pipeline::{Arrival, HeaderChange, PageRequest, VerdictMode};
use crate::policy::Verb;
use crate::store::Applicant;

pub struct Admitted<'a> {
    visit: Box<Visit<'a>>,
    page: PageRequest,
    /// For an upload of which only the start has been judged.
    watcher: Option<Box<UploadWatcher>>,
    turn: Option<OriginTurn<'a>>,
}

impl<'a> Admitted<'a> {
    pub(super) fn new(visit: Box<Visit<'a>>, body: Body<'_>) -> Self {
        let request = gate::Request { body, ..visit.request() };
        let watcher = visit.pass.as_ref().and_then(|pass| visit.gate().watch(&request, pass)).map(Box::new);
        let is_open = visit.pass.as_ref().is_some_and(|pass| pass.open);
        let mut page = PageRequest::new(visit.arrival, &visit.head, is_open);
        page.parts.extend(visit.pass.iter().flat_map(|pass| pass.withheld_parts().0).cloned());
        Self { page, visit, watcher, turn: None }
    }

    /// People first: a governed request waits while the origin is short of capacity.
    pub async fn wait_for_origin(&mut self) -> Result<(), Refusal> {
        let Arrival { site, visitor, mode, .. } = self.visit.arrival;
        let (Some(agent), Some(pass)) = (visitor.agent(), &self.visit.pass) else { return Ok(()) };
        if !site.config.people_first || *mode == VerdictMode::Shadow {
            return Ok(());
        }
        let verb = pass.verb.unwrap_or(Verb::ReadContent);
        let overloaded = |Overloaded| Refusal::new(Reason::Overloaded, verb, None).retry_after(RETRY_AFTER);
        self.turn = Some(
            site.capacity.turn(agent).await.map_err(overloaded).inspect_err(|_| self.visit.counted = true)?,
        );
        Ok(())
    }

    /// What the origin is asked differently, so that its answer can be read.
    pub fn changes(&self) -> SmallVec<[HeaderChange; 4]> {
        self.page.changes(&self.visit.head)
    }

    /// Whether the rest of the body must pass through [`Self::inspect`].
    pub fn watches_upload(&self) -> bool {
        self.watcher.is_some()
    }

    /// Judges the next piece of the upload, before the origin gets it.
    pub fn inspect(&mut self, piece: &[u8], last: bool, now: Timestamp) -> Result<(), Refusal> {
        let visit = &mut *self.visit;
        let (Some(watcher), Some(agent)) = (&mut self.watcher, visit.arrival.visitor.agent()) else {
            return Ok(());
        };
        let learned = visit.arrival.policy.state.learned();
        visit.gate().judge_rest(watcher, piece, last, &visit.request(), agent, learned, now).or_else(
            |refusal| {
                self.watcher = None;
                visit.revoke(refusal)
            },
        )
    }

    /// The origin never got the request, so its approval is good for another try.
    pub async fn undo(mut self, now: Timestamp) {
        for permit in self.visit.permits.drain(..) {
            self.visit.arrival.policy.state.undo(permit, now).await;
        }
    }

    /// The request proved malformed, and so has no verdict to count.
    pub fn discard(mut self) {
        self.visit.counted = true;
    }

    /// Settles what only the response shows: that a page was an asset, or an asset a page.
    pub async fn review(
        self,
        status: StatusCode,
        headers: &HeaderMap,
        now: Timestamp,
    ) -> Result<Reviewed<'a>, Refusal> {
        let Self { mut visit, page, turn, .. } = self;
        // Only pages and calls show the origin's pace: a file is quick on a crowded one, and an upload slow on any.
        let is_timed = !(gate::is_asset_response(headers)
            || visit
                .head
                .headers
                .get(CONTENT_TYPE)
                .is_some_and(|label| label.as_bytes().starts_with(b"multipart/")));
        turn.filter(|_| is_timed).into_iter().for_each(OriginTurn::answered);
        let learned = visit.arrival.policy.state.learned();
        let settlement = visit.pass.as_ref().map_or(Ok(Settlement::Keep), |pass| {
            visit.gate().judge_response(&visit.request(), pass, status, headers, learned, now)
        });
        match settlement {
            Ok(Settlement::Keep) => {}
            Ok(Settlement::Refund) => visit.refund(),
            Ok(Settlement::Due(due)) => Box::pin(visit.charge_late(*due, now)).await?,
            Err(refusal) => visit.revoke(refusal)?,
        }
        if gate::is_open_stream(status, headers) {
            // It may idle for hours, which is no load.
            visit.permits.clear();
        }
        Ok(Reviewed::new(visit, page))
    }

    /// For forward-auth, which never sees the response.
    pub fn settle_unseen(self) -> Settled<'a> {
        Reviewed::new(self.visit, self.page).settle()
    }
}

impl Visit<'_> {
    async fn charge_late(&mut self, due: Pass, now: Timestamp) -> Result<(), Refusal> {
        if let Some(refusal) = due.awaits_approval().filter(|_| self.arrival.mode != VerdictMode::Enforce) {
            return self.revoke(refusal);
        }
        let Some(applicant) = self.arrival.applicant(&self.head, now) else { return Ok(()) };
        match self.arrival.policy.state.spend(Applicant { ceiling: None, ..applicant }, &due).await {
            Ok(permit) => self.grant(due, permit),
            Err(refusal) => self.revoke(refusal)?,
        }
        Ok(())
    }
}
