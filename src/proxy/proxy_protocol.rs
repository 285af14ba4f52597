//! The PROXY protocol, in which a TCP balancer names the client before the connection's own first byte.

use std::net::IpAddr;

use pingora::protocols::l4::stream::Stream;
use ppp::{PartialResult, v1, v2};
use tokio::io::AsyncReadExt;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Preamble {
    /// `None` on the balancer's own connections, such as a health check.
    pub client: Option<IpAddr>,
    /// Whether the balancer ended the client's TLS.
    pub tls: bool,
}

/// Leaves in the stream what came behind the header. `None` if there is none, or the stream ends first.
pub async fn read(stream: &mut Stream) -> Option<Preamble> {
    let mut received = Vec::with_capacity(USUAL_BYTES);
    loop {
        stream.read_buf(&mut received).await.ok().filter(|&read| read > 0)?;
        match parse(&received) {
            Parsed::Complete(preamble, length) => {
                stream.rewind(&received[length..]);
                return Some(preamble);
            }
            Parsed::Partial => {}
            Parsed::Invalid => {
                tracing::warn!("proxy_protocol is set, but a trusted proxy connected without a PROXY header");
                return None;
            }
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
enum Parsed {
    Complete(Preamble, usize),
    Partial,
    Invalid,
}

fn parse(received: &[u8]) -> Parsed {
    match v2::Header::try_from(received) {
        Ok(header) => return Parsed::Complete(of_version_2(&header), header.len()),
        Err(error) if error.is_incomplete() => return Parsed::Partial,
        Err(_) => {}
    }
    // The library takes a line that is cut inside an address for a faulty one.
    if !received.contains(&b'\n') && received.len() < MAX_LINE_BYTES && received.starts_with(b"P") {
        return Parsed::Partial;
    }
    let Ok(header) = v1::Header::try_from(received) else { return Parsed::Invalid };
    let client = match header.addresses {
        v1::Addresses::Tcp4(addresses) => Some(addresses.source_address.into()),
        v1::Addresses::Tcp6(addresses) => Some(addresses.source_address.to_canonical()),
        v1::Addresses::Unknown => None,
    };
    Parsed::Complete(Preamble { client, tls: false }, header.header.len())
}

fn of_version_2(header: &v2::Header<'_>) -> Preamble {
    let client = match header.addresses {
        _ if header.command == v2::Command::Local => return Preamble::default(),
        v2::Addresses::IPv4(addresses) => Some(addresses.source_address.into()),
        v2::Addresses::IPv6(addresses) => Some(addresses.source_address.to_canonical()),
        v2::Addresses::Unix(_) | v2::Addresses::Unspecified => None,
    };
    let tls = header.tlvs().map_while(Result::ok).any(|field| {
        field.kind == u8::from(v2::Type::SSL)
            && field.value.first().is_some_and(|flags| flags & CLIENT_SSL != 0)
    });
    Preamble { client, tls }
}

const USUAL_BYTES: usize = 256;
const MAX_LINE_BYTES: usize = 107;
const CLIENT_SSL: u8 = 1;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_is_awaited_wherever_it_is_cut() {
        let binary =
            [v2::PROTOCOL_PREFIX, b"\x21\x11\0\x0c\xcb\0\x71\x09\x7f\0\0\x01\x30\x39\0\x50"].concat();
        for header in [&b"PROXY TCP4 203.0.113.9 127.0.0.1 12345 80\r\n"[..], &binary] {
            for length in 1..header.len() {
                assert_eq!(parse(&header[..length]), Parsed::Partial, "{length}");
            }
            let preamble = Preamble { client: Some([203, 0, 113, 9].into()), tls: false };
            assert_eq!(parse(&[header, b"\x16\xff\r\n"].concat()), Parsed::Complete(preamble, header.len()));
        }
        for other in ["GET", "POST / HTTP/1.1\r\n", "PROXY TCP4 a b 1 2\r\n"] {
            assert_eq!(parse(other.as_bytes()), Parsed::Invalid);
        }
    }
}
