//! Waiting for the whole of a page, for as long as time and memory allow.

use std::time::Duration;

use super::downstream::Downstream;
use super::failure::Failure;
use super::hop;
use super::memory::MemoryReservation;
use super::response::Response;
use super::rewriting::{Rewriting, StreamSlot};
use crate::page::{MAX_PAGE_BYTES, PageFormat};
use crate::pipeline::PageRequest;

/// How the wait for a page ended.
pub enum Held {
    Whole,
    /// With leave to stream it.
    Slow(StreamSlot),
    /// For the limit, or for the memory and the streams that are free.
    TooLarge,
}

/// A person waits for nothing that agents may have taken.
pub async fn read(
    rewriting: &Rewriting,
    client: &mut Downstream,
    response: &mut Response<'_>,
    reservation: &mut MemoryReservation<'_>,
    request: &PageRequest,
) -> Result<Held, Failure> {
    if request.is_for_agent() {
        rewriting.let_queue_advance().await;
    }
    let declared = hop::content_length(&response.head.headers);
    let fits = match declared {
        Some(length) if length > MAX_PAGE_BYTES => false,
        Some(length) if request.is_for_agent() => reservation.wait_to_grow(length, MEMORY_PATIENCE).await,
        length => reservation.grow_to(length.unwrap_or(0)),
    };
    if !fits {
        return Ok(Held::TooLarge);
    }
    response.body.reserve(declared.unwrap_or(0).saturating_sub(response.body.len()));
    let patience = if request.format == PageFormat::Markdown { MARKDOWN_PATIENCE } else { PATIENCE };
    let mut waited = Duration::ZERO;
    loop {
        let read = read_while_it_fits(client, response, reservation);
        if let Ok(held) = pingora::prelude::timeout(patience, read).await {
            return held;
        }
        waited += patience;
        // A stream can hold back little, and must remove whatever more might repeat withheld text.
        let is_bulk = response.body.len() as u128 >= waited.as_millis() * BULK_BYTES_PER_MILLISECOND;
        if request.withholds && is_bulk && waited < BULK_PATIENCE {
            continue;
        }
        match rewriting.free_stream() {
            Some(slot) => return Ok(Held::Slow(slot)),
            // With every stream taken, an agent's slow page is held on.
            None if request.is_for_agent() => {}
            None => return Ok(Held::TooLarge),
        }
    }
}

async fn read_while_it_fits(
    client: &mut Downstream,
    Response { exchange, body, .. }: &mut Response<'_>,
    reservation: &mut MemoryReservation<'_>,
) -> Result<Held, Failure> {
    while !exchange.read(client, body).await? {
        if body.len() > MAX_PAGE_BYTES || !reservation.grow_to(body.len()) {
            return Ok(Held::TooLarge);
        }
    }
    Ok(Held::Whole)
}

/// A page that takes longer than this after its head is streamed.
pub const PATIENCE: Duration = Duration::from_millis(300);
/// A page that has come this fast is large rather than slow, and is awaited for longer.
const BULK_BYTES_PER_MILLISECOND: u128 = 100;
const BULK_PATIENCE: Duration = Duration::from_secs(3);
/// A page is also streamed if there is no memory for it after this long.
const MEMORY_PATIENCE: Duration = Duration::from_secs(2);
/// Markdown is made from a whole page only.
const MARKDOWN_PATIENCE: Duration = Duration::from_secs(10);
