//! The lessons of one site under one policy, in a log that every replica mirrors.
//!
//! A lesson's position is the time it was added, in microseconds on Redis's clock, so positions keep
//! rising across a restart of Redis. Restricted forms and everything else are evicted apart, oldest first.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use redis::Script;

use super::link::{Call, Link};
use crate::action::{Learned, PageActions};
use crate::store::Unavailable;

pub struct LessonLog {
    link: Arc<Link>,
    learned: Arc<Learned>,
    site_prefix: String,
    /// The summary, the order, the lessons, and the order within each tier.
    keys: [String; 5],
    /// Everything up to this position is in `learned`.
    position: AtomicU64,
    /// The first position of the log being mirrored.
    origin: AtomicU64,
    /// One task catches up for all.
    mirroring: tokio::sync::Mutex<()>,
    /// When each lesson was last added, in Unix seconds.
    added: Cache<[u8; 16], i64>,
    backlog: Mutex<Backlog>,
}

impl LessonLog {
    pub fn new(link: Arc<Link>, site: &str, policy_fingerprint: &[u8; 32], learned: Arc<Learned>) -> Self {
        let site_prefix = format!("doorward:{{site:{site}}}");
        let policy = hex(&policy_fingerprint[..12]);
        let keys = ["summary", "order", "json", "forms", "pages"];
        Self {
            link,
            learned,
            keys: keys.map(|part| format!("{site_prefix}:lessons:{policy}:{part}")),
            site_prefix,
            position: AtomicU64::new(0),
            origin: AtomicU64::new(0),
            mirroring: tokio::sync::Mutex::new(()),
            added: Cache::new(REMEMBERED_LESSONS),
            backlog: Mutex::default(),
        }
    }

    /// What all of the site's keys begin with.
    pub(super) fn site_prefix(&self) -> &str {
        &self.site_prefix
    }

    /// The hash whose field `head` is the newest position.
    pub(super) fn summary_key(&self) -> &str {
        &self.keys[0]
    }

    pub fn position(&self) -> u64 {
        self.position.load(Acquire)
    }

    /// Returns once the other replicas can know the lesson. One added lately costs no trip.
    pub async fn add(self: &Arc<Self>, lesson: &Arc<PageActions>, now: Timestamp) {
        let second = now.as_second();
        if self.added.get(&lesson.digest()).is_some_and(|added| second - added < RENEW_SECONDS) {
            return;
        }
        let (log, lesson) = (self.clone(), lesson.clone());
        if self.link.is_up() {
            let _ = self.link.spawn(async move { log.append(lesson, second).await }).await;
        } else {
            self.backlog.lock().push(lesson);
        }
    }

    /// Mirrors the log at least up to `head`.
    pub async fn catch_up(self: &Arc<Self>, head: u64) {
        let log = self.clone();
        let _ = self.link.spawn(async move { log.mirror(Some(head)).await }).await;
    }

    /// Adds what was learned during an outage and mirrors the log, so that requests seldom have to.
    pub fn synchronise(self: &Arc<Self>, now: Timestamp) -> impl Future + use<> {
        let log = self.clone();
        self.link.spawn(async move {
            log.mirror(None).await?;
            let backlog = std::mem::take(&mut *log.backlog.lock());
            for lesson in backlog.lessons.into_values() {
                log.append(lesson, now.as_second()).await;
            }
            Ok::<(), Unavailable>(())
        })
    }

    async fn append(&self, lesson: Arc<PageActions>, second: i64) {
        let mut call = self.call(&APPEND);
        call.arg(MAX_TIER_BYTES);
        for piece in lesson.pieces() {
            let Ok(json) = serde_json::to_vec(&piece) else { continue };
            let digest = piece.digest();
            match piece.restricted_form() {
                // A form that differs on every page takes turns in a few places, and floods nothing.
                Some(form) => {
                    let variant = u16::from_le_bytes([digest[0], digest[1]]) % VARIANTS_OF_A_FORM;
                    call.arg("forms").arg(format!("{}/{variant}", hex(&form))).arg(json)
                }
                None => call.arg("pages").arg(hex(&digest)).arg(json),
            };
        }
        let Ok((origin, before, after)) = self.link.exchange::<(u64, u64, u64)>(call).await else {
            return self.backlog.lock().push(lesson);
        };
        if self.is_new_log(origin) {
            self.start_over();
        }
        // A replica that was up to date need not read its own lesson back.
        let _ = self.position.compare_exchange(before, after, AcqRel, Acquire);
        self.added.insert(lesson.digest(), second);
    }

    async fn mirror(&self, wanted: Option<u64>) -> Result<(), Unavailable> {
        let _alone = self.mirroring.lock().await;
        let mut goal = wanted.unwrap_or(u64::MAX);
        while self.position() < goal {
            let mut call = self.call(&READ);
            let from = self.position();
            call.arg(from).arg(BYTES_PER_READ);
            let (origin, head, reached, lessons): (u64, u64, u64, Vec<(i64, Vec<u8>)>) =
                self.link.exchange(call).await?;
            // A log that has gone backwards is a standby's copy, after a failover.
            if self.is_new_log(origin) || head < from {
                self.start_over();
                continue;
            }
            for (position, json) in lessons {
                if let (Ok(lesson), Ok(added)) =
                    (serde_json::from_slice(&json), Timestamp::from_microsecond(position))
                {
                    self.learned.record(&lesson, added);
                }
            }
            self.position.fetch_max(reached, AcqRel);
            goal = goal.min(head);
        }
        Ok(())
    }

    fn is_new_log(&self, origin: u64) -> bool {
        ![0, origin].contains(&self.origin.swap(origin, AcqRel))
    }

    /// Redis has lost lessons, so what this replica added has to be added again.
    fn start_over(&self) {
        self.added.clear();
        self.position.store(0, Release);
    }

    fn call(&self, script: &'static Script) -> Call {
        let mut call = script.key(&self.keys);
        call.arg(UNUSED_LOG_LIFETIME.as_secs());
        call
    }
}

/// Lessons that could not be added. Past its limit they are added when their page is next seen.
#[derive(Default)]
struct Backlog {
    lessons: foldhash::HashMap<[u8; 16], Arc<PageActions>>,
    weight: usize,
}

impl Backlog {
    fn push(&mut self, lesson: Arc<PageActions>) {
        let weight = lesson.weight();
        if self.weight < MAX_BACKLOG_BYTES && self.lessons.insert(lesson.digest(), lesson).is_none() {
            self.weight += weight;
        }
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

static APPEND: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        r"
        local summary, order, lessons = unpack(KEYS)
        local tiers = {forms = KEYS[4], pages = KEYS[5]}
        local time = redis.call('TIME')
        local before = tonumber(redis.call('HGET', summary, 'head') or 0)
        local head = math.max(before, time[1] * 1000000 + time[2])
        for i = 3, #ARGV, 3 do
            local tier, name, json = ARGV[i], ARGV[i + 1], ARGV[i + 2]
            head = head + 1
            local bytes = (redis.call('HGET', summary, tier) or 0) + #json - redis.call('HSTRLEN', lessons, name)
            redis.call('HSET', lessons, name, json)
            redis.call('ZADD', order, head, name)
            redis.call('ZADD', tiers[tier], head, name)
            while bytes > tonumber(ARGV[2]) do
                if redis.call('ZCARD', tiers[tier]) == 1 then bytes = #json break end
                local oldest = redis.call('ZPOPMIN', tiers[tier])[1]
                bytes = bytes - redis.call('HSTRLEN', lessons, oldest)
                redis.call('HDEL', lessons, oldest)
                redis.call('ZREM', order, oldest)
            end
            redis.call('HSET', summary, tier, bytes, 'head', head)
            redis.call('HSETNX', summary, 'origin', head)
        end
        for _, key in ipairs(KEYS) do redis.call('EXPIRE', key, ARGV[1]) end
        return {redis.call('HGET', summary, 'origin') or 0, before, head}
        ",
    )
});

/// Returns the log's first and newest positions, the position reached, and the lessons up to there.
static READ: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        r"
        local summary, order, lessons = unpack(KEYS)
        local origin, head = unpack(redis.call('HMGET', summary, 'origin', 'head'))
        local names = redis.call('ZRANGEBYSCORE', order, '(' .. ARGV[2], '+inf', 'WITHSCORES', 'LIMIT', 0, 512)
        local found, bytes, reached = {}, 0, head or 0
        for i = 1, #names, 2 do
            local json = redis.call('HGET', lessons, names[i]) or ''
            reached = tonumber(names[i + 1])
            found[#found + 1] = {reached, json}
            bytes = bytes + #json
            if bytes > tonumber(ARGV[3]) then break end
        end
        if redis.call('TTL', summary) < ARGV[1] - 60 then
            for _, key in ipairs(KEYS) do redis.call('EXPIRE', key, ARGV[1]) end
        end
        return {origin or 0, head or 0, reached, found}
        ",
    )
});

/// Of restricted forms, and again of everything else.
const MAX_TIER_BYTES: usize = 16 << 20;
const VARIANTS_OF_A_FORM: u16 = 1024;
const MAX_BACKLOG_BYTES: usize = 8 << 20;
const BYTES_PER_READ: usize = 256 << 10;
const REMEMBERED_LESSONS: usize = 32_768;
/// A page that agents still fetch moves back to the young end of the log this often.
const RENEW_SECONDS: i64 = 600;
/// How long a log outlives the last replica that runs its policy.
const UNUSED_LOG_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
