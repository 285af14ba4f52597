//! An agent's request: judged before the origin sees any of it, and reviewed before the agent sees the answer.

use std::time::Instant;

use bytes::BytesMut;
use http::Method;
use http::request::Parts;
use jiff::Timestamp;

use super::downstream::Downstream;
use super::exchange::Exchange;
use super::failure::Failure;
use super::memory::MemoryReservation;
use super::request::Context;
use super::rewriting::MAX_WAIT;
use super::{page, robots};
use crate::config::Mode;
use crate::gate::{Body, MAX_HELD_BODY};
use crate::pipeline::{PageRequest, Visit};

pub async fn forward(
    context: &Context<'_>,
    client: &mut Downstream,
    visit: &mut Visit<'_>,
) -> Result<(), Failure> {
    let (mut reservation, mut now) = (None, context.now);
    let judges_body = !client.session.is_body_empty() && visit.needs_body(client.head());
    if judges_body {
        reservation = Box::pin(hold_for_verdict(context, client)).await?;
        now = Timestamp::now();
    }
    let whole = client.session.is_body_done();
    let body = match (judges_body, whole) {
        (false, _) => Body::Absent,
        (true, true) => Body::Whole(&client.held),
        (true, false) => Body::Start(&client.held),
    };
    visit.admit(client.head(), body, now).await?;
    let watcher = if judges_body && !whole { visit.watch(client.head(), &client.held) } else { None };

    // Boxed so that a refusal does not pay for the room that the rest needs.
    Box::pin(async {
        if let Some(addition) = robots::addition(context, client) {
            return robots::forward(context, client, addition).await;
        }
        let request = visit.is_governed().then(|| PageRequest::new(&context.arrival, client.head()));
        let changes =
            request.as_ref().filter(|_| !visit.is_shadowed()).map(|request| request.changes(client.head()));
        let changes = changes.unwrap_or_default();

        let asked = Instant::now();
        let (exchange, head) = match watcher {
            None => Exchange::start(context, client, &changes, None).await?,
            Some(mut watcher) => {
                let mut inspect =
                    |head: &Parts, piece: Option<&[u8]>| Ok(visit.inspect(&mut watcher, head, piece, now)?);
                Exchange::start(context, client, &changes, Some(&mut inspect)).await?
            }
        };
        drop(reservation);
        context.arrival.site.telemetry.origin_answered(asked.elapsed());

        visit.review(client.head(), head.status, &head.headers, Timestamp::now()).await?;
        match request {
            Some(_) if client.head().method == Method::OPTIONS && !visit.is_shadowed() => {
                exchange.finish().await;
                page::head_alone(context, client, head, visit).await
            }
            Some(request) if visit.is_shadowed() => {
                page::observe(context, client, exchange, head, request, visit).await
            }
            Some(request) => page::deliver(context, client, exchange, head, request, Some(visit)).await,
            None => page::pass(context, client, exchange, head, BytesMut::new(), Some(visit)).await,
        }
    })
    .await
}

/// Holds as much of the body as a verdict may need. Shadow mode makes do with what it has, so that it fails nobody.
pub async fn hold_for_verdict<'a>(
    context: &Context<'a>,
    client: &mut Downstream,
) -> Result<Option<MemoryReservation<'a>>, Failure> {
    match hold_body(context, client, MAX_HELD_BODY).await {
        Err(Failure::Busy | Failure::ClientStalled) if context.arrival.site.config.mode == Mode::Shadow => {
            Ok(None)
        }
        outcome => outcome,
    }
}

/// Reads a request's body until it ends or has passed `cap`. Only a large one has to wait for room.
pub async fn hold_body<'a>(
    context: &Context<'a>,
    client: &mut Downstream,
    cap: usize,
) -> Result<Option<MemoryReservation<'a>>, Failure> {
    let read = async {
        client.read_body(cap.min(SMALL_BODY)).await?;
        if client.session.is_body_done() || client.held.len() > cap {
            return Ok(None);
        }
        let expected = client.declared_length().unwrap_or(cap).min(cap);
        let mut reservation = context.worker.rewriting.bodies.reserve();
        if !reservation.wait_to_grow(expected, MAX_WAIT).await {
            return Err(Failure::Busy);
        }
        client.held.reserve(expected.saturating_sub(client.held.len()));
        client.read_body(cap).await?;
        Ok(Some(reservation))
    };
    // One deadline for all of it, or a trickle would hold its room for ever.
    pingora::prelude::timeout(context.timeouts.client, read).await.map_err(|_| Failure::ClientStalled)?
}

const SMALL_BODY: usize = 16 << 10;
