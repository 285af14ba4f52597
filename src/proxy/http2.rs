//! One HTTP/2 connection: its streams, its window for uploads, and an end that loses nothing.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pingora::protocols::http::ServerSession;
use pingora::protocols::http::v2::server::{H2Accept, HttpSession, default_h2_options, handshake};
use pingora::protocols::{Digest, Stream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::downstream::Downstream;
use super::idle::WatchedConnection;
use super::peer::Peer;
use super::request;
use super::worker::Worker;

pub async fn serve(
    worker: &Arc<Worker>,
    peer: Peer,
    stream: Stream,
    watched: &WatchedConnection<'_>,
    patience: Duration,
) {
    let mut options = default_h2_options();
    options.initial_window_size(WIDE_WINDOW).initial_connection_window_size(USUAL_WINDOW);
    let Ok(Ok(mut connection)) = timeout(patience, handshake(stream, Some(options))).await else { return };
    // The kernel may hold megabytes at the close, and drops them if the client speaks after it. The close can
    // come with a response's last frame, before its stream has ended here.
    peer.socket.linger_on_close();
    let (peer, digest, mut streams) = (Arc::new(peer), Arc::new(Digest::default()), JoinSet::new());
    let (mut draining, mut idle) = (pin!(worker.until_draining()), pin!(sleep(patience)));
    let (mut is_closing, mut rejected, mut sent, mut wide_window, mut undelivered) =
        (false, 0, 0, None, None);
    loop {
        tokio::select! {
            biased;
            () = &mut draining, if !is_closing => {
                is_closing = true;
                connection.graceful_shutdown();
            }
            Some(ended) = streams.join_next() => {
                sent += ended.unwrap_or(0);
                if sent > SURELY_DELIVERED && undelivered.is_none() {
                    undelivered = Some(worker.begin_request());
                }
                // A window that has been granted comes back only with the end of its connection.
                if wide_window.is_some() && WIDE_WINDOWS.available_permits() < MAX_WIDE_WINDOWS / 2 {
                    connection.graceful_shutdown();
                }
                if streams.is_empty() {
                    let now = Instant::now();
                    watched.set_idle(now);
                    idle.as_mut().reset((now + patience).into());
                }
            }
            accepted = HttpSession::from_h2_conn(&mut connection, digest.clone()) => match accepted {
                Ok(Some(H2Accept::Session(session))) => {
                    watched.set_busy();
                    let mut client = Downstream::new(ServerSession::new_http2(session), None);
                    if wide_window.is_none() && uploads_much(&mut client) {
                        wide_window = WIDE_WINDOWS.try_acquire().ok();
                        wide_window.iter().for_each(|_| connection.set_target_window_size(WIDE_WINDOW));
                    }
                    streams.spawn(serve_stream(worker.clone(), peer.clone(), client, patience));
                }
                Ok(Some(H2Accept::Rejected)) if rejected < MAX_REJECTED => rejected += 1,
                _ => break,
            },
            () = &mut idle, if streams.is_empty() => break,
        }
    }
    // Each that is left finds that its client has gone, and is logged.
    drop(connection);
    while streams.join_next().await.is_some() {}
}

fn uploads_much(client: &mut Downstream) -> bool {
    !client.session.is_body_done()
        && client.declared_length().is_none_or(|length| length > USUAL_WINDOW as usize)
}

/// Says how much was sent.
async fn serve_stream(
    worker: Arc<Worker>,
    peer: Arc<Peer>,
    mut client: Box<Downstream>,
    patience: Duration,
) -> usize {
    let _in_flight = worker.begin_request();
    let is_complete = request::serve(&worker, &peer, &mut client, patience).await;
    let sent = client.bytes_sent();
    if is_complete {
        client.reuse().await;
    }
    sent
}

/// What a client may send ahead of the origin, on all its streams, and so what its connection may cost in memory.
const USUAL_WINDOW: u32 = 512 << 10;
/// For a connection with a large upload: 160 MB/s at a round trip of 50 ms.
const WIDE_WINDOW: u32 = 8 << 20;
const MAX_WIDE_WINDOWS: usize = 16;
static WIDE_WINDOWS: Semaphore = Semaphore::const_new(MAX_WIDE_WINDOWS);
/// This much fits the client's own buffer, however slowly it reads.
const SURELY_DELIVERED: usize = 64 << 10;
/// Malformed requests on one connection.
const MAX_REJECTED: usize = 32;
