//! Takes questions, sees them answered once, and hands out the results.

use std::io;
use std::net::IpAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tokio::sync::{OwnedSemaphorePermit, SetOnce};
use tokio::time::{Instant, sleep, timeout};
use url::Url;

use super::answerer::{Answerer, WebhookCall};
use super::archive::{Archive, CONNECTION_WAIT};
use super::call::{Ask, Caller, NO_SUCH_MESSAGE};
use super::message::{Message, Outcome, Owner};
use super::oauth::introspect;
use super::places::Places;
use super::problem::Problem;
use super::settings::Settings;
use super::throttle::Throttle;
use crate::fetch::http_client;
use crate::store::random_token;

pub struct ConciergeService {
    pub settings: Settings,
    archive: Archive,
    migrated: SetOnce<()>,
    throttle: Throttle,
    client: reqwest::Client,
    webhook_calls: Places,
}

impl ConciergeService {
    pub fn new(site: &str, settings: &Settings) -> io::Result<Self> {
        let database = settings.database.as_ref().map_or("", |url| &url.0);
        Ok(Self {
            settings: settings.clone(),
            archive: Archive::new(site, database).map_err(io::Error::other)?,
            migrated: SetOnce::new(),
            throttle: Throttle::new(settings),
            // A redirect would carry the secrets somewhere the operator did not name.
            client: http_client()
                .redirect(reqwest::redirect::Policy::none())
                .build()
                .map_err(io::Error::other)?,
            webhook_calls: Places::new(MAX_WEBHOOK_CALLS, BYTES_PER_WEBHOOK_CALL),
        })
    }

    /// The message, finished unless the webhook takes longer than the wait. It is stored before it is returned.
    pub async fn ask(
        self: &Arc<Self>,
        caller: &Caller,
        mut ask: Ask,
        address: Option<IpAddr>,
    ) -> Result<Message, Problem> {
        let owner = self.receive(caller).await?;
        if caller.by_url {
            ask.idempotency_key = Some(self.key_of_opened_url(&owner, &ask).await?);
        }
        if let Some(first) = self.replay(&owner, &ask).await? {
            return Ok(first);
        }
        let turn = self.next_turn(&owner, &ask).await?;
        self.throttle.spend(&owner.caller, address)?;
        if self.archive.is_full() {
            tracing::warn!("the concierge's database is full, and takes no messages until old ones expire");
            return Err(Problem::Unavailable);
        }

        let (id, now) = (format!("msg_{}", random_token::<18>()), Timestamp::now());
        let mut message = Message { id, turn, outcome: None, created: now, touched: now };
        let webhook = match Answerer::choose(&self.settings, &ask.question, owner.login.as_ref()) {
            Answerer::Instant(outcome) => {
                message.outcome = Some(outcome);
                None
            }
            Answerer::Webhook(url) => Some(self.prepare_call(url, &owner, &ask).await?),
        };
        if !self.archive.insert(&message, &owner, &ask).await? {
            return self.replay(&owner, &ask).await?.ok_or(Problem::Unavailable);
        }
        let Some((call, place)) = webhook else { return Ok(message) };

        let (service, id) = (self.clone(), message.id.clone());
        let answering = tokio::spawn(async move {
            service.answer(&id, call).await;
            drop(place);
        });
        let _ = timeout(self.settings.wait, answering).await;
        // The message is stored, so a database that fails now only means that the caller polls.
        let latest = timeout(LAST_LOOK, self.archive.find(&owner, &message.id)).await;
        Ok(latest.ok().and_then(Result::ok).flatten().unwrap_or(message))
    }

    pub async fn read(&self, caller: &Caller, id: &str) -> Result<Message, Problem> {
        self.find(&self.receive(caller).await?, id).await
    }

    /// Waits for the database to be ready, and checks the caller's token if it has one.
    async fn receive(&self, caller: &Caller) -> Result<Owner, Problem> {
        timeout(CONNECTION_WAIT, self.migrated.wait()).await.map_err(|_| Problem::Unavailable)?;
        let login = match (&caller.token, &self.settings.oauth) {
            (None, _) => None,
            (Some(_), None) => return Err(Problem::Unauthorized),
            (Some(token), Some(oauth)) => Some(introspect(&self.client, oauth, token, &caller.id).await?),
        };
        Ok(Owner { caller: caller.id.clone(), login })
    }

    /// An idempotency key for a question in a URL, which tools tend to open more than once. It is
    /// the same for a minute from the first asking, and holds a character that callers' keys cannot.
    async fn key_of_opened_url(&self, owner: &Owner, ask: &Ask) -> Result<String, Problem> {
        let (now, question) = (Timestamp::now(), blake3::hash(ask.question.message.as_bytes()));
        let [last_minute, this_minute] =
            [1, 0].map(|ago| format!("{question}/{}", now.as_second() / 60 - ago));
        let earlier = self.archive.find_by_key(owner, &last_minute).await?;
        let is_recent = earlier.is_some_and(|earlier| now.duration_since(earlier.created).as_secs() < 60);
        Ok(if is_recent { last_minute } else { this_minute })
    }

    async fn replay(&self, owner: &Owner, ask: &Ask) -> Result<Option<Message>, Problem> {
        let Some(key) = &ask.idempotency_key else { return Ok(None) };
        let Some(first) = self.archive.find_by_key(owner, key).await? else { return Ok(None) };
        self.fail_if_abandoned(owner, first).await.map(Some)
    }

    async fn next_turn(&self, owner: &Owner, ask: &Ask) -> Result<i64, Problem> {
        let Some(previous) = &ask.previous_id else { return Ok(0) };
        let previous = self.find(owner, previous).await?;
        if previous.outcome.is_none() {
            return Err(Problem::Conflict("The previous message is still being answered."));
        }
        if previous.turn >= MAX_EARLIER_TURNS {
            return Err(Problem::Conflict("This thread is too long. Start a new one."));
        }
        Ok(previous.turn + 1)
    }

    async fn find(&self, owner: &Owner, id: &str) -> Result<Message, Problem> {
        let message = self.archive.find(owner, id).await?.ok_or(NO_SUCH_MESSAGE)?;
        self.fail_if_abandoned(owner, message).await
    }

    /// A message whose answerer has gone quiet was left by a process that died.
    async fn fail_if_abandoned(&self, owner: &Owner, message: Message) -> Result<Message, Problem> {
        let now = Timestamp::now();
        if message.outcome.is_some() || now.duration_since(message.touched) < ABANDONED_AFTER {
            return Ok(message);
        }
        let interrupted = Outcome::failed("The concierge was interrupted before it had an answer.");
        self.archive.update(&message.id, Some(&interrupted), now).await?;
        self.archive.find(owner, &message.id).await?.ok_or(NO_SUCH_MESSAGE)
    }

    async fn prepare_call(
        &self,
        url: &Url,
        owner: &Owner,
        ask: &Ask,
    ) -> Result<(WebhookCall, OwnedSemaphorePermit), Problem> {
        let history = match &ask.previous_id {
            Some(previous) => self.archive.thread(previous).await?,
            None => Vec::new(),
        };
        let call = WebhookCall::new(url, &ask.question, &history, owner.login.as_ref())
            .map_err(|_| Problem::Unavailable)?;
        let place = self.webhook_calls.take(call.bytes())?;
        Ok((call, place))
    }

    /// Calls the webhook, giving signs of life meanwhile, and stores the outcome.
    async fn answer(&self, id: &str, call: WebhookCall) {
        let heartbeat = async {
            loop {
                sleep(HEARTBEAT).await;
                let _ = self.archive.update(id, None, Timestamp::now()).await;
            }
        };
        let outcome = tokio::select! {
            outcome = call.make(&self.client, &self.settings) => outcome,
            never = heartbeat => never,
        };
        for _ in 0..STORE_ATTEMPTS {
            match self.archive.update(id, Some(&outcome), Timestamp::now()).await {
                Ok(()) => return,
                Err(cause) => tracing::warn!(%cause, "the concierge cannot store an answer"),
            }
            sleep(HEARTBEAT).await;
        }
    }

    async fn tidy(&self) -> Result<(), sqlx::Error> {
        self.throttle.sweep();
        if !self.migrated.initialized() {
            self.archive.migrate().await?;
            let _ = self.migrated.set(());
        }
        self.archive.sweep(Timestamp::now().checked_sub(self.settings.keep).unwrap_or(Timestamp::MIN)).await
    }
}

/// Opens the database, trying until it works, and expires old messages, for as long as the desk lives.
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

const MAX_EARLIER_TURNS: i64 = 20;
const MAX_WEBHOOK_CALLS: usize = 256;
const BYTES_PER_WEBHOOK_CALL: usize = 128 << 10;
const HEARTBEAT: Duration = Duration::from_secs(1);
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_secs(5);
const STORE_ATTEMPTS: usize = 10;
const LAST_LOOK: Duration = Duration::from_secs(2);
const SWEEP_INTERVAL: Duration = Duration::from_secs(300);
