//! A cap on the admin listener's connections, which share the process's file descriptors with the proxy.

use std::collections::VecDeque;
use std::io;

use axum::serve::Listener;
use tokio::io::{DuplexStream, copy_bidirectional, duplex};
use tokio::task::JoinHandle;

/// At the cap, the oldest connection makes way, so idle ones can never lock a probe out.
pub(super) struct Capped<L> {
    listener: L,
    open: VecDeque<JoinHandle<()>>,
}

impl<L> Capped<L> {
    pub(super) fn new(listener: L) -> Self {
        Self { listener, open: VecDeque::new() }
    }
}

impl<L: Listener> Listener for Capped<L> {
    type Io = DuplexStream;
    type Addr = L::Addr;

    async fn accept(&mut self) -> (DuplexStream, L::Addr) {
        let (mut socket, peer) = self.listener.accept().await;
        self.open.retain(|relay| !relay.is_finished());
        if self.open.len() >= MAX_CONNECTIONS
            && let Some(oldest) = self.open.pop_front()
        {
            oldest.abort();
        }
        // axum offers no way to close a connection, so it gets one end of a pipe that can be cut.
        let (served, mut relayed) = duplex(PIPE_BYTES);
        self.open
            .push_back(tokio::spawn(async move { _ = copy_bidirectional(&mut socket, &mut relayed).await }));
        (served, peer)
    }

    fn local_addr(&self) -> io::Result<L::Addr> {
        self.listener.local_addr()
    }
}

const MAX_CONNECTIONS: usize = 128;
const PIPE_BYTES: usize = 64 << 10;
