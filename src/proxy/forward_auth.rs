//! Verdicts for a proxy that forwards requests itself.
//!
//! Only the configured dialect's headers are read, since a visitor can send any of the others.

use bytes::Bytes;
use http::header::HOST;
use http::request::Parts;
use http::{HeaderValue, Method, Response, StatusCode};
use pingora::http::RequestHeader;

use super::downstream::Downstream;
use super::failure::Failure;
use super::peer::Peer;
use super::request::{self, Context};
use super::worker::Worker;
use super::{inbound, target};
use crate::config::{Backend, ForwardAuthProxy};
use crate::pipeline::{Arrival, Next, Received, Snapshot, X_FORWARDED_HOST, X_FORWARDED_PROTO};

/// The request that a proxy asks about.
pub struct AuthRequest {
    dialect: ForwardAuthProxy,
    original: Parts,
}

/// `None` if the request is meant for doorward itself, or for a site with an origin.
pub fn question(snapshot: &Snapshot, head: &RequestHeader) -> Result<Option<AuthRequest>, Failure> {
    if !snapshot.config.gives_verdicts {
        return Ok(None);
    }
    let dialect_at = |host: &HeaderValue| match snapshot.config.site_for(host.to_str().ok()?)?.backend {
        Backend::ForwardAuth(dialect) => Some(dialect),
        Backend::Origin(_) => None,
    };
    // These proxies put doorward's own name in `Host`, and the site's elsewhere.
    let url = head.headers.get(X_ORIGINAL_URL).and_then(OriginalUrl::split);
    let host = (head.headers.get(&X_FORWARDED_HOST))
        .filter(|host| matches!(dialect_at(host), Some(ForwardAuthProxy::Traefik | ForwardAuthProxy::Caddy)))
        .or(url
            .as_ref()
            .map(|url| &url.host)
            .filter(|host| dialect_at(host) == Some(ForwardAuthProxy::IngressNginx)))
        .or(head.headers.get(HOST));
    let Some((host, dialect)) = host.and_then(|host| Some((host, dialect_at(host)?))) else {
        return Ok(None);
    };

    let mut original = head.clone();
    // The host is settled, and in the other dialects this header is the visitor's.
    original.remove_header(&X_FORWARDED_HOST);
    let (method, target) = match dialect {
        ForwardAuthProxy::Envoy => return Ok(Some(AuthRequest { dialect, original: original.into() })),
        ForwardAuthProxy::Nginx => ("x-original-method", "x-original-uri"),
        ForwardAuthProxy::IngressNginx => ("x-original-method", X_ORIGINAL_URL),
        ForwardAuthProxy::Traefik | ForwardAuthProxy::Caddy => ("x-forwarded-method", "x-forwarded-uri"),
    };
    let Some(target) = head.headers.get(target) else { return Ok(None) };
    let method = head.headers.get(method).and_then(|method| Method::from_bytes(method.as_bytes()).ok());
    original.set_method(method.ok_or(not_a_question(dialect))?);
    let (host, target) = match &url {
        Some(url) if dialect == ForwardAuthProxy::IngressNginx => {
            original.insert_header(&X_FORWARDED_PROTO, url.scheme).map_err(|_| not_a_question(dialect))?;
            (&url.host, url.target)
        }
        _ => (host, target.as_bytes()),
    };
    // The proxy forwards it as it is, and origins disagree on where such a path ends.
    if target.split(|&byte| byte == b'?').next().is_some_and(|path| path.contains(&b'#')) {
        return Err(Failure::BadRequest("The request's path holds a `#`."));
    }
    original
        .set_raw_path(target::encoded(target).as_bytes())
        .and_then(|()| original.insert_header(HOST, host))
        .map_err(|_| not_a_question(dialect))?;
    inbound::normalise_address(&mut original)?;
    Ok(Some(AuthRequest { dialect, original: original.into() }))
}

/// ingress-nginx joins the visitor's `Host` to the target unchecked. Parsed as a URL, a `#` or `?` in that would hide the path.
struct OriginalUrl<'a> {
    scheme: &'a [u8],
    host: HeaderValue,
    target: &'a [u8],
}

impl<'a> OriginalUrl<'a> {
    /// nginx takes no `Host` with a slash, so the first one starts the target.
    fn split(url: &'a HeaderValue) -> Option<Self> {
        let url = url.as_bytes();
        let (scheme, rest) = url.split_at(url.iter().position(|byte| !byte.is_ascii_alphabetic())?);
        let rest = rest.strip_prefix(b"://")?;
        let (host, target) = rest.split_at(rest.iter().position(|&byte| byte == b'/').unwrap_or(rest.len()));
        Some(Self {
            scheme,
            host: host.try_into().ok()?,
            target: if target.is_empty() { b"/" } else { target },
        })
    }
}

pub async fn answer(
    worker: &Worker,
    peer: &Peer,
    snapshot: &Snapshot,
    client: &mut Downstream,
    question: AuthRequest,
) -> Result<(), Failure> {
    let AuthRequest { dialect, original } = question;
    let mut context = Context::new(worker, peer, snapshot, &original)?;
    if context.arrival.has_signed_body(&original) {
        context.arrival.check_signed_body(&original, None);
    }
    let outcome = give_verdict(&context, client, dialect, &original).await;
    client.log.note_arrival(&context.arrival, Some(original));
    outcome
}

async fn give_verdict(
    context: &Context<'_>,
    client: &mut Downstream,
    dialect: ForwardAuthProxy,
    original: &Parts,
) -> Result<(), Failure> {
    let arrival = &context.arrival;
    // Envoy's questions look like plain requests, and it sends those for these paths straight here.
    if dialect == ForwardAuthProxy::Envoy && arrival.endpoint(original).is_some() {
        return request::attend(context, client).await;
    }
    if dialect.is_nginx() && !client.session.is_body_done() {
        // nginx may repeat the visitor's `Content-Length` without the body, so its next question would be taken for one.
        client.session.set_keepalive(None);
    }
    let mut response = Response::new(Bytes::new());
    match Received::question(arrival, original).admit().await {
        Err(refusal) => {
            return client.answer(in_dialect(dialect, arrival.refuse(original, &[], &refusal))).await;
        }
        Ok(Next::Forward(admitted)) => response.headers_mut().extend(admitted.settle_unseen().notices()),
        Ok(Next::Relay | Next::Answer(_) | Next::Respond(_)) => {}
    }
    name_visitor(arrival, &mut response);
    client.answer(response).await
}

/// For people too, or the proxy may pass on whatever the visitor wrote in these headers.
pub fn name_visitor(arrival: &Arrival<'_>, response: &mut Response<Bytes>) {
    let (name, trust) = arrival.visitor.agent().map_or(("", ""), |agent| (&agent.name, agent.trust.name()));
    for (header, value) in [("doorward-agent", name), ("doorward-trust", trust)] {
        response.headers_mut().insert(header, value.try_into().unwrap_or(HeaderValue::from_static("")));
    }
}

pub fn not_a_question(dialect: ForwardAuthProxy) -> Failure {
    Failure::BadRequest(match dialect {
        ForwardAuthProxy::Nginx => "A request for a verdict needs X-Original-Method and X-Original-URI.",
        ForwardAuthProxy::IngressNginx => {
            "A request for a verdict needs X-Original-Method and X-Original-URL."
        }
        _ => "A request for a verdict needs X-Forwarded-Method and X-Forwarded-Uri.",
    })
}

fn in_dialect(dialect: ForwardAuthProxy, mut response: Response<Bytes>) -> Response<Bytes> {
    let status = response.status().as_u16();
    response.headers_mut().insert("doorward-status", status.into());
    if dialect.is_nginx() {
        // nginx turns other statuses into 500, and drops the body.
        *response.status_mut() = StatusCode::FORBIDDEN;
        if let Ok(problem) = HeaderValue::from_bytes(response.body().trim_ascii_end()) {
            response.headers_mut().insert("doorward-problem", problem);
        }
    }
    response
}

const X_ORIGINAL_URL: &str = "x-original-url";
