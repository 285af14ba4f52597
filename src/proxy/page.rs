//! A response that may be a page: held while that is quick, rewritten, learned, and only then sent.

use bytes::{Bytes, BytesMut};
use http::Method;
use http::header::{CACHE_CONTROL, CONTENT_ENCODING, CONTENT_LENGTH};
use pingora::http::ResponseHeader;

use super::downstream::{Downstream, has_body};
use super::exchange::Exchange;
use super::failure::{Failure, OriginFault};
use super::page_copy::{self, Job};
use super::page_hold::{Hold, PATIENCE};
use super::request::Context;
use super::{hop, page_stream};
use crate::page::{self, AgentCopy, Coding, MAX_PAGE_BYTES, PageError};
use crate::pipeline::{Content, PageRequest, Visit};
use crate::telemetry::PageWork;

/// Sends the copy of a page, or anything else as it is. `visit` is `None` for a person.
pub async fn deliver(
    context: &Context<'_>,
    client: &mut Downstream,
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
        Content::Markup | Content::Unlabelled | Content::Labelled if !bodiless => {}
        _ => return pass(context, client, exchange, head, body, visit).await,
    }
    let Some(mut job) = Job::new(request, &head) else {
        if content != Content::Labelled {
            let failure = unrewritable(context, "an unknown content coding");
            if guarded {
                return Err(failure);
            }
        }
        return pass(context, client, exchange, head, body, visit).await;
    };
    let is_page = match content {
        Content::Unlabelled => Some(starts_like_html(&mut exchange, client, &mut body, job.coding).await?),
        Content::Labelled => {
            let sniff = starts_like_html(&mut exchange, client, &mut body, job.coding);
            pingora::prelude::timeout(PATIENCE, sniff).await.ok().transpose()?
        }
        _ => Some(true),
    };
    match is_page {
        Some(true) => {}
        Some(false) => return pass(context, client, exchange, head, body, visit).await,
        None => return pass_on_trust(context, client, exchange, head, body, job.coding, visit).await,
    }

    let rewriting = &context.worker.rewriting;
    let mut hold = Hold { body, reservation: rewriting.pages.reserve(), place: None };
    let declared = hop::content_length(&head.headers);
    let whole = hold.read(rewriting, &mut exchange, client, declared, &job.request, visit.is_some()).await?;
    let Hold { mut body, mut reservation, place } = hold;
    if whole {
        let page = body.freeze();
        match page_copy::make(context, &mut job, &page, &mut reservation, visit.as_deref_mut()).await {
            Ok(Ok(copy)) if content == Content::Page || copy.withheld => {
                drop(page);
                exchange.finish().await;
                begin(context, client, head, &job.request, Some(&copy), visit).await?;
                return client.send(copy.body.clone(), true).await;
            }
            Ok(Err(PageError::TooLarge)) => body = page.into(),
            Ok(Err(PageError::Url(_))) if visit.is_some() => {
                return Err(Failure::BadRequest("The Host header is malformed."));
            }
            Ok(Err(error)) if guarded => return Err(unrewritable(context, error)),
            Err(busy) if visit.is_some() => return Err(busy),
            outcome => {
                if let Ok(Err(_)) = outcome {
                    context.arrival.site.telemetry.page(PageWork::Failed);
                }
                return pass(context, client, exchange, head, page.into(), visit).await;
            }
        }
    }
    let place = match place.or_else(|| rewriting.free_stream()) {
        Some(place) => place,
        None if visit.is_none() => return pass(context, client, exchange, head, body, None).await,
        None => rewriting.wait_for_stream().await?,
    };
    let stream = page_stream::Start { place, job, head, body, reservation };
    Box::pin(page_stream::deliver(context, client, exchange, stream, visit)).await
}

/// Shadow mode: sends the origin's response as it comes, and learns it on the way if it is a page.
pub async fn observe(
    context: &Context<'_>,
    client: &mut Downstream,
    mut exchange: Exchange<'_>,
    head: Box<ResponseHeader>,
    request: PageRequest,
    visit: &mut Visit<'_>,
) -> Result<(), Failure> {
    let is_page = request.content(head.status, &head.headers) == Content::Page;
    let Some(mut job) = Job::new(request.for_learning(), &head).filter(|_| is_page) else {
        return pass(context, client, exchange, head, BytesMut::new(), Some(visit)).await;
    };
    let (mut body, mut reservation) = (BytesMut::new(), context.worker.rewriting.pages.reserve());
    client.begin(head).await?;
    let mut sent = 0;
    while !exchange.read(client, &mut body).await? {
        if body.len() > MAX_PAGE_BYTES || !reservation.grow_to(body.len()) {
            return exchange.relay_body(client, body.split_off(sent)).await;
        }
        client.send(Bytes::copy_from_slice(&body[sent..]), false).await?;
        sent = body.len();
    }
    exchange.finish().await;
    let body = body.freeze();
    if !body.is_empty() {
        let _ = page_copy::make(context, &mut job, &body, &mut reservation, Some(visit)).await;
    }
    visit.record(client.head(), context.now);
    client.permits.extend(visit.take_permits());
    client.send(body.slice(sent..), true).await
}

/// Sends a response that is not rewritten, of whose body `start` has been read.
pub async fn pass(
    context: &Context<'_>,
    client: &mut Downstream,
    exchange: Exchange<'_>,
    mut head: Box<ResponseHeader>,
    start: BytesMut,
    visit: Option<&mut Visit<'_>>,
) -> Result<(), Failure> {
    settle(context, client, &mut head, visit);
    exchange.relay(client, head, start).await
}

/// Sends a response that is said not to be a page and is slow to show it, such as a feed of events. Its head
/// and blank keep-alive lines leave at once. If it then starts like a page after all, it is cut off.
async fn pass_on_trust(
    context: &Context<'_>,
    client: &mut Downstream,
    mut exchange: Exchange<'_>,
    mut head: Box<ResponseHeader>,
    mut body: BytesMut,
    coding: Coding,
    visit: Option<&mut Visit<'_>>,
) -> Result<(), Failure> {
    settle(context, client, &mut head, visit);
    client.begin(head).await?;
    let mut sent = 0;
    loop {
        let blank = body.len() - body.trim_ascii_start().len();
        if blank > sent {
            client.send(Bytes::copy_from_slice(&body[sent..blank]), false).await?;
            sent = blank;
        }
        let last = exchange.read(client, &mut body).await?;
        match page::starts_like_html(&body, coding) {
            Some(true) => {
                return Err(unrewritable(context, "a page under another label, too late to rewrite"));
            }
            None if !last => {}
            _ => return exchange.relay_body(client, body.split_off(sent)).await,
        }
    }
}

/// For OPTIONS, which no rule refuses, and which some origins answer as if it were GET.
pub async fn head_alone(
    context: &Context<'_>,
    client: &mut Downstream,
    mut head: Box<ResponseHeader>,
    visit: &mut Visit<'_>,
) -> Result<(), Failure> {
    if has_body(head.status) {
        head.remove_header(&CONTENT_ENCODING);
        hop::set(&mut head, CONTENT_LENGTH, 0.into());
    }
    settle(context, client, &mut head, Some(visit));
    client.begin(head).await?;
    client.send(Bytes::new(), true).await
}

/// Sends the head of a copy, which is `None` while its length is unknown.
pub async fn begin(
    context: &Context<'_>,
    client: &mut Downstream,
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

/// Concludes a visit of which nothing more can be refunded, and leaves its permits with the client.
fn settle(
    context: &Context<'_>,
    client: &mut Downstream,
    head: &mut ResponseHeader,
    mut visit: Option<&mut Visit<'_>>,
) {
    conclude(context, client, head, visit.as_deref_mut());
    client.permits.extend(visit.into_iter().flat_map(Visit::take_permits));
}

/// The verdict is final once a response's head is ready.
fn conclude(
    context: &Context<'_>,
    client: &Downstream,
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
    client: &mut Downstream,
    body: &mut BytesMut,
    coding: Coding,
) -> Result<bool, Failure> {
    loop {
        let last = exchange.read(client, body).await?;
        match page::starts_like_html(body, coding) {
            None if !last => {}
            verdict => return Ok(verdict.unwrap_or(false)),
        }
    }
}
