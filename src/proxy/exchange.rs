//! One request's trip to the origin: the upload goes on while the response is awaited and read.
//!
//! Pingora's proxy hooks cannot wait once a response has begun, and send a request's head before its
//! body can be judged. So doorward drives Pingora's two sessions itself, for every visitor alike.

use std::future::{pending, poll_fn};
use std::net::IpAddr;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use futures_util::FutureExt;
use http::StatusCode;
use pingora::http::ResponseHeader;
use pingora::prelude::timeout;
use pingora::protocols::http::v1::client::HttpSession;

use super::connection::Peer;
use super::downstream::Downstream;
use super::failure::{Failure, OriginFault};
use super::half_close::Owed;
use super::pool::{self, Link, Pool};
use super::request::Context;
use super::socket::Control;
use super::{hop, outbound, signed_in, target};
use crate::config::{Timeouts, Upstream};
use crate::gate::is_open_stream;
use crate::pipeline::HeaderChange;

/// Where a request goes.
#[derive(Clone, Copy)]
pub struct Route<'a> {
    pub pool: &'a Pool,
    pub upstream: &'a Upstream,
    pub timeouts: &'a Timeouts,
}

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
    route: Route<'a>,
    origin: HttpSession,
    /// Whether the connection is as the pool gave it, and so may go back.
    keeps_link: bool,
    /// Whether the connection may be signed in, and so is for this visitor alone.
    is_private: bool,
    visitor: Option<IpAddr>,
    /// Whether the request may be sent again, should this connection prove closed.
    may_repeat: bool,
    upload: Upload<'a>,
}

impl<'a> Exchange<'a> {
    /// Sends the client's request with `changes` to its headers, and returns the head of the response.
    pub async fn start(
        context: &Context<'a>,
        client: &mut Downstream,
        changes: &[HeaderChange],
    ) -> Result<(Self, Box<ResponseHeader>), Failure> {
        let mut may_reuse = true;
        loop {
            let mut exchange = Self::open(context, client, changes, may_reuse).await?;
            match exchange.response(context, client).await {
                Err(Failure::Origin(OriginFault::Broken, _)) if exchange.may_repeat => may_reuse = false,
                head => return Ok((exchange, head?)),
            }
        }
    }

    /// Sends the head of the request, and what is held of its body.
    pub async fn open(
        context: &Context<'a>,
        client: &mut Downstream,
        changes: &[HeaderChange],
        may_reuse: bool,
    ) -> Result<Self, Failure> {
        let route = context.route()?;
        // The origin may close an idle connection just as a request sets out on it. One that cannot
        // be sent twice therefore takes only a connection that was in use a moment ago.
        let repeatable = client.head().method.is_idempotent() && client.session.is_body_done();
        let max_idle = if repeatable { pool::MAX_IDLE } else { RECENTLY };
        let visitor = context.arrival.client.address;
        let own = context.peer.signed_in.take(visitor, route.upstream);
        let is_private = own.is_some() || signed_in::signs_in(&client.head().headers);
        let idle =
            own.or_else(|| may_reuse.then(|| route.pool.reuse(route.upstream, max_idle, Instant::now()))?);
        let may_repeat = repeatable && idle.is_some();
        let Link { mut stream, socket } = match idle {
            Some(link) => link,
            None => Box::pin(route.pool.connect(route.upstream, route.timeouts.connect)).await?,
        };
        let request = outbound::request(context, route.upstream, client, changes)
            .map_err(|_| Failure::BadRequest("The request cannot be forwarded."))?;
        if let Some(verbatim) = &client.verbatim_target {
            let sent = Box::pin(target::send_request_line(stream, &request, verbatim)).await;
            stream = sent.map_err(|cause| Failure::origin(OriginFault::Broken, cause))?;
        }
        let mut origin = HttpSession::new(stream);
        origin.read_timeout = Some(route.timeouts.origin);
        let (keeps_link, upload) = (client.verbatim_target.is_none(), Upload::new(context, socket));
        let mut exchange = Self { route, origin, keeps_link, is_private, visitor, may_repeat, upload };
        // A connection that takes no request shows as broken when the response is read.
        if exchange.origin.write_request_header(Box::new(request)).await.is_ok() {
            let whole = client.session.is_body_done();
            exchange.send(&client.held, whole).await;
        } else {
            exchange.upload.sending = Sending::Stopped;
        }
        Ok(exchange)
    }

    pub async fn progress(
        &mut self,
        context: &Context<'_>,
        client: &mut Downstream,
    ) -> Result<Progress, Failure> {
        loop {
            let mut head = tokio::select! {
                biased;
                head = self.origin.read_resp_header_parts() => head.map_err(Failure::of_origin)?,
                piece = self.upload.next_piece(client) => {
                    let piece = piece?;
                    let last = piece.is_none() || client.session.is_body_done();
                    return Ok(Progress::Upload { piece: piece.unwrap_or_default(), last });
                }
            };
            match head.status {
                StatusCode::SWITCHING_PROTOCOLS if self.origin.was_upgraded() => {}
                StatusCode::SWITCHING_PROTOCOLS => {
                    return Err(Failure::origin(OriginFault::Broken, "an upgrade nobody asked for"));
                }
                status if status.is_informational() => {
                    client.inform(head, status).await?;
                    continue;
                }
                _ if hop::has_other_transfer_coding(&head.headers) => {
                    return Err(Failure::origin(OriginFault::Broken, "a transfer coding other than chunked"));
                }
                _ => hop::strip(&mut head),
            }
            client.held = BytesMut::new();
            outbound::hide_origin(context, self.route.upstream, client, &mut head);
            return Ok(Progress::Response(head));
        }
    }

    /// The origin gets no more of the request's body.
    pub fn stop_upload(&mut self) {
        if self.upload.sending == Sending::Open {
            self.upload.sending = Sending::Stopped;
        }
    }

    /// Passes the response on as the origin sends it. `start` is what has been read of its body.
    pub async fn relay(
        mut self,
        client: &mut Downstream,
        head: Box<ResponseHeader>,
        mut start: BytesMut,
    ) -> Result<(), Failure> {
        let tunnel = head.status == StatusCode::SWITCHING_PROTOCOLS;
        let is_stream = is_open_stream(head.status, &head.headers);
        if start.is_empty() {
            start.reserve(hop::content_length(&head.headers).unwrap_or(0).min(MAX_GATHERED));
        }
        client.begin(head).await?;
        if is_stream {
            self.origin.read_timeout = Some(self.route.timeouts.stream);
            self.upload.patience = self.route.timeouts.stream;
        }
        if tunnel {
            self.origin.maybe_upgrade_body_writer();
            self.upload.sending = Sending::Open;
        }
        self.relay_body(client, start).await
    }

    /// The same, once the head has been sent.
    pub async fn relay_body(mut self, client: &mut Downstream, mut unsent: BytesMut) -> Result<(), Failure> {
        while !self.origin.is_body_done() {
            if !unsent.is_empty() {
                client.send(unsent.split().freeze(), false).await?;
            }
            self.read(client, &mut unsent).await?;
        }
        self.finish().await;
        client.send(unsent.freeze(), true).await
    }

    /// Waits for more of the response, appends all that has arrived, and says whether that was the last.
    pub async fn read(&mut self, client: &mut Downstream, into: &mut BytesMut) -> Result<bool, Failure> {
        let start = into.len();
        while into.len() == start && !self.origin.is_body_done() {
            tokio::select! {
                biased;
                chunk = self.origin.read_body_ref() => {
                    into.extend_from_slice(chunk.map_err(Failure::of_origin)?.unwrap_or_default());
                }
                piece = self.upload.next_piece(client) => self.pass_on(client, piece?).await?,
            }
        }
        while into.len() - start < MAX_GATHERED && !self.origin.is_body_done() {
            let Some(chunk) = self.origin.read_body_ref().now_or_never() else { break };
            into.extend_from_slice(chunk.map_err(Failure::of_origin)?.unwrap_or_default());
        }
        Ok(self.origin.is_body_done())
    }

    /// Keeps the connection for another request if both directions ended cleanly.
    pub async fn finish(mut self) {
        self.origin.respect_keepalive();
        if self.keeps_link
            && self.upload.sending == Sending::Done
            && !self.upload.origin.is_backed_up()
            && self.origin.will_keepalive()
            && let Some(stream) = self.origin.reuse().await
        {
            let link = Link { stream, socket: self.upload.origin };
            match self.is_private {
                true => self.upload.peer.signed_in.keep(self.visitor, self.route.upstream, link),
                false => self.route.pool.release(self.route.upstream, link, Instant::now()),
            }
        }
    }

    async fn response(
        &mut self,
        context: &Context<'_>,
        client: &mut Downstream,
    ) -> Result<Box<ResponseHeader>, Failure> {
        loop {
            match self.progress(context, client).await? {
                Progress::Upload { piece, last } => self.send(&piece, last).await,
                Progress::Response(head) => return Ok(head),
            }
        }
    }

    async fn pass_on(&mut self, client: &mut Downstream, piece: Option<Bytes>) -> Result<(), Failure> {
        let last = piece.is_none() || client.session.is_body_done();
        if last && client.session.was_upgraded() {
            // The origin may have last words, such as a closing handshake.
            (self.upload.sending, self.origin.read_timeout) = (Sending::Stopped, Some(LAST_WORDS));
            let _ = timeout(LAST_WORDS, self.origin.shutdown()).await;
            return Ok(());
        }
        self.send(&piece.unwrap_or_default(), last).await;
        Ok(())
    }

    /// An origin that stops reading may still have an answer, so a failed write only ends the upload.
    pub async fn send(&mut self, piece: &[u8], last: bool) {
        // An empty chunk would end a chunked body.
        let written = piece.is_empty() || self.origin.write_body(piece).await.is_ok();
        self.upload.sending = match (written, last) {
            (true, false) => Sending::Open,
            (true, true) if self.origin.finish_body().await.is_ok() => Sending::Done,
            _ => Sending::Stopped,
        };
    }
}

/// The direction from the client to the origin.
struct Upload<'a> {
    sending: Sending,
    /// How long the client may be silent.
    patience: Duration,
    origin: Arc<Control>,
    peer: &'a Peer,
    head_owed: Owed,
}

impl<'a> Upload<'a> {
    fn new(context: &Context<'a>, origin: Arc<Control>) -> Self {
        let head_owed =
            if context.arrival.visitor.agent().is_some() { Owed::AgentsHead } else { Owed::PersonsHead };
        Self {
            sending: Sending::Open,
            patience: context.timeouts.client,
            origin,
            peer: context.peer,
            head_owed,
        }
    }

    /// More of the request's body or, once that has ended, the failure of a client that leaves.
    async fn next_piece(&self, client: &mut Downstream) -> Result<Option<Bytes>, Failure> {
        let piece = match self.sending {
            Sending::Open => {
                // Needs no waker: the read from the origin that is awaited beside this sends the backlog.
                poll_fn(|_| if self.origin.is_backed_up() { Poll::Pending } else { Poll::Ready(()) }).await;
                // Pingora has no timeout for this over HTTP/2.
                let piece = timeout(self.patience, client.session.read_request_body()).await;
                piece.map_err(|_| Failure::ClientStalled)?
            }
            Sending::Done => {
                let is_plain = !self.peer.tls && !client.session.is_http2();
                let owed = if client.is_answered() { Owed::Body } else { self.head_owed };
                let _debt = is_plain.then(|| self.peer.socket.owe(owed));
                client.session.read_body_or_idle(true).await
            }
            Sending::Stopped => pending().await,
        };
        piece.map_err(Failure::of_client)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sending {
    Open,
    Done,
    /// Before the end, so the connection cannot be used again.
    Stopped,
}

/// Shorter than any common server's keep-alive timeout.
const RECENTLY: Duration = Duration::from_secs(1);
const LAST_WORDS: Duration = Duration::from_secs(5);
/// What has arrived is sent in one write, up to this much.
const MAX_GATHERED: usize = 128 * 1024;
