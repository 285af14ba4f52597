//! The request that the origin gets: the visitor's own, with who sent it and how.

use http::HeaderName;
use http::header::{CONTENT_LENGTH, HOST, LOCATION};
use pingora::http::ResponseHeader;
use smallvec::SmallVec;
use url::{Position, Url};

use super::downstream::Downstream;
use super::hop;
use super::request::Context;
use crate::config::{Mode, Upstream};
use crate::header::{members, without_port};
use crate::identity::PeerKind;
use crate::pipeline::{AGENT_HEADER, HeaderChange, TRUST_HEADER};

/// The request's head, as it goes on the wire.
pub fn head(
    context: &Context<'_>,
    upstream: &Upstream,
    client: &Downstream,
    changes: &[HeaderChange],
    is_chunked: bool,
) -> Vec<u8> {
    let (request, arrival) = (client.head(), &context.arrival);
    let target = client.verbatim_target.as_deref().unwrap_or(request.raw_path());
    let mut head = WireHead(Vec::with_capacity(USUAL_BYTES));
    head.line(&[request.method.as_str().as_bytes(), b" ", target, b" HTTP/1.1"]);

    let host = request.headers.get(HOST);
    match (&arrival.site.config.upstream_host, host) {
        (Some(host), _) => head.field("Host", host.as_str()),
        (None, Some(host)) => head.field("Host", host),
        (None, None) => head.field("Host", upstream.authority()),
    }
    let mut forwarded = head.copy_fields(context, client, changes);
    forwarded.chain.extend(context.peer.name.as_deref().map(str::as_bytes));
    match forwarded.chain[..] {
        [] => {}
        [only] => head.field("X-Forwarded-For", only),
        _ => head.field("X-Forwarded-For", forwarded.chain.join(&b", "[..])),
    }
    if !forwarded.has_scheme {
        head.field("X-Forwarded-Proto", arrival.scheme);
    }
    if let Some(host) = host.filter(|_| !forwarded.has_host) {
        head.field("X-Forwarded-Host", host);
    }
    if let Some(agent) = arrival.visitor.agent() {
        head.field(AGENT_HEADER, &*agent.name);
        head.field(TRUST_HEADER, agent.trust.name());
    }
    for (name, value) in changes {
        value.iter().for_each(|value| head.field(name, value));
    }

    if hop::wants_websocket(request) {
        head.line(&[b"Connection: Upgrade\r\nUpgrade: websocket"]);
    }
    // Once, since many recipients reject a length that is given twice.
    match members(&request.headers, CONTENT_LENGTH).next() {
        _ if is_chunked => head.field("Transfer-Encoding", "chunked"),
        Some(length) => head.field("Content-Length", length),
        None => {}
    }
    head.line(&[]);
    head.0
}

struct WireHead(Vec<u8>);

/// What a proxy in front has said, and is believed in.
#[derive(Default)]
struct Forwarded<'a> {
    chain: SmallVec<[&'a [u8]; 2]>,
    has_scheme: bool,
    has_host: bool,
}

impl WireHead {
    /// Those of the visitor's fields that go on unchanged, with their names spelled as they came.
    fn copy_fields<'a>(
        &mut self,
        context: &Context<'_>,
        client: &'a Downstream,
        changes: &[HeaderChange],
    ) -> Forwarded<'a> {
        let (request, mut forwarded) = (client.head(), Forwarded::default());
        // The origin gets an agent's request as it was judged, whatever `Connection` claims for this hop.
        let is_agent = context.arrival.visitor.agent().is_some();
        let nominated = if is_agent { SmallVec::new() } else { hop::nominated(&request.headers) };
        let mut spellings = request.case_header_iter().map(|(spelling, _)| spelling.as_slice());
        for (name, value) in &request.headers {
            let spelling = spellings.next().unwrap_or(name.as_ref());
            let is_dropped = hop::is_hop_by_hop(name)
                || is_forged(name, context)
                || nominated.contains(name)
                || changes.iter().any(|(changed, _)| changed == name);
            match name.as_str() {
                _ if is_dropped => {}
                "host" | "content-length" => {}
                "expect" if client.was_told_to_continue() => {}
                "x-forwarded-for" => forwarded.chain.push(value.as_bytes()),
                other => {
                    forwarded.has_scheme |= other == "x-forwarded-proto";
                    forwarded.has_host |= other == "x-forwarded-host";
                    self.field(spelling, value);
                }
            }
        }
        forwarded
    }

    fn field(&mut self, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
        self.line(&[name.as_ref(), b": ", value.as_ref()]);
    }

    #[inline]
    fn line(&mut self, parts: &[&[u8]]) {
        parts.iter().for_each(|part| self.0.extend_from_slice(part));
        self.0.extend_from_slice(b"\r\n");
    }
}

/// An origin that was not sent the visitor's `Host` redirects to its own name, which is no use outside.
pub fn hide_origin(
    context: &Context<'_>,
    upstream: &Upstream,
    client: &Downstream,
    response: &mut ResponseHeader,
) {
    let sent_host = match &context.arrival.site.config.upstream_host {
        Some(host) => host.to_string(),
        None if client.head().headers.contains_key(HOST) => return,
        None => upstream.authority(),
    };
    let location = response.headers.get(LOCATION).and_then(|url| Url::parse(url.to_str().ok()?).ok());
    let is_internal = |url: &Url| {
        // A redirect to the visitor's own host changes the scheme, and would loop without it.
        !url.authority().eq_ignore_ascii_case(context.arrival.host())
            && url.host_str().is_some_and(|host| host.eq_ignore_ascii_case(without_port(&sent_host)))
    };
    if let Some(url) = location.filter(is_internal) {
        // A path that starts with two slashes would be read as a host.
        let prefix = if url.path().starts_with("//") { "/." } else { "" };
        let _ = response.insert_header(LOCATION, [prefix, &url[Position::BeforePath..]].concat());
    }
}

/// Whether the sender has no standing to send this header.
fn is_forged(name: &HeaderName, context: &Context<'_>) -> bool {
    let (name, arrival) = (name.as_str(), &context.arrival);
    let for_proxies = |name: &str| speaks_for_a_proxy(name) || name == context.address_header.as_str();
    // Some frameworks serve the path that these name, which is not the one that was judged.
    let reroutes = |name: &str| {
        matches!(name, "x-original-url" | "x-rewrite-url")
            && arrival.visitor.agent().is_some()
            && arrival.site.config.mode == Mode::Enforce
    };
    if name.contains('_') {
        // CGI gives `X_Real_IP` and `X-Real-IP` one name, and proxies in front clean only the second.
        let twin = name.replace('_', "-");
        return for_proxies(&twin) || reroutes(&twin);
    }
    reroutes(name)
        || match arrival.client.peer {
            PeerKind::Trusted => name.starts_with("doorward-"),
            // Without the scheme, a site behind a TLS balancer redirects for ever.
            PeerKind::Private if name == "x-forwarded-proto" => false,
            PeerKind::Private | PeerKind::Public => for_proxies(name),
        }
}

fn speaks_for_a_proxy(name: &str) -> bool {
    name.starts_with("doorward-")
        || matches!(
            name,
            "forwarded"
                | "x-forwarded-for"
                | "x-forwarded-host"
                | "x-forwarded-port"
                | "x-forwarded-proto"
                | "x-real-ip"
                | "cf-connecting-ip"
                | "true-client-ip"
        )
}

const USUAL_BYTES: usize = 1 << 10;
