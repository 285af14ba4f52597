//! A page that is too slow or too large to hold, rewritten as it passes.

use std::io;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use jiff::Timestamp;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::downstream::Downstream;
use super::exchange::Exchange;
use super::failure::Failure;
use super::request::Context;
use super::response::{self, Response, unrewritable};
use super::rewriting::StreamSlot;
use crate::page::{PageError, Piece, StreamEvent};
use crate::pipeline::{OriginPage, PageRequest, Reviewed};
use crate::telemetry::PageWork;

pub async fn deliver(
    context: &Context<'_>,
    client: &mut Downstream,
    Response { mut exchange, head, body }: Response<'_>,
    page: OriginPage,
    slot: StreamSlot,
    mut reviewed: Reviewed<'_>,
) -> Result<(), Failure> {
    reviewed.prepare_to_stream(Timestamp::now()).await;
    let mut rewriter = StreamRewriter::start(context, slot, reviewed.page().clone(), page, body);
    context.arrival.site.telemetry.page(PageWork::Streamed);

    // Until there is a first piece, a failure can still be told with a status.
    let mut next = rewriter.next_piece(context, &mut exchange, client).await?;
    let mut head = response::described(*head, reviewed.page(), None);
    let mut settled = reviewed.settle();
    response::add_notices(&mut head, &settled);
    client.begin(head).await?;
    while let Some(piece) = next {
        settled.accept(&piece, Timestamp::now()).await;
        client.send(piece.bytes, false).await?;
        next = rewriter.next_piece(context, &mut exchange, client).await?;
    }
    client.permits = settled.into_permits();
    exchange.finish();
    client.send(Bytes::new(), true).await
}

/// The thread that rewrites one page.
struct StreamRewriter {
    input: RewriterInput,
    /// Ends with `Ok(None)` or an error, unless the thread dies.
    output: mpsc::Receiver<Result<Option<Piece>, PageError>>,
    began: Instant,
    next_reminder: Option<Instant>,
}

impl StreamRewriter {
    fn start(
        context: &Context<'_>,
        slot: StreamSlot,
        request: PageRequest,
        page: OriginPage,
        unsent: BytesMut,
    ) -> Self {
        let ((sender, mut events), (pieces, output)) = (mpsc::channel(2), mpsc::channel(2));
        let rewriter = context.arrival.policy.compiled.rewriter.clone();
        context.worker.rewriting.stream(slot, move |turn| {
            let outcome = rewriter.stream(
                &request.options(&page),
                || turn.after(|| events.blocking_recv()).unwrap_or(StreamEvent::Broken),
                |piece| {
                    turn.after(|| pieces.blocking_send(Ok(Some(piece))))
                        .map_err(|_| io::ErrorKind::BrokenPipe.into())
                },
            );
            let _ = turn.after(|| pieces.blocking_send(outcome.map(|()| None)));
        });
        let began = Instant::now();
        let input = RewriterInput { sender, unsent, ended: false };
        Self { input, output, began, next_reminder: Some(began + HOLD_BACK) }
    }

    /// Feeds it from the origin until it has output. `None` at the end of the page.
    async fn next_piece(
        &mut self,
        context: &Context<'_>,
        exchange: &mut Exchange<'_>,
        client: &mut Downstream,
    ) -> Result<Option<Piece>, Failure> {
        loop {
            let reminder = tokio::time::sleep_until(self.next_reminder.unwrap_or(self.began));
            tokio::select! {
                biased;
                piece = self.output.recv() => return received(piece).map_err(|error| unrewritable(context, error)),
                () = reminder, if self.next_reminder.is_some() => {
                    self.next_reminder = (!self.input.hurry(self.began)).then(|| Instant::now() + HOLD_BACK);
                }
                fed = self.input.next(exchange, client), if !self.input.ended => fed?,
            }
        }
    }
}

/// A rewriter that goes without a last word has died, and its page is cut off rather than ended.
fn received(output: Option<Result<Option<Piece>, PageError>>) -> Result<Option<Piece>, PageError> {
    output.unwrap_or_else(|| Err(io::Error::other("the rewriter stopped").into()))
}

/// The way from the origin to the rewriter.
struct RewriterInput {
    sender: mpsc::Sender<StreamEvent>,
    unsent: BytesMut,
    ended: bool,
}

impl RewriterInput {
    /// Passes on one piece. Nothing is lost if this is dropped half way.
    async fn next(&mut self, exchange: &mut Exchange<'_>, client: &mut Downstream) -> Result<(), Failure> {
        let Ok(slot) = self.sender.reserve().await else {
            self.ended = true;
            return Ok(());
        };
        if self.unsent.is_empty() {
            exchange.read(client, &mut self.unsent).await?;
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
        let overdue = began.elapsed() >= MAX_HOLD_BACK;
        self.sender.try_send(if overdue { StreamEvent::Overdue } else { StreamEvent::Late }).is_ok()
            && overdue
    }
}

/// How long output waits for the rest of a form, or for text that a script, comment or attribute may repeat.
const HOLD_BACK: Duration = Duration::from_secs(1);
/// A script's sentences are masked if they cannot wait for the end of the page, so they wait this long.
const MAX_HOLD_BACK: Duration = Duration::from_secs(20);

#[cfg(test)]
mod tests {
    use super::received;

    #[test]
    fn only_the_rewriters_own_word_ends_a_page() {
        assert!(matches!(received(Some(Ok(None))), Ok(None)));
        assert!(received(None).is_err());
    }
}
