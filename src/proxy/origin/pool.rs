//! One worker's connections to origins.
//!
//! Pingora's pool is shared between threads, and spends a task and a system call on every reuse.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::link::OriginConnection;
use crate::config::Upstream;
use crate::proxy::failure::{Failure, OriginFault};

#[derive(Default)]
pub struct Pool {
    origins: Mutex<HashMap<Upstream, PooledUpstream>>,
}

impl Pool {
    /// The open connection that has been idle for the least time.
    ///
    /// The origin may close one just as a request sets out on it. A request that cannot be sent twice
    /// therefore takes only one that was in use a moment ago, and makes sure that it is open.
    pub fn reuse(&self, upstream: &Upstream, is_repeatable: bool, now: Instant) -> Option<OriginConnection> {
        let max_idle = if is_repeatable { MAX_IDLE } else { RECENTLY };
        let mut origins = self.origins.lock();
        let idle = &mut origins.get_mut(upstream)?.idle;
        std::iter::from_fn(|| idle.pop_if(|idle| now.duration_since(idle.since) < max_idle)).find_map(
            |Idle { mut link, .. }| (link.seems_open() && (is_repeatable || link.is_open())).then_some(link),
        )
    }

    pub fn release(&self, upstream: &Upstream, link: OriginConnection, now: Instant) {
        self.with(upstream, |origin| {
            if origin.idle.len() < MAX_IDLE_CONNECTIONS {
                origin.idle.push(Idle { link, since: now });
            }
        });
    }

    pub async fn connect(&self, upstream: &Upstream, timeout: Duration) -> Result<OriginConnection, Failure> {
        match tokio::time::timeout(timeout, self.open(upstream, timeout)).await {
            Ok(opened) => opened.map_err(|cause| Failure::origin(OriginFault::Unreachable, cause)),
            Err(_) => Err(Failure::origin(OriginFault::ConnectTimeout, "connecting took too long")),
        }
    }

    /// Drops connections that have been idle for `max_idle` or that the origin has closed.
    pub fn sweep(&self, max_idle: Duration, now: Instant) {
        self.origins.lock().retain(|_, origin| {
            origin
                .idle
                .retain_mut(|idle| now.duration_since(idle.since) < max_idle && idle.link.seems_open());
            !origin.idle.is_empty() || origin.resolved.is_some_and(|at| now.duration_since(at) < MAX_IDLE)
        });
    }

    async fn open(&self, upstream: &Upstream, timeout: Duration) -> io::Result<OriginConnection> {
        match upstream {
            Upstream::Unix(path) => OriginConnection::unix(path).await,
            Upstream::Tcp { host, port, tls } => {
                OriginConnection::tcp(
                    &self.resolve(upstream, host, *port).await?,
                    tls.then_some(host),
                    timeout,
                )
                .await
            }
        }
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

    fn with<T>(&self, upstream: &Upstream, change: impl FnOnce(&mut PooledUpstream) -> T) -> T {
        let mut origins = self.origins.lock();
        match origins.get_mut(upstream) {
            Some(origin) => change(origin),
            None => change(origins.entry(upstream.clone()).or_default()),
        }
    }
}

#[derive(Default)]
struct PooledUpstream {
    /// Oldest first.
    idle: Vec<Idle>,
    addresses: Arc<[SocketAddr]>,
    resolved: Option<Instant>,
}

struct Idle {
    link: OriginConnection,
    since: Instant,
}

pub const MAX_IDLE: Duration = Duration::from_secs(60);
/// Shorter than any common server's keep-alive timeout.
const RECENTLY: Duration = Duration::from_secs(1);
const MAX_IDLE_CONNECTIONS: usize = 256;
const ADDRESS_LIFETIME: Duration = Duration::from_secs(5);
