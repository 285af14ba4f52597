//! Holding a request's body, so that it is judged before the origin sees any of it.

use super::downstream::Downstream;
use super::failure::Failure;
use super::memory::MemoryReservation;
use super::request::Context;
use super::rewriting::MAX_WAIT;
use crate::config::Mode;
use crate::gate::{MAX_APPROVED_BODY, MAX_HELD_BODY};

/// Holds as much of the body as a verdict may need. Shadow mode makes do with what it has, so that it fails nobody.
pub async fn hold_for_verdict<'a>(
    context: &Context<'a>,
    client: &mut Downstream,
) -> Result<MemoryReservation<'a>, Failure> {
    let mut reservation = context.worker.rewriting.bodies.reserve();
    let mut outcome = hold(context, client, &mut reservation, MAX_HELD_BODY).await;
    // A person approves all of a request, files included, so none of it can be streamed.
    let fits = client.declared_length().is_none_or(|length| length <= MAX_APPROVED_BODY);
    while outcome.is_ok()
        && !client.session.is_body_done()
        && fits
        && client.held.len() <= MAX_APPROVED_BODY
        && context.arrival.policy.compiled.gate.may_ask_approval_of(client.head(), context.arrival.host())
        && reservation.grow_to(client.held.len() + MAX_HELD_BODY)
    {
        outcome = hold(context, client, &mut reservation, client.held.len() + MAX_HELD_BODY).await;
    }
    match outcome {
        Err(Failure::Busy | Failure::ClientStalled) if context.arrival.site.config.mode == Mode::Shadow => {}
        outcome => outcome?,
    }
    Ok(reservation)
}

/// Reads a request's body until it ends or has passed `cap`. Only a large one has to wait for memory.
pub async fn hold(
    context: &Context<'_>,
    client: &mut Downstream,
    reservation: &mut MemoryReservation<'_>,
    cap: usize,
) -> Result<(), Failure> {
    let read = async {
        client.read_body(cap.min(SMALL_BODY)).await?;
        if client.session.is_body_done() || client.held.len() > cap {
            return Ok(());
        }
        let expected = client.declared_length().unwrap_or(cap).min(cap);
        if !reservation.wait_to_grow(expected, MAX_WAIT).await {
            return Err(Failure::Busy);
        }
        client.held.reserve(expected.saturating_sub(client.held.len()));
        client.read_body(cap).await
    };
    // One deadline for all of it, or a trickle would hold its memory for ever.
    pingora::prelude::timeout(context.timeouts.client, read).await.map_err(|_| Failure::ClientStalled)?
}

const SMALL_BODY: usize = 16 << 10;
