//! Keeping each host's certificate current.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Context;
use instant_acme::Account;
use jiff::Timestamp;
use tokio::sync::{Mutex, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::certificate::{AcmeChallenge, IssuedCertificate};
use super::order::{self, NotProven};
use super::storage::{LEASE, Storage};
use super::{AcmeSettings, Certificates};

pub struct Renewal {
    settings: AcmeSettings,
    storage: Storage,
    certificates: Arc<Certificates>,
    account: Mutex<Option<Account>>,
    orders: Semaphore,
}

impl Renewal {
    pub fn new(settings: AcmeSettings, storage: Storage, certificates: Arc<Certificates>) -> Self {
        Self {
            settings,
            storage,
            certificates,
            account: Mutex::new(None),
            orders: Semaphore::new(MAX_ORDERS),
        }
    }

    /// Looks after the hosts that are `wanted`, for as long as that gives any answer.
    pub async fn run(self, wanted: impl Fn() -> Option<Vec<String>>) {
        let (this, mut tasks, mut kept) = (Arc::new(self), JoinSet::new(), HashMap::new());
        while let Some(hosts) = wanted() {
            for host in &hosts {
                kept.entry(host.clone()).or_insert_with(|| tasks.spawn(this.clone().keep(host.clone())));
            }
            kept.extract_if(|host, _| !hosts.contains(host)).for_each(|(_, task)| task.abort());
            while tasks.try_join_next().is_some() {}
            sleep(POLL).await;
        }
    }

    /// Serves the newest certificate that is stored or held, stores it wherever it is missing, and says when it is due.
    pub async fn synchronise(&self, host: &str) -> Timestamp {
        let (name, held) = (format!("{host}.pem"), self.certificates.issued.read().get(host).cloned());
        let copies = self.storage.copies(&name).await;
        let stored = copies.iter().flatten().filter_map(|pem| IssuedCertificate::parse(pem.clone()).ok());
        let Some(newest) = held.into_iter().chain(stored).max_by_key(|issued| issued.renew_at) else {
            return Timestamp::UNIX_EPOCH;
        };
        if copies.iter().any(|copy| copy.as_ref() != Some(&newest.pem))
            && let Err(error) = self.storage.put(&name, &newest.pem).await
        {
            tracing::warn!(host, error = format!("{error:#}"), "cannot store a certificate");
        }
        let renew_at = newest.renew_at;
        self.certificates.issued.write().insert(host.to_owned(), newest);
        renew_at
    }

    async fn keep(self: Arc<Self>, host: String) {
        let (mut next_order, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            if let Ok(left) =
                Duration::try_from(Timestamp::now().duration_until(self.synchronise(&host).await))
            {
                self.certificates.challenges.write().remove(&host);
                pause = FIRST_PAUSE;
                sleep(left.min(MAX_PAUSE)).await;
                continue;
            }
            // Another replica may be ordering, and the authority may ask this one.
            if let Some(answer) =
                self.storage.copies(&challenge_name(&host)).await.into_iter().flatten().next()
            {
                let _ = self.answer_with(&host, answer);
            }
            if Instant::now() >= next_order
                && let Err(error) = self.renew(&host).await
            {
                // Authorities allow only a few failed challenges an hour.
                pause = pause.max(if error.is::<NotProven>() { PAUSE_WHEN_NOT_PROVEN } else { pause });
                self.certificates.failed.fetch_add(1, Relaxed);
                let retry_in = format!("{}s", pause.as_secs());
                tracing::error!(host, error = format!("{error:#}"), retry_in, "cannot get a certificate");
                (next_order, pause) = (Instant::now() + pause, MAX_PAUSE.min(2 * pause));
            }
            sleep(POLL).await;
        }
    }

    /// Does nothing if it is another replica's turn, or too many orders are under way.
    async fn renew(&self, host: &str) -> anyhow::Result<()> {
        let Ok(_turn) = self.orders.try_acquire() else { return Ok(()) };
        let Some(_lease) = self.storage.lease(host).await? else { return Ok(()) };
        if self.synchronise(host).await > Timestamp::now() {
            return Ok(());
        }
        let pem = timeout(LEASE - POLL, self.order(host)).await.context("the authority took too long")??;
        let issued = IssuedCertificate::parse(pem).context("the authority's certificate cannot be used")?;
        self.certificates.issued.write().insert(host.to_owned(), issued);
        self.certificates.succeeded.fetch_add(1, Relaxed);
        let renew_at = self.synchronise(host).await;
        // Or a clock that is wrong would have this order without end.
        anyhow::ensure!(renew_at > Timestamp::now(), "the new certificate is due already; check the clock");
        tracing::info!(host, %renew_at, "got a certificate");
        Ok(())
    }

    async fn order(&self, host: &str) -> anyhow::Result<String> {
        let account = match &mut *self.account.lock().await {
            Some(account) => account.clone(),
            none => none.insert(order::account(&self.settings, &self.storage).await?).clone(),
        };
        let ordered = order::certificate(&account, host, |answer| self.publish(host, answer)).await;
        if ordered.as_ref().is_err_and(order::is_account_gone) {
            *self.account.lock().await = None;
            self.storage.put(order::ACCOUNT, "").await?;
        }
        ordered
    }

    async fn publish(&self, host: &str, answer: String) -> anyhow::Result<()> {
        self.storage.put(&challenge_name(host), &answer).await?;
        self.answer_with(host, answer)?;
        sleep(4 * POLL).await;
        Ok(())
    }

    fn answer_with(&self, host: &str, answer: String) -> anyhow::Result<()> {
        let challenges = &self.certificates.challenges;
        if challenges.read().get(host).is_none_or(|known| known.key_authorization != answer) {
            let challenge = AcmeChallenge::new(host, answer)?;
            challenges.write().insert(host.to_owned(), challenge);
        }
        Ok(())
    }
}

fn challenge_name(host: &str) -> String {
    format!("{host}.challenge")
}

/// How often storage is read while a certificate is due.
const POLL: Duration = Duration::from_millis(500);
const MAX_ORDERS: usize = 4;
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const PAUSE_WHEN_NOT_PROVEN: Duration = Duration::from_mins(15);
const MAX_PAUSE: Duration = Duration::from_hours(1);
