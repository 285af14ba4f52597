//! Finding a connection for a request, and another when that one fails.
//!
//! A request that may have arrived is sent again only if its method is safe: never a write.

use std::sync::Arc;
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::downstream::Downstream;
use super::failure::{Failure, OriginFault};
use super::origin::{OriginConnection, signs_in};
use super::request::Context;
use crate::pipeline::{Balancer, Server};

/// The way that one attempt takes.
pub struct OriginRoute<'a> {
    pub server: &'a Arc<Server>,
    /// Whether the connection may be signed in, and so is for this visitor alone.
    pub is_private: bool,
    is_reused: bool,
}

pub struct Attempts<'a> {
    balancer: &'a Balancer,
    is_repeatable: bool,
    failed: SmallVec<[&'a Server; 2]>,
    repeats: u8,
    may_have_arrived: bool,
}

impl<'a> Attempts<'a> {
    pub fn new(context: &Context<'a>, client: &mut Downstream) -> Result<Self, Failure> {
        let is_repeatable = client.head().method.is_safe() && client.session.is_body_done();
        Ok(Self {
            balancer: context.balancer()?,
            is_repeatable,
            failed: SmallVec::new(),
            repeats: 0,
            may_have_arrived: false,
        })
    }

    /// Goes from server to server until one takes a connection.
    pub async fn connect(
        &mut self,
        context: &Context<'a>,
        client: &mut Downstream,
    ) -> Result<(OriginRoute<'a>, OriginConnection), Failure> {
        let (pool, servers) = (&context.worker.pool, self.balancer.servers());
        if let Some((server, link)) = context.peer.signed_in.take(context.arrival.client.address, servers) {
            client.log.note_origin_asked(server);
            return Ok((OriginRoute { server, is_private: true, is_reused: true }, link));
        }
        let (is_private, mut failure) = (signs_in(&client.head().headers), None);
        loop {
            let now = Instant::now();
            let Some(server) = self.balancer.choose(&self.failed, now) else {
                return Err(
                    failure.unwrap_or_else(|| Failure::origin(OriginFault::Unreachable, "no upstream"))
                );
            };
            client.log.note_origin_asked(server);
            // Only a new connection shows that a server is back, unless there is no other to try.
            if self.repeats == 0
                && (server.is_up() || servers.len() == 1)
                && let Some(link) = pool.reuse(&server.upstream, self.is_repeatable, now)
            {
                server.connected();
                return Ok((OriginRoute { server, is_private, is_reused: true }, link));
            }
            let is_last = self.failed.len() + 1 == servers.len();
            let timeout =
                context.timeouts.connect.min(if is_last { Duration::MAX } else { WITH_ALTERNATIVE });
            match Box::pin(pool.connect(&server.upstream, timeout)).await {
                Ok(link) => {
                    server.connected();
                    return Ok((OriginRoute { server, is_private, is_reused: false }, link));
                }
                // Not the failure to connect, which would say that no server has had the request.
                Err(Failure::Origin(_, cause)) if self.may_have_arrived => {
                    failure = Some(Failure::Origin(OriginFault::Broken, cause));
                }
                Err(fault) => failure = Some(fault),
            }
            server.could_not_connect(Instant::now());
            self.failed.push(server);
        }
    }

    /// Whether to send the request again, now that its connection has broken without an answer.
    pub fn repeats(&mut self, broken: &OriginRoute<'a>, may_have_arrived: bool) -> bool {
        // The end of an old connection says nothing of its server.
        if !broken.is_reused {
            self.failed.push(broken.server);
        }
        self.repeats += 1;
        self.may_have_arrived |= may_have_arrived;
        (self.is_repeatable || !may_have_arrived)
            && self.repeats <= MAX_REPEATS
            && self.failed.len() < self.balancer.servers().len()
    }
}

/// A request that crashes its server must not be taken round all of them.
const MAX_REPEATS: u8 = 2;
/// How long a connection may take while another server could be tried. Enough for one lost packet.
const WITH_ALTERNATIVE: Duration = Duration::from_secs(2);
