//! One request from start to end: whose it is, where it goes, and what happens if it fails.

use std::time::{Duration, Instant};

use bytes::BytesMut;
use http::HeaderName;
use jiff::Timestamp;
use pingora::http::ResponseHeader;

use super::downstream::Downstream;
use super::exchange::{self, Exchange, Progress};
use super::failure::Failure;
use super::memory::MemoryReservation;
use super::peer::Peer;
use super::request_log::RequestLog;
use super::response::{self, Response};
use super::worker::Worker;
use super::{forward_auth, inbound, request_body};
use crate::challenge::split_ticket;
use crate::config::{Backend, ForwardAuthProxy, Timeouts};
use crate::gate::Body;
use crate::pipeline::{Admitted, Arrival, Balancer, Next, OwnEndpoint, Received, Snapshot};

/// What every step of a request needs.
pub struct Context<'a> {
    pub worker: &'a Worker,
    pub peer: &'a Peer,
    pub timeouts: &'a Timeouts,
    /// In which trusted proxies name the client.
    pub address_header: &'a HeaderName,
    pub arrival: Arrival<'a>,
}

impl<'a> Context<'a> {
    pub fn new(
        worker: &'a Worker,
        peer: &'a Peer,
        snapshot: &'a Snapshot,
        head: &http::request::Parts,
    ) -> Result<Self, Failure> {
        let arrival = snapshot.receive(head, peer.address, peer.tls, Timestamp::now());
        let arrival = arrival.ok_or(Failure::UnknownHost)?;
        let (timeouts, address_header) =
            (&snapshot.config.timeouts, snapshot.config.client_addresses.header());
        Ok(Self { worker, peer, timeouts, address_header, arrival })
    }

    pub fn balancer(&self) -> Result<&'a Balancer, Failure> {
        match &self.arrival.site.config.backend {
            Backend::Origin(_) => Ok(&self.arrival.site.balancer),
            Backend::ForwardAuth(dialect) => Err(forward_auth::not_a_question(*dialect)),
        }
    }
}

/// Answers and logs a request, and says whether its response is complete.
pub async fn serve(worker: &Worker, peer: &Peer, client: &mut Downstream, patience: Duration) -> bool {
    client.log = RequestLog::begin(worker.pipeline.access_log.as_ref(), peer.address);
    client.session.set_write_timeout(Some(patience));
    if worker.is_draining() {
        client.session.set_keepalive(None);
    }
    let is_complete = match receive(worker, peer, client).await {
        Ok(()) => true,
        Err(failure) => Box::pin(client.fail(failure, &peer.socket)).await,
    };
    client.log.write(Some(client.head()), client.status(), client.bytes_sent());
    is_complete
}

async fn receive(worker: &Worker, peer: &Peer, client: &mut Downstream) -> Result<(), Failure> {
    let snapshot = &*worker.pipeline.current();
    inbound::normalise(&mut client.session)?;
    if let Some(answer) = worker.pipeline.certificates.http_challenge(client.head().uri.path()) {
        return Box::pin(client.answer(http::Response::new(answer.into()))).await;
    }
    if let Some(question) = forward_auth::question(snapshot, client.head())? {
        return Box::pin(forward_auth::answer(worker, peer, snapshot, client, question)).await;
    }
    let mut context = Context::new(worker, peer, snapshot, client.head())?;
    if context.arrival.site.config.challenge.is_some()
        && let Some((target, ticket)) = split_ticket(&client.head().uri)
    {
        client.session.req_header_mut().set_uri(target);
        (client.verbatim_target, context.arrival.ticket) = (None, Some(ticket));
    }
    let mut _memory = None;
    if context.arrival.has_signed_body(client.head()) {
        _memory = Some(Box::pin(request_body::hold_for_verdict(&context, client)).await?);
        let whole = client.session.is_body_done();
        context.arrival.check_signed_body(client.head(), whole.then_some(&client.held));
    }
    let outcome = attend(&context, client).await;
    client.log.note_arrival(&context.arrival, None);
    if context.arrival.visitor.agent().is_some() {
        context.arrival.count_served(client.head(), client.status(), client.bytes_sent(), client.origin_time);
    }
    outcome
}

/// Serves a request whose sender is known, or tells it why not.
pub async fn attend(context: &Context<'_>, client: &mut Downstream) -> Result<(), Failure> {
    match admit_and_serve(context, client).await {
        Err(Failure::Refused(refusal)) => {
            client.answer(context.arrival.refuse(client.head(), &client.held, &refusal)).await
        }
        outcome => outcome.inspect_err(|failure| failure.record(context.arrival.site)),
    }
}

async fn admit_and_serve(context: &Context<'_>, client: &mut Downstream) -> Result<(), Failure> {
    let (mut memory, mut body, mut now) = (None, Body::Absent, context.arrival.time);
    if !client.session.is_body_empty() && context.arrival.needs_body(client.head()) {
        memory = Some(Box::pin(request_body::hold_for_verdict(context, client)).await?);
        let whole = client.session.is_body_done();
        (body, now) =
            (if whole { Body::Whole(&client.held) } else { Body::Start(&client.held) }, Timestamp::now());
    }
    // The rarer ways are boxed, so that a person or a refusal does not pay for their size.
    match Received::new(&context.arrival, client.head(), body, now).admit().await? {
        Next::Relay => {
            let asked = context.arrival.visitor.agent().map(|_| Instant::now());
            let (exchange, head) = Exchange::start(context, client, &[]).await?;
            client.origin_time = asked.map(|asked| asked.elapsed()).unwrap_or_default();
            context.arrival.note_relayed(client.head());
            exchange.relay(client, head, BytesMut::new()).await
        }
        Next::Respond(response) => client.answer(*response).await,
        Next::Answer(endpoint) => Box::pin(answer(context, client, endpoint)).await,
        Next::Forward(admitted) => Box::pin(forward(context, client, admitted, memory)).await,
    }
}

/// `memory` counts the held body, until the origin has it.
async fn forward<'a>(
    context: &'a Context<'a>,
    client: &mut Downstream,
    mut admitted: Admitted<'a>,
    memory: Option<MemoryReservation<'_>>,
) -> Result<(), Failure> {
    let waited = tokio::select! {
        biased;
        waited = admitted.wait_for_origin() => waited.map_err(Failure::from),
        failure = exchange::departure(context, client) => Err(failure),
    };
    if let Err(failure) = waited {
        admitted.undo(Timestamp::now()).await;
        return Err(failure);
    }
    let asked = Instant::now();
    let answer = ask_origin(context, client, &mut admitted).await;
    client.origin_time = asked.elapsed();
    let (exchange, head) = match answer {
        Ok(answer) => answer,
        Err(failure) => {
            match failure {
                Failure::BadRequest(_) => admitted.discard(),
                _ if failure.left_request_unsent() => admitted.undo(Timestamp::now()).await,
                _ => {}
            }
            return Err(failure);
        }
    };
    drop(memory);
    if context.arrival.visitor.agent().is_some() {
        context.arrival.site.telemetry.origin_answered(client.origin_time);
    } else {
        context.arrival.note_relayed(client.head());
    }
    let reviewed = admitted.review(head.status, &head.headers, Timestamp::now()).await?;
    response::deliver(context, client, Response { exchange, head, body: BytesMut::new() }, reviewed).await
}

/// Sends the request, judging whatever of its upload was too large to hold.
async fn ask_origin<'a>(
    context: &Context<'a>,
    client: &mut Downstream,
    admitted: &mut Admitted<'_>,
) -> Result<(Exchange<'a>, Box<ResponseHeader>), Failure> {
    if !admitted.watches_upload() {
        return Exchange::start(context, client, &admitted.changes()).await;
    }
    let mut exchange = Exchange::open(context, client, &admitted.changes()).await?;
    loop {
        match exchange.progress(context, client).await? {
            Progress::Upload { piece, last } => {
                admitted.inspect(&piece, last, Timestamp::now())?;
                exchange.send(&piece, last);
            }
            Progress::Response(head) => {
                exchange.stop_upload();
                return Ok((exchange, head));
            }
        }
    }
}

/// A request for one of doorward's own endpoints.
async fn answer(
    context: &Context<'_>,
    client: &mut Downstream,
    endpoint: OwnEndpoint,
) -> Result<(), Failure> {
    let mut memory = context.worker.rewriting.bodies.reserve();
    request_body::hold(context, client, &mut memory, endpoint.max_body_bytes()).await?;
    let body = client.held.split().freeze();
    let (head, store) = (client.head().as_owned_parts(), &context.worker.pipeline.store);
    let mut response = context.arrival.answer(endpoint, head, body, store, Timestamp::now()).await;
    if context.arrival.site.config.backend == Backend::ForwardAuth(ForwardAuthProxy::Envoy) {
        // Unless Envoy routes this path here, it takes the answer for a verdict.
        forward_auth::name_visitor(&context.arrival, &mut response);
    }
    client.answer(response).await
}
