//! This process's accounts, one per budget and agent instance.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use foldhash::HashMap;
use jiff::Timestamp;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::account::{Account, Micros, Room};
use super::{Budget, Exceeded, Excess, Quotas, Usage};
use crate::identity::{Agent, Trust};

/// Charges a request to all of its budgets or to none.
///
/// An account is never dropped while it counts something, so a flood of addresses earns nobody a
/// fresh budget. When the ledger is full it is the newcomers that wait.
#[derive(Debug)]
pub struct Ledger {
    /// All accounts of an instance are in one shard, so one lock covers a request.
    shards: Box<[Mutex<Shard>]>,
    accounts_per_shard: usize,
    room: Room,
    /// Keyed, so that nobody can pick an address that shares another's account.
    hasher: RandomState,
}

impl Default for Ledger {
    fn default() -> Self {
        Self::with_limits(MAX_ACCOUNTS / SHARDS, MAX_HISTORY_BYTES)
    }
}

impl Ledger {
    pub(super) fn with_limits(accounts_per_shard: usize, history_bytes: usize) -> Self {
        Self {
            shards: (0..SHARDS).map(|_| Mutex::default()).collect(),
            accounts_per_shard,
            room: Room::new(history_bytes),
            hasher: RandomState::new(),
        }
    }

    /// Charges one request to each of `budgets`, which are distinct.
    pub fn admit(
        &self,
        agent: &Agent,
        budgets: &[Budget],
        now: Timestamp,
    ) -> Result<(Receipt, Quotas), Exceeded> {
        let now = now.as_microsecond();
        let instance = self.hasher.hash_one(agent.instance());
        let shard_index = instance as usize % SHARDS;
        let mut shard = self.shards[shard_index].lock();
        if shard.is_crowded(self.accounts_per_shard) && now.abs_diff(shard.swept) >= SWEEP_PAUSE {
            shard.sweep(now, &self.room);
        }

        let reserve =
            if agent.trust == Trust::Verified { 0 } else { self.accounts_per_shard / RESERVED_PART };
        let mut vacancies = (self.accounts_per_shard - reserve).saturating_sub(shard.accounts.len());
        let mut usages = SmallVec::<[Usage; 2]>::new();
        for budget in budgets {
            usages.push(match shard.usage(instance ^ budget.key, now) {
                Some(usage) => usage,
                None => {
                    vacancies = vacancies.checked_sub(1).ok_or_else(|| no_vacancy(budget))?;
                    Usage::default()
                }
            });
        }
        let quotas = Quotas::assess(budgets.iter().copied().zip(usages.iter().copied()))?;

        let entries = budgets.iter().map(|budget| {
            let key = instance ^ budget.key;
            let account = shard.accounts.entry(key).or_default();
            let in_flight = budget.burst.is_some();
            account.in_flight += u32::from(in_flight);
            let until = now.saturating_add(budget.window().as_micros() as Micros);
            Entry { key, in_flight, until: budget.rate_limit.map(|_| account.record(until, &self.room)) }
        });
        Ok((Receipt { shard_index, entries: entries.collect() }, quotas))
    }

    /// Ends a request. It still counts against rate limits.
    pub fn release(&self, receipt: Receipt) {
        if receipt.entries.iter().any(|entry| entry.in_flight) {
            self.settle(receipt, false);
        }
    }

    /// Ends a request as if it had never been admitted.
    pub(crate) fn refund(&self, receipt: Receipt) {
        self.settle(receipt, true);
    }

    /// Forgets the accounts that count nothing, and returns their memory.
    pub(crate) fn sweep(&self, now: Timestamp) {
        for shard in &self.shards {
            shard.lock().sweep(now.as_microsecond(), &self.room);
        }
    }

    #[cfg(test)]
    pub(super) fn accounts(&self) -> usize {
        self.shards.iter().map(|shard| shard.lock().accounts.len()).sum()
    }

    fn settle(&self, receipt: Receipt, refund: bool) {
        let mut shard = self.shards[receipt.shard_index].lock();
        for entry in receipt.entries {
            let Some(account) = shard.accounts.get_mut(&entry.key) else { continue };
            account.in_flight = account.in_flight.saturating_sub(entry.in_flight.into());
            if let Some(until) = entry.until.filter(|_| refund) {
                account.refund(until);
            }
        }
    }
}

fn no_vacancy(budget: &Budget) -> Exceeded {
    Exceeded {
        rule: budget.rule,
        verb: budget.verb,
        excess: Excess::Accounts,
        retry_after: FULL_RETRY,
        quotas: Quotas::default(),
    }
}

/// What an admitted request was charged. Hand it back to the ledger when the request ends.
#[derive(Debug)]
#[must_use]
pub struct Receipt {
    shard_index: usize,
    entries: SmallVec<[Entry; 1]>,
}

#[derive(Debug)]
struct Entry {
    key: u64,
    in_flight: bool,
    until: Option<Micros>,
}

#[derive(Debug, Default)]
struct Shard {
    accounts: HashMap<u64, Account>,
    swept: Micros,
}

impl Shard {
    fn usage(&mut self, key: u64, now: Micros) -> Option<Usage> {
        let account = self.accounts.get_mut(&key)?;
        account.expire(now);
        Some(Usage {
            requests: account.requests(),
            frees_in: Duration::from_micros(account.first_expiry().saturating_sub(now).max(0).unsigned_abs()),
            in_flight: account.in_flight.into(),
        })
    }

    /// Whether one more account would grow the table, or be turned away.
    fn is_crowded(&self, limit: usize) -> bool {
        self.accounts.len() >= self.accounts.capacity().min(limit - limit / RESERVED_PART)
    }

    fn sweep(&mut self, now: Micros, room: &Room) {
        self.swept = now;
        let before = self.accounts.len();
        self.accounts.retain(|_, account| {
            account.expire(now);
            account.compact(room);
            account.in_flight > 0 || account.requests() > 0
        });
        // Rebuilding shrinks the table, and clears the tombstones that would make it double early.
        if self.accounts.len() < before {
            self.accounts = std::mem::take(&mut self.accounts).into_iter().collect();
        }
    }
}

const SHARDS: usize = 256;
/// As many as fit in tables of 8,192 slots: 69 MB.
const MAX_ACCOUNTS: usize = SHARDS * 7168;
/// One account in this many is kept for verified agents, which a flood of claimants must not shut out.
const RESERVED_PART: usize = 16;
const MAX_HISTORY_BYTES: usize = 32 << 20;
/// A crowded shard is swept by the request that finds it so, at most once in this many microseconds.
const SWEEP_PAUSE: u64 = 1_000_000;
const FULL_RETRY: Duration = Duration::from_secs(60);
