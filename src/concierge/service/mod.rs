//! What every channel works with: the database, the index, the limits, and who a token stands for.

mod confirmations;
mod questions;

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::sync::{SetOnce, watch};
use tokio::time::{Instant, sleep, timeout};

use super::concurrency::ConcurrencyLimit;
use super::error::ConciergeError;
use super::index::SiteIndex;
use super::introspection::introspect;
use super::message::{Channel, Login, Owner, Resolution};
use super::settings::{AnswerSource, ConciergeSettings};
use super::storage::{CONNECTION_WAIT, Database, TokenKind};
use super::throttle::Throttle;
use super::website::Website;
use crate::fetch::http_client;

pub struct ConciergeService {
    pub settings: ConciergeSettings,
    pub website: watch::Sender<Arc<dyn Website>>,
    pub index: Option<Arc<SiteIndex>>,
    pub throttle: Throttle,
    pub client: reqwest::Client,
    pub counts: Mutex<BTreeMap<(Channel, Resolution), u64>>,
    database: Database,
    migrated: SetOnce<()>,
    webhook_calls: ConcurrencyLimit,
}

impl ConciergeService {
    pub fn new(site: &str, settings: &ConciergeSettings, website: Arc<dyn Website>) -> io::Result<Self> {
        let database = settings.database.as_ref().map_or("", |url| &url.0);
        let website = watch::Sender::new(website);
        let index = || SiteIndex::start(site, &settings.index, website.subscribe());
        Ok(Self {
            settings: settings.clone(),
            database: Database::new(site, database).map_err(io::Error::other)?,
            migrated: SetOnce::new(),
            throttle: Throttle::new(settings),
            // A redirect would carry the secrets somewhere the operator did not name.
            client: http_client()
                .redirect(reqwest::redirect::Policy::none())
                .build()
                .map_err(io::Error::other)?,
            webhook_calls: ConcurrencyLimit::new(MAX_WEBHOOK_CALLS, BYTES_PER_WEBHOOK_CALL),
            counts: Mutex::default(),
            index: (settings.answer == AnswerSource::Site).then(index),
            website,
        })
    }

    /// Waits a moment for it to be ready.
    pub async fn database(&self) -> Result<&Database, ConciergeError> {
        timeout(CONNECTION_WAIT, self.migrated.wait()).await.map_err(|_| ConciergeError::Unavailable)?;
        Ok(&self.database)
    }

    pub fn website(&self) -> Arc<dyn Website> {
        self.website.borrow().clone()
    }

    /// Checks the caller's token, if it has one.
    pub async fn identify(&self, caller: String, token: Option<&str>) -> Result<Owner, ConciergeError> {
        let login = match (token, &self.settings.oauth) {
            (None, _) => None,
            (Some(token), Some(oauth)) => Some(introspect(&self.client, oauth, token).await?),
            (Some(token), None) if self.settings.issues_tokens() => Some(self.own_login(token).await?),
            (Some(_), None) => return Err(ConciergeError::Unauthorized),
        };
        Ok(Owner { caller, login })
    }

    async fn own_login(&self, token: &str) -> Result<Login, ConciergeError> {
        let stored = self.database().await?.logins.token(token).await?;
        let valid =
            stored.filter(|stored| stored.kind == TokenKind::Access && Timestamp::now() < stored.expires);
        let login = valid.ok_or(ConciergeError::Unauthorized)?.login;
        let consent = login.consent.ok_or(ConciergeError::Unauthorized)?;
        Ok(Login {
            account: consent.account,
            caller: login.request.client.caller,
            may_write: consent.may_write,
        })
    }

    pub fn count(&self, channel: Channel, resolution: Resolution) {
        *self.counts.lock().entry((channel, resolution)).or_default() += 1;
    }

    async fn tidy(&self) -> Result<(), sqlx::Error> {
        self.throttle.sweep();
        if !self.migrated.initialized() {
            self.database.migrate().await?;
            let _ = self.migrated.set(());
        }
        self.database.sweep(self.settings.keep, Timestamp::now()).await
    }
}

/// Stores what a webhook answered, which cannot be asked for again.
async fn persist<T, Storing: Future<Output = Result<T, sqlx::Error>>>(store: impl Fn() -> Storing) {
    for _ in 0..STORE_ATTEMPTS {
        let Some(cause) = store().await.err() else { return };
        tracing::warn!(%cause, "the concierge cannot store an answer");
        sleep(HEARTBEAT).await;
    }
}

/// Opens the database, trying until it works, and expires old rows, for as long as the service lives.
pub async fn tend(service: Weak<ConciergeService>) {
    let (mut due, mut failing) = (Instant::now(), false);
    while let Some(service) = service.upgrade() {
        if Instant::now() >= due {
            let tidied = service.tidy().await;
            match &tidied {
                Ok(()) => due = Instant::now() + SWEEP_INTERVAL,
                Err(cause) if !failing => tracing::warn!(%cause, "the concierge cannot use its database"),
                Err(_) => {}
            }
            failing = tidied.is_err();
        }
        drop(service);
        sleep(HEARTBEAT).await;
    }
}

pub const MAX_EARLIER_TURNS: i64 = 20;
const MAX_WEBHOOK_CALLS: usize = 256;
const BYTES_PER_WEBHOOK_CALL: usize = 128 << 10;
const HEARTBEAT: Duration = Duration::from_secs(1);
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_secs(5);
const STORE_ATTEMPTS: usize = 10;
const SWEEP_INTERVAL: Duration = Duration::from_secs(300);
