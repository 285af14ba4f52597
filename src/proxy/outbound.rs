//! The request that the origin gets: the visitor's own, with who sent it and how.

use http::header::{CONNECTION, CONTENT_LENGTH, EXPECT, HOST, LOCATION, TRANSFER_ENCODING, UPGRADE};
use http::{HeaderName, HeaderValue, Version};
use pingora::http::{RequestHeader, ResponseHeader};
use url::{Position, Url};

use super::downstream::Downstream;
use super::hop;
use super::request::Context;
use crate::config::{Mode, Upstream};
use crate::header::without_port;
use crate::identity::PeerKind;
use crate::pipeline::{
    AGENT_HEADER, HeaderChange, TRUST_HEADER, X_FORWARDED_FOR, X_FORWARDED_HOST, X_FORWARDED_PROTO,
};

pub fn request(
    context: &Context<'_>,
    upstream: &Upstream,
    client: &mut Downstream,
    changes: &[HeaderChange],
) -> pingora::Result<RequestHeader> {
    let has_body = !client.session.is_body_empty();
    let head = client.head();
    let mut request = head.clone();
    request.set_version(Version::HTTP_11);

    let dropped = head.headers.keys().filter(|&name| hop::is_hop_by_hop(name) || is_forged(name, context));
    // The origin gets an agent's request as it was judged, whatever `Connection` claims for this hop.
    let nominated = hop::nominated(&head.headers);
    for name in dropped.chain(nominated.iter().filter(|_| context.arrival.visitor.agent().is_none())) {
        request.remove_header(name);
    }
    if client.was_told_to_continue() {
        request.remove_header(&EXPECT);
    }
    if hop::wants_websocket(head) {
        request.insert_header(CONNECTION, HeaderValue::from_static("Upgrade"))?;
        request.insert_header(UPGRADE, HeaderValue::from_static("websocket"))?;
    }
    if let Some(length) = hop::repeated_length(&head.headers) {
        request.insert_header(CONTENT_LENGTH, length)?;
    }
    if has_body && !head.headers.contains_key(CONTENT_LENGTH) {
        request.insert_header(TRANSFER_ENCODING, HeaderValue::from_static("chunked"))?;
    }
    introduce(&mut request, head.headers.get(HOST), context, upstream)?;
    for (name, value) in changes {
        match value {
            Some(value) => request.insert_header(name, value)?,
            None => drop(request.remove_header(name)),
        }
    }
    Ok(request)
}

/// Says who sent the request, and to which `host`.
fn introduce(
    request: &mut RequestHeader,
    host: Option<&HeaderValue>,
    context: &Context<'_>,
    upstream: &Upstream,
) -> pingora::Result<()> {
    let arrival = &context.arrival;
    if let Some(peer) = &context.peer.header {
        let chain = match request.headers.contains_key(&X_FORWARDED_FOR) {
            true => hop::joined(request.headers.get_all(&X_FORWARDED_FOR).iter().chain([peer]), ", "),
            false => None,
        };
        request.insert_header("X-Forwarded-For", chain.as_ref().unwrap_or(peer))?;
    }
    if !request.headers.contains_key(&X_FORWARDED_PROTO) {
        request.insert_header("X-Forwarded-Proto", HeaderValue::from_static(arrival.scheme))?;
    }
    match host {
        Some(host) if !request.headers.contains_key(&X_FORWARDED_HOST) => {
            request.insert_header("X-Forwarded-Host", host)?
        }
        Some(_) => {}
        None => request.insert_header(HOST, upstream.authority())?,
    }
    if let Some(host) = &arrival.site.config.upstream_host {
        request.insert_header(HOST, host.as_str())?;
    }
    if let Some(agent) = arrival.visitor.agent() {
        request.insert_header(AGENT_HEADER, &*agent.name)?;
        request.insert_header(TRUST_HEADER, HeaderValue::from_static(agent.trust.name()))?;
    }
    Ok(())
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
