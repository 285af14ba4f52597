//! What one site has learned, as a log in Redis that every replica mirrors.
//!
//! Memory decides what is worth keeping. When the log has outgrown that, one replica appends all it
//! holds and cuts off what came before, so Redis is bounded by the same budget. Positions begin at the
//! time of the log's creation, in microseconds, so they keep rising if Redis loses it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use redis::Script;

use super::link::{RedisLink, ScriptCall};
use super::site_prefix;
use crate::action::{Facts, Learned};
use crate::store::Unavailable;
use crate::store::learned_sites::SiteKey;

pub struct LearnedLog {
    link: Arc<RedisLink>,
    learned: Arc<Learned>,
    /// The summary, the entries, and the lease of the replica that is compacting.
    keys: [String; 3],
    /// Everything up to this position is in `learned`.
    position: AtomicU64,
    /// The position at which the log being mirrored was created, or 0 before one is seen.
    origin: AtomicU64,
    /// One task catches up for all.
    mirroring: tokio::sync::Mutex<()>,
    /// Redis may lack what was learned from this time on.
    unshared_since: Mutex<Option<Timestamp>>,
}

impl LearnedLog {
    pub fn new(link: Arc<RedisLink>, site: &str, key: SiteKey, learned: Arc<Learned>) -> Self {
        let prefix = format!("{}:learned:{}:{:x}", site_prefix(site), Facts::VERSION, key.0);
        Self {
            link,
            // What the state folder held may be older than the log.
            unshared_since: Mutex::new((learned.bytes() > 0).then_some(Timestamp::UNIX_EPOCH)),
            learned,
            keys: ["summary", "entries", "lease"].map(|part| format!("{prefix}:{part}")),
            position: AtomicU64::new(0),
            origin: AtomicU64::new(0),
            mirroring: tokio::sync::Mutex::new(()),
        }
    }

    /// The hash whose field `head` is the newest position.
    pub fn summary_key(&self) -> &str {
        &self.keys[0]
    }

    pub fn position(&self) -> u64 {
        self.position.load(Acquire)
    }

    /// Returns once the other replicas can know them.
    pub async fn add(self: &Arc<Self>, news: Facts, now: Timestamp) {
        let log = self.clone();
        let appended =
            self.link.spawn(async move { log.append(&news).await.inspect_err(|_| log.missed(now)) });
        let _ = appended.await;
    }

    /// Mirrors the log at least up to `head`.
    pub async fn catch_up(self: &Arc<Self>, head: u64) {
        let log = self.clone();
        let _ = self.link.spawn(async move { log.mirror(head).await }).await;
    }

    /// Mirrors the log so that requests seldom have to, adds what it lacks, and keeps it short.
    pub fn synchronise(self: &Arc<Self>) -> impl Future + use<> {
        let log = self.clone();
        self.link.spawn(async move {
            let bytes = log.mirror(u64::MAX).await?;
            let unshared_since = log.unshared_since.lock().take();
            if let Some(since) = unshared_since {
                log.append_all(since).await.inspect_err(|_| log.missed(since))?;
            } else if bytes > log.learned.bytes() * 3 / 2 + SLACK_BYTES
                && log.link.exchange::<bool>(log.call(&LEASE)).await?
            {
                log.compact().await?;
            }
            Ok::<(), Unavailable>(())
        })
    }

    async fn compact(&self) -> Result<(), Unavailable> {
        let held = (self.origin.load(Acquire), self.position());
        self.append_all(Timestamp::UNIX_EPOCH).await?;
        loop {
            let mut cut = self.call(&CUT);
            cut.arg(held).arg(ENTRIES_PER_CALL);
            if !self.link.exchange::<bool>(cut).await? {
                return Ok(());
            }
        }
    }

    async fn append_all(&self, since: Timestamp) -> Result<(), Unavailable> {
        let learned = self.learned.clone();
        for facts in
            tokio::task::spawn_blocking(move || learned.export(since)).await.map_err(|_| Unavailable)?
        {
            self.append(&facts).await?;
            // The other replicas' requests wait until they have read it.
            tokio::time::sleep(PAUSE_BETWEEN_BATCHES).await;
        }
        Ok(())
    }

    async fn append(&self, facts: &Facts) -> Result<(), Unavailable> {
        let (mut call, mut entry) = (self.call(&APPEND), Vec::new());
        facts.encode(&mut entry);
        call.arg(entry);
        let (origin, head): (u64, u64) = self.link.exchange(call).await?;
        self.note_origin(origin);
        // A replica that was up to date need not read its own entry back.
        let _ = self.position.compare_exchange(head.saturating_sub(1), head, AcqRel, Acquire);
        Ok(())
    }

    /// Returns the size of the log, if it had to ask.
    async fn mirror(&self, mut goal: u64) -> Result<usize, Unavailable> {
        let (_alone, mut size) = (self.mirroring.lock().await, 0);
        while self.position() < goal {
            let (mut call, from) = (self.call(&READ), self.position());
            call.arg(from).arg(ENTRIES_PER_CALL).arg(BYTES_PER_READ);
            let (origin, head, bytes, reached, entries): (u64, u64, usize, u64, Vec<Vec<u8>>) =
                self.link.exchange(call).await?;
            // A log that has gone backwards is a standby's copy, after a failover.
            if head < from {
                self.start_over();
                continue;
            }
            if self.note_origin(origin) {
                entries
                    .iter()
                    .filter_map(|entry| Facts::decode(entry))
                    .for_each(|facts| self.learned.merge(&facts));
                self.position.fetch_max(reached, AcqRel);
                (goal, size) = (goal.min(head), bytes);
            }
        }
        Ok(size)
    }

    /// Whether it is still the log that was being mirrored.
    fn note_origin(&self, origin: u64) -> bool {
        let same = [0, origin].contains(&self.origin.swap(origin, AcqRel));
        if !same {
            self.start_over();
        }
        same
    }

    /// Redis has lost entries, so all that this replica holds has to be added again.
    fn start_over(&self) {
        self.position.store(0, Release);
        self.missed(Timestamp::UNIX_EPOCH);
    }

    fn missed(&self, since: Timestamp) {
        let mut unshared_since = self.unshared_since.lock();
        *unshared_since = Some(unshared_since.map_or(since, |earlier| earlier.min(since)));
    }

    fn call(&self, script: &'static Script) -> ScriptCall {
        let mut call = script.key(&self.keys);
        call.arg(UNUSED_LOG_LIFETIME.as_secs());
        call
    }
}

/// Returns the log's origin and the entry's position.
static APPEND: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        r"
        local summary, entries = unpack(KEYS)
        if redis.call('EXISTS', summary, entries) < 2 then
            local time = redis.call('TIME')
            local origin = string.format('%d', time[1] * 1000000 + time[2])
            redis.call('DEL', summary, entries)
            redis.call('HSET', summary, 'origin', origin, 'head', origin)
        end
        redis.call('RPUSH', entries, ARGV[2])
        redis.call('HINCRBY', summary, 'bytes', #ARGV[2])
        redis.call('EXPIRE', summary, ARGV[1])
        redis.call('EXPIRE', entries, ARGV[1])
        return {redis.call('HGET', summary, 'origin'), redis.call('HINCRBY', summary, 'head', 1)}
        ",
    )
});

/// Returns the log's origin, newest position and size, the position reached, and the entries up to there.
static READ: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        r"
        local summary, entries = unpack(KEYS)
        local length = redis.call('LLEN', entries)
        local origin, head, size = unpack(redis.call('HMGET', summary, 'origin', 'head', 'bytes'))
        if not origin or length == 0 then return {0, 0, 0, 0, {}} end
        local reached, found, bytes = math.max(tonumber(ARGV[2]), head - length), {}, 0
        while reached < tonumber(head) and #found < tonumber(ARGV[3]) and bytes < tonumber(ARGV[4]) do
            found[#found + 1] = redis.call('LINDEX', entries, reached - head)
            reached, bytes = reached + 1, bytes + #found[#found]
        end
        if redis.call('TTL', summary) < ARGV[1] - 60 then
            redis.call('EXPIRE', summary, ARGV[1])
            redis.call('EXPIRE', entries, ARGV[1])
        end
        return {origin, head, size, reached, found}
        ",
    )
});

/// Whether this replica may compact. The lease outlasts the largest compaction, and is given up by [`CUT`].
static LEASE: LazyLock<Script> =
    LazyLock::new(|| Script::new("return redis.call('SET', KEYS[3], 1, 'NX', 'EX', 120) and 1 or 0"));

/// Drops some of the entries up to a position, and says whether there are more.
static CUT: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        r"
        local summary, entries, lease = unpack(KEYS)
        local origin, head = unpack(redis.call('HMGET', summary, 'origin', 'head'))
        local length = redis.call('LLEN', entries)
        local due = origin == ARGV[2] and math.min(ARGV[3] - (head - length), length - 1) or 0
        for _ = 1, math.min(due, tonumber(ARGV[4])) do
            redis.call('HINCRBY', summary, 'bytes', -#redis.call('LPOP', entries))
        end
        if due > tonumber(ARGV[4]) then return 1 end
        redis.call('DEL', lease)
        return 0
        ",
    )
});

const SLACK_BYTES: usize = 128 << 10;
/// Few enough that a script holds Redis up for about a millisecond.
const ENTRIES_PER_CALL: usize = 256;
const BYTES_PER_READ: usize = 256 << 10;
const PAUSE_BETWEEN_BATCHES: Duration = Duration::from_millis(5);
/// How long a log outlives the last replica that serves its site.
const UNUSED_LOG_LIFETIME: Duration = Duration::from_secs(90 * 24 * 60 * 60);
