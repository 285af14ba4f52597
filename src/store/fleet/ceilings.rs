//! The operator's ceilings in Redis, by the same algorithm (GCRA) that governor uses in memory.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use redis::Script;

use super::{RedisLink, site_prefix};
use crate::identity::Ceiling;
use crate::limit::smooth_rate;
use crate::store::Unavailable;

/// Takes one request from the fleet's bucket, or says how long until there is one.
pub async fn spend_ceiling(
    link: &Arc<RedisLink>,
    site: &str,
    ceiling: &Ceiling,
) -> Result<Result<(), Duration>, Unavailable> {
    let (limit, rate) = (ceiling.limit, smooth_rate(ceiling.limit));
    let name = format!("{}:{}/{}", ceiling.key, limit.max_requests, limit.window_seconds);
    let mut call = SPEND.key(format!("{}:ceiling:{name}", site_prefix(site)));
    call.arg(rate.replenish_interval().as_micros() as u64).arg(rate.burst_size().get());
    let wait: u64 = link.call(call).await?;
    Ok(if wait == 0 { Ok(()) } else { Err(Duration::from_micros(wait)) })
}

/// The key holds the time at which the bucket is full again.
static SPEND: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        r"
        local time = redis.call('TIME')
        local now = time[1] * 1000000 + time[2]
        local full = math.max(now, tonumber(redis.call('GET', KEYS[1]) or 0)) + ARGV[1]
        local wait = full - now - ARGV[1] * ARGV[2]
        if wait > 0 then return wait end
        redis.call('SET', KEYS[1], string.format('%d', full), 'PX', math.floor((full - now) / 1000) + 1)
        return 0
        ",
    )
});
