//! One client connection: which protocol it speaks, and each request on it.

use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::BytesMut;
use http::HeaderValue;
use http::header::CONTENT_LENGTH;
use pingora::ErrorType;
use pingora::apps::{HttpServerApp, HttpServerOptions, ReusedHttpStream, ServerApp};
use pingora::listeners::tls::Acceptor;
use pingora::prelude::timeout;
use pingora::protocols::http::{ReusableHttpStream, ServerSession};
use pingora::protocols::{ALPN, Stream, l4};
use pingora::server::ShutdownWatch;
use tokio::time::{Instant, sleep};

use super::downstream::Downstream;
use super::failure::Failure;
use super::listener::Accepted;
use super::signed_in::SignedIn;
use super::socket::Control;
use super::worker::Worker;
use super::{request, target};

pub async fn serve(worker: Arc<Worker>, accepted: Accepted) {
    let patience = worker.pipeline.current().config.timeouts.client;
    let (address, tls) = (accepted.peer, accepted.tls.clone());
    let Ok((stream, socket)) = accepted.register() else { return };
    let peer = Peer {
        address,
        header: address.and_then(|address| address.to_string().try_into().ok()),
        tls: tls.is_some(),
        socket,
        signed_in: SignedIn::default(),
    };
    let Ok(Some((stream, http2))) = timeout(patience, Box::pin(open(stream, tls))).await else { return };
    let connection = Connection { worker, peer, patience };
    if http2 { connection.serve_http2(stream).await } else { connection.serve_http1(stream).await }
}

/// Completes any TLS handshake, and says whether the client speaks HTTP/2. Pingora would await the
/// cleartext preface without a deadline, even from an HTTP/1 request that is shorter than it.
async fn open(stream: l4::stream::Stream, tls: Option<Arc<Acceptor>>) -> Option<(Stream, bool)> {
    if let Some(tls) = tls {
        let stream: Stream = Box::new(tls.tls_handshake(stream).await.ok()?);
        let http2 = matches!(stream.selected_alpn_proto(), Some(ALPN::H2));
        return Some((stream, http2));
    }
    let mut stream: Stream = Box::new(stream);
    let (mut method, mut preface) = ([0; 4], [0; H2_PREFACE.len()]);
    stream.try_peek(&mut method).await.ok()?;
    if H2_PREFACE.starts_with(&method) {
        stream.try_peek(&mut preface).await.ok()?;
    }
    Some((stream, preface == H2_PREFACE))
}

/// The other end of a connection.
pub struct Peer {
    /// `None` on a unix socket.
    pub address: Option<IpAddr>,
    /// The same, written once for all of the connection's requests.
    pub header: Option<HeaderValue>,
    pub tls: bool,
    pub socket: Arc<Control>,
    pub signed_in: SignedIn,
}

struct Connection {
    worker: Arc<Worker>,
    peer: Peer,
    patience: Duration,
}

impl Connection {
    async fn serve_http1(self, stream: Stream) {
        let mut next = Some((stream, None));
        // Pingora's own timeout restarts with every byte; this one covers the whole head. Putting one
        // timer off is cheaper than making a new one for each request.
        let mut deadline = pin!(sleep(self.patience));
        while let Some((stream, pipelined)) = next {
            deadline.as_mut().reset(Instant::now() + self.patience);
            let client = tokio::select! {
                biased;
                client = self.read_head(stream, pipelined) => client,
                () = &mut deadline => None,
            };
            let Some(client) = client else { return };
            // Boxed so that an idle connection does not hold the room that a request needs.
            next = Box::pin(self.serve_request(client)).await.map(ReusableHttpStream::into_parts);
        }
    }

    async fn serve_http2(self, stream: Stream) {
        let mut options = HttpServerOptions::default();
        options.h2c = true;
        options.h2_idle_timeout = Some(self.patience);
        let draining = self.worker.draining.clone();
        Arc::new(Http2 { connection: self, options }).process_new(stream, &draining).await;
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
        let (mut head, body) = failure.response()?.into_parts();
        head.headers.insert(CONTENT_LENGTH, body.len().into());
        let _ = Box::pin(session.write_error_response(head.into(), body)).await;
        None
    }

    async fn serve_request(&self, mut client: Box<Downstream>) -> Option<ReusableHttpStream> {
        let _in_flight = self.worker.begin_request();
        client.session.set_write_timeout(Some(self.patience));
        if self.worker.pipeline.is_draining() {
            client.session.set_keepalive(None);
        }
        let outcome = request::serve(&self.worker, &self.peer, &mut client).await;
        client.end(outcome, &self.peer.socket).await
    }
}

/// Pingora runs the connection, and hands over each stream.
struct Http2 {
    connection: Connection,
    options: HttpServerOptions,
}

#[async_trait]
impl HttpServerApp for Http2 {
    async fn process_new_http(
        self: &Arc<Self>,
        session: ServerSession,
        _: &ShutdownWatch,
    ) -> Option<ReusedHttpStream> {
        self.connection.serve_request(Downstream::new(session, None)).await;
        None
    }

    fn server_options(&self) -> Option<&HttpServerOptions> {
        Some(&self.options)
    }
}

/// The same as for HTTP/2, and twice what nginx takes.
const MAX_HEAD_BYTES: usize = 64 << 10;
const USUAL_HEAD_BYTES: usize = 4 << 10;
const H2_PREFACE: [u8; 24] = *b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
