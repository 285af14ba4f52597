//! Waiting for the whole of a page, for as long as time and memory allow.

use std::time::Duration;

use bytes::BytesMut;

use super::downstream::Downstream;
use super::exchange::Exchange;
use super::failure::Failure;
use super::memory::MemoryReservation;
use super::rewriting::{Rewriting, StreamPlace};
use crate::page::{MAX_PAGE_BYTES, PageFormat};
use crate::pipeline::PageRequest;

/// A page as far as it has been read.
pub struct Hold<'a> {
    pub body: BytesMut,
    pub reservation: MemoryReservation<'a>,
    /// Taken when the page proved slow.
    pub place: Option<StreamPlace>,
}

impl Hold<'_> {
    /// Says whether the page is now whole. A person waits for nothing that agents may have taken.
    pub async fn read(
        &mut self,
        rewriting: &Rewriting,
        exchange: &mut Exchange<'_>,
        client: &mut Downstream,
        declared: Option<usize>,
        request: &PageRequest,
        for_agent: bool,
    ) -> Result<bool, Failure> {
        let fits = match declared {
            Some(length) if length > MAX_PAGE_BYTES => false,
            Some(length) if for_agent => self.reservation.wait_to_grow(length, ROOM_PATIENCE).await,
            length => self.reservation.grow_to(length.unwrap_or(0)),
        };
        if !fits {
            return Ok(false);
        }
        self.body.reserve(declared.unwrap_or(0).saturating_sub(self.body.len()));
        let patience = if request.format == PageFormat::Markdown { MARKDOWN_PATIENCE } else { PATIENCE };
        let mut waited = Duration::ZERO;
        loop {
            if let Ok(whole) =
                pingora::prelude::timeout(patience, self.read_while_room(exchange, client)).await
            {
                return whole;
            }
            waited += patience;
            // A stream can hold back little, and must remove whatever more might repeat withheld text.
            let is_bulk = self.body.len() as u128 >= waited.as_millis() * BULK_BYTES_PER_MILLISECOND;
            if request.guarded && is_bulk && waited < BULK_PATIENCE {
                continue;
            }
            // With every stream taken, an agent's slow page is held on.
            self.place = rewriting.free_stream();
            if self.place.is_some() || !for_agent {
                return Ok(false);
            }
        }
    }

    async fn read_while_room(
        &mut self,
        exchange: &mut Exchange<'_>,
        client: &mut Downstream,
    ) -> Result<bool, Failure> {
        while !exchange.read(client, &mut self.body).await? {
            if self.body.len() > MAX_PAGE_BYTES || !self.reservation.grow_to(self.body.len()) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// A page that takes longer than this after its head is streamed.
pub const PATIENCE: Duration = Duration::from_millis(300);
/// A page that has come this fast is large rather than slow, and is awaited for longer.
const BULK_BYTES_PER_MILLISECOND: u128 = 100;
const BULK_PATIENCE: Duration = Duration::from_secs(3);
/// A page is also streamed if there is no room for it after this long.
const ROOM_PATIENCE: Duration = Duration::from_secs(2);
/// Markdown is made from a whole page only.
const MARKDOWN_PATIENCE: Duration = Duration::from_secs(10);
