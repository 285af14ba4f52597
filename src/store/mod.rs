//! What doorward remembers between requests: limits, learned actions and approvals.
//!
//! It is always kept in this process. With a state folder, limits and learned actions outlast it. With
//! Redis everything is also shared, and Redis has the last word for as long as it answers. A request
//! meets the store through its site's [`PolicyState`].

mod approvals;
mod decide;
mod fleet;
mod journal;
mod learned_sites;
mod permit;
mod policy_state;

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jiff::Timestamp;
use parking_lot::Mutex;

pub use self::approvals::{Approval, ApprovalId, ApprovalState, Approvals, Choice};
pub use self::decide::Applicant;
pub(crate) use self::fleet::RedisLink;
use self::fleet::{LearnedLog, RedisApprovals, SharedLimits};
pub use self::fleet::{RedisUrl, RedisUrlError};
use self::journal::Journal;
use self::learned_sites::{LearnedSites, SiteKey};
pub use self::permit::Permit;
pub use self::policy_state::PolicyState;
use crate::action::LearningBudget;
use crate::gate::Gate;
use crate::limit::{Ceilings, Ledger};
use crate::policy::RateLimit;

/// The state of one process. It outlives reloads; clones share it.
#[derive(Clone)]
pub struct Store(Arc<StoreState>);

struct StoreState {
    ledger: Arc<Ledger>,
    learned: Arc<LearnedSites>,
    approvals: Approvals,
    /// By site.
    ceilings: Mutex<HashMap<String, Arc<Ceilings>>>,
    journal: Option<Arc<Journal>>,
    fleet: Option<Fleet>,
}

struct Fleet {
    link: Arc<RedisLink>,
    limits: Arc<SharedLimits>,
    /// Those of the sites being served.
    logs: Mutex<HashMap<SiteKey, Weak<LearnedLog>>>,
}

impl Store {
    /// Works whether or not Redis is up and the folder can be written, but blocks while it first
    /// connects, for about a second at most, and while it reads the folder.
    pub fn open(redis: Option<&RedisUrl>, state_dir: Option<&Path>) -> io::Result<Self> {
        let (link, learned) = (redis.map(RedisLink::start).transpose()?, Arc::<LearnedSites>::default());
        let journal = state_dir.and_then(|folder| {
            let warn = |error: &io::Error| {
                tracing::warn!(folder = %folder.display(), %error, "cannot use the journal; a restart will lose what is learned and spent");
            };
            Journal::open(folder, learned.clone()).inspect_err(warn).ok()
        });
        Ok(Self(Arc::new(StoreState {
            ledger: journal.as_ref().map(|journal| journal.ledger.clone()).unwrap_or_default(),
            learned,
            approvals: Approvals::new(link.clone().map(|link| Arc::new(RedisApprovals(link)) as _)),
            ceilings: Mutex::default(),
            journal,
            fleet: link.map(|link| Fleet {
                limits: SharedLimits::start(link.clone()),
                link,
                logs: Mutex::default(),
            }),
        })))
    }

    /// The state of a site under one of its policies. The same two names give what was learned before,
    /// whatever the policy says now, and the budgets of its unchanged rules.
    pub fn policy_state(&self, site: &str, policy: &str, gate: &Gate) -> Arc<PolicyState> {
        let key = SiteKey::new(site, policy);
        let log = self.0.fleet.as_ref().map(|fleet| {
            let mut logs = fleet.logs.lock();
            logs.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
                let log = Arc::new(LearnedLog::new(fleet.link.clone(), site, key, self.0.learned.of(key)));
                logs.insert(key, Arc::downgrade(&log));
                log
            })
        });
        Arc::new(PolicyState::new(self.0.clone(), site, key, gate, log))
    }

    /// Charges one request to a sliding window of the site that belongs to no rule, or says how long
    /// until it fits.
    pub async fn spend(
        &self,
        site: &str,
        account: &str,
        limit: RateLimit,
        now: Timestamp,
    ) -> Result<(), Duration> {
        let shared = match &self.0.fleet {
            Some(fleet) => fleet.limits.spend(site, account, limit).await.ok(),
            None => None,
        };
        shared.unwrap_or(Ok(()))?;
        let local = self.0.ledger.spend(&format!("{site}\0{account}"), limit, now);
        self.0.note_spending();
        shared.unwrap_or(local)
    }

    /// The secret of this name that all replicas agree on: `own`, if this one is the first to ask.
    /// `None` without Redis, or while it is down.
    pub async fn shared_secret(&self, name: &str, own: [u8; 32]) -> Option<[u8; 32]> {
        fleet::shared_secret(&self.0.fleet.as_ref()?.link, name, own).await
    }

    /// The connection to Redis, for what keeps its own keys there.
    pub(crate) fn link(&self) -> Option<Arc<RedisLink>> {
        self.0.fleet.as_ref().map(|fleet| fleet.link.clone())
    }

    pub(crate) fn learned_memory(&self) -> &LearningBudget {
        &self.0.learned.budget
    }

    /// Writes the last changes to the state folder.
    pub(crate) fn flush(&self) {
        if let Some(Err(error)) = self.0.journal.as_ref().map(|journal| journal.synchronise()) {
            tracing::warn!(%error, "cannot write the journal");
        }
    }

    /// The approvals of every site.
    pub fn approvals(&self) -> &Approvals {
        &self.0.approvals
    }

    /// `None` without Redis.
    pub(crate) fn health(&self) -> Option<Health> {
        self.0.fleet.as_ref().map(|Fleet { link, .. }| Health { up: link.is_up(), outages: link.outages() })
    }

    /// The upkeep, which never ends: it frees what has expired and keeps what is learned in step with Redis.
    pub(crate) async fn run(self) {
        let mut reported = 0;
        for round in 0_u64.. {
            let logs =
                self.0.fleet.iter().flat_map(|fleet| fleet.logs.lock().values().cloned().collect::<Vec<_>>());
            for log in logs.filter_map(|log| log.upgrade()).collect::<Vec<_>>() {
                log.synchronise().await;
            }
            let forgotten = self.learned_memory().forgotten_restrictions();
            if forgotten > reported && (reported == 0 || round % ROUNDS_PER_SWEEP == 0) {
                tracing::warn!(
                    forgotten = forgotten - reported,
                    "out of room for learned restrictions; the oldest hold again once their pages are served"
                );
                reported = forgotten;
            }
            if round % ROUNDS_PER_SWEEP == 0 {
                self.0.approvals.sweep(Timestamp::now());
                let state = self.0.clone();
                let _ = tokio::task::spawn_blocking(move || state.ledger.sweep(Timestamp::now())).await;
            }
            tokio::time::sleep(ROUND).await;
        }
    }
}

impl StoreState {
    fn note_spending(&self) {
        self.journal.iter().for_each(|journal| journal.wake());
    }
}

/// How the link to Redis is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Health {
    pub up: bool,
    /// How many times this process has fallen back on local state.
    pub outages: u64,
}

/// Redis is down or hangs, and the caller falls back on local state.
#[derive(Debug, Clone, Copy)]
pub struct Unavailable;

/// `BYTES` unguessable bytes, as text that is safe in a URL.
pub(crate) fn random_token<const BYTES: usize>() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(crate::crypto::random::<BYTES>())
}

const ROUND: Duration = Duration::from_secs(1);
const ROUNDS_PER_SWEEP: u64 = 30;
