//! A page that is too slow or too large to hold, rewritten as it passes.

use std::io;
use std::pin::pin;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use jiff::Timestamp;
use pingora::http::ResponseHeader;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::downstream::Downstream;
use super::exchange::Exchange;
use super::failure::Failure;
use super::memory::MemoryReservation;
use super::page;
use super::page_copy::Job;
use super::request::Context;
use super::rewriting::StreamPlace;
use crate::page::{PageError, PageFormat, Piece, StreamEvent};
use crate::pipeline::Visit;
use crate::policy::RuleId;
use crate::telemetry::PageWork;

/// A page as far as it has been read.
pub struct Start<'a> {
    pub place: StreamPlace,
    pub job: Job,
    pub head: Box<ResponseHeader>,
    pub body: BytesMut,
    /// What counts `body`.
    pub reservation: MemoryReservation<'a>,
}

pub async fn deliver(
    context: &Context<'_>,
    client: &mut Downstream,
    mut exchange: Exchange<'_>,
    start: Start<'_>,
    mut visit: Option<&mut Visit<'_>>,
) -> Result<(), Failure> {
    let Start { place, mut job, head, body, mut reservation } = start;
    reservation.set(body.len());
    job.request.format = PageFormat::Html;
    // Which narrow read rules the page needs shows too late, so all are charged and the rest given back.
    let spent = match &mut visit {
        Some(visit) => {
            visit.read(context.arrival.book.rules.gate.narrow_read_rules(), Timestamp::now()).await
        }
        None => Vec::new(),
    };
    let (input, mut output) = start_rewriter(context, place, job.clone(), spent);
    context.arrival.site.telemetry.page(PageWork::Streamed);

    let began = Instant::now();
    let mut feed = Feed { input, unsent: body, last_read: began, ended: false };
    let mut reminder = pin!(tokio::time::sleep(HOLD_BACK));
    let (mut head, mut needed, mut overdue) = (Some(head), Vec::new(), false);
    loop {
        let piece = tokio::select! {
            biased;
            piece = output.recv() => piece.unwrap_or(Ok(None)).map_err(|error| page::unrewritable(context, error))?,
            () = &mut reminder, if !overdue => {
                overdue = feed.hurry(began);
                reminder.as_mut().reset(Instant::now() + HOLD_BACK);
                continue;
            }
            fed = feed.next(&mut exchange, client), if !feed.ended => {
                fed?;
                continue;
            }
        };
        if let (Some(visit), Some(piece)) = (&visit, &piece) {
            needed.extend(&piece.narrow_reads);
            if let Some(actions) = &piece.actions {
                visit.learn(actions, Timestamp::now()).await;
            }
        }
        if let Some(head) = head.take() {
            page::begin(context, client, head, &job.request, None, visit.as_deref_mut()).await?;
        }
        let Some(piece) = piece else { break };
        client.send(piece.bytes, false).await?;
    }
    if let Some(visit) = visit {
        visit.keep_reads(&needed);
        client.permits.extend(visit.take_permits());
    }
    exchange.finish().await;
    client.send(Bytes::new(), true).await
}

/// The rewriter's output ends with `Ok(None)` or an error.
fn start_rewriter(
    context: &Context<'_>,
    place: StreamPlace,
    job: Job,
    spent: Vec<RuleId>,
) -> (mpsc::Sender<StreamEvent>, mpsc::Receiver<Result<Option<Piece>, PageError>>) {
    let ((input, mut arrivals), (pieces, output)) = (mpsc::channel(2), mpsc::channel(2));
    let rewriter = context.arrival.book.rules.rewriter.clone();
    context.worker.rewriting.stream(place, move |turn| {
        let outcome = rewriter.stream(
            &job.request.options(&job.content_type, job.coding, &spent),
            || turn.after(|| arrivals.blocking_recv()).unwrap_or(StreamEvent::Broken),
            |piece| {
                turn.after(|| pieces.blocking_send(Ok(Some(piece))))
                    .map_err(|_| io::ErrorKind::BrokenPipe.into())
            },
        );
        let _ = turn.after(|| pieces.blocking_send(outcome.map(|()| None)));
    });
    (input, output)
}

/// The way from the origin to the rewriter.
struct Feed {
    input: mpsc::Sender<StreamEvent>,
    unsent: BytesMut,
    last_read: Instant,
    ended: bool,
}

impl Feed {
    /// Passes on one piece. Nothing is lost if this is dropped half way.
    async fn next(&mut self, exchange: &mut Exchange<'_>, client: &mut Downstream) -> Result<(), Failure> {
        let Ok(slot) = self.input.reserve().await else {
            self.ended = true;
            return Ok(());
        };
        if self.unsent.is_empty() {
            exchange.read(client, &mut self.unsent).await?;
            self.last_read = Instant::now();
        }
        self.ended = self.unsent.is_empty();
        slot.send(if self.ended {
            StreamEvent::End
        } else {
            StreamEvent::Bytes(self.unsent.split().freeze())
        });
        Ok(())
    }

    /// Tells the rewriter that the client is waiting. True once it knows that the page is overdue.
    fn hurry(&self, began: Instant) -> bool {
        let overdue = self.last_read.elapsed() >= HOLD_BACK || began.elapsed() >= MAX_HOLD_BACK;
        self.input.try_send(if overdue { StreamEvent::Overdue } else { StreamEvent::Late }).is_ok() && overdue
    }
}

/// How long output waits for the rest of a form, or for text that a script, comment or attribute may repeat.
const HOLD_BACK: Duration = Duration::from_secs(1);
/// Prose is lost if it cannot wait, so it waits up to this long while the origin keeps sending.
const MAX_HOLD_BACK: Duration = Duration::from_secs(5);
