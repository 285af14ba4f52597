//! Verdicts for a proxy that forwards requests itself.
//!
//! Only the configured dialect's headers are read, since a visitor can send any of the others.

use bytes::Bytes;
use http::header::HOST;
use http::request::Parts;
use http::{HeaderValue, Method, Response, StatusCode};
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use pingora::http::RequestHeader;

use super::client::Client;
use super::connection::Peer;
use super::failure::Failure;
use super::inbound;
use super::request::Context;
use super::worker::Worker;
use crate::config::{Backend, Dialect};
use crate::gate::Body;
use crate::pipeline::{Arrival, Refused, Snapshot, Visit, X_FORWARDED_HOST};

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
    let named = head
        .headers
        .get(&X_FORWARDED_HOST)
        .filter(|host| matches!(dialect_at(host), Some(Dialect::Traefik | Dialect::Caddy)));
    let Some((host, dialect)) =
        named.or(head.headers.get(HOST)).and_then(|host| Some((host, dialect_at(host)?)))
    else {
        return Ok(None);
    };
    let mut original = head.clone();
    let (method, target) = match dialect {
        Dialect::Envoy => return Ok(Some(Question { dialect, original: original.into() })),
        Dialect::Nginx => ("x-original-method", head.headers.get("x-original-uri")),
        Dialect::IngressNginx => ("x-original-method", head.headers.get("x-original-url")),
        Dialect::Traefik | Dialect::Caddy => ("x-forwarded-method", head.headers.get("x-forwarded-uri")),
    };
    let Some(target) = target else { return Ok(None) };
    let method = head.headers.get(method).and_then(|method| Method::from_bytes(method.as_bytes()).ok());
    original.set_method(method.ok_or(not_a_question(dialect))?);
    original
        .set_raw_path(percent_encode(target.as_bytes(), UNPARSABLE).to_string().as_bytes())
        .and_then(|()| original.insert_header(HOST, host))
        .map_err(|_| not_a_question(dialect))?;
    inbound::admit_address(&mut original)?;
    Ok(Some(Question { dialect, original: original.into() }))
}

pub async fn answer(
    worker: &Worker,
    peer: &Peer,
    snapshot: &Snapshot,
    client: &mut Client,
    question: Question,
) -> Result<(), Failure> {
    let Question { dialect, original } = question;
    let mut context = Context::new(worker, peer, snapshot, &original)?;
    if context.arrival.has_signed_body(&original) {
        context.arrival.check_signed_body(&original, None);
    }
    let arrival = &context.arrival;
    // Envoy's questions look like plain requests, and it sends those for these paths straight here.
    if let (Dialect::Envoy, Some(endpoint)) = (dialect, arrival.endpoint(&original)) {
        return super::request::answer(&context, client, endpoint, Visit::of(arrival).as_mut()).await;
    }
    let mut response = Response::new(Bytes::new());
    match Visit::of(arrival) {
        None => arrival.site.telemetry.person(),
        Some(mut visit) => {
            if let Err(refused) = visit.admit(&original, Body::Absent, context.now).await {
                return client.answer(refusal(dialect, &refused, arrival, &original)).await;
            }
            visit.record(&original, context.now);
            response.headers_mut().extend(visit.notices(&original));
        }
    }
    // Sent for people too, or the proxy may pass on whatever the visitor wrote there.
    let (name, trust) = arrival.agent.as_ref().map_or(("", ""), |agent| (&agent.name, agent.trust.name()));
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

fn refusal(dialect: Dialect, refused: &Refused, arrival: &Arrival<'_>, original: &Parts) -> Response<Bytes> {
    let is_nginx = matches!(dialect, Dialect::Nginx | Dialect::IngressNginx);
    let mut response = if is_nginx { refused.json(arrival) } else { refused.response(arrival, original) };
    let status = response.status().as_u16();
    response.headers_mut().insert("doorward-status", status.into());
    if is_nginx {
        // nginx turns other statuses into 500, and drops the body.
        *response.status_mut() = StatusCode::FORBIDDEN;
        if let Ok(problem) = HeaderValue::from_bytes(response.body().trim_ascii_end()) {
            response.headers_mut().insert("doorward-problem", problem);
        }
    }
    response
}

/// What other proxies let through in a target, and Pingora does not.
const UNPARSABLE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');
