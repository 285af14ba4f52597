//! Secrets that all replicas share.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use redis::Script;

use super::RedisLink;

/// The first replica to ask sets it.
pub async fn shared_secret(link: &Arc<RedisLink>, name: &str, own: [u8; 32]) -> Option<[u8; 32]> {
    let mut call = AGREE.key(format!("doorward:secret:{name}"));
    call.arg(&own[..]).arg(UNUSED_LIFETIME.as_secs());
    link.call::<Vec<u8>>(call).await.ok()?.try_into().ok()
}

static AGREE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        r"
        redis.call('SET', KEYS[1], ARGV[1], 'NX')
        redis.call('EXPIRE', KEYS[1], ARGV[2])
        return redis.call('GET', KEYS[1])
        ",
    )
});

const UNUSED_LIFETIME: Duration = Duration::from_secs(90 * 24 * 60 * 60);
