//! Accepting connections.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use pingora::listeners::tls::Acceptor;
use pingora::protocols::l4::stream::Stream;
use socket2::SockAddr;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::bind::BACKLOG;
use super::file_limit::{self, OpenSocket};
use super::socket::{Control, Socket};

pub struct Listener {
    pub socket: socket2::Socket,
    pub tls: Option<Arc<Acceptor>>,
}

impl Listener {
    /// Accepts until `closed`, which says whether to take those that are already waiting too.
    pub async fn accept(
        self,
        serve: impl Fn(Accepted),
        closed: impl Future<Output = bool>,
    ) -> io::Result<()> {
        #[allow(deprecated, reason = "its successor is unsafe, for types that do not own their descriptor")]
        let socket = AsyncFd::new(self.socket)?;
        let dispatch = |(socket, peer): (socket2::Socket, SockAddr)| {
            let peer = peer.as_socket().map(|peer| peer.ip().to_canonical());
            serve(Accepted { socket, counted: OpenSocket::count(), peer, tls: self.tls.clone() });
        };
        let next = async || {
            while file_limit::is_reached() {
                tokio::time::sleep(PAUSE).await;
            }
            socket.async_io(Interest::READABLE, socket2::Socket::accept).await
        };
        tokio::pin!(closed);
        let takes_waiting = loop {
            tokio::select! {
                takes_waiting = &mut closed => break takes_waiting,
                accepted = next() => match accepted {
                    Ok(accepted) => dispatch(accepted),
                    Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                    Err(error) => {
                        tracing::error!(%error, "cannot accept a connection");
                        tokio::time::sleep(PAUSE).await;
                    }
                },
            }
        };
        if takes_waiting {
            std::iter::from_fn(|| socket.get_ref().accept().ok()).take(BACKLOG as usize).for_each(dispatch);
        }
        Ok(())
    }
}

/// A connection that no runtime has registered yet.
pub struct Accepted {
    socket: socket2::Socket,
    counted: OpenSocket,
    /// `None` on a unix socket.
    pub peer: Option<IpAddr>,
    pub tls: Option<Arc<Acceptor>>,
}

impl Accepted {
    /// Ties the connection to the calling thread's runtime.
    pub fn register(self) -> io::Result<(Stream, Arc<Control>)> {
        self.socket.set_nonblocking(true)?;
        if self.peer.is_none() {
            return Ok(Socket::wrap(tokio::net::UnixStream::from_std(self.socket.into())?, self.counted));
        }
        self.socket.set_tcp_nodelay(true)?;
        Ok(Socket::wrap(tokio::net::TcpStream::from_std(self.socket.into())?, self.counted))
    }
}

const PAUSE: Duration = Duration::from_millis(50);
