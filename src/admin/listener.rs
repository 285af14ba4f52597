//! The admin listener's connections, which share the process's file descriptors with the proxy.

use std::collections::VecDeque;
use std::time::Duration;

use axum::Router;
use axum::middleware::map_response;
use axum::response::Response;
use axum::serve::Listener;
use futures_util::future::join_all;
use http::HeaderValue;
use http::header::CONNECTION;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinHandle;

/// Returns soon after `close` is set. At the cap, the oldest connection makes way, so idle ones can never lock a probe out.
pub(super) async fn serve(mut listener: TcpListener, router: Router, mut close: watch::Receiver<bool>) {
    let closing = close.clone();
    // So that the next probe or scrape goes to the successor.
    let router = router.layer(map_response(move |mut response: Response| {
        if *closing.borrow() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        std::future::ready(response)
    }));
    let mut http = Builder::new(TokioExecutor::new());
    // Some health checks close their sending side behind the request.
    http.http1().half_close(true);
    let mut open = VecDeque::<JoinHandle<_>>::new();
    loop {
        let (socket, _) = tokio::select! {
            // axum's `accept` waits out errors.
            accepted = Listener::accept(&mut listener) => accepted,
            _ = close.changed() => break,
        };
        open.retain(|connection| !connection.is_finished());
        if open.len() >= MAX_CONNECTIONS
            && let Some(oldest) = open.pop_front()
        {
            oldest.abort();
        }
        let service = TowerToHyperService::new(router.clone());
        open.push_back(tokio::spawn(http.serve_connection(TokioIo::new(socket), service).into_owned()));
    }
    drop(listener);
    let _ = tokio::time::timeout(LAST_REQUESTS, join_all(open)).await;
}

const LAST_REQUESTS: Duration = Duration::from_secs(3);
const MAX_CONNECTIONS: usize = 128;
