//! One client connection: which protocol it speaks, and each request on it.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use http::HeaderValue;
use pingora::ErrorType;
use pingora::apps::{HttpServerApp, HttpServerOptions, ReusedHttpStream, ServerApp};
use pingora::listeners::tls::Acceptor;
use pingora::prelude::timeout;
use pingora::protocols::http::ServerSession;
use pingora::protocols::{Stream, l4};
use pingora::server::ShutdownWatch;

use super::client::Client;
use super::listener::Accepted;
use super::request;
use super::socket::Control;
use super::worker::Worker;

pub async fn serve(worker: Arc<Worker>, accepted: Accepted) {
    let patience = worker.pipeline.current().config.timeouts.client;
    let (address, tls) = (accepted.peer, accepted.tls.clone());
    let Ok((stream, socket)) = accepted.register() else { return };
    let peer = Peer {
        address,
        header: address.and_then(|address| address.to_string().try_into().ok()),
        tls: tls.is_some(),
    };
    let Ok(Some((stream, h2c))) = timeout(patience, Box::pin(open(stream, tls))).await else { return };

    let mut options = HttpServerOptions::default();
    options.h2c = h2c;
    options.h2_idle_timeout = Some(patience);
    let draining = worker.draining.clone();
    Arc::new(Connection { worker, peer, socket, patience, options }).process_new(stream, &draining).await;
}

/// Completes the TLS handshake, or looks for cleartext HTTP/2, which Pingora would await without a deadline.
async fn open(stream: l4::stream::Stream, tls: Option<Arc<Acceptor>>) -> Option<(Stream, bool)> {
    if let Some(tls) = tls {
        return Some((Box::new(tls.tls_handshake(stream).await.ok()?), false));
    }
    let mut stream: Stream = Box::new(stream);
    let mut start = [0; 3];
    stream.try_peek(&mut start).await.ok()?;
    let h2c = &start == b"PRI";
    if h2c {
        stream.try_peek(&mut [0; H2_PREFACE_LENGTH]).await.ok()?;
    }
    Some((stream, h2c))
}

/// The other end of a connection.
pub struct Peer {
    /// `None` on a unix socket.
    pub address: Option<IpAddr>,
    /// The same, written once for all of the connection's requests.
    pub header: Option<HeaderValue>,
    pub tls: bool,
}

struct Connection {
    worker: Arc<Worker>,
    peer: Peer,
    socket: Arc<Control>,
    patience: Duration,
    options: HttpServerOptions,
}

#[async_trait]
impl HttpServerApp for Connection {
    async fn process_new_http(
        self: &Arc<Self>,
        mut session: ServerSession,
        _: &ShutdownWatch,
    ) -> Option<ReusedHttpStream> {
        session.set_pipelining_enabled(true);
        session.set_read_timeout(Some(self.patience));
        session.set_write_timeout(Some(self.patience));
        // Pingora's own timeout restarts with every byte; this one covers the whole head.
        session.set_keepalive(Some(0));
        if !session.is_http2() {
            // Pingora would hold a mebibyte for each.
            self.socket.allow_reading(MAX_HEAD_BYTES);
        }
        match timeout(self.patience, session.read_request()).await {
            Ok(Ok(true)) => self.socket.allow_reading(usize::MAX),
            Ok(Err(_)) if self.socket.has_read_too_much() => {
                let _ = Box::pin(session.respond_error(431)).await;
                return None;
            }
            Ok(Err(error)) if error.etype == ErrorType::InvalidHTTPHeader => {
                let _ = Box::pin(session.respond_error(400)).await;
                return None;
            }
            _ => return None,
        }
        let _in_flight = self.worker.begin_request();
        if self.worker.pipeline.is_draining() {
            session.set_keepalive(None);
        }
        // Boxed so that an idle connection does not hold the room that a request needs.
        Box::pin(request::serve(&self.worker, &self.peer, Client::new(session), &self.socket)).await
    }

    fn server_options(&self) -> Option<&HttpServerOptions> {
        Some(&self.options)
    }
}

/// The same as for HTTP/2, and twice what nginx takes.
const MAX_HEAD_BYTES: usize = 64 << 10;
const H2_PREFACE_LENGTH: usize = 24;
