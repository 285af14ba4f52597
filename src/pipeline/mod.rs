//! The path of a request, with no socket in sight: who is asking, what they may do, and what they get.
//!
//! ```text
//! Snapshot::receive → Arrival
//! Received ─admit→ Admitted → the origin ─review→ Reviewed → disposition ─settle→ Settled
//! ```
//!
//! [`admit`] and [`disposition`] are pure, and make every decision. The states add what is charged and counted.

mod admission;
mod api_documents;
mod arrival;
mod balancer;
mod certificates;
mod challenge;
mod copy;
mod counting;
mod data;
mod disposition;
mod fetch;
mod origin_client;
mod origin_robots;
mod own;
mod people_first;
mod problem;
mod recovery;
mod reload;
mod resend;
mod robots_txt;
mod snapshot;
mod validator;
mod visit;
mod website;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arc_swap::ArcSwap;

pub use admission::{Admission, CLOSED_BY_ROBOTS, admit, needs_body};
pub use api_documents::published_listings;
pub use arrival::{
    AGENT_HEADER, Arrival, TRUST_HEADER, VerdictMode, X_FORWARDED_FOR, X_FORWARDED_HOST, X_FORWARDED_PROTO,
    is_authority,
};
pub use balancer::{Balancer, Server};
pub use copy::{HeaderChange, PageRequest};
pub use disposition::{Disposition, Fallback, OriginData, OriginPage, ResponseStart, disposition, fallback};
pub use fetch::{Fetch, FetchError};
pub use origin_client::{MAX_REDIRECTS, OriginClient, on_same_host, redirect_target};
pub use origin_robots::refresh_robots;
pub use own::OwnEndpoint;
pub use people_first::CapacityReport;
pub use problem::failure_response;
pub use reload::Reloader;
pub use snapshot::{ActivePolicy, Site, Snapshot};
pub use visit::{Admitted, Next, Received, Reviewed, Settled};

use crate::acme::Certificates;
use crate::config::Config;
use crate::identity::Evidence;
use crate::page::Memo;
use crate::store::Store;
use crate::telemetry::{AccessLog, Telemetry};

/// What outlives a reload, and the snapshot that a reload replaces.
pub struct Pipeline {
    pub store: Store,
    pub telemetry: Telemetry,
    pub evidence: Arc<Evidence>,
    pub memo: Memo,
    pub certificates: Arc<Certificates>,
    pub access_log: Option<Arc<AccessLog>>,
    current: ArcSwap<Snapshot>,
    draining: AtomicBool,
}

impl Pipeline {
    fn new(config: Config, evidence: Arc<Evidence>) -> anyhow::Result<Self> {
        let store = Store::open(config.process.redis.as_ref(), config.process.fetch.state_dir.as_deref())?;
        let telemetry = Telemetry::default();
        let access_log = config.process.access_log.as_deref();
        let access_log =
            access_log.map(|path| AccessLog::open(path, config.process.access_log_format)).transpose()?;
        let current = ArcSwap::from_pointee(Snapshot::new(config, None, &store, &telemetry)?);
        Ok(Self {
            store,
            telemetry,
            evidence,
            memo: Memo::default(),
            certificates: Arc::default(),
            access_log,
            current,
            draining: AtomicBool::new(false),
        })
    }

    /// A request keeps the snapshot that it started with.
    pub fn current(&self) -> Arc<Snapshot> {
        self.current.load_full()
    }

    /// Marks the start of shutdown.
    pub fn drain(&self) {
        self.draining.store(true, Ordering::Relaxed);
    }

    pub fn is_draining(&self) -> bool {
        self.draining.load(Ordering::Relaxed)
    }

    fn replace(&self, config: Config) -> anyhow::Result<()> {
        let previous = self.current();
        if config.process != previous.config.process {
            tracing::warn!(
                "listeners, threads, Redis, the state folder, look-ups and the logs change only at a restart or an upgrade"
            );
        }
        self.current.store(Arc::new(Snapshot::new(config, Some(&previous), &self.store, &self.telemetry)?));
        Ok(())
    }
}
