//! One client connection: whose it is, which protocol it speaks, and each request on it.

use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use futures_util::future::Abortable;
use http::HeaderMap;
use http::header::CONTENT_LENGTH;
use pingora::ErrorType;
use pingora::protocols::http::{ReusableHttpStream, ServerSession};
use pingora::protocols::{ALPN, Stream};
use tokio::time::{sleep, timeout};

use super::downstream::Downstream;
use super::failure::Failure;
use super::idle::WatchedConnection;
use super::listener::Accepted;
use super::peer::Peer;
use super::request_log::RequestLog;
use super::worker::Worker;
use super::{http2, proxy_protocol, request, target};
use crate::config::Config;
use crate::identity::PeerKind;

pub async fn serve(worker: &Arc<Worker>, accepted: Accepted) {
    let (patience, is_proxied) = {
        let config = &worker.pipeline.current().config;
        (config.timeouts.client, sends_proxy_header(config, accepted.peer))
    };
    let (watched, eviction) = worker.idle.watch(Instant::now());
    let connection = async {
        let Ok(Some((stream, peer, is_http2))) =
            Box::pin(timeout(patience, open(accepted, is_proxied))).await
        else {
            return;
        };
        if is_http2 {
            Box::pin(http2::serve(worker, peer, stream, &watched, patience)).await;
        } else {
            Http1 { worker, peer, patience }.serve(stream, &watched).await;
        }
    };
    let _ = Abortable::new(connection, eviction).await;
}

/// A trusted proxy must send one, or a client behind it could. Nobody else may.
fn sends_proxy_header(config: &Config, peer: Option<IpAddr>) -> bool {
    config.proxy_protocol
        && config.client_addresses.resolve(peer, &HeaderMap::new()).peer == PeerKind::Trusted
}

/// Reads any PROXY header, completes any TLS handshake, and says whether the client speaks HTTP/2.
async fn open(accepted: Accepted, is_proxied: bool) -> Option<(Stream, Peer, bool)> {
    let (address, tls) = (accepted.peer, accepted.tls.clone());
    let (mut stream, socket) = accepted.register().ok()?;
    let preamble = if is_proxied { proxy_protocol::read(&mut stream).await? } else { Default::default() };
    let peer = Peer::new(preamble.client.or(address), preamble.tls || tls.is_some(), socket);
    if let Some(tls) = tls {
        let stream: Stream = Box::new(Box::pin(tls.tls_handshake(stream)).await.ok()?);
        return match stream.selected_alpn_proto() {
            Some(ALPN::H2) => Some((stream, peer, true)),
            // An ACME server, for which the handshake was all.
            Some(ALPN::Custom(_)) => None,
            _ => Some((stream, peer, false)),
        };
    }
    let mut stream: Stream = Box::new(stream);
    // An HTTP/1 request may be shorter than the preface.
    let (mut method, mut preface) = ([0; 4], [0; H2_PREFACE.len()]);
    stream.try_peek(&mut method).await.ok()?;
    if H2_PREFACE.starts_with(&method) {
        stream.try_peek(&mut preface).await.ok()?;
    }
    Some((stream, peer, preface == H2_PREFACE))
}

struct Http1<'a> {
    worker: &'a Worker,
    peer: Peer,
    patience: Duration,
}

impl Http1<'_> {
    async fn serve(self, stream: Stream, watched: &WatchedConnection<'_>) {
        let mut next = Some((stream, None));
        // Pingora's own timeout restarts with every byte; this one covers the whole head. Putting one
        // timer off is cheaper than making a new one for each request.
        let mut deadline = pin!(sleep(self.patience));
        while let Some((stream, pipelined)) = next {
            let now = Instant::now();
            watched.set_idle(now);
            deadline.as_mut().reset((now + self.patience).into());
            let client = tokio::select! {
                biased;
                client = self.read_head(stream, pipelined) => client,
                () = &mut deadline => None,
            };
            let Some(mut client) = client else { return };
            watched.set_busy();
            // Boxed so that an idle connection does not hold the room that a request needs.
            let request = Box::pin(async {
                let _in_flight = self.worker.begin_request();
                request::serve(self.worker, &self.peer, &mut client, self.patience).await.then_some(())?;
                client.reuse().await
            });
            next = request.await.map(ReusableHttpStream::into_parts);
        }
    }

    /// `pipelined` is what came behind the last request. A head that cannot be read is answered here.
    async fn read_head(&self, mut stream: Stream, pipelined: Option<BytesMut>) -> Option<Box<Downstream>> {
        let socket = &self.peer.socket;
        // Pingora would hold a mebibyte for each.
        socket.allow_reading(MAX_HEAD_BYTES);
        let mut start = pipelined.unwrap_or_else(|| BytesMut::with_capacity(USUAL_HEAD_BYTES));
        let verbatim = target::read_request_line(&mut stream, &mut start).await;

        let mut session = ServerSession::new_http1(stream);
        session.set_pipelining_enabled(true);
        session.set_pipelined_prefix(start);
        session.set_read_timeout(None);
        let failure = match session.read_request().await {
            Ok(true) => {
                socket.allow_reading(usize::MAX);
                return Some(Downstream::new(session, verbatim));
            }
            Err(_) if socket.has_read_too_much() => Failure::HeadTooLarge,
            Err(error) if error.etype == ErrorType::InvalidHTTPHeader => {
                Failure::BadRequest("The request line or a header is malformed.")
            }
            _ => return None,
        };
        Box::pin(self.turn_away(&mut session, failure)).await;
        None
    }

    async fn turn_away(&self, session: &mut ServerSession, failure: Failure) {
        let Some((mut head, body)) = failure.response().map(http::Response::into_parts) else { return };
        let log = RequestLog::begin(self.worker.pipeline.access_log.as_ref(), self.peer.address);
        log.write(None, Some(head.status), body.len());
        head.headers.insert(CONTENT_LENGTH, body.len().into());
        let _ = session.write_error_response(head.into(), body).await;
    }
}

/// The same as for HTTP/2, and twice what nginx takes.
const MAX_HEAD_BYTES: usize = 64 << 10;
const USUAL_HEAD_BYTES: usize = 4 << 10;
const H2_PREFACE: [u8; 24] = *b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
