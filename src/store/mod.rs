//! What doorward remembers between requests: limits, learned actions and approvals.
//!
//! It is always kept in this process. With Redis it is also shared, and Redis has the last word for
//! as long as it answers. A request meets the store through its site's [`PolicyState`].

mod approvals;
mod decide;
mod fleet;
mod permit;
mod policy_state;

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jiff::Timestamp;
use parking_lot::Mutex;
use ring::rand::SystemRandom;

pub use self::approvals::{Approval, ApprovalId, ApprovalState, Approvals, Choice};
pub use self::decide::Applicant;
use self::fleet::{Link, RedisApprovals, SharedLimits};
pub use self::fleet::{RedisUrl, RedisUrlError};
pub use self::permit::Permit;
pub use self::policy_state::PolicyState;
use crate::gate::Gate;
use crate::limit::{Ceilings, Ledger};

/// The state of one process. It outlives reloads; clones share it.
#[derive(Clone)]
pub struct Store(Arc<State>);

struct State {
    ledger: Ledger,
    approvals: Approvals,
    fleet: Option<Fleet>,
    sites: Mutex<HashMap<String, SiteState>>,
}

struct Fleet {
    link: Arc<Link>,
    limits: Arc<SharedLimits>,
}

#[derive(Default)]
struct SiteState {
    ceilings: Arc<Ceilings>,
    /// By policy fingerprint, and whether the gate learns anything.
    scopes: HashMap<([u8; 32], bool), Weak<PolicyState>>,
}

impl Store {
    /// A store that shares nothing.
    pub fn memory() -> Self {
        Self::new(None)
    }

    /// Works whether or not Redis is up, but may block for a second while it first connects.
    pub fn redis(url: &RedisUrl) -> io::Result<Self> {
        Ok(Self::new(Some(Link::start(url)?)))
    }

    fn new(link: Option<Arc<Link>>) -> Self {
        Self(Arc::new(State {
            ledger: Ledger::default(),
            approvals: Approvals::new(link.clone().map(|link| Arc::new(RedisApprovals(link)) as _)),
            fleet: link.map(|link| Fleet { limits: SharedLimits::start(link.clone()), link }),
            sites: Mutex::default(),
        }))
    }

    /// The state of a site under a policy. While one is in use, the same name and fingerprint give
    /// it again; a new fingerprint starts with nothing learned, and keeps the budgets of unchanged rules.
    pub fn scope(&self, site: &str, gate: &Gate, policy_fingerprint: [u8; 32]) -> Arc<PolicyState> {
        let mut sites = self.0.sites.lock();
        let SiteState { ceilings, scopes } = sites.entry(site.to_owned()).or_default();
        scopes.retain(|_, scope| scope.strong_count() > 0);
        let key = (policy_fingerprint, gate.interest().is_empty());
        scopes.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let scope = PolicyState::new(self.0.clone(), site, gate, &policy_fingerprint, ceilings.clone());
            let scope = Arc::new(scope);
            scopes.insert(key, Arc::downgrade(&scope));
            scope
        })
    }

    /// The approvals of every site.
    pub fn approvals(&self) -> &Approvals {
        &self.0.approvals
    }

    /// `None` without Redis.
    pub(crate) fn health(&self) -> Option<Health> {
        self.0.fleet.as_ref().map(|Fleet { link, .. }| Health { up: link.is_up(), outages: link.outages() })
    }

    /// The upkeep, which never ends: it frees what has expired and keeps lessons in step with Redis.
    pub(crate) async fn run(self) {
        for round in 0_u64.. {
            let scopes: Vec<_> = {
                let sites = self.0.sites.lock();
                sites.values().flat_map(|site| site.scopes.values().filter_map(Weak::upgrade)).collect()
            };
            for scope in scopes {
                scope.synchronise(Timestamp::now()).await;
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
#[expect(clippy::expect_used, reason = "nothing can be kept secret on a system without randomness")]
pub(crate) fn random_token<const BYTES: usize>() -> String {
    let random = ring::rand::generate::<[u8; BYTES]>(&SystemRandom::new()).expect("the system's randomness");
    BASE64_URL_SAFE_NO_PAD.encode(random.expose())
}

const ROUND: Duration = Duration::from_secs(1);
const ROUNDS_PER_SWEEP: u64 = 30;
