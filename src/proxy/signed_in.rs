//! Connections to an origin that signs in the connection rather than the request, as NTLM and Negotiate do.
//!
//! Every later request on such a connection is served as whoever signed in. So it never returns to the
//! pool: it stays with the client connection that the credentials came on, and closes with it.

use std::net::IpAddr;

use http::HeaderMap;
use http::header::AUTHORIZATION;
use parking_lot::Mutex;

use super::pool::Link;
use crate::config::Upstream;

/// One client connection's signed-in connections that carry no request just now.
#[derive(Default)]
pub struct SignedIn(Mutex<Vec<Kept>>);

impl SignedIn {
    pub fn take(&self, visitor: Option<IpAddr>, upstream: &Upstream) -> Option<Link> {
        let mut kept = self.0.lock();
        let place = kept.iter().rposition(|kept| kept.visitor == visitor && kept.upstream == *upstream)?;
        let mut link = kept.remove(place).link;
        link.is_open().then_some(link)
    }

    pub fn keep(&self, visitor: Option<IpAddr>, upstream: &Upstream, link: Link) {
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
    link: Link,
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
