//! What a client address says about a claimed name.

use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;

use super::ranges::{Ranges, is_cloudflare, is_private, parse_list};
use super::{DnsQuestion, Entry, Evidence, Feed, FeedKind, RangeSource, ReverseDns, SettingsError, Trust};
use crate::diagnostic::Source;

/// One catalogue entry's ranges and domains.
pub struct AddressProof {
    fixed: Option<Ranges>,
    pub feeds: Vec<Arc<Feed>>,
    complete: bool,
    domains: Arc<[String]>,
    dns: Arc<ReverseDns>,
}

impl AddressProof {
    pub fn new(entry: &Entry, base: &Path, evidence: &Evidence) -> Result<Self, SettingsError> {
        let fault = |cause: String| SettingsError::new("agent", &entry.name, cause);
        let (mut networks, mut feeds) = (Vec::new(), Vec::new());
        for source in &entry.ranges {
            match source {
                RangeSource::Network(network) => networks.push(*network),
                RangeSource::Feed(url) => feeds.push(evidence.feed(FeedKind::Ranges, url)),
                RangeSource::File(path) => {
                    let file = Source::read(&base.join(path)).map_err(|error| fault(error.to_string()))?;
                    let listed = parse_list(&file.text);
                    networks.extend(listed.map_err(|cause| fault(format!("{}: {cause}", file.name)))?);
                }
            }
        }
        Ok(Self {
            fixed: (!networks.is_empty()).then(|| networks.into_iter().collect()),
            feeds,
            complete: entry.complete,
            domains: entry.reverse_dns.clone(),
            dns: evidence.reverse_dns().clone(),
        })
    }

    /// `Impostor` needs every source to have answered no; anything missing leaves the claim open.
    pub fn judge(&self, address: Option<IpAddr>, now: Timestamp) -> Trust {
        let Some(address) = address else { return Trust::Claimed };
        if self.fixed.as_ref().is_some_and(|ranges| ranges.contains(address)) {
            return Trust::Verified;
        }

        let mut excluded = self.complete;
        for feed in &self.feeds {
            match feed.read(|copy| Some((copy.ranges()?.contains(address), copy.can_accuse(now)))) {
                Some((true, _)) => return Trust::Verified,
                Some((false, can_accuse)) => excluded &= can_accuse,
                None => excluded = false,
            }
        }
        if !self.domains.is_empty() {
            match self.dns.confirms(DnsQuestion { address, domains: self.domains.clone() }, now) {
                Some(true) => return Trust::Verified,
                Some(false) => {}
                None => excluded = false,
            }
        }

        // Such an address is most likely a proxy that the operator has not listed as trusted.
        if !excluded || is_private(address) || is_cloudflare(address) {
            return Trust::Claimed;
        }
        self.feeds.iter().for_each(|feed| feed.doubt());
        Trust::Impostor
    }
}
