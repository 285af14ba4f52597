//! The challenge's place in a request's path.

use std::time::Instant;

use bytes::Bytes;
use http::Response;
use http::request::Parts;
use jiff::Timestamp;

use super::own::below_base;
use super::{Arrival, VerdictMode};
use crate::challenge::{ChallengedSite, Challenger, PassCheck, When, is_page_request};
use crate::config::SiteConfig;
use crate::header::path_and_query;
use crate::identity::{Handling, Visitor};
use crate::telemetry::ChallengeResult;

/// Whether a request needs a pass. `overloaded` is asked only of a site that challenges then.
pub(super) fn needs_pass(
    site: &SiteConfig,
    visitor: &Visitor,
    head: &Parts,
    overloaded: impl FnOnce() -> bool,
) -> bool {
    let Some(settings) = &site.challenge else { return false };
    let is_on = settings.when.is_some_and(|when| when == When::Always || overloaded());
    let is_challenged = site.treatment(visitor, head.uri.path()).handling == Handling::Challenge
        || is_on && visitor.passes_for_a_browser(&head.headers) && settings.covers(head.uri.path());
    is_challenged && is_page_request(head, matches!(visitor, Visitor::Undeclared(_)))
}

impl Arrival<'_> {
    /// Whether a request that [`admit`](super::admit) relays needs a pass all the same, because of the load.
    pub(super) fn needs_pass_under_load(&self, head: &Parts) -> bool {
        let Some(challenger) = &self.site.challenger else { return false };
        let is_overloaded =
            || challenger.trigger.holds(self.site.capacity.is_overloaded(Instant::now()), self.time);
        self.visitor.agent().is_none() && needs_pass(&self.site.config, &self.visitor, head, is_overloaded)
    }

    /// The origin has begun its answer to someone who is not governed, which shows whether it is overloaded.
    pub fn note_relayed(&self, head: &Parts) {
        let is_watched =
            self.site.config.challenge.as_ref().is_some_and(|it| it.when == Some(When::Overloaded));
        if is_watched && is_page_request(head, true) {
            let latency = Timestamp::now().duration_since(self.time).unsigned_abs();
            self.site.capacity.observe_person(latency, Instant::now());
        }
    }

    /// Charges a page to the visitor's pass. `Err` is what the visitor gets in the page's place.
    pub(super) async fn charge_pass(&self, head: &Parts) -> Result<(), Box<Response<Bytes>>> {
        let Some((challenger, site)) = self.challenger() else { return Ok(()) };

        let entry = if self.mode == VerdictMode::Shadow {
            PassCheck { result: ChallengeResult::Shadow, instead: None }
        } else {
            let target = [site.base_path, below_base(&self.site.config, path_and_query(&head.uri))].concat();
            challenger.enter(&site, &head.headers, &target, self.ticket.as_deref()).await
        };
        self.site.telemetry.undeclared.count_challenge(entry.result);
        let Some(response) = entry.instead else { return Ok(()) };
        self.note_verdict(
            if entry.result == ChallengeResult::Issued { "challenge" } else { "rate_limited" },
            None,
        );
        Err(response.into())
    }

    pub(super) async fn answer_challenge(&self, head: &Parts) -> Option<Response<Bytes>> {
        let (challenger, site) = self.challenger()?;
        let (result, response) = challenger.answer(&site, head).await;
        result.inspect(|result| self.site.telemetry.undeclared.count_challenge(*result));
        Some(response)
    }

    fn challenger(&self) -> Option<(&Challenger, ChallengedSite<'_>)> {
        let config = &self.site.config;
        let site = ChallengedSite {
            name: &config.name,
            settings: config.challenge.as_ref()?,
            base_path: &config.base_path,
            secure: self.scheme == "https",
            address: self.client.address,
            now: self.time,
        };
        Some((self.site.challenger.as_deref()?, site))
    }
}
