//! Connections to an origin that signs in the connection rather than the request, as NTLM and Negotiate do.
//!
//! Every later request on such a connection is served as whoever signed in. So it never returns to the
//! pool: it stays with the client connection that the credentials came on, and closes with it.

use std::net::IpAddr;
use std::sync::Arc;

use http::HeaderMap;
use http::header::AUTHORIZATION;
use parking_lot::Mutex;

use super::link::OriginConnection;
use crate::config::Upstream;
use crate::pipeline::Server;

/// One client connection's signed-in connections that carry no request just now.
#[derive(Default)]
pub struct SignedIn(Mutex<Vec<Kept>>);

impl SignedIn {
    /// The visitor's connection to one of `servers`.
    pub fn take<'a>(
        &self,
        visitor: Option<IpAddr>,
        servers: &'a [Arc<Server>],
    ) -> Option<(&'a Arc<Server>, OriginConnection)> {
        let mut all = self.0.lock();
        let mut own = all.iter().enumerate().rev().filter(|(_, kept)| kept.visitor == visitor);
        let (place, server) = own.find_map(|(place, kept)| {
            Some((place, servers.iter().find(|server| server.upstream == kept.upstream)?))
        })?;
        Some((server, all.remove(place).link)).filter(|(_, link)| link.is_open())
    }

    pub fn keep(&self, visitor: Option<IpAddr>, upstream: &Upstream, link: OriginConnection) {
        let mut kept = self.0.lock();
        if kept.len() == MAX_KEPT {
            kept.remove(0);
        }
        kept.push(Kept { visitor, upstream: upstream.clone(), link });
    }
}

struct Kept {
    /// A proxy in front may send many visitors' requests on one connection.
    visitor: Option<IpAddr>,
    upstream: Upstream,
    link: OriginConnection,
}

/// Whether a request offers credentials for its connection.
pub fn signs_in(headers: &HeaderMap) -> bool {
    headers.get_all(AUTHORIZATION).iter().any(|credentials| {
        let credentials = credentials.as_bytes().trim_ascii_start();
        let starts_with = |scheme: &[u8]| {
            credentials.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme))
        };
        SCHEMES.into_iter().any(starts_with)
    })
}

const SCHEMES: [&[u8]; 4] = [b"ntlm", b"negotiate", b"nego2", b"kerberos"];
const MAX_KEPT: usize = 8;
