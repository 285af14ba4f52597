//! One client connection: which protocol it speaks, and each request on it.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use http::HeaderValue;
use pingora::ErrorType;
use pingora::apps::{HttpServerApp, HttpServerOptions, ReusedHttpStream, ServerApp};
use pingora::prelude::timeout;
use pingora::protocols::Stream;
use pingora::protocols::http::ServerSession;
use pingora::server::ShutdownWatch;

use super::client::Client;
use super::listener::Accepted;
use super::request;
use super::worker::Worker;

pub async fn serve(worker: Arc<Worker>, accepted: Accepted) {
    let patience = worker.pipeline.current().config.timeouts.client;
    let peer = Peer::new(accepted.peer, accepted.tls.is_some());
    let Ok(Some((stream, h2c))) = timeout(patience, Box::pin(open(accepted))).await else { return };

    let mut options = HttpServerOptions::default();
    options.h2c = h2c;
    options.h2_idle_timeout = Some(patience);
    let draining = worker.draining.clone();
    Arc::new(Connection { worker, peer, patience, options }).process_new(stream, &draining).await;
}

/// Completes the TLS handshake, or looks for cleartext HTTP/2, which Pingora would await without a deadline.
async fn open(accepted: Accepted) -> Option<(Stream, bool)> {
    let tls = accepted.tls.clone();
    let stream = accepted.register().ok()?;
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

impl Peer {
    fn new(address: Option<IpAddr>, tls: bool) -> Self {
        Self { address, header: address.and_then(|address| address.to_string().try_into().ok()), tls }
    }
}

struct Connection {
    worker: Arc<Worker>,
    peer: Peer,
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
        match timeout(self.patience, session.read_request()).await {
            Ok(Ok(true)) => {}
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
        Box::pin(request::serve(&self.worker, &self.peer, Client::new(session))).await
    }

    fn server_options(&self) -> Option<&HttpServerOptions> {
        Some(&self.options)
    }
}

const H2_PREFACE_LENGTH: usize = 24;
