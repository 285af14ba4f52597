//! What a log leaves out, so that the report says so and gives no figure that only looks true.

use anyhow::bail;
use jiff::Timestamp;

use super::entry::{LogEntry, LogField};
use super::summary::{Caveats, Summary};
use crate::audit::words::counted;
use crate::identity::{ClientAddress, PeerKind};

/// Counts of lines. All but the first two are of agents' requests.
#[derive(Default)]
pub struct FieldCounts {
    with_user_agent: usize,
    unreadable_times: usize,
    without_address: usize,
    /// The peer is private, or passed on another client's address, and is not trusted.
    through_proxies: usize,
    with_bytes: usize,
    with_origin_time: usize,
    with_duration: usize,
}

impl FieldCounts {
    pub fn note_request(&mut self, entry: &LogEntry<'_>) {
        self.with_user_agent += usize::from(entry.bytes(LogField::UserAgent).is_some());
    }

    pub fn note_unreadable_time(&mut self) -> Option<Timestamp> {
        self.unreadable_times += 1;
        None
    }

    pub fn note_agent(&mut self, entry: &LogEntry<'_>, client: ClientAddress) {
        let forwards = entry
            .bytes(LogField::ForwardedFor)
            .is_some_and(|hops| Some(hops) != entry.bytes(LogField::Client));
        match (client.address, client.peer) {
            (None, _) => self.without_address += 1,
            (_, PeerKind::Private) => self.through_proxies += 1,
            (_, PeerKind::Public) => self.through_proxies += usize::from(forwards),
            // A trusted proxy that names no client stays the client.
            (address, PeerKind::Trusted) => self.through_proxies += usize::from(address == entry.address()),
        }
        self.with_bytes += usize::from(entry.bytes(LogField::Bytes).is_some());
        let exact = [
            LogField::OriginSeconds,
            LogField::OriginMilliseconds,
            LogField::OriginNanoseconds,
            LogField::Verdict,
        ];
        let is_exact = exact.into_iter().any(|field| entry.bytes(field).is_some());
        self.with_origin_time += usize::from(is_exact);
        self.with_duration += usize::from(entry.bytes(LogField::Seconds).is_some());
    }

    /// An error if there is nothing true to report.
    pub fn caveats(&self, summary: &Summary) -> anyhow::Result<Caveats> {
        let place = summary.first_unreadable.as_deref().unwrap_or_default();
        if summary.requests + summary.unreadable_lines == 0 {
            return Ok(Caveats { caveats: vec!["The log is empty.".to_owned()], ..Caveats::default() });
        } else if self.with_user_agent == 0 && summary.requests == 0 && self.unreadable_times == 0 {
            bail!(
                "{place}: no line is in the combined log format, in JSON with a method and a URL, or in the format \
                 of doorward, Caddy, Traefik, CloudFront or an Amazon load balancer; lines must end in LF or CRLF"
            );
        } else if self.with_user_agent == 0 {
            bail!(
                "no line has a User-Agent, so agents cannot be told from people; log in the combined format"
            );
        } else if self.unreadable_times > 0 && summary.agent_requests == 0 {
            bail!("{place}: the time is missing, or in a form that is not known");
        }
        let (requests, all) = (|count| counted(count, "request"), summary.agent_requests as usize);
        let notes = [
            (self.without_address > 0).then(|| {
                format!(
                    "The log has no client address for {} by agents, but a host name, a socket or nothing. Limits for \
                     each address are not replayed for those.",
                    requests(self.without_address)
                )
            }),
            (2 * self.through_proxies > all).then(|| {
                format!(
                    "For {} by agents the log has a proxy's or a private address, so their addresses, trust and rate \
                     limits say little. Log X-Forwarded-For, and name the proxy in --trusted-proxy.",
                    requests(self.through_proxies)
                )
            }),
            (all > 0 && self.with_bytes == 0).then(|| "The log has no sizes.".to_owned()),
            (all > 0 && self.with_origin_time == 0).then(|| match self.with_duration {
                0 => "The log has no origin times. In nginx, add urt=\"$upstream_response_time\" to its format.".to_owned(),
                _ => "The origin times are whole requests' durations, sending included.".to_owned(),
            }),
        ];
        Ok(Caveats {
            has_bytes: self.with_bytes > 0,
            has_origin_time: self.with_origin_time + self.with_duration > 0,
            caveats: notes.into_iter().flatten().collect(),
        })
    }
}
