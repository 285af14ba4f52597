//! What a client address says about a claimed name.

use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;

use super::agent::Trust;
use super::catalogue::CatalogueEntry;
use super::evidence::{Evidence, Feed, FeedKind};
use super::ranges::{RangeList, Ranges, is_likely_proxy};
use super::reverse_dns::{DnsQuestion, ReverseDns};
use super::settings::{RangeSource, SettingsError};
use crate::diagnostic::Source;

/// One catalogue entry's ranges and domains.
pub struct AddressProof {
    name: Arc<str>,
    fixed: Option<Ranges>,
    pub feeds: Vec<Arc<Feed>>,
    complete: bool,
    /// A site cannot afford to turn the real one away, so it is accused only on current evidence.
    is_search_engine: bool,
    domains: Arc<[String]>,
    dns: Arc<ReverseDns>,
}

impl AddressProof {
    pub fn new(entry: &CatalogueEntry, base: &Path, evidence: &Evidence) -> Result<Self, SettingsError> {
        let fault = |cause: String| SettingsError::new("agent", &entry.name, cause);
        let (mut networks, mut feeds, mut complete) = (Vec::new(), Vec::new(), entry.complete);
        for source in &entry.ranges {
            match source {
                RangeSource::Network(network) => networks.push(*network),
                RangeSource::Feed(url) => feeds.push(evidence.feed(FeedKind::Ranges, url)),
                RangeSource::File(path) => {
                    let file = Source::read(&base.join(path)).map_err(|error| fault(error.to_string()))?;
                    let fault = |cause: &str| fault(format!("{}: {cause}", file.name));
                    let list = RangeList::parse(&file.text).map_err(|cause| fault(&cause))?;
                    let own = list.of(&entry.name).ok_or_else(|| fault("it has no service of this name"))?;
                    networks.extend(own.ranges.networks());
                    complete &= own.exhaustive;
                }
            }
        }
        Ok(Self {
            name: entry.name.clone(),
            fixed: (!networks.is_empty()).then(|| networks.into_iter().collect()),
            feeds,
            complete,
            is_search_engine: entry.category.is_none(),
            domains: entry.reverse_dns.clone(),
            dns: evidence.reverse_dns().clone(),
        })
    }

    /// `Impostor` needs every source to have answered no; anything missing leaves the claim open.
    pub fn judge(&self, address: Option<IpAddr>, now: Timestamp) -> Trust {
        let Some(address) = address else { return Trust::Claimed };
        let mut excluded = match self.lists(address, now) {
            Some(true) => return Trust::Verified,
            listed => self.complete && listed.is_some(),
        };
        if !self.domains.is_empty() {
            match self.dns.confirms(DnsQuestion { address, domains: self.domains.clone() }, now) {
                Some(true) => return Trust::Verified,
                confirmed => excluded &= confirmed.is_some(),
            }
        }
        let needs_look_ups = !self.feeds.is_empty() || !self.domains.is_empty();
        let cannot_tell = self.is_search_engine && needs_look_ups && !self.dns.is_on();
        if !excluded || cannot_tell || is_likely_proxy(address) {
            return Trust::Claimed;
        }
        self.feeds.iter().for_each(|feed| feed.doubt());
        Trust::Impostor
    }

    /// Whether the ranges hold the address; `None` if a feed that might is missing, old or partial.
    pub fn lists(&self, address: IpAddr, now: Timestamp) -> Option<bool> {
        if self.fixed.as_ref().is_some_and(|ranges| ranges.contains(address)) {
            return Some(true);
        }
        let mut conclusive = true;
        for feed in &self.feeds {
            let answer = feed.read(|copy| {
                let own = copy.ranges()?.of(&self.name)?;
                let listed = own.ranges.contains(address);
                (listed || own.exhaustive && copy.can_accuse(now)).then_some(listed)
            });
            match answer {
                Some(true) => return Some(true),
                Some(false) => conclusive &= !self.is_search_engine || feed.last_error().is_none(),
                None => conclusive = false,
            }
        }
        conclusive.then_some(false)
    }
}
