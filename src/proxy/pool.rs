//! One worker's connections to origins.
//!
//! Pingora's pool is shared between threads, and spends a task and a system call on every reuse.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use futures_util::FutureExt;
use parking_lot::Mutex;
use pingora::protocols::Stream;
use pingora::tls::TlsConnector;
use rustls::{ClientConfig, RootCertStore};
use tokio::io::AsyncReadExt;
use tokio::net::{TcpStream, UnixStream};

use super::failure::{Failure, OriginFault};
use super::socket::{Control, Side, Socket};
use crate::config::Upstream;

#[derive(Default)]
pub struct Pool {
    origins: Mutex<HashMap<Upstream, Origin>>,
}

impl Pool {
    /// The open connection that has been idle for the least time, if that is under `max_idle`.
    pub fn reuse(&self, upstream: &Upstream, max_idle: Duration, now: Instant) -> Option<Link> {
        let mut origins = self.origins.lock();
        let idle = &mut origins.get_mut(upstream)?.idle;
        std::iter::from_fn(|| idle.pop_if(|idle| now.duration_since(idle.since) < max_idle))
            .find_map(|mut idle| idle.link.is_open().then_some(idle.link))
    }

    pub fn release(&self, upstream: &Upstream, link: Link, now: Instant) {
        self.with(upstream, |origin| {
            if origin.idle.len() < MAX_IDLE_CONNECTIONS {
                origin.idle.push(Idle { link, since: now });
            }
        });
    }

    pub async fn connect(&self, upstream: &Upstream, timeout: Duration) -> Result<Link, Failure> {
        match tokio::time::timeout(timeout, self.open(upstream, timeout)).await {
            Ok(opened) => opened.map_err(|cause| Failure::origin(OriginFault::Unreachable, cause)),
            Err(_) => Err(Failure::origin(OriginFault::ConnectTimeout, "connecting took too long")),
        }
    }

    /// Drops connections that are old or that the origin has closed.
    pub fn sweep(&self, now: Instant) {
        self.origins.lock().retain(|_, origin| {
            origin.idle.retain_mut(|idle| now.duration_since(idle.since) < MAX_IDLE && idle.link.is_open());
            !origin.idle.is_empty() || origin.resolved.is_some_and(|at| now.duration_since(at) < MAX_IDLE)
        });
    }

    async fn open(&self, upstream: &Upstream, timeout: Duration) -> io::Result<Link> {
        let (host, port, tls) = match upstream {
            Upstream::Unix(path) => {
                let (stream, socket) = Socket::wrap(UnixStream::connect(path).await?, Side::Origin);
                return Ok(Link { stream: Box::new(stream), socket });
            }
            Upstream::Tcp { host, port, tls } => (host, *port, *tls),
        };
        let stream = connect_to_any(&self.resolve(upstream, host, port).await?, timeout).await?;
        stream.set_nodelay(true)?;
        let (stream, socket) = Socket::wrap(stream, Side::Origin);
        if !tls {
            return Ok(Link { stream: Box::new(stream), socket });
        }
        let connector = TLS.as_ref().map_err(|fault| io::Error::other(fault.as_str()))?;
        let secured = pingora::protocols::tls::client::handshake(connector, host, stream).await;
        Ok(Link { stream: Box::new(secured.map_err(io::Error::other)?), socket })
    }

    /// The addresses of `host`, looked up again once they are old. A failed look-up keeps the last ones.
    async fn resolve(&self, upstream: &Upstream, host: &str, port: u16) -> io::Result<Arc<[SocketAddr]>> {
        let now = Instant::now();
        let (known, due) = self.with(upstream, |origin| {
            let due = origin.resolved.is_none_or(|at| now.duration_since(at) > ADDRESS_LIFETIME);
            // Others use the old addresses while this request looks up new ones.
            origin.resolved = origin.resolved.filter(|_| !due).or(Some(now));
            (origin.addresses.clone(), due)
        });
        if !due && !known.is_empty() {
            return Ok(known);
        }
        match tokio::net::lookup_host((host, port)).await {
            Ok(found) => Ok(self.with(upstream, |origin| {
                origin.addresses = found.collect();
                origin.addresses.clone()
            })),
            Err(error) if known.is_empty() => Err(error),
            Err(_) => Ok(known),
        }
    }

    fn with<T>(&self, upstream: &Upstream, change: impl FnOnce(&mut Origin) -> T) -> T {
        let mut origins = self.origins.lock();
        match origins.get_mut(upstream) {
            Some(origin) => change(origin),
            None => change(origins.entry(upstream.clone()).or_default()),
        }
    }
}

/// Tries each address in turn; all but the last get half of `timeout`, shared out.
async fn connect_to_any(addresses: &[SocketAddr], timeout: Duration) -> io::Result<TcpStream> {
    let (last, others) = addresses.split_last().ok_or_else(|| io::Error::other("the name has no address"))?;
    for address in others {
        let share = timeout.div_f32(2.0 * others.len() as f32);
        if let Ok(Ok(stream)) = tokio::time::timeout(share, TcpStream::connect(address)).await {
            return Ok(stream);
        }
    }
    TcpStream::connect(last).await
}

/// A connection to an origin.
pub struct Link {
    pub stream: Stream,
    pub socket: Arc<Control>,
}

impl Link {
    /// An idle connection has nothing to read; tokio knows that without a system call.
    pub fn is_open(&mut self) -> bool {
        tokio::task::unconstrained(self.stream.read(&mut [0])).now_or_never().is_none()
    }
}

#[derive(Default)]
struct Origin {
    /// Oldest first.
    idle: Vec<Idle>,
    addresses: Arc<[SocketAddr]>,
    resolved: Option<Instant>,
}

struct Idle {
    link: Link,
    since: Instant,
}

static TLS: LazyLock<Result<TlsConnector, String>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(crate::crypto::authorities().iter().cloned());
    let builder =
        ClientConfig::builder_with_provider(crate::crypto::provider()).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| error.to_string())?;
    Ok(Arc::new(builder.with_root_certificates(roots).with_no_client_auth()).into())
});

pub const MAX_IDLE: Duration = Duration::from_secs(60);
const MAX_IDLE_CONNECTIONS: usize = 256;
const ADDRESS_LIFETIME: Duration = Duration::from_secs(5);
