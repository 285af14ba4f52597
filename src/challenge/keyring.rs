//! The key that passes are signed with, which replicas share and a restart keeps.

use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::{Acquire, Release};

use anyhow::{Context, ensure};
use jiff::Timestamp;
use parking_lot::RwLock;

use crate::state_file;
use crate::store::{Store, random_token};

pub type SigningKey = [u8; 32];

/// The operator's secret if there is one. Otherwise this replica's own key, and the fleet's from Redis.
pub struct Keyring {
    own: SigningKey,
    shared: RwLock<SigningKey>,
    /// When to ask Redis next, in Unix seconds.
    ask_at: AtomicI64,
    asking: tokio::sync::Mutex<()>,
}

impl Keyring {
    pub fn load(state_dir: Option<&Path>, has_redis: bool) -> anyhow::Result<Self> {
        static UNTIL_RESTART: LazyLock<String> = LazyLock::new(random_token::<32>);
        let given = std::env::var(SECRET_ENV).ok().filter(|secret| !secret.trim().is_empty());
        let ask_at = if has_redis && given.is_none() { 0 } else { i64::MAX };
        let (source, secret) = match (given, state_dir.map(|folder| folder.join("challenge.key"))) {
            (Some(secret), _) => (SECRET_ENV.to_owned(), secret),
            (None, Some(file)) => {
                let secret = state_file::create_if_missing(&file, &(random_token::<32>() + "\n"))
                    .and_then(|()| std::fs::read_to_string(&file))
                    .with_context(|| format!("cannot keep {}", file.display()))?;
                (file.display().to_string(), secret)
            }
            (None, None) => {
                if !has_redis {
                    tracing::warn!("a restart will end every pass; set state_dir, redis or {SECRET_ENV}");
                }
                (String::new(), UNTIL_RESTART.clone())
            }
        };
        let secret = secret.trim();
        ensure!(
            secret.len() >= MIN_SECRET_BYTES,
            "{source} must hold at least {MIN_SECRET_BYTES} characters"
        );
        let own = blake3::derive_key("doorward challenge key 1", secret.as_bytes());
        Ok(Self { own, shared: own.into(), ask_at: ask_at.into(), asking: Default::default() })
    }

    /// The first signs, and either may have signed.
    pub async fn keys(&self, store: &Store, now: Timestamp) -> [SigningKey; 2] {
        let is_due = || now.as_second() >= self.ask_at.load(Acquire);
        if is_due() {
            let _asking = self.asking.lock().await;
            if is_due() {
                // Offering the key in use gives it back to a Redis that has lost it.
                let in_use = *self.shared.read();
                let agreed = store.shared_secret("challenge", in_use).await;
                *self.shared.write() = agreed.unwrap_or(in_use);
                self.ask_at
                    .store(now.as_second() + if agreed.is_some() { RECHECK_SECONDS } else { 1 }, Release);
            }
        }
        [*self.shared.read(), self.own]
    }
}

const SECRET_ENV: &str = "DOORWARD_CHALLENGE_SECRET";
const MIN_SECRET_BYTES: usize = 32;
const RECHECK_SECONDS: i64 = 10;
