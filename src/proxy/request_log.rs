//! What is noted of a request for the access log. Without one, nothing is.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::request::Parts;
use jiff::Timestamp;

use crate::config::SiteConfig;
use crate::identity::{Signal, Visitor};
use crate::pipeline::{Arrival, Server};
use crate::telemetry::{AccessEntry, AccessLog, AccessVerdict};

#[derive(Default)]
pub struct RequestLog(Option<Box<Notes>>);

struct Notes {
    log: Arc<AccessLog>,
    time: Timestamp,
    began: Instant,
    client: Option<IpAddr>,
    site: Option<Arc<SiteConfig>>,
    visitor: Visitor,
    signal: Option<Signal>,
    verdict: Option<AccessVerdict>,
    /// The last server that was tried, and when the first was.
    asked: Option<(Arc<Server>, Instant)>,
    origin_time: Option<Duration>,
    /// What a proxy asked about, which is logged in place of its question.
    original: Option<Parts>,
}

impl RequestLog {
    pub fn begin(log: Option<&Arc<AccessLog>>, peer: Option<IpAddr>) -> Self {
        Self(log.map(|log| {
            Box::new(Notes {
                log: log.clone(),
                time: Timestamp::now(),
                began: Instant::now(),
                client: peer,
                site: None,
                visitor: Visitor::Person,
                signal: None,
                verdict: None,
                asked: None,
                origin_time: None,
                original: None,
            })
        }))
    }

    pub fn note_origin_asked(&mut self, server: &Arc<Server>) {
        let Some(notes) = &mut self.0 else { return };
        let since = notes.asked.as_ref().map_or_else(Instant::now, |(_, since)| *since);
        notes.asked = Some((server.clone(), since));
    }

    pub fn note_origin_answered(&mut self) {
        let Some(notes) = &mut self.0 else { return };
        notes.origin_time = notes.asked.as_ref().map(|(_, since)| since.elapsed());
    }

    /// Once the verdict is final.
    pub fn note_arrival(&mut self, arrival: &Arrival<'_>, original: Option<Parts>) {
        let Some(notes) = &mut self.0 else { return };
        (notes.client, notes.site) = (arrival.client.address, Some(arrival.site.config.clone()));
        (notes.visitor, notes.verdict) = (arrival.visitor.clone(), arrival.verdict());
        (notes.signal, notes.original) = (arrival.signal, original);
    }

    /// `status` is `None` if the client left before any answer.
    pub fn write(&self, request: Option<&Parts>, status: Option<http::StatusCode>, bytes: usize) {
        let Some(notes) = &self.0 else { return };
        notes.log.record(&AccessEntry {
            time: notes.time,
            client: notes.client,
            request: notes.original.as_ref().or(request),
            status: status.map_or(CLIENT_LEFT, |status| status.as_u16()),
            bytes,
            duration: notes.began.elapsed(),
            origin: (notes.asked.as_ref())
                .map(|(server, since)| (&*server.name, notes.origin_time.unwrap_or_else(|| since.elapsed()))),
            site: notes.site.as_ref().map(|site| &*site.name),
            visitor: &notes.visitor,
            signal: notes.signal,
            verdict: notes.verdict,
        });
    }
}

/// As nginx logs it.
const CLIENT_LEFT: u16 = 499;
