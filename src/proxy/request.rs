//! One request from start to end: whose it is, where it goes, and what happens if it fails.

use bytes::BytesMut;
use http::HeaderName;
use jiff::Timestamp;

use super::connection::Peer;
use super::downstream::Downstream;
use super::exchange::{Exchange, Route};
use super::failure::Failure;
use super::worker::Worker;
use super::{agent, forward_auth, inbound, page, robots};
use crate::config::{Advertise, Backend, Mode, Timeouts};
use crate::pipeline::{Arrival, Endpoint, PageRequest, Snapshot, Visit};

/// What every step of a request needs.
pub struct Context<'a> {
    pub worker: &'a Worker,
    pub peer: &'a Peer,
    pub timeouts: &'a Timeouts,
    /// In which trusted proxies name the client.
    pub address_header: &'a HeaderName,
    pub arrival: Arrival<'a>,
    /// When the request arrived.
    pub now: Timestamp,
}

impl<'a> Context<'a> {
    pub fn new(
        worker: &'a Worker,
        peer: &'a Peer,
        snapshot: &'a Snapshot,
        head: &http::request::Parts,
    ) -> Result<Self, Failure> {
        let now = Timestamp::now();
        let arrival = snapshot.receive(head, peer.address, peer.tls, now).ok_or(Failure::UnknownHost)?;
        let (timeouts, address_header) =
            (&snapshot.config.timeouts, snapshot.config.client_addresses.header());
        Ok(Self { worker, peer, timeouts, address_header, arrival, now })
    }

    pub fn route(&self) -> Result<Route<'a>, Failure> {
        match &self.arrival.site.config.backend {
            Backend::Origin(upstream) => {
                Ok(Route { pool: &self.worker.pool, upstream, timeouts: self.timeouts })
            }
            Backend::ForwardAuth(dialect) => Err(forward_auth::not_a_question(*dialect)),
        }
    }
}

pub async fn serve(worker: &Worker, peer: &Peer, client: &mut Downstream) -> Result<(), Failure> {
    let snapshot = &*worker.pipeline.current();
    inbound::admit(&mut client.session)?;
    if let Some(question) = forward_auth::question(snapshot, client.head())? {
        return Box::pin(forward_auth::answer(worker, peer, snapshot, client, question)).await;
    }
    let mut context = Context::new(worker, peer, snapshot, client.head())?;
    let mut _reservation = None;
    if context.arrival.has_signed_body(client.head()) {
        _reservation = Box::pin(agent::hold_for_verdict(&context, client)).await?;
        let whole = client.session.is_body_done();
        context.arrival.check_signed_body(client.head(), whole.then_some(&client.held));
    }
    attend(&context, client).await
}

/// Answers or forwards a request whose sender is known, and counts it.
pub async fn attend(context: &Context<'_>, client: &mut Downstream) -> Result<(), Failure> {
    let mut visit = Visit::of(&context.arrival);
    let outcome = match (context.arrival.endpoint(client.head()), &mut visit) {
        (Some(endpoint), visit) => Box::pin(answer(context, client, endpoint, visit.as_mut())).await,
        (None, Some(visit)) => agent::forward(context, client, visit).await,
        (None, None) => forward(context, client).await,
    };
    match &mut visit {
        Some(visit) => visit.record(client.head(), context.now),
        None => context.arrival.site.telemetry.person(),
    }
    match outcome {
        Err(Failure::Refused(refused)) if !client.is_answered() => {
            client.answer(refused.response(&context.arrival, client.head())).await
        }
        outcome => outcome.inspect_err(|failure| failure.record(context.arrival.site)),
    }
}

/// A person's request.
async fn forward(context: &Context<'_>, client: &mut Downstream) -> Result<(), Failure> {
    let site = &context.arrival.site.config;
    if let Some(addition) = robots::addition(context, client) {
        return Box::pin(robots::forward(context, client, addition)).await;
    }
    if site.advertise == Advertise::Everyone && site.mode == Mode::Enforce {
        let request = PageRequest::new(&context.arrival, client.head());
        let (exchange, head) =
            Exchange::start(context, client, &request.changes(client.head()), None).await?;
        return Box::pin(page::deliver(context, client, exchange, head, request, None)).await;
    }
    let (exchange, head) = Exchange::start(context, client, &[], None).await?;
    exchange.relay(client, head, BytesMut::new()).await
}

/// A request for one of doorward's own endpoints.
async fn answer(
    context: &Context<'_>,
    client: &mut Downstream,
    endpoint: Endpoint,
    visit: Option<&mut Visit<'_>>,
) -> Result<(), Failure> {
    if let Some(visit) = visit {
        visit.admit_to(endpoint, client.head(), context.now)?;
    }
    let _reservation = agent::hold_body(context, client, endpoint.max_body_bytes()).await?;
    let body = client.held.split().freeze();
    let (head, store) = (client.head().as_owned_parts(), &context.worker.pipeline.store);
    client.answer(context.arrival.answer(endpoint, head, body, store, Timestamp::now()).await).await
}
