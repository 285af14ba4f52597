//! This process's accounts, one per budget and agent instance.

use std::fmt::Display;
use std::io::Write;
use std::time::Duration;

use foldhash::HashMap;
use jiff::Timestamp;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::account::{Account, HistoryAllowance, Micros};
use super::budget::window_of;
use super::{Budget, BudgetUsage, Exceeded, Excess, Quotas};
use crate::identity::{Agent, Trust};
use crate::policy::RateLimit;

/// Charges a request to all of its budgets or to none.
///
/// An account is never dropped while it counts something, so a flood of addresses earns nobody a
/// fresh budget. When the ledger is full it is the newcomers that wait.
#[derive(Debug)]
pub struct Ledger {
    /// All accounts of an instance are in one shard, so one lock covers a request.
    shards: Box<[Mutex<LedgerShard>]>,
    accounts_per_shard: usize,
    allowance: HistoryAllowance,
    /// Keys the accounts, so that nobody can pick an address that shares another's.
    secret: [u8; 32],
}

/// A change to a rate window, as it is written down for the next process.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Posting {
    pub account: u64,
    /// When the requests stop counting.
    pub until: Micros,
    /// Negative for a refund.
    pub requests: i32,
}

impl Default for Ledger {
    fn default() -> Self {
        Self::with_limits(MAX_ACCOUNTS / SHARDS, MAX_HISTORY_BYTES)
    }
}

impl Ledger {
    /// One that keeps its postings for [`Self::take_postings`]. They mean the same to any with this `secret`.
    pub(crate) fn journaled(secret: [u8; 32]) -> Self {
        let mut ledger = Self { secret, ..Self::default() };
        ledger.shards.iter_mut().for_each(|shard| shard.get_mut().postings = Some(Vec::new()));
        ledger
    }

    pub(super) fn with_limits(accounts_per_shard: usize, history_bytes: usize) -> Self {
        Self {
            shards: (0..SHARDS).map(|_| Mutex::default()).collect(),
            accounts_per_shard,
            allowance: HistoryAllowance::new(history_bytes),
            secret: crate::crypto::random(),
        }
    }

    /// Charges one request to each of `budgets`, which are distinct.
    pub fn admit(
        &self,
        agent: &Agent,
        budgets: &[Budget],
        now: Timestamp,
    ) -> Result<(Receipt, Quotas), Exceeded> {
        let (now, holder) = (now.as_microsecond(), self.holder(agent.instance()));
        let mut shard = self.shard(holder).lock();
        let mut vacancies = self.vacancies(&mut shard, agent.trust == Trust::Verified, now);
        let mut usages = SmallVec::<[BudgetUsage; 2]>::new();
        for budget in budgets {
            usages.push(match shard.usage(account_of(holder, budget), now) {
                Some(usage) => usage,
                None => {
                    vacancies = vacancies.checked_sub(1).ok_or_else(|| no_vacancy(budget))?;
                    BudgetUsage::default()
                }
            });
        }
        let quotas = Quotas::assess(budgets.iter().copied().zip(usages.iter().copied()))?;

        let entries = budgets.iter().map(|budget| {
            let (account, in_flight) = (account_of(holder, budget), budget.burst.is_some());
            shard.accounts.entry(account).or_default().in_flight += u32::from(in_flight);
            let until = now.saturating_add(budget.window().as_micros() as Micros);
            let until = budget.rate_limit.map(|_| shard.post(Posting { account, until, requests: 1 }, self));
            ReceiptLine { account, in_flight, until }
        });
        Ok((Receipt(entries.collect()), quotas))
    }

    /// Charges one request to a window that belongs to no rule, or says how long until it fits.
    pub(crate) fn spend(&self, account: &str, limit: RateLimit, now: Timestamp) -> Result<(), Duration> {
        let (now, account) = (now.as_microsecond(), self.holder(account));
        let mut shard = self.shard(account).lock();
        let vacancies = self.vacancies(&mut shard, false, now);
        match shard.usage(account, now) {
            Some(usage) if usage.requests >= limit.max_requests.get() => return Err(usage.frees_in),
            None if vacancies == 0 => return Err(FULL_RETRY),
            _ => {}
        }
        let until = now.saturating_add(window_of(limit).as_micros() as Micros);
        shard.post(Posting { account, until, requests: 1 }, self);
        Ok(())
    }

    /// Counts at least `requests` against a budget, those it lacks until `lasts` from now. Other
    /// replicas admitted them, and they must stay spent if this one is left on its own.
    pub(crate) fn top_up(
        &self,
        agent: &Agent,
        budget: &Budget,
        requests: u64,
        lasts: Duration,
        now: Timestamp,
    ) {
        let (now, account) = (now.as_microsecond(), account_of(self.holder(agent.instance()), budget));
        let mut shard = self.shard(account).lock();
        let missing = requests.saturating_sub(shard.usage(account, now).unwrap_or_default().requests);
        if missing > 0 && shard.has_room_for(account, self) {
            let until = now.saturating_add(lasts.as_micros() as Micros);
            shard.post(Posting { account, until, requests: missing.try_into().unwrap_or(i32::MAX) }, self);
        }
    }

    /// Ends a request. It still counts against rate limits.
    pub fn release(&self, receipt: Receipt) {
        self.settle(receipt, false);
    }

    /// Ends a request as if it had never been admitted.
    pub(crate) fn refund(&self, receipt: Receipt) {
        self.settle(receipt, true);
    }

    /// Forgets the accounts that count nothing, and returns their memory.
    pub(crate) fn sweep(&self, now: Timestamp) {
        for shard in &self.shards {
            shard.lock().sweep(now.as_microsecond(), &self.allowance);
        }
    }

    /// The postings since the last call.
    pub(crate) fn take_postings(&self) -> Vec<Posting> {
        let take = |shard: &Mutex<LedgerShard>| shard.lock().postings.as_mut().map(std::mem::take);
        self.shards.iter().filter_map(take).flatten().collect()
    }

    /// Postings that amount to the whole ledger, in batches. They include those that were not yet taken.
    pub(crate) fn export(&self, now: Timestamp) -> impl Iterator<Item = Vec<Posting>> {
        self.shards.iter().map(move |shard| {
            let mut shard = shard.lock();
            shard.postings.iter_mut().for_each(Vec::clear);
            let runs = shard.accounts.iter().flat_map(|(&account, held)| {
                held.runs().map(move |(until, count)| Posting {
                    account,
                    until,
                    requests: count.try_into().unwrap_or(i32::MAX),
                })
            });
            runs.filter(|posting| posting.until > now.as_microsecond()).collect()
        })
    }

    /// Takes in another process's posting.
    pub(crate) fn import(&self, posting: Posting, now: Timestamp) {
        let mut shard = self.shard(posting.account).lock();
        if posting.until > now.as_microsecond() && shard.has_room_for(posting.account, self) {
            shard.apply(posting, &self.allowance);
        }
    }

    #[cfg(test)]
    pub(super) fn accounts(&self) -> usize {
        self.shards.iter().map(|shard| shard.lock().accounts.len()).sum()
    }

    fn settle(&self, receipt: Receipt, refund: bool) {
        for ReceiptLine { account, in_flight, until } in
            receipt.0.into_iter().filter(|line| refund || line.in_flight)
        {
            let mut shard = self.shard(account).lock();
            let Some(held) = shard.accounts.get_mut(&account) else { continue };
            held.in_flight = held.in_flight.saturating_sub(in_flight.into());
            if let Some(until) = until.filter(|_| refund) {
                shard.post(Posting { account, until, requests: -1 }, self);
            }
        }
    }

    fn holder(&self, name: impl Display) -> u64 {
        let mut hasher = blake3::Hasher::new_keyed(&self.secret);
        let _ = write!(hasher, "{name}");
        hasher.finalize().as_bytes().first_chunk().map_or(0, |&start| u64::from_le_bytes(start))
    }

    fn shard(&self, account: u64) -> &Mutex<LedgerShard> {
        &self.shards[account as usize % SHARDS]
    }

    fn vacancies(&self, shard: &mut LedgerShard, verified: bool, now: Micros) -> usize {
        if shard.is_crowded(self.accounts_per_shard) && now.abs_diff(shard.swept) >= SWEEP_PAUSE {
            shard.sweep(now, &self.allowance);
        }
        let reserve = if verified { 0 } else { self.accounts_per_shard / RESERVED_PART };
        (self.accounts_per_shard - reserve).saturating_sub(shard.accounts.len())
    }
}

/// It is in the same shard as its holder.
fn account_of(holder: u64, budget: &Budget) -> u64 {
    holder ^ budget.key.wrapping_mul(SHARDS as u64)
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
pub struct Receipt(SmallVec<[ReceiptLine; 1]>);

#[derive(Debug)]
struct ReceiptLine {
    account: u64,
    in_flight: bool,
    until: Option<Micros>,
}

#[derive(Debug, Default)]
struct LedgerShard {
    accounts: HashMap<u64, Account>,
    swept: Micros,
    /// `None` if nobody takes them.
    postings: Option<Vec<Posting>>,
}

impl LedgerShard {
    fn usage(&mut self, account: u64, now: Micros) -> Option<BudgetUsage> {
        let account = self.accounts.get_mut(&account)?;
        account.expire(now);
        Some(BudgetUsage {
            requests: account.requests(),
            frees_in: Duration::from_micros(account.first_expiry().saturating_sub(now).max(0).unsigned_abs()),
            in_flight: account.in_flight.into(),
        })
    }

    /// Returns the time by which to refund it.
    fn post(&mut self, posting: Posting, ledger: &Ledger) -> Micros {
        let until = self.apply(posting, &ledger.allowance);
        if let Some(postings) =
            self.postings.as_mut().filter(|postings| postings.len() < MAX_WAITING_POSTINGS)
        {
            postings.push(Posting { until, ..posting });
        }
        until
    }

    fn apply(
        &mut self,
        Posting { account, until, requests }: Posting,
        allowance: &HistoryAllowance,
    ) -> Micros {
        let account = self.accounts.entry(account).or_default();
        let Ok(requests) = u32::try_from(requests) else {
            account.refund(until);
            return until;
        };
        account.record(until, requests, allowance)
    }

    fn has_room_for(&self, account: u64, ledger: &Ledger) -> bool {
        self.accounts.len() < ledger.accounts_per_shard || self.accounts.contains_key(&account)
    }

    /// Whether one more account would grow the table, or be turned away.
    fn is_crowded(&self, limit: usize) -> bool {
        self.accounts.len() >= self.accounts.capacity().min(limit - limit / RESERVED_PART)
    }

    fn sweep(&mut self, now: Micros, allowance: &HistoryAllowance) {
        self.swept = now;
        let before = self.accounts.len();
        self.accounts.retain(|_, account| {
            account.expire(now);
            account.compact(allowance);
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
/// In one shard, while the disk hangs. Later ones reach it with the next export.
const MAX_WAITING_POSTINGS: usize = 4096;
/// A crowded shard is swept by the request that finds it so, at most once in this many microseconds.
const SWEEP_PAUSE: u64 = 1_000_000;
const FULL_RETRY: Duration = Duration::from_secs(60);
