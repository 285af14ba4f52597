//! A page: held while that is quick, rewritten, learned, and only then sent.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use jiff::Timestamp;

use super::downstream::Downstream;
use super::failure::Failure;
use super::memory::MemoryReservation;
use super::page_hold::{self, Held};
use super::page_stream;
use super::request::Context;
use super::response::{self, Response, unrewritable};
use crate::page::{AgentCopy, MAX_PAGE_BYTES, PageError};
use crate::pipeline::{Fallback, OriginPage, PageRequest, Reviewed, fallback};
use crate::telemetry::PageWork;

pub async fn deliver(
    context: &Context<'_>,
    client: &mut Downstream,
    mut response: Response<'_>,
    page: OriginPage,
    mut reviewed: Reviewed<'_>,
) -> Result<(), Failure> {
    let (rewriting, may_wait) = (&context.worker.rewriting, reviewed.page().is_for_agent());
    let mut reservation = rewriting.pages.reserve();
    let slot =
        match page_hold::read(rewriting, client, &mut response, &mut reservation, reviewed.page()).await? {
            Held::Slow(slot) => Some(slot),
            Held::TooLarge => None,
            Held::Whole => {
                let body = std::mem::take(&mut response.body).freeze();
                let next = match make(context, &page, &body, &mut reservation, &mut reviewed).await {
                    Ok(Ok(copy)) if page.is_labelled || copy.withheld => {
                        drop(body);
                        response.exchange.finish();
                        let head = response::described(*response.head, reviewed.page(), Some(&copy));
                        return response::send(client, head, copy.body.clone(), reviewed.settle()).await;
                    }
                    Ok(Err(error)) => after_error(context, reviewed.page(), error)?,
                    Err(busy) if may_wait => return Err(busy),
                    Ok(Ok(_)) | Err(_) => Fallback::Relay,
                };
                response.body = body.into();
                if next == Fallback::Relay {
                    return response.relay(client, reviewed).await;
                }
                None
            }
        };
    let slot = match slot.or_else(|| rewriting.free_stream()) {
        Some(slot) => slot,
        None if may_wait => rewriting.wait_for_stream().await?,
        None => return response.relay(client, reviewed).await,
    };
    reservation.set(response.body.len());
    Box::pin(page_stream::deliver(context, client, response, page, slot, reviewed)).await
}

/// Shadow mode: sends a page as it comes, and learns it before its last bytes leave.
pub async fn observe(
    context: &Context<'_>,
    client: &mut Downstream,
    Response { mut exchange, head, mut body }: Response<'_>,
    page: OriginPage,
    mut reviewed: Reviewed<'_>,
) -> Result<(), Failure> {
    let mut reservation = context.worker.rewriting.pages.reserve();
    client.begin(head).await?;
    let mut sent = 0;
    while !exchange.read(client, &mut body).await? {
        if body.len() > MAX_PAGE_BYTES || !reservation.grow_to(body.len()) {
            client.permits = reviewed.settle().into_permits();
            return exchange.relay_body(client, body.split_off(sent)).await;
        }
        client.send(Bytes::copy_from_slice(&body[sent..]), false).await?;
        sent = body.len();
    }
    exchange.finish();
    let body = body.freeze();
    if !body.is_empty() {
        let _ = make(context, &page, &body, &mut reservation, &mut reviewed).await;
    }
    client.permits = reviewed.settle().into_permits();
    client.send(body.slice(sent..), true).await
}

fn after_error(context: &Context<'_>, request: &PageRequest, error: PageError) -> Result<Fallback, Failure> {
    match fallback(request, &error) {
        Fallback::BadHost => Err(Failure::BadRequest("The Host header is malformed.")),
        Fallback::Fail => Err(unrewritable(context, error)),
        Fallback::Stream => Ok(Fallback::Stream),
        Fallback::Relay => {
            context.arrival.site.telemetry.page(PageWork::Failed);
            Ok(Fallback::Relay)
        }
    }
}

/// The copy that the visitor is entitled to, charged and learned.
async fn make(
    context: &Context<'_>,
    page: &OriginPage,
    body: &Bytes,
    reservation: &mut MemoryReservation<'_>,
    reviewed: &mut Reviewed<'_>,
) -> Result<Outcome, Failure> {
    loop {
        let outcome = rewrite(context, reviewed.page(), page, body, reservation).await?;
        if let ControlFlow::Break(outcome) = reviewed.accept(outcome, Timestamp::now()).await {
            return Ok(outcome);
        }
    }
}

/// From the memo, at once, or from the rewriting threads.
async fn rewrite(
    context: &Context<'_>,
    request: &PageRequest,
    page: &OriginPage,
    body: &Bytes,
    reservation: &mut MemoryReservation<'_>,
) -> Result<Outcome, Failure> {
    let (pipeline, rewriter) = (&context.worker.pipeline, &context.arrival.policy.compiled.rewriter);
    let (telemetry, options) = (&context.arrival.site.telemetry, request.options(page));
    if let Some(copy) = pipeline.memo.recall(rewriter, &options, body) {
        telemetry.page(PageWork::Recalled);
        return Ok(Ok(copy));
    }
    let quick = || pipeline.memo.rewrite_if_quick(rewriter, &options, body);
    // A person's copy must not queue behind agents'.
    let (quick, took) =
        timed(|| if request.is_for_agent() { context.worker.rewriting.run_here(quick) } else { quick() });
    let (outcome, took) = if let Some(copy) = quick {
        (Ok(copy), took)
    } else {
        let (pipeline, rewriter, request, page, body) =
            (pipeline.clone(), rewriter.clone(), request.clone(), page.clone(), body.clone());
        let work = move || pipeline.memo.rewrite(&rewriter, &request.options(&page), &body);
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

type Outcome = Result<Arc<AgentCopy>, PageError>;
