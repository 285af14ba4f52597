//! Verdicts for a proxy that forwards requests itself.
//!
//! Only the configured dialect's headers are read, since a visitor can send any of the others.

use bytes::Bytes;
use http::header::HOST;
use http::request::Parts;
use http::{HeaderValue, Method, Response, StatusCode, Uri};
use pingora::http::RequestHeader;

use super::connection::Peer;
use super::downstream::Downstream;
use super::failure::Failure;
use super::request::{self, Context};
use super::worker::Worker;
use super::{inbound, target};
use crate::config::{Backend, Dialect};
use crate::pipeline::{Next, Received, Snapshot, X_FORWARDED_HOST, X_FORWARDED_PROTO};

/// The request that a proxy asks about.
pub struct Question {
    dialect: Dialect,
    original: Parts,
}

/// `None` if the request is meant for doorward itself, or for a site with an origin.
pub fn question(snapshot: &Snapshot, head: &RequestHeader) -> Result<Option<Question>, Failure> {
    if !snapshot.config.gives_verdicts {
        return Ok(None);
    }
    let dialect_at = |host: &HeaderValue| match snapshot.config.site_for(host.to_str().ok()?)?.backend {
        Backend::ForwardAuth(dialect) => Some(dialect),
        Backend::Origin(_) => None,
    };
    // These proxies put doorward's own name in `Host`, and the site's elsewhere.
    let url =
        head.headers.get(X_ORIGINAL_URL).and_then(|url| Uri::try_from(target::encoded(url.as_bytes())).ok());
    let in_url = url.as_ref().and_then(|url| HeaderValue::from_str(url.authority()?.as_str()).ok());
    let host = (head.headers.get(&X_FORWARDED_HOST))
        .filter(|host| matches!(dialect_at(host), Some(Dialect::Traefik | Dialect::Caddy)))
        .or(in_url.as_ref().filter(|host| dialect_at(host) == Some(Dialect::IngressNginx)))
        .or(head.headers.get(HOST));
    let Some((host, dialect)) = host.and_then(|host| Some((host, dialect_at(host)?))) else {
        return Ok(None);
    };

    let mut original = head.clone();
    // The host is settled, and in the other dialects this header is the visitor's.
    original.remove_header(&X_FORWARDED_HOST);
    let (method, target) = match dialect {
        Dialect::Envoy => return Ok(Some(Question { dialect, original: original.into() })),
        Dialect::Nginx => ("x-original-method", "x-original-uri"),
        Dialect::IngressNginx => ("x-original-method", X_ORIGINAL_URL),
        Dialect::Traefik | Dialect::Caddy => ("x-forwarded-method", "x-forwarded-uri"),
    };
    let Some(target) = head.headers.get(target) else { return Ok(None) };
    let method = head.headers.get(method).and_then(|method| Method::from_bytes(method.as_bytes()).ok());
    original.set_method(method.ok_or(not_a_question(dialect))?);
    original
        .set_raw_path(target::encoded(target.as_bytes()).as_bytes())
        .and_then(|()| original.insert_header(HOST, host))
        .and_then(|()| match url.as_ref().and_then(Uri::scheme_str) {
            Some(scheme) if dialect == Dialect::IngressNginx => {
                original.insert_header(&X_FORWARDED_PROTO, scheme)
            }
            _ => Ok(()),
        })
        .map_err(|_| not_a_question(dialect))?;
    inbound::normalise_address(&mut original)?;
    Ok(Some(Question { dialect, original: original.into() }))
}

pub async fn answer(
    worker: &Worker,
    peer: &Peer,
    snapshot: &Snapshot,
    client: &mut Downstream,
    question: Question,
) -> Result<(), Failure> {
    let Question { dialect, original } = question;
    let mut context = Context::new(worker, peer, snapshot, &original)?;
    if context.arrival.has_signed_body(&original) {
        context.arrival.check_signed_body(&original, None);
    }
    let arrival = &context.arrival;
    // Envoy's questions look like plain requests, and it sends those for these paths straight here.
    if dialect == Dialect::Envoy && arrival.endpoint(&original).is_some() {
        return request::attend(&context, client).await;
    }
    if dialect.is_nginx() && !client.session.is_body_done() {
        // nginx may repeat the visitor's `Content-Length` without the body, so its next question would be taken for one.
        client.session.set_keepalive(None);
    }
    let mut response = Response::new(Bytes::new());
    match Received::question(arrival, &original).admit().await {
        Err(refusal) => return client.answer(in_dialect(dialect, arrival.refuse(&original, &refusal))).await,
        Ok(Next::Forward(admitted)) => response.headers_mut().extend(admitted.settle_unseen().notices()),
        Ok(Next::Relay | Next::Answer(_)) => {}
    }
    // Sent for people too, or the proxy may pass on whatever the visitor wrote there.
    let (name, trust) = arrival.visitor.agent().map_or(("", ""), |agent| (&agent.name, agent.trust.name()));
    for (header, value) in [("doorward-agent", name), ("doorward-trust", trust)] {
        response.headers_mut().insert(header, value.try_into().unwrap_or(HeaderValue::from_static("")));
    }
    client.answer(response).await
}

pub fn not_a_question(dialect: Dialect) -> Failure {
    Failure::BadRequest(match dialect {
        Dialect::Nginx => "A request for a verdict needs X-Original-Method and X-Original-URI.",
        Dialect::IngressNginx => "A request for a verdict needs X-Original-Method and X-Original-URL.",
        _ => "A request for a verdict needs X-Forwarded-Method and X-Forwarded-Uri.",
    })
}

fn in_dialect(dialect: Dialect, mut response: Response<Bytes>) -> Response<Bytes> {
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
