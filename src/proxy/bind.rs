//! Where the listening sockets come from: the process before this one, systemd, or the configuration.

use std::fs::{self, Permissions};
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use listenfd::ListenFd;
use serde::{Deserialize, Serialize};
use socket2::{SockAddr, Socket, Type};

use crate::admin;
use crate::config::{Address, Process};

pub struct ListeningSocket {
    pub socket: Socket,
    pub purpose: ListenerPurpose,
}

/// What a successor needs to know of a socket.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ListenerPurpose {
    pub role: ListenerRole,
    /// As it was configured, so with port 0 if that was asked for. `None` for one of systemd's.
    address: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum ListenerRole {
    Plain,
    Tls,
    Admin,
}

/// Every socket that `process` needs, non-blocking. An inherited one of systemd's replaces all addresses of its role.
pub fn all(process: &Process, mut inherited: Vec<ListeningSocket>) -> anyhow::Result<Vec<ListeningSocket>> {
    let mut sockets: Vec<_> = inherited.extract_if(.., |socket| socket.purpose.address.is_none()).collect();
    let admin = [Address::Tcp(process.admin_listen)];
    for (role, addresses) in [
        (ListenerRole::Plain, &process.listen[..]),
        (ListenerRole::Tls, &process.tls_listen),
        (ListenerRole::Admin, &admin),
    ] {
        if sockets.iter().any(|socket| socket.purpose.role == role) {
            continue;
        }
        for address in addresses {
            let purpose = ListenerPurpose { role, address: Some(address.to_string()) };
            let socket = match inherited.iter().position(|socket| socket.purpose == purpose) {
                Some(place) => inherited.remove(place).socket,
                None => bind_when_free(address, addresses, role)
                    .with_context(|| format!("cannot listen on {address}"))?,
            };
            sockets.push(ListeningSocket { socket, purpose });
        }
    }
    sockets.iter().try_for_each(|listening| listening.socket.set_nonblocking(true))?;
    Ok(sockets)
}

/// The sockets of systemd's socket activation, with their names. It changes the environment, so it must
/// be called before any thread starts.
pub fn activated() -> anyhow::Result<Vec<(Socket, String)>> {
    let names = std::env::var("LISTEN_FDNAMES").unwrap_or_default();
    let (mut passed, mut names) = (ListenFd::from_env(), names.split(':'));
    let places = 0..passed.len();
    let take = |place| {
        let socket = match passed.take_tcp_listener(place) {
            Ok(socket) => socket.map(Socket::from),
            Err(_) => passed.take_unix_listener(place).ok().flatten().map(Socket::from),
        };
        let socket = socket.context("systemd passed a socket that is not from `ListenStream=`")?;
        Ok((socket, names.next().unwrap_or_default().to_owned()))
    };
    places.map(take).collect()
}

impl ListeningSocket {
    /// One of systemd's has the role that its name or its port says, and otherwise serves plain HTTP.
    pub fn activated(socket: Socket, name: &str, process: &Process) -> Self {
        let port = socket.local_addr().ok().and_then(|address| Some(address.as_socket()?.port()));
        let has_port =
            |address: &Address| matches!(address, Address::Tcp(address) if Some(address.port()) == port);
        let role = match name {
            "http" => ListenerRole::Plain,
            "https" => ListenerRole::Tls,
            "admin" => ListenerRole::Admin,
            _ if process.tls_listen.iter().any(has_port) => ListenerRole::Tls,
            _ if port == Some(process.admin_listen.port()) => ListenerRole::Admin,
            _ => ListenerRole::Plain,
        };
        Self { socket, purpose: ListenerPurpose { role, address: None } }
    }

    /// As a URL, with the port that was chosen in place of 0.
    pub fn url(&self) -> io::Result<String> {
        let address = self.socket.local_addr()?;
        Ok(match (address.as_socket(), address.as_pathname()) {
            (Some(address), _) if self.purpose.role == ListenerRole::Tls => format!("https://{address}"),
            (Some(address), _) => format!("http://{address}"),
            (None, path) => format!("unix:{}", path.unwrap_or(Path::new("")).display()),
        })
    }
}

/// A doorward that was told to stop a moment ago may still hold the address.
fn bind_when_free(address: &Address, all: &[Address], role: ListenerRole) -> io::Result<Socket> {
    for _ in 0..ATTEMPTS {
        match bind(address, all) {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
            outcome => return outcome,
        }
        if let (Address::Tcp(address), ListenerRole::Admin) = (address, role) {
            let _ = ask_for_admin_port(address);
        }
        std::thread::sleep(PAUSE);
    }
    bind(address, all)
}

/// A doorward that is draining keeps answering probes until a successor asks it to stop.
fn ask_for_admin_port(address: &SocketAddr) -> io::Result<usize> {
    let mut holder = TcpStream::connect_timeout(address, PAUSE)?;
    holder.set_read_timeout(Some(PAUSE))?;
    holder.write_all(format!("GET /readyz HTTP/1.0\r\n{}: 1\r\n\r\n", admin::SUCCESSOR_HEADER).as_bytes())?;
    holder.read(&mut [0; 256])
}

/// A socket that listens on `address`, beside `all` the others of its role.
fn bind(address: &Address, all: &[Address]) -> io::Result<Socket> {
    let listen = |at: SockAddr| {
        let socket = Socket::new(at.domain(), Type::STREAM, None)?;
        if let Some(own) = at.as_socket_ipv6() {
            socket.set_only_v6(leaves_ipv4(own.port(), all))?;
        }
        socket.set_reuse_address(true)?;
        socket.bind(&at)?;
        socket.listen(BACKLOG)?;
        io::Result::Ok(socket)
    };
    match address {
        Address::Tcp(address) => listen((*address).into()),
        Address::Unix(path) => {
            remove_dead_socket(path)?;
            let socket = listen(SockAddr::unix(path)?)?;
            // As open as a loopback port; the folder's permissions narrow it.
            fs::set_permissions(path, Permissions::from_mode(0o666))?;
            Ok(socket)
        }
    }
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
pub const BACKLOG: i32 = 65_535;
const ATTEMPTS: usize = 40;
const PAUSE: Duration = Duration::from_millis(25);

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
