//! The admin listener's connections, which share the process's file descriptors with the proxy.

use std::collections::VecDeque;

use axum::Router;
use axum::serve::Listener;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

/// Never returns. At the cap, the oldest connection makes way, so idle ones can never lock a probe out.
pub(super) async fn serve(mut listener: TcpListener, router: Router) {
    let mut http = Builder::new(TokioExecutor::new());
    // Some health checks close their sending side behind the request.
    http.http1().half_close(true);
    let mut open = VecDeque::<JoinHandle<_>>::new();
    loop {
        // axum's `accept` waits out errors.
        let (socket, _) = Listener::accept(&mut listener).await;
        open.retain(|connection| !connection.is_finished());
        if open.len() >= MAX_CONNECTIONS
            && let Some(oldest) = open.pop_front()
        {
            oldest.abort();
        }
        let service = TowerToHyperService::new(router.clone());
        open.push_back(tokio::spawn(http.serve_connection(TokioIo::new(socket), service).into_owned()));
    }
}

const MAX_CONNECTIONS: usize = 128;
