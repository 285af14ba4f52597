//! Getting the copy of a whole page: from the memo, at once, or from the rewriting threads.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::HeaderValue;
use jiff::Timestamp;
use pingora::http::ResponseHeader;

use super::failure::Failure;
use super::memory::MemoryReservation;
use super::request::Context;
use crate::page::{AgentCopy, Coding, PageError, PageFormat};
use crate::pipeline::{PageRequest, Visit};
use crate::policy::RuleId;
use crate::telemetry::PageWork;

/// A page from the origin, and the copy that is wanted of it.
#[derive(Clone)]
pub struct Job {
    pub request: PageRequest,
    pub content_type: HeaderValue,
    pub coding: Coding,
}

impl Job {
    /// `None` if the page is in a coding that cannot be read.
    pub fn new(request: PageRequest, head: &ResponseHeader) -> Option<Self> {
        Some(Self {
            request,
            content_type: PageRequest::content_type(&head.headers),
            coding: PageRequest::coding(&head.headers)?,
        })
    }
}

/// The copy that this visit is entitled to, charged and learned. `reservation` holds the page.
pub async fn make(
    context: &Context<'_>,
    job: &mut Job,
    body: &Bytes,
    reservation: &mut MemoryReservation<'_>,
    visit: Option<&mut Visit<'_>>,
) -> Result<Outcome, Failure> {
    let mut outcome = rewrite(context, job, body, reservation, &[]).await?;
    if let Err(PageError::NoMarkdown) = outcome {
        job.request.format = PageFormat::Html;
        outcome = rewrite(context, job, body, reservation, &[]).await?;
    }
    let (Some(visit), Ok(copy)) = (visit, &outcome) else { return Ok(outcome) };
    if !copy.narrow_reads.is_empty() {
        let spent = visit.read(&copy.narrow_reads, Timestamp::now()).await;
        if !spent.is_empty() {
            outcome = rewrite(context, job, body, reservation, &spent).await?;
            visit.keep_reads(outcome.as_ref().map_or(&[], |copy| &copy.narrow_reads));
        }
    }
    if let Ok(copy) = &outcome {
        context.arrival.book.recorder.withheld(&copy.withheld_by);
        visit.learn(&copy.actions, context.now).await;
    }
    Ok(outcome)
}

async fn rewrite(
    context: &Context<'_>,
    job: &Job,
    body: &Bytes,
    reservation: &mut MemoryReservation<'_>,
    spent: &[RuleId],
) -> Result<Outcome, Failure> {
    let (pipeline, rewriter) = (&context.worker.pipeline, &context.arrival.book.rules.rewriter);
    let telemetry = &context.arrival.site.telemetry;
    let options = job.request.options(&job.content_type, job.coding, spent);
    if let Some(copy) = pipeline.memo.recall(rewriter, &options, body) {
        telemetry.page(PageWork::Recalled);
        return Ok(Ok(copy));
    }
    let (quick, took) = timed(|| pipeline.memo.rewrite_if_quick(rewriter, &options, body));
    let (outcome, took) = if let Some(copy) = quick {
        (Ok(copy), took)
    } else {
        let (pipeline, rewriter, job, body, spent) =
            (pipeline.clone(), rewriter.clone(), job.clone(), body.clone(), spent.to_vec());
        let work = move || {
            pipeline.memo.rewrite(
                &rewriter,
                &job.request.options(&job.content_type, job.coding, &spent),
                &body,
            )
        };
        context.worker.rewriting.run(reservation, || timed(work)).await?
    };
    if let Ok(copy) = &outcome {
        telemetry.page(PageWork::Rewritten(took));
        // It may be far larger than what the origin sent, and a slow reader keeps it alive.
        reservation.set(copy.body.len().max(body.len()));
    }
    Ok(outcome)
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = Instant::now();
    (work(), start.elapsed())
}

pub type Outcome = Result<Arc<AgentCopy>, PageError>;
