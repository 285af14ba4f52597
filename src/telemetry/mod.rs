//! Metrics, the log, and the recent history that the dashboard shows.
//!
//! A configuration holds the handles it records to, and a series lasts as long as its handle: what
//! a reload keeps goes on counting, and what it removes disappears from `/metrics`.

mod access;
mod exposition;
mod history;
pub(crate) mod log;
mod people;
mod recent;
mod recorder;
mod request_id;
mod rule_hits;
mod site;
mod tally;
mod undeclared;
mod usage;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use jiff::Timestamp;
use parking_lot::Mutex;

pub(crate) use access::{AccessEntry, AccessFormat, AccessLog, AccessVerdict};
pub(crate) use exposition::Exposition;
pub(crate) use history::{Interval, Period};
pub(crate) use recent::{RefusedRequest, UnmatchedWrite};
pub use recorder::{RecordedRequest, VerdictRecorder};
pub use request_id::RequestId;
pub(crate) use rule_hits::RuleHits;
pub use site::SiteTelemetry;
pub(crate) use site::{OriginFailure, PageWork};
pub(crate) use tally::{RequestOutcome, Series};
pub(crate) use undeclared::{ChallengeResult, SampledRequest};
pub(crate) use usage::{Cost, PageReads, Served, TopPages};

/// What the process has counted. It outlives reloads.
#[derive(Default)]
pub struct Telemetry {
    sites: Mutex<BTreeMap<String, Weak<SiteTelemetry>>>,
    reloads: Mutex<Reloads>,
}

impl Telemetry {
    /// The handle of the site with this name, which is the running one if there is one.
    pub fn site(&self, name: &str) -> prometheus::Result<Arc<SiteTelemetry>> {
        let mut sites = self.sites.lock();
        sites.retain(|_, site| site.strong_count() > 0);
        if let Some(site) = sites.get(name).and_then(Weak::upgrade) {
            return Ok(site);
        }
        let site = Arc::new(SiteTelemetry::new(name)?);
        sites.insert(name.to_owned(), Arc::downgrade(&site));
        Ok(site)
    }

    pub(crate) fn reload_succeeded(&self) {
        let mut reloads = self.reloads.lock();
        reloads.succeeded += 1;
        reloads.fault = None;
    }

    /// The files were rejected, for the reason given, and the last good ones stay in force.
    pub(crate) fn reload_failed(&self, fault: String) {
        let mut reloads = self.reloads.lock();
        reloads.failed += 1;
        reloads.fault = Some(fault);
    }

    /// Why the files on disk are not the ones in force, if they are not.
    pub(crate) fn reload_fault(&self) -> Option<String> {
        self.reloads.lock().fault.clone()
    }

    /// Adds what was counted since the last call to each site's history. Requests never do this
    /// themselves, so it must be called every few seconds.
    pub(crate) fn sample(&self, now: Timestamp) {
        self.live_sites().iter().for_each(|site| site.sample(now));
    }

    /// The current value of every series kept here, and of the process.
    pub(crate) fn exposition(&self) -> Exposition {
        let mut metrics = Exposition::default();
        self.live_sites().iter().for_each(|site| site.expose(&mut metrics));
        self.reloads.lock().expose(&mut metrics);
        metrics
            .counter("doorward_log_lines_dropped_total", "Log lines lost to a flood or a blocked output.")
            .add(&[], log::dropped() as f64);
        metrics
            .gauge("doorward_build_info", "Always 1; the label holds the version.")
            .add(&[("version", env!("CARGO_PKG_VERSION"))], 1.0);
        #[cfg(target_os = "linux")]
        metrics.collect(&prometheus::process_collector::ProcessCollector::for_self());
        metrics
    }

    fn live_sites(&self) -> Vec<Arc<SiteTelemetry>> {
        self.sites.lock().values().filter_map(Weak::upgrade).collect()
    }
}

#[derive(Default)]
struct Reloads {
    succeeded: u64,
    failed: u64,
    fault: Option<String>,
}

impl Reloads {
    fn expose(&self, metrics: &mut Exposition) {
        metrics
            .counter("doorward_reloads_total", "Attempts to load changed files.")
            .add(&[("result", "ok")], self.succeeded as f64)
            .add(&[("result", "failed")], self.failed as f64);
        metrics
            .gauge("doorward_last_reload_successful", "0 while the files on disk are rejected.")
            .add(&[], f64::from(self.fault.is_none()));
    }
}

/// At most `limit` bytes of `text`, cut between characters.
fn clip(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}

#[cfg(test)]
mod tests;
