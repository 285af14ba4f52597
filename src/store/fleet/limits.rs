//! Rate windows and in-flight counts in Redis.
//!
//! Each is a sorted set of request ids, scored by when the request stops counting on Redis's clock.
//! A place in flight is a lease: its replica renews it, so it outlives a long request but not a crash.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use foldhash::HashMap;
use futures_util::future::join_all;
use parking_lot::Mutex;
use redis::Script;

use super::link::{RedisLink, ScriptCall};
use super::{LearnedLog, site_prefix};
use crate::identity::Agent;
use crate::limit::{Budget, BudgetUsage, Exceeded, Quotas, window_of};
use crate::policy::RateLimit;
use crate::store::{Unavailable, random_token};

pub struct SharedLimits {
    link: Arc<RedisLink>,
    /// Sets this replica's request ids apart from the others'.
    replica: String,
    requests: AtomicU64,
    /// The in-flight keys of each request under way.
    leases: Mutex<HashMap<String, Vec<String>>>,
    /// Settlements that Redis missed, to be sent when it is back.
    unsettled: Mutex<Vec<(String, Vec<String>)>>,
}

/// Redis's answer to one request.
pub struct SharedVerdict {
    pub verdict: Result<(SharedPermit, Quotas), Exceeded>,
    /// For each budget: the requests that counted before this one, and how long the last of them does.
    pub spent: Vec<(u64, Duration)>,
    /// The newest position in the log of what is learned, which comes along to save a trip.
    pub learned_head: u64,
}

impl SharedLimits {
    pub fn start(link: Arc<RedisLink>) -> Arc<Self> {
        let limits = Arc::new(Self {
            link,
            replica: random_token::<9>(),
            requests: AtomicU64::new(0),
            leases: Mutex::default(),
            unsettled: Mutex::default(),
        });
        limits.link.spawn(tend(Arc::downgrade(&limits)));
        limits
    }

    pub async fn admit(
        self: &Arc<Self>,
        site: &str,
        log: &LearnedLog,
        agent: &Agent,
        budgets: &[Budget],
    ) -> Result<SharedVerdict, Unavailable> {
        if !self.link.is_up() {
            return Err(Unavailable);
        }
        let id = self.request_id();
        let mut call = ADMIT_OR_SETTLE.key(log.summary_key());
        call.arg(&id).arg(micros(LEASE));
        // Made before the call, so that its drop frees the place even if the answer never comes.
        let mut hold = SharedPermit { limits: self.clone(), id, windows: Vec::new(), flights: Vec::new() };
        let (prefix, instance) = (site_prefix(site), agent.instance());
        for budget in budgets {
            let [window, flight] =
                ["rate", "busy"].map(|kind| format!("{prefix}:{kind}:{:x}:{instance}", budget.key));
            call.key(&window).key(&flight);
            call.arg(budget.rate_limit.map_or(0, |limit| limit.max_requests.get()));
            call.arg(micros(budget.window())).arg(budget.burst.map_or(0, |burst| burst.get()));
            hold.windows.extend(budget.rate_limit.map(|_| window));
            hold.flights.extend(budget.burst.map(|_| flight));
        }

        let (learned_head, accounts): Accounts = self.link.call(call).await?;
        let usages = accounts.iter().map(|&(requests, frees_in, _, in_flight)| BudgetUsage {
            requests,
            frees_in: Duration::from_micros(frees_in),
            in_flight,
        });
        let verdict = Quotas::assess(budgets.iter().copied().zip(usages));
        if verdict.is_err() {
            hold.flights.clear();
        } else if !hold.flights.is_empty() {
            self.leases.lock().insert(hold.id.clone(), hold.flights.clone());
        }
        let spent = accounts.iter().map(|&(requests, _, lasts, _)| (requests, Duration::from_micros(lasts)));
        Ok(SharedVerdict {
            verdict: verdict.map(|quotas| (hold, quotas)),
            spent: spent.collect(),
            learned_head,
        })
    }

    /// Charges one request to a window that belongs to no rule, or says how long until it fits.
    pub async fn spend(
        &self,
        site: &str,
        account: &str,
        limit: RateLimit,
    ) -> Result<Result<(), Duration>, Unavailable> {
        let keys = ["none", "rate", "busy"].map(|kind| format!("{}:{kind}:{account}", site_prefix(site)));
        let mut call = on_keys(&ADMIT_OR_SETTLE, &self.request_id(), &keys);
        call.arg(0).arg(limit.max_requests.get()).arg(micros(window_of(limit))).arg(0);
        let (_, accounts): Accounts = self.link.call(call).await?;
        let full = accounts.iter().find(|account| account.0 >= limit.max_requests.get());
        Ok(full.map_or(Ok(()), |account| Err(Duration::from_micros(account.1))))
    }

    fn request_id(&self) -> String {
        format!("{}{:x}", self.replica, self.requests.fetch_add(1, Relaxed))
    }

    /// Takes a request out of `keys`, without waiting.
    fn settle(self: &Arc<Self>, id: String, keys: Vec<String>) {
        let limits = self.clone();
        self.link.spawn(async move {
            if limits.link.exchange::<()>(on_keys(&ADMIT_OR_SETTLE, &id, &keys)).await.is_err() {
                limits.unsettled.lock().push((id, keys));
            }
        });
    }

    async fn renew_leases(&self) {
        let renewal = |(id, keys): (&String, &Vec<String>)| {
            let mut call = on_keys(&RENEW, id, keys);
            call.arg(micros(LEASE));
            self.link.exchange::<()>(call)
        };
        let renewals: Vec<_> = self.leases.lock().iter().map(renewal).collect();
        join_all(renewals).await;
    }
}

async fn tend(limits: Weak<SharedLimits>) {
    while let Some(limits) = limits.upgrade() {
        if limits.link.is_up() {
            let unsettled = std::mem::take(&mut *limits.unsettled.lock());
            unsettled.into_iter().for_each(|(id, keys)| limits.settle(id, keys));
            limits.renew_leases().await;
        }
        drop(limits);
        tokio::time::sleep(RENEWAL_INTERVAL).await;
    }
}

/// An admitted request's entries in Redis. Dropping it frees its places in flight.
pub struct SharedPermit {
    limits: Arc<SharedLimits>,
    id: String,
    windows: Vec<String>,
    flights: Vec<String>,
}

impl SharedPermit {
    pub fn refund(mut self) {
        self.flights.append(&mut self.windows);
    }
}

impl Drop for SharedPermit {
    fn drop(&mut self) {
        if !self.flights.is_empty() {
            self.limits.leases.lock().remove(&self.id);
            self.limits.settle(std::mem::take(&mut self.id), std::mem::take(&mut self.flights));
        }
    }
}

fn on_keys(script: &'static Script, id: &str, keys: &[String]) -> ScriptCall {
    let mut call = script.key(keys);
    call.arg(id);
    call
}

fn micros(duration: Duration) -> u64 {
    duration.as_micros() as u64
}

/// The head of the log, and for each budget: its requests, the microseconds until the first and the last
/// of them stop counting, and how many are in flight.
type Accounts = (u64, Vec<(u64, u64, u64, u64)>);

/// Given only an id, takes that request out of the keys. Otherwise admits it if it fits, and returns
/// what was used before it, from which [`Quotas::assess`] reaches the same verdict.
///
/// They are one script because a script's first use takes extra trips to load it, in which the agent's
/// next request would overtake the release of its last.
static ADMIT_OR_SETTLE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        r"
        if #ARGV == 1 then
            for _, key in ipairs(KEYS) do redis.call('ZREM', key, ARGV[1]) end
            return
        end
        local time = redis.call('TIME')
        local now = time[1] * 1000000 + time[2]
        local accounts, charges, fits = {}, {}, true
        local function count(key, limit, lasts)
            if limit == 0 then return 0 end
            redis.call('ZREMRANGEBYSCORE', key, '-inf', now)
            local used = redis.call('ZCARD', key)
            fits = fits and used < limit
            charges[key] = lasts
            return used
        end
        for i = 1, (#KEYS - 1) / 2 do
            local window, flight = KEYS[2 * i], KEYS[2 * i + 1]
            local requests = count(window, tonumber(ARGV[3 * i]), ARGV[3 * i + 1])
            local function lasts(rank)
                return requests > 0 and redis.call('ZRANGE', window, rank, rank, 'WITHSCORES')[2] - now or 0
            end
            accounts[i] = {requests, lasts(0), lasts(-1), count(flight, tonumber(ARGV[3 * i + 2]), ARGV[2])}
        end
        if fits then
            for key, lasts in pairs(charges) do
                redis.call('ZADD', key, now + lasts, ARGV[1])
                redis.call('PEXPIRE', key, lasts / 1000 + 1)
            end
        end
        return {redis.call('HGET', KEYS[1], 'head') or 0, accounts}
        ",
    )
});

static RENEW: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        r"
        local time = redis.call('TIME')
        for _, key in ipairs(KEYS) do
            redis.call('ZADD', key, 'XX', time[1] * 1000000 + time[2] + ARGV[2], ARGV[1])
            redis.call('PEXPIRE', key, ARGV[2] / 1000 + 1)
        end
        ",
    )
});

/// How long the places of a crashed replica stay taken.
const LEASE: Duration = Duration::from_secs(5);
const RENEWAL_INTERVAL: Duration = Duration::from_secs(1);
