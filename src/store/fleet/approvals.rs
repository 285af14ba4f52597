//! Approvals in Redis. Their keys share one hash tag, so one script can touch any of them.

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use jiff::Timestamp;
use redis::Script;

use super::link::{RedisLink, ScriptCall};
use crate::store::Unavailable;
use crate::store::approvals::{
    Approval, ApprovalId, ApprovalState, ApprovalStorage, KEPT, Lookup, MAX_SLOTS, MAX_SLOTS_PER_INSTANCE,
};

pub struct RedisApprovals(pub Arc<RedisLink>);

#[async_trait]
impl ApprovalStorage for RedisApprovals {
    async fn look_up(&self, lookup: &Lookup) -> Result<Option<ApprovalId>, Unavailable> {
        let id: Option<String> = self.0.call(LOOK_UP.key(key("latest", &lookup.digest))).await?;
        Ok(id.and_then(|id| id.parse().ok()))
    }

    async fn load(&self, id: &ApprovalId, now: Timestamp) -> Result<Option<Approval>, Unavailable> {
        let json: Option<Vec<u8>> = self.0.call(LOAD.key(key("record", id.as_str()))).await?;
        Ok(json.and_then(|json| serde_json::from_slice::<Approval>(&json).ok()).filter(|it| it.is_kept(now)))
    }

    async fn file(
        &self,
        approval: &Approval,
        superseded: Option<&ApprovalId>,
    ) -> Result<Option<ApprovalId>, Unavailable> {
        let mut call = write(&FILE, approval)?;
        call.key(key("slots", &approval.instance)).key(key("slots", "all"));
        call.arg(superseded.map_or("", ApprovalId::as_str)).arg(approval.slots());
        call.arg(MAX_SLOTS_PER_INSTANCE).arg(MAX_SLOTS);
        call.arg(approval.asked.as_millisecond()).arg(approval.expires.as_millisecond());
        let id: Option<String> = self.0.call(call).await?;
        Ok(id.and_then(|id| id.parse().ok()))
    }

    async fn replace(&self, approval: &Approval, from: ApprovalState) -> Result<bool, Unavailable> {
        let mut call = write(&REPLACE, approval)?;
        call.arg(from.name());
        self.0.call(call).await
    }

    async fn pending(&self, now: Timestamp) -> Result<Vec<ApprovalId>, Unavailable> {
        let mut call = PENDING.key(key("pending", "all"));
        call.arg(now.as_millisecond());
        let ids: Vec<String> = self.0.call(call).await?;
        Ok(ids.iter().filter_map(|id| id.parse().ok()).collect())
    }
}

/// The keys and arguments that the scripts which write an approval begin with.
fn write(script: &'static Script, approval: &Approval) -> Result<ScriptCall, Unavailable> {
    let json = serde_json::to_vec(approval).map_err(|_| Unavailable)?;
    let mut call = script.key(key("record", approval.id.as_str()));
    call.key(key("latest", &approval.lookup.digest)).key(key("pending", "all"));
    call.arg(approval.id.as_str()).arg(approval.state.name()).arg(json).arg(KEPT.as_millis() as u64);
    Ok(call)
}

fn key(kind: &str, name: &str) -> String {
    format!("doorward:{{approvals}}:{kind}:{name}")
}

static LOOK_UP: LazyLock<Script> = LazyLock::new(|| Script::new("return redis.call('GET', KEYS[1])"));

static LOAD: LazyLock<Script> = LazyLock::new(|| Script::new("return redis.call('HGET', KEYS[1], 'json')"));

static FILE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        r"
        local record, by_digest, pending, own_slots, all_slots = unpack(KEYS)
        local id, state, json, kept, superseded, slots, own_most, all_most, now, expires = unpack(ARGV)
        local latest = redis.call('GET', by_digest)
        if latest and latest ~= superseded then return latest end
        for _, key in ipairs({pending, own_slots, all_slots}) do
            redis.call('ZREMRANGEBYSCORE', key, '-inf', now)
        end
        if redis.call('ZCARD', own_slots) + slots > tonumber(own_most) then return false end
        if redis.call('ZCARD', all_slots) + slots > tonumber(all_most) then return false end
        for slot = 1, tonumber(slots) do
            redis.call('ZADD', own_slots, now + kept, id .. slot)
            redis.call('ZADD', all_slots, now + kept, id .. slot)
        end
        redis.call('ZADD', pending, expires, id)
        redis.call('HSET', record, 'state', state, 'json', json)
        redis.call('SET', by_digest, id)
        for _, key in ipairs(KEYS) do redis.call('PEXPIRE', key, kept) end
        return id
        ",
    )
});

static REPLACE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        r"
        local record, by_digest, pending = unpack(KEYS)
        local id, state, json, kept, from = unpack(ARGV)
        if redis.call('HGET', record, 'state') ~= from then return 0 end
        redis.call('HSET', record, 'state', state, 'json', json)
        redis.call('ZREM', pending, id)
        if state == 'approved' then redis.call('SET', by_digest, id, 'PX', kept) end
        return 1
        ",
    )
});

static PENDING: LazyLock<Script> =
    LazyLock::new(|| Script::new("return redis.call('ZREVRANGEBYSCORE', KEYS[1], '+inf', '(' .. ARGV[1])"));
