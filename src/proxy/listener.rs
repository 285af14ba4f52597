//! Listening sockets, and handing what they accept to the workers.

use std::fs::{self, Permissions};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use pingora::listeners::tls::Acceptor;
use pingora::protocols::l4::stream::Stream;
use socket2::{SockAddr, Type};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::socket::{Control, Side, Socket};
use super::worker::Workers;
use crate::config::Address;

pub struct Listener {
    socket: socket2::Socket,
    tls: Option<Arc<Acceptor>>,
}

impl Listener {
    pub fn bind(address: &Address, all: &[Address], tls: Option<Arc<Acceptor>>) -> anyhow::Result<Self> {
        Ok(Self { socket: bind(address, all)?, tls })
    }

    /// As a URL, with the port that was chosen in place of 0.
    pub fn url(&self) -> io::Result<String> {
        let address = self.socket.local_addr()?;
        Ok(match (address.as_socket(), address.as_pathname()) {
            (Some(address), _) if self.tls.is_some() => format!("https://{address}"),
            (Some(address), _) => format!("http://{address}"),
            (None, path) => format!("unix:{}", path.unwrap_or(Path::new("")).display()),
        })
    }

    /// Accepts until `closed`, then takes those that were already waiting.
    pub async fn accept(self, workers: Arc<Workers>, closed: impl Future<Output = ()>) -> io::Result<()> {
        #[allow(deprecated, reason = "its successor is unsafe, for types that do not own their descriptor")]
        let socket = AsyncFd::new(self.socket)?;
        let dispatch = |(socket, peer): (socket2::Socket, SockAddr)| {
            let peer = peer.as_socket().map(|peer| peer.ip().to_canonical());
            workers.serve(Accepted { socket, peer, tls: self.tls.clone() });
        };
        tokio::pin!(closed);
        loop {
            tokio::select! {
                accepted = socket.async_io(Interest::READABLE, socket2::Socket::accept) => match accepted {
                    Ok(accepted) => dispatch(accepted),
                    Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                    Err(error) => {
                        tracing::error!(%error, "cannot accept a connection");
                        tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                    }
                },
                () = &mut closed => break,
            }
        }
        std::iter::from_fn(|| socket.get_ref().accept().ok()).take(BACKLOG as usize).for_each(dispatch);
        Ok(())
    }
}

/// A connection that no runtime has registered yet.
pub struct Accepted {
    socket: socket2::Socket,
    /// `None` on a unix socket.
    pub peer: Option<IpAddr>,
    pub tls: Option<Arc<Acceptor>>,
}

impl Accepted {
    /// Ties the connection to the calling thread's runtime.
    pub fn register(self) -> io::Result<(Stream, Arc<Control>)> {
        self.socket.set_nonblocking(true)?;
        if self.peer.is_none() {
            return Ok(Socket::wrap(tokio::net::UnixStream::from_std(self.socket.into())?, Side::Client));
        }
        self.socket.set_tcp_nodelay(true)?;
        Ok(Socket::wrap(tokio::net::TcpStream::from_std(self.socket.into())?, Side::Client))
    }
}

/// A non-blocking socket that listens on `address`, beside `all` the others of its kind.
pub fn bind(address: &Address, all: &[Address]) -> anyhow::Result<socket2::Socket> {
    let listen = |at: SockAddr| {
        let socket = socket2::Socket::new(at.domain(), Type::STREAM, None)?;
        if let Some(own) = at.as_socket_ipv6() {
            socket.set_only_v6(leaves_ipv4(own.port(), all))?;
        }
        socket.set_reuse_address(true)?;
        socket.set_nonblocking(true)?;
        socket.bind(&at)?;
        socket.listen(BACKLOG)?;
        io::Result::Ok(socket)
    };
    let bound = match address {
        Address::Tcp(address) => listen((*address).into()),
        Address::Unix(path) => remove_dead_socket(path).and_then(|()| {
            let socket = listen(SockAddr::unix(path)?)?;
            // As open as a loopback port; the folder's permissions narrow it.
            fs::set_permissions(path, Permissions::from_mode(0o666))?;
            Ok(socket)
        }),
    };
    bound.with_context(|| format!("cannot listen on {address}"))
}

/// `[::]` takes IPv4 too, and so would clash with an IPv4 listener on its port.
fn leaves_ipv4(port: u16, all: &[Address]) -> bool {
    all.iter().any(|other| matches!(other, Address::Tcp(SocketAddr::V4(other)) if other.port() == port))
}

/// Clears away the socket file of a process that has gone, and nothing else.
fn remove_dead_socket(path: &Path) -> io::Result<()> {
    let is_socket = fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket());
    if is_socket && std::os::unix::net::UnixStream::connect(path).is_err() {
        fs::remove_file(path)
    } else {
        Ok(())
    }
}

/// The kernel lowers it to `net.core.somaxconn`.
const BACKLOG: i32 = 65_535;
/// Running out of file descriptors fails every accept at once.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ipv6_leaves_ipv4_to_a_listener_on_the_same_port() {
        let address = |text: &str| text.parse::<Address>().unwrap();
        assert!(leaves_ipv4(80, &[address("[::]:80"), address("0.0.0.0:80")]));
        assert!(!leaves_ipv4(80, &[address("[::]:80"), address("0.0.0.0:81")]));
    }
}
