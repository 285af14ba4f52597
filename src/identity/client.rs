//! The client's address: the peer's, unless the peer is a trusted proxy that names another.

use std::net::IpAddr;
use std::str::FromStr;
use std::sync::atomic::{AtomicBool, Ordering};

use http::header::FORWARDED;
use http::{HeaderMap, HeaderName};
use ipnet::IpNet;
use serde::Deserialize;

use super::ranges::{Ranges, is_cloudflare, is_google_balancer, is_private, parse_network};

/// Finds the client behind the configured proxies. It takes no lock and allocates nothing.
pub struct ClientAddresses {
    networks: Option<Ranges>,
    private: bool,
    cloudflare: bool,
    google: bool,
    unix: bool,
    header: HeaderName,
}

impl ClientAddresses {
    /// With no trusted proxy, `header` is never read.
    pub fn new(trusted_proxies: &[TrustedProxy], header: &AddressHeader) -> Self {
        let mut networks = trusted_proxies.iter().filter_map(TrustedProxy::network).peekable();
        let private = trusted_proxies.contains(&TrustedProxy::Private);
        Self {
            networks: networks.peek().is_some().then(|| networks.collect()),
            private,
            cloudflare: trusted_proxies.contains(&TrustedProxy::Cloudflare),
            google: trusted_proxies.contains(&TrustedProxy::Google),
            unix: private || trusted_proxies.contains(&TrustedProxy::Unix),
            header: header.0.clone(),
        }
    }

    /// `peer` is `None` on a unix socket.
    pub fn resolve(&self, peer: Option<IpAddr>, headers: &HeaderMap) -> ClientAddress {
        let address = peer.map(|peer| peer.to_canonical());
        if address.map_or(self.unix, |peer| self.trusts(peer)) {
            let address = self.walk(address, headers);
            if !WARNED.load(Ordering::Relaxed) && !self.google && address.is_some_and(is_google_balancer) {
                self.warn_of_untrusted_proxy(address, PeerKind::Public, headers);
            }
            return ClientAddress { address, peer: PeerKind::Trusted };
        }
        let peer = if address.is_none_or(is_private) { PeerKind::Private } else { PeerKind::Public };
        if !WARNED.load(Ordering::Relaxed) {
            self.warn_of_untrusted_proxy(address, peer, headers);
        }
        ClientAddress { address, peer }
    }

    /// The header that trusted proxies name the client in.
    pub fn header(&self) -> &HeaderName {
        &self.header
    }

    fn trusts(&self, address: IpAddr) -> bool {
        self.private && is_private(address)
            || self.cloudflare && is_cloudflare(address)
            || self.google && is_google_balancer(address)
            || self.networks.as_ref().is_some_and(|networks| networks.contains(address))
    }

    /// Right to left, past trusted proxies: whatever stands left of the client, the client wrote.
    fn walk(&self, peer: Option<IpAddr>, headers: &HeaderMap) -> Option<IpAddr> {
        let lines = headers.get_all(&self.header).into_iter().rev();
        let hops = lines.flat_map(|line| from_the_right(line.as_bytes(), b','));
        let mut client = peer;
        for (passed, hop) in hops.filter(|hop| !hop.is_empty()).enumerate() {
            // Skipping an unreadable hop would hand the choice to the client.
            let address = self.address_of(hop).filter(|_| passed < MAX_HOPS)?;
            // What Cloudflare appends is the client, even if that is a Worker on Cloudflare's addresses.
            let from_cloudflare = self.cloudflare && client.is_some_and(is_cloudflare);
            // Google's balancers append the client, and then their own public address.
            let is_balancer =
                self.google && self.header == X_FORWARDED_FOR && client.is_some_and(is_google_balancer);
            client = Some(address);
            if from_cloudflare || !is_balancer && !self.trusts(address) {
                break;
            }
        }
        client
    }

    fn address_of(&self, hop: &[u8]) -> Option<IpAddr> {
        let node = if self.header == FORWARDED {
            from_the_right(hop, b';').find_map(|pair| {
                pair.split_at_checked(4)
                    .filter(|(name, _)| name.eq_ignore_ascii_case(b"for="))
                    .map(|(_, v)| v)
            })?
        } else {
            hop
        };
        let node = str::from_utf8(node).ok()?.trim_matches('"');
        let without_port = || node.rsplit_once(':').map(|(host, _)| host);
        // This header always has a port, and no brackets to tell it from the end of an IPv6 address.
        if self.header == CLOUDFRONT_VIEWER_ADDRESS {
            return bare_address(without_port()?);
        }
        bare_address(node).or_else(|| bare_address(without_port()?))
    }

    fn warn_of_untrusted_proxy(&self, address: Option<IpAddr>, peer: PeerKind, headers: &HeaderMap) {
        // Runs on every request until it has warned, and one pass costs less than four look-ups.
        let forwarding = [&self.header, &X_FORWARDED_FOR, &FORWARDED, &X_REAL_IP];
        let Some(header) = headers.keys().find(|name| forwarding.contains(name)) else { return };
        let remedy = match (address, peer) {
            (None, _) => "unix",
            (_, PeerKind::Private) => "private",
            (Some(address), _) if is_cloudflare(address) => "cloudflare",
            (Some(address), _) if is_google_balancer(address) => "google",
            _ => return,
        };
        if !WARNED.swap(true, Ordering::Relaxed) {
            let from = address.map_or("a unix socket".to_owned(), |address| address.to_string());
            tracing::warn!(
                "ignoring {header} from {from}, which is not a trusted proxy: every agent behind it shares \
                 one budget and none can be verified by address. If it is your proxy, add it or \
                 \"{remedy}\" to trusted_proxies (--trusted-proxy)"
            );
        }
    }
}

/// Where a request comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ClientAddress {
    /// `None` on a unix socket, or when a trusted proxy's header is malformed.
    pub address: Option<IpAddr>,
    pub(crate) peer: PeerKind,
}

/// How far the other end of the connection is believed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PeerKind {
    /// Listed in `trusted_proxies`.
    Trusted,
    /// Not listed, but on a private network or a unix socket.
    Private,
    Public,
}

/// One entry of `trusted_proxies`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum TrustedProxy {
    /// An address or a CIDR range.
    Network(IpNet),
    /// Private, loopback and link-local addresses, and unix sockets.
    Private,
    /// Cloudflare's published ranges.
    Cloudflare,
    /// Google Cloud's global load balancers.
    Google,
    /// Unix sockets.
    Unix,
}

impl TrustedProxy {
    fn network(&self) -> Option<IpNet> {
        if let Self::Network(network) = self { Some(*network) } else { None }
    }
}

impl FromStr for TrustedProxy {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_ascii_lowercase().as_str() {
            "private" => Ok(Self::Private),
            "cloudflare" => Ok(Self::Cloudflare),
            "google" => Ok(Self::Google),
            "unix" => Ok(Self::Unix),
            _ => parse_network(text).map(Self::Network).ok_or_else(|| {
                format!("{text:?} is not an address, a CIDR range, \"private\", \"cloudflare\", \"google\" or \"unix\"")
            }),
        }
    }
}

impl TryFrom<String> for TrustedProxy {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// `client_address_header`: the one header that trusted proxies name the client in.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct AddressHeader(HeaderName);

impl Default for AddressHeader {
    fn default() -> Self {
        Self(X_FORWARDED_FOR.clone())
    }
}

impl FromStr for AddressHeader {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.trim().parse().map(Self).map_err(|_| format!("{text:?} is not a header name"))
    }
}

impl TryFrom<String> for AddressHeader {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// An address with optional brackets and zone. `0.0.0.0` and `::` are how some proxies say "unknown".
fn bare_address(text: &str) -> Option<IpAddr> {
    let text = text.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')).unwrap_or(text);
    let text = text.split_once('%').map_or(text, |(address, _)| address);
    Some(text.parse::<IpAddr>().ok()?.to_canonical()).filter(|address| !address.is_unspecified())
}

/// Splits outside quoted strings, last part first, so that a quote the client left open cannot
/// swallow what the proxies appended.
fn from_the_right(text: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let mut quoted = false;
        let split = (0..text.len()).rev().find(|&at| {
            let escaped = || text[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
            quoted ^= text[at] == b'"' && !escaped();
            text[at] == separator && !quoted
        });
        rest = split.map(|at| &text[..at]);
        Some(text[split.map_or(0, |at| at + 1)..].trim_ascii())
    })
}

/// Once per process, not once per reload.
static WARNED: AtomicBool = AtomicBool::new(false);

static X_FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
static X_REAL_IP: HeaderName = HeaderName::from_static("x-real-ip");
static CLOUDFRONT_VIEWER_ADDRESS: HeaderName = HeaderName::from_static("cloudfront-viewer-address");

/// Past this many proxies the client is unknown.
const MAX_HOPS: usize = 32;

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn client(trusted: &str, header: &str, peer: Option<&str>, lines: &[&[u8]]) -> ClientAddress {
        let trusted: Vec<_> = trusted.split_whitespace().map(|proxy| proxy.parse().unwrap()).collect();
        let headers = lines.iter().map(|&line| (header.parse().unwrap(), line.try_into().unwrap())).collect();
        ClientAddresses::new(&trusted, &header.parse().unwrap())
            .resolve(peer.map(|peer| peer.parse().unwrap()), &headers)
    }

    fn behind_proxy(header: &str, lines: &[&[u8]]) -> String {
        let found = client("10.0.0.0/8 cloudflare", header, Some("::ffff:10.0.0.1"), lines);
        found.address.map_or("unknown".to_owned(), |address| address.to_string())
    }

    #[test]
    fn the_forms_that_balancers_write_are_read() {
        for (header, value, expected) in [
            ("x-forwarded-for", "192.0.2.1", "192.0.2.1"),
            ("x-forwarded-for", "9.9.9.9, 192.0.2.1,162.158.0.1 ,\t10.0.0.2,", "192.0.2.1"),
            ("x-forwarded-for", "192.0.2.1, 2a06:98c0:3600::103, 162.158.0.1", "2a06:98c0:3600::103"),
            ("x-forwarded-for", "192.0.2.1:4711", "192.0.2.1"),
            ("x-forwarded-for", "::ffff:192.0.2.1", "192.0.2.1"),
            ("x-forwarded-for", "2001:DB8::17", "2001:db8::17"),
            ("x-forwarded-for", "[2001:db8::17]", "2001:db8::17"),
            ("x-forwarded-for", "[2001:db8::17]:4711", "2001:db8::17"),
            ("x-forwarded-for", "2001:db8:0:0:0:0:0:17:4711", "2001:db8::17"),
            ("x-forwarded-for", "fe80::1%eth0", "fe80::1"),
            ("x-forwarded-for", "10.0.0.9, 10.0.0.2", "10.0.0.9"),
            ("x-forwarded-for", "", "10.0.0.1"),
            ("x-forwarded-for", "192.0.2.1, unknown", "unknown"),
            ("x-forwarded-for", "192.0.2.1, 0.0.0.0", "unknown"),
            ("forwarded", "for=9.9.9.9, For=192.0.2.1;proto=https;by=10.0.0.1", "192.0.2.1"),
            ("forwarded", r#"proto=https; for="[2001:db8::17]:_port", for=10.0.0.2"#, "2001:db8::17"),
            ("forwarded", r#"for=192.0.2.1;host="a\",for=9.9.9.9;x=\"""#, "192.0.2.1"),
            ("forwarded", "for=192.0.2.1, for=_hidden", "unknown"),
            ("forwarded", "for=192.0.2.1, proto=https", "unknown"),
            ("cf-connecting-ip", "192.0.2.1", "192.0.2.1"),
            ("cloudfront-viewer-address", "2001:db8::17:4711", "2001:db8::17"),
        ] {
            assert_eq!(behind_proxy(header, &[value.as_bytes()]), expected, "{header}: {value}");
        }
        assert_eq!(behind_proxy("x-forwarded-for", &[b"9.9.9.9", b"192.0.2.1", b"10.0.0.2"]), "192.0.2.1");
        assert_eq!(behind_proxy("x-forwarded-for", &[&b"10.0.0.2,".repeat(MAX_HOPS + 1)]), "unknown");
    }

    #[test]
    fn googles_balancer_is_passed_over_whatever_its_address() {
        let from = |peer, line: &str| {
            client("google private", "x-forwarded-for", Some(peer), &[line.as_bytes()])
                .address
                .unwrap()
                .to_string()
        };
        assert_eq!(from("35.191.3.4", "9.9.9.9, 192.0.2.1,203.0.113.80"), "192.0.2.1");
        assert_eq!(from("10.0.0.1", "9.9.9.9, 192.0.2.1,203.0.113.80, 130.211.0.9"), "192.0.2.1");
        assert_eq!(from("10.0.0.1", "9.9.9.9, 192.0.2.1"), "192.0.2.1");
    }

    #[test]
    fn only_a_trusted_peer_is_believed() {
        let from = |trusted, peer| {
            let found = client(trusted, "x-forwarded-for", peer, &[b"192.0.2.1"]);
            (found.address.map(|address| address.to_string()).unwrap_or_default(), found.peer)
        };
        assert_eq!(from("", Some("127.0.0.1")), ("127.0.0.1".into(), PeerKind::Private));
        assert_eq!(from("private", Some("203.0.113.1")), ("203.0.113.1".into(), PeerKind::Public));
        assert_eq!(from("Private", Some("fd00::1")), ("192.0.2.1".into(), PeerKind::Trusted));
        assert_eq!(from("127.0.0.1", None), (String::new(), PeerKind::Private));
        assert_eq!(from("unix", None), ("192.0.2.1".into(), PeerKind::Trusted));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn nothing_the_client_wrote_changes_its_address(written in r#"(for=|9\.9\.9\.9|[",;\\ \[\]:é])*"#) {
            for (header, appended) in [("x-forwarded-for", "192.0.2.1"), ("forwarded", "for=\"192.0.2.1:80\"")] {
                let line = format!("{written}, {appended}");
                prop_assert_eq!(behind_proxy(header, &[line.as_bytes()]), "192.0.2.1");
            }
        }
    }
}
