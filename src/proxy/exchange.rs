//! One request's trip to the origin: the upload goes on while the response is awaited and read.
//!
//! Pingora's proxy hooks cannot wait once a response has begun, and send a request's head before its
//! body can be judged. So doorward drives both sides itself, for every visitor alike.

use std::future::pending;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use http::StatusCode;
use pingora::http::ResponseHeader;
use pingora::prelude::timeout;

use super::backlog::{self, MAX_PIECE};
use super::downstream::Downstream;
use super::failover::{Attempts, OriginRoute};
use super::failure::{Failure, OriginFault};
use super::half_close::Owed;
use super::origin::OriginSession;
use super::peer::Peer;
use super::request::Context;
use super::worker::Worker;
use super::{hop, outbound};
use crate::config::Timeouts;
use crate::gate::is_open_stream;
use crate::pipeline::HeaderChange;

/// What happened next, while the response is awaited.
pub enum Progress {
    /// More of the request's body, which the origin has not been sent.
    Upload {
        piece: Bytes,
        last: bool,
    },
    Response(Box<ResponseHeader>),
}

pub struct Exchange<'a> {
    worker: &'a Worker,
    timeouts: &'a Timeouts,
    route: OriginRoute<'a>,
    origin: OriginSession,
    visitor: Option<IpAddr>,
    upload: Upload<'a>,
    stream: StreamState,
}

impl<'a> Exchange<'a> {
    /// Sends the client's request with `changes` to its headers, and returns the head of the response.
    pub async fn start(
        context: &Context<'a>,
        client: &mut Downstream,
        changes: &[HeaderChange],
    ) -> Result<(Self, Box<ResponseHeader>), Failure> {
        let mut attempts = Attempts::new(context, client)?;
        loop {
            let mut exchange = Self::attempt(context, client, changes, &mut attempts).await?;
            loop {
                match exchange.progress(context, client).await {
                    Ok(Progress::Upload { piece, last }) => exchange.send(&piece, last),
                    Ok(Progress::Response(head)) => return Ok((exchange, head)),
                    Err(Failure::Origin(OriginFault::Broken, _))
                        if attempts.repeats(&exchange.route, exchange.origin.has_sent_anything()) =>
                    {
                        break;
                    }
                    Err(failure) => return Err(failure),
                }
            }
        }
    }

    /// Connects, and queues the head of the request and what is held of its body.
    pub async fn open(
        context: &Context<'a>,
        client: &mut Downstream,
        changes: &[HeaderChange],
    ) -> Result<Self, Failure> {
        let mut attempts = Attempts::new(context, client)?;
        Self::attempt(context, client, changes, &mut attempts).await
    }

    async fn attempt(
        context: &Context<'a>,
        client: &mut Downstream,
        changes: &[HeaderChange],
        attempts: &mut Attempts<'a>,
    ) -> Result<Self, Failure> {
        let (route, link) = attempts.connect(context, client).await?;
        let is_chunked = !client.session.is_body_empty() && client.declared_length().is_none();
        let head = outbound::head(context, &route.server.upstream, client, changes, is_chunked);
        let mut origin = OriginSession::new(link, head, is_chunked, context.timeouts.origin);
        let is_whole = client.session.is_body_done();
        origin.send(&client.held, is_whole);
        let Context { worker, timeouts, .. } = *context;
        let (visitor, upload) = (context.arrival.client.address, Upload::new(context));
        Ok(Self { worker, timeouts, route, origin, visitor, upload, stream: StreamState::No })
    }

    pub async fn progress(
        &mut self,
        context: &Context<'_>,
        client: &mut Downstream,
    ) -> Result<Progress, Failure> {
        loop {
            let (awaited, limit) = (Awaited::of(&self.origin), self.piece_size());
            let head = tokio::select! {
                biased;
                head = self.origin.head(limit) => head?,
                piece = self.upload.next_piece(client, awaited) => {
                    let (piece, last) = piece?;
                    return Ok(Progress::Upload { piece, last });
                }
            };
            let Some(mut head) = head else { continue };
            match head.status {
                StatusCode::SWITCHING_PROTOCOLS if hop::wants_websocket(client.head()) => {}
                StatusCode::SWITCHING_PROTOCOLS => {
                    return Err(Failure::origin(OriginFault::Broken, "an upgrade nobody asked for"));
                }
                status if status.is_informational() => {
                    Box::pin(client.inform(head, status)).await?;
                    continue;
                }
                _ => hop::strip(&mut head),
            }
            if is_open_stream(head.status, &head.headers) {
                (self.origin.patience, self.upload.patience) = (self.timeouts.stream, self.timeouts.stream);
                self.stream = StreamState::Open;
            }
            client.held = BytesMut::new();
            client.log.note_origin_answered();
            outbound::hide_origin(context, &self.route.server.upstream, client, &mut head);
            return Ok(Progress::Response(head));
        }
    }

    /// Queues more of the request's body.
    pub fn send(&mut self, piece: &[u8], last: bool) {
        self.origin.send(piece, last);
    }

    /// The origin gets no more of the request's body.
    pub fn stop_upload(&mut self) {
        self.origin.stop_upload();
    }

    /// Passes the response on as the origin sends it. `start` is what has been read of its body.
    pub async fn relay(
        self,
        client: &mut Downstream,
        head: Box<ResponseHeader>,
        start: BytesMut,
    ) -> Result<(), Failure> {
        client.begin(head).await?;
        self.relay_body(client, start).await
    }

    /// The same, once the head has been sent. A piece is read only when the one before it has left.
    pub async fn relay_body(mut self, client: &mut Downstream, mut piece: BytesMut) -> Result<(), Failure> {
        let backlogs = (&self.worker.backlog, &self.upload.peer.backlog);
        loop {
            self.origin.gather(&mut piece, self.piece_size());
            if self.origin.is_done() {
                break;
            } else if piece.is_empty() {
                self.wait_for_body(client, &mut piece, self.piece_size()).await?;
            } else {
                let _counted = backlog::count(backlogs, piece.capacity());
                client.send(std::mem::take(&mut piece).freeze(), false).await?;
            }
        }
        self.finish();
        let _counted = backlog::count(backlogs, piece.capacity());
        client.send(piece.freeze(), true).await
    }

    /// Waits for more of the response, appends all that has arrived, and says whether that was the last.
    pub async fn read(&mut self, client: &mut Downstream, into: &mut BytesMut) -> Result<bool, Failure> {
        let start = into.len();
        loop {
            self.origin.gather(into, start + MAX_PIECE);
            if into.len() > start || self.origin.is_done() {
                return Ok(self.origin.is_done());
            }
            self.wait_for_body(client, into, MAX_PIECE).await?;
        }
    }

    /// Keeps the connection for another request if both directions ended cleanly.
    pub fn finish(self) {
        let (Some(link), upstream) = (self.origin.into_link(), &self.route.server.upstream) else { return };
        match self.route.is_private {
            true => self.upload.peer.signed_in.keep(self.visitor, upstream, link),
            false => self.worker.pool.release(upstream, link, Instant::now()),
        }
    }

    /// Returns when anything has happened, in either direction.
    async fn wait_for_body(
        &mut self,
        client: &mut Downstream,
        into: &mut BytesMut,
        limit: usize,
    ) -> Result<(), Failure> {
        let (awaited, worker) = (Awaited::of(&self.origin), self.worker);
        tokio::select! {
            biased;
            read = self.origin.body(into, limit) => {
                return read.map_err(|failure| if self.stream == StreamState::Ending { Failure::ClientGone } else { failure });
            }
            piece = self.upload.next_piece(client, awaited) => match piece? {
                (_, true) if client.session.was_upgraded() => self.origin.close_tunnel(),
                (piece, last) => {
                    self.origin.send(&piece, last);
                    return Ok(());
                }
            },
            () = async { Box::pin(worker.until_stopping()).await }, if self.stream == StreamState::Open => {}
        }
        // The origin may have last words, such as a closing handshake or the rest of an answer.
        (self.stream, self.origin.patience) = (StreamState::Ending, LAST_WORDS);
        Ok(())
    }

    fn piece_size(&self) -> usize {
        backlog::piece_size((&self.worker.backlog, &self.upload.peer.backlog))
    }
}

/// Whether the response is a WebSocket or an event stream, which need never end.
#[derive(Clone, Copy, PartialEq, Eq)]
enum StreamState {
    No,
    Open,
    /// The client has closed its side or the process is stopping, so it lasts only while the origin keeps sending.
    Ending,
}

/// Ends when a client leaves whose request has not gone to the origin yet.
pub async fn departure(context: &Context<'_>, client: &mut Downstream) -> Failure {
    let awaited = if client.session.is_body_done() { Awaited::Departure } else { Awaited::Nothing };
    Upload::new(context).next_piece(client, awaited).await.err().unwrap_or(Failure::ClientGone)
}

/// The direction from the client to the origin.
struct Upload<'a> {
    /// How long the client may be silent.
    patience: Duration,
    peer: &'a Peer,
    head_owed: Owed,
}

impl<'a> Upload<'a> {
    fn new(context: &Context<'a>) -> Self {
        let head_owed =
            if context.arrival.visitor.agent().is_some() { Owed::AgentsHead } else { Owed::PersonsHead };
        Self { patience: context.timeouts.client, peer: context.peer, head_owed }
    }

    /// More of the request's body and whether that is the last or, once it has ended, the failure of a client that leaves.
    async fn next_piece(&self, client: &mut Downstream, awaited: Awaited) -> Result<(Bytes, bool), Failure> {
        let piece = match awaited {
            Awaited::Body => {
                // Pingora has no timeout for this over HTTP/2.
                let piece = timeout(self.patience, client.session.read_request_body()).await;
                piece.map_err(|_| Failure::ClientStalled)?
            }
            Awaited::Departure => {
                let is_plain = !self.peer.tls && !client.session.is_http2();
                let owed = if client.is_answered() { Owed::Body } else { self.head_owed };
                let _debt = is_plain.then(|| self.peer.socket.owe(owed));
                client.session.read_body_or_idle(true).await
            }
            Awaited::Nothing => pending().await,
        };
        let piece = piece.map_err(Failure::of_client)?;
        let last = piece.is_none() || client.session.is_body_done();
        Ok((piece.unwrap_or_default(), last))
    }
}

/// Of the client.
#[derive(Clone, Copy)]
enum Awaited {
    Body,
    Departure,
    Nothing,
}

impl Awaited {
    fn of(origin: &OriginSession) -> Self {
        match (origin.wants_more(), origin.has_whole_request()) {
            (true, _) => Self::Body,
            (_, true) => Self::Departure,
            _ => Self::Nothing,
        }
    }
}

const LAST_WORDS: Duration = Duration::from_secs(2);
