//! A response that may be a page: held while that is quick, rewritten, learned, and only then sent.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use http::header::CACHE_CONTROL;
use http::{HeaderValue, Method};
use jiff::Timestamp;
use pingora::http::ResponseHeader;

use super::client::{Client, has_body};
use super::exchange::Exchange;
use super::failure::{Failure, OriginFault};
use super::request::Context;
use super::rewriting::Room;
use super::{hop, page_stream};
use crate::page::{self, AgentCopy, Coding, Format, MAX_PAGE_BYTES, PageError};
use crate::pipeline::{Content, PageRequest, Visit};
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
    fn new(request: PageRequest, head: &ResponseHeader) -> Option<Self> {
        Some(Self {
            request,
            content_type: PageRequest::content_type(&head.headers),
            coding: PageRequest::coding(&head.headers)?,
        })
    }
}

/// Sends the copy of a page, or anything else as it is. `visit` is `None` for a person.
pub async fn deliver(
    context: &Context<'_>,
    client: &mut Client,
    mut exchange: Exchange<'_>,
    head: Box<ResponseHeader>,
    request: PageRequest,
    mut visit: Option<&mut Visit<'_>>,
) -> Result<(), Failure> {
    let mut body = BytesMut::new();
    let (content, guarded) = (request.content(head.status, &head.headers), request.guarded);
    let bodiless = client.head().method == Method::HEAD || !has_body(head.status);
    match content {
        Content::Fragment if visit.is_some() => return Err(unrewritable(context, "a part of a page")),
        Content::Page if bodiless => {
            exchange.finish().await;
            begin(context, client, head, &request, None, visit).await?;
            return client.send(Bytes::new(), true).await;
        }
        Content::Page => {}
        Content::Unlabelled if !bodiless => {}
        _ => return pass(context, client, exchange, head, body, visit).await,
    }
    let Some(mut job) = Job::new(request, &head) else {
        let failure = unrewritable(context, "an unknown content coding");
        return if guarded { Err(failure) } else { pass(context, client, exchange, head, body, visit).await };
    };
    if content == Content::Unlabelled
        && !starts_like_html(&mut exchange, client, &mut body, job.coding).await?
    {
        return pass(context, client, exchange, head, body, visit).await;
    }

    let declared = hop::content_length(&head.headers);
    let mut room = context
        .worker
        .rewriting
        .room_for_page(declared.filter(|&length| length <= MAX_PAGE_BYTES).unwrap_or(0))
        .await?;
    if !hold(&mut exchange, client, &mut body, declared, &mut room, job.request.format).await? {
        return Box::pin(page_stream::deliver(context, client, exchange, head, job, body, visit)).await;
    }
    let body = body.freeze();
    let mut outcome = copy_for(context, &job, &body, visit.as_deref_mut()).await?;
    if let Err(PageError::NoMarkdown) = outcome {
        job.request.format = Format::Html;
        outcome = copy_for(context, &job, &body, visit.as_deref_mut()).await?;
    }
    let copy = match outcome {
        Ok(copy) if content == Content::Page || copy.withheld => copy,
        Err(PageError::TooLarge) => {
            return Box::pin(page_stream::deliver(context, client, exchange, head, job, body.into(), visit))
                .await;
        }
        Err(PageError::Url(_)) if visit.is_some() => {
            return Err(Failure::BadRequest("The Host header is malformed."));
        }
        Err(error) if guarded => return Err(unrewritable(context, error)),
        outcome => {
            if outcome.is_err() {
                context.arrival.site.telemetry.page(PageWork::Failed);
            }
            return pass(context, client, exchange, head, body.into(), visit).await;
        }
    };
    exchange.finish().await;
    drop(body);
    // A slow reader keeps the copy alive, and it may be far larger than what the origin sent.
    if !room.resize(copy.body.len()) {
        drop(room);
        room = context.worker.rewriting.room_for_page(copy.body.len()).await?;
    }
    begin(context, client, head, &job.request, Some(&copy), visit).await?;
    client.send(copy.body.clone(), true).await?;
    drop(room);
    Ok(())
}

/// Shadow mode: sends the origin's response as it comes, and learns it on the way if it is a page.
pub async fn observe(
    context: &Context<'_>,
    client: &mut Client,
    mut exchange: Exchange<'_>,
    head: Box<ResponseHeader>,
    request: PageRequest,
    visit: &mut Visit<'_>,
) -> Result<(), Failure> {
    let is_page = request.content(head.status, &head.headers) == Content::Page;
    let Some(job) = Job::new(request.for_learning(), &head).filter(|_| is_page) else {
        return pass(context, client, exchange, head, BytesMut::new(), Some(visit)).await;
    };
    let (mut body, mut room) = (BytesMut::new(), context.worker.rewriting.room_for_page(0).await?);
    client.begin(head).await?;
    let mut sent = 0;
    while !exchange.read(client, &mut body).await? {
        if body.len() > MAX_PAGE_BYTES || !room.resize(body.len()) {
            return exchange.relay_body(client, body.split_off(sent)).await;
        }
        client.send(Bytes::copy_from_slice(&body[sent..]), false).await?;
        sent = body.len();
    }
    exchange.finish().await;
    let body = body.freeze();
    if !body.is_empty() {
        let _ = copy_for(context, &job, &body, Some(visit)).await;
    }
    visit.record(client.head(), context.now);
    client.permits.extend(visit.take_permits());
    client.send(body.slice(sent..), true).await
}

/// Sends a response that is not rewritten, of whose body `start` has been read.
pub async fn pass(
    context: &Context<'_>,
    client: &mut Client,
    exchange: Exchange<'_>,
    mut head: Box<ResponseHeader>,
    start: BytesMut,
    mut visit: Option<&mut Visit<'_>>,
) -> Result<(), Failure> {
    conclude(context, client, &mut head, visit.as_deref_mut());
    client.permits.extend(visit.into_iter().flat_map(Visit::take_permits));
    exchange.relay(client, head, start).await
}

/// Sends the head of a copy, which is `None` while its length is unknown.
pub async fn begin(
    context: &Context<'_>,
    client: &mut Client,
    head: Box<ResponseHeader>,
    request: &PageRequest,
    copy: Option<&AgentCopy>,
    mut visit: Option<&mut Visit<'_>>,
) -> Result<(), Failure> {
    let mut parts = http::response::Parts::from(*head);
    request.describe(&mut parts.headers, copy.map(|copy| copy.body.len()), copy.and_then(|copy| copy.tokens));
    let mut head = Box::new(parts.into());
    conclude(context, client, &mut head, visit.as_deref_mut());
    // A streamed page may yet give some of its charges back.
    let settled = copy.is_some() || client.head().method == Method::HEAD || !has_body(head.status);
    client.permits.extend(visit.filter(|_| settled).into_iter().flat_map(Visit::take_permits));
    client.begin(head).await
}

pub fn unrewritable(context: &Context<'_>, cause: impl ToString) -> Failure {
    context.arrival.site.telemetry.page(PageWork::Failed);
    Failure::origin(OriginFault::Unrewritable, cause)
}

/// The verdict is final once a response's head is ready.
fn conclude(
    context: &Context<'_>,
    client: &Client,
    head: &mut ResponseHeader,
    visit: Option<&mut Visit<'_>>,
) {
    let Some(visit) = visit else { return };
    visit.record(client.head(), context.now);
    for (name, value) in visit.notices(client.head()) {
        if name == CACHE_CONTROL {
            head.remove_header(&name);
        }
        // Added to the origin's own limits and signals, which must not be loosened.
        let _ = head.append_header(name, value);
    }
}

async fn starts_like_html(
    exchange: &mut Exchange<'_>,
    client: &mut Client,
    body: &mut BytesMut,
    coding: Coding,
) -> Result<bool, Failure> {
    loop {
        let last = exchange.read(client, body).await?;
        match page::starts_like_html(body, coding) {
            None if !last && body.len() < MAX_SNIFFED => {}
            verdict => return Ok(verdict.unwrap_or(false)),
        }
    }
}

/// Reads the rest of a page, and says whether it all came before time or room ran out.
async fn hold(
    exchange: &mut Exchange<'_>,
    client: &mut Client,
    body: &mut BytesMut,
    declared: Option<usize>,
    room: &mut Room<'_>,
    format: Format,
) -> Result<bool, Failure> {
    if declared.is_some_and(|length| length > MAX_PAGE_BYTES) {
        return Ok(false);
    }
    body.reserve(declared.unwrap_or(0).saturating_sub(body.len()));
    let read = async {
        while !exchange.read(client, body).await? {
            if declared.is_none() && (body.len() > MAX_PAGE_BYTES || !room.resize(body.len())) {
                return Ok(false);
            }
        }
        Ok(true)
    };
    let patience = if format == Format::Markdown { MARKDOWN_PATIENCE } else { PATIENCE };
    pingora::prelude::timeout(patience, read).await.unwrap_or(Ok(false))
}

/// The copy that this visit is entitled to, charged and learned.
async fn copy_for(
    context: &Context<'_>,
    job: &Job,
    body: &Bytes,
    visit: Option<&mut Visit<'_>>,
) -> Result<Outcome, Failure> {
    let mut outcome = rewrite(context, job, body, &[]).await?;
    let (Some(visit), Ok(copy)) = (visit, &outcome) else { return Ok(outcome) };
    if !copy.narrow_reads.is_empty() {
        let spent = visit.read(&copy.narrow_reads, Timestamp::now()).await;
        if !spent.is_empty() {
            outcome = rewrite(context, job, body, &spent).await?;
            visit.keep_reads(outcome.as_ref().map_or(&[], |copy| &copy.narrow_reads));
        }
    }
    if let Ok(copy) = &outcome {
        visit.learn(&copy.lesson, context.now).await;
    }
    Ok(outcome)
}

async fn rewrite(
    context: &Context<'_>,
    job: &Job,
    body: &Bytes,
    spent: &[RuleId],
) -> Result<Outcome, Failure> {
    let (pipeline, rewriter) = (&context.worker.pipeline, &context.arrival.book.rules.rewriter);
    let telemetry = &context.arrival.site.telemetry;
    let recipe = job.request.recipe(&job.content_type, job.coding, spent);
    if let Some(copy) = pipeline.memo.recall(rewriter, &recipe, body) {
        telemetry.page(PageWork::Recalled);
        return Ok(Ok(copy));
    }
    let (outcome, took) = if rewriter.is_quick(&recipe, body.len()) {
        timed(|| pipeline.memo.rewrite(rewriter, &recipe, body))
    } else {
        let (pipeline, rewriter, job, body, spent) =
            (pipeline.clone(), rewriter.clone(), job.clone(), body.clone(), spent.to_vec());
        let work = move || {
            pipeline.memo.rewrite(
                &rewriter,
                &job.request.recipe(&job.content_type, job.coding, &spent),
                &body,
            )
        };
        context.worker.rewriting.run(|| timed(work)).await?
    };
    Ok(outcome.inspect(|_| telemetry.page(PageWork::Rewritten(took))))
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = Instant::now();
    (work(), start.elapsed())
}

type Outcome = Result<Arc<AgentCopy>, PageError>;

/// A page that takes longer than this after its head is streamed.
const PATIENCE: Duration = Duration::from_millis(300);
/// Markdown is made from a whole page only.
const MARKDOWN_PATIENCE: Duration = Duration::from_secs(10);
const MAX_SNIFFED: usize = 4096;
