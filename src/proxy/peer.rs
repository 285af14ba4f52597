//! The other end of a client connection.

use std::net::IpAddr;
use std::sync::Arc;

use super::backlog::Backlog;
use super::origin::SignedIn;
use super::socket::Control;

pub struct Peer {
    /// `None` on a unix socket. With the PROXY protocol, the client that the balancer named.
    pub address: Option<IpAddr>,
    /// The same, written once for all of the connection's requests.
    pub name: Option<String>,
    pub tls: bool,
    pub socket: Arc<Control>,
    pub signed_in: SignedIn,
    pub backlog: Backlog,
}

impl Peer {
    pub fn new(address: Option<IpAddr>, tls: bool, socket: Arc<Control>) -> Self {
        let name = address.map(|address| address.to_string());
        Self { address, name, tls, socket, signed_in: SignedIn::default(), backlog: Backlog::default() }
    }
}
