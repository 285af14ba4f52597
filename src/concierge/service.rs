//! Takes questions, sees them answered once, and hands out the results.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::{SetOnce, watch};
use tokio::time::{Instant, sleep, timeout};

use super::concurrency::ConcurrencyLimit;
use super::error::ConciergeError;
use super::index::SiteIndex;
use super::introspection::introspect;
use super::message::{Ask, Channel, Login, Message, MessageOutcome, Owner, Reply, Resolution, is_id};
use super::paths;
use super::settings::{AnswerSource, ConciergeSettings};
use super::storage::{CONNECTION_WAIT, Confirmation, ConfirmationStatus, Database, HeldAction, TokenKind};
use super::throttle::Throttle;
use super::webhook::{ProposedAction, WebhookAnswer, WebhookCall};
use super::website::{Requester, Website};
use crate::fetch::http_client;
use crate::store::random_token;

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

    /// The message, finished unless the webhook takes longer than the wait. It is stored before it is returned.
    pub async fn ask(
        self: &Arc<Self>,
        owner: &Owner,
        ask: Ask,
        from: &Requester,
    ) -> Result<Message, ConciergeError> {
        let messages = &self.database().await?.messages;
        if let Some(first) = self.replay(owner, &ask).await? {
            return Ok(first);
        }
        let turn = self.next_turn(owner, &ask).await?;
        self.throttle.spend(&owner.caller, from.address)?;
        if messages.is_full() {
            tracing::warn!("the concierge's database is full, and takes no messages until old ones expire");
            return Err(ConciergeError::Unavailable);
        }

        let lacks_login = owner.login.is_none() && self.settings.requires_login();
        let (outcome, webhook) = match self.settings.webhook() {
            _ if lacks_login => (Some(MessageOutcome::login_required()), None),
            None => (Some(self.answer_unaided(&ask, &from.base_url).await), None),
            Some(url) => {
                let history = match &ask.previous_id {
                    Some(previous) => messages.thread(previous).await?,
                    None => Vec::new(),
                };
                let call = WebhookCall::asking(url, &ask, &history, owner.login.as_ref());
                let call = call.map_err(|_| ConciergeError::Unavailable)?;
                (None, Some((self.webhook_calls.reserve(call.bytes())?, call)))
            }
        };
        let (id, now) = (format!("msg_{}", random_token::<18>()), Timestamp::now());
        let message =
            Message { id, turn, context_id: ask.context_id.clone(), outcome, created: now, touched: now };
        if !messages.insert(&message, owner, &ask).await? {
            return self.replay(owner, &ask).await?.ok_or(ConciergeError::Unavailable);
        }
        message.outcome.iter().for_each(|outcome| self.count(ask.channel, outcome.resolution()));
        let Some((reservation, call)) = webhook else { return Ok(message) };

        let wait = if ask.waits { self.settings.wait } else { Duration::ZERO };
        let (service, id, login, base_url) =
            (self.clone(), message.id.clone(), owner.login.clone(), from.base_url.clone());
        let answering = tokio::spawn(async move {
            let outcome =
                service.with_heartbeat(&id, service.answer_by_webhook(call, &ask, login, &base_url)).await;
            service.count(ask.channel, outcome.resolution());
            persist(|| service.database.messages.update(&id, Some(&outcome), Timestamp::now())).await;
            drop(reservation);
        });
        let _ = timeout(wait, answering).await;
        // The message is stored, so a database that fails now only means that the caller polls.
        let latest = timeout(LAST_LOOK, messages.find(owner, &message.id)).await;
        Ok(latest.ok().and_then(Result::ok).flatten().unwrap_or(message))
    }

    pub async fn read(&self, owner: &Owner, id: &str) -> Result<Message, ConciergeError> {
        let messages = &self.database().await?.messages;
        let message = if is_id(id) { messages.find(owner, id).await? } else { None };
        self.fail_if_abandoned(owner, message.ok_or(NO_SUCH_MESSAGE)?).await
    }

    /// An idempotency key for a question in a URL, which tools tend to open more than once. It is
    /// the same for a minute from the first asking, and holds a character that callers' keys cannot.
    pub async fn key_of_opened_url(&self, owner: &Owner, ask: &Ask) -> Result<String, ConciergeError> {
        let (now, question) = (Timestamp::now(), blake3::hash(ask.question.message.as_bytes()));
        let key = |ago| format!("{question}/{}/{}", ask.accepts_items, now.as_second() / 60 - ago);
        let earlier = self.database().await?.messages.find_by_key(owner, &key(1)).await?;
        Ok(key(earlier.is_some_and(|earlier| now.duration_since(earlier.created).as_secs() < 60).into()))
    }

    pub fn count(&self, channel: Channel, resolution: Resolution) {
        *self.counts.lock().entry((channel, resolution)).or_default() += 1;
    }

    /// One that has been `working` for longer than the webhook may take was left by a process that died.
    pub async fn confirmation(&self, id: &str) -> Result<Option<Confirmation>, ConciergeError> {
        let (confirmations, now) = (&self.database().await?.confirmations, Timestamp::now());
        let mut found = if is_id(id) { confirmations.find(id, now).await? } else { None };
        if let Some(found) = found.as_mut().filter(|found| found.status == ConfirmationStatus::Working)
            && (now.duration_since(found.touched) - ABANDONED_AFTER).as_secs_f64()
                > self.settings.webhook_timeout.as_secs_f64()
        {
            found.status = ConfirmationStatus::Failed;
            found.result =
                Some("The concierge was interrupted. The action may or may not have happened.".into());
        }
        Ok(found)
    }

    /// Has the webhook carry out an approved action, unless another request has begun to.
    pub async fn carry_out(self: &Arc<Self>, held: Confirmation) -> Result<(), ConciergeError> {
        use ConfirmationStatus::{Done, Failed, Pending, Working};
        let call = WebhookCall::confirming(
            self.settings.webhook().ok_or(ConciergeError::Unavailable)?,
            &held.action,
        );
        let reservation = self.webhook_calls.reserve(call.bytes())?;
        if !self.database.confirmations.advance(&held.id, (Pending, Working), None, Timestamp::now()).await? {
            return Ok(());
        }
        let service = self.clone();
        let acting = tokio::spawn(async move {
            let (status, result) = match call.make(&service.client, &service.settings).await {
                WebhookAnswer::NoReply(message) => (Done, message.unwrap_or("Done.".into())),
                WebhookAnswer::Ended(MessageOutcome::Done(reply)) => (Done, reply.text),
                WebhookAnswer::Ended(MessageOutcome::Failed { message, .. }) => (Failed, message),
                WebhookAnswer::Held(..) => (Failed, "The site asked for another confirmation.".into()),
            };
            let confirmations = &service.database.confirmations;
            persist(|| confirmations.advance(&held.id, (Working, status), Some(&result), Timestamp::now()))
                .await;
            drop(reservation);
        });
        let _ = timeout(self.settings.wait, acting).await;
        Ok(())
    }

    async fn answer_unaided(&self, ask: &Ask, base_url: &str) -> MessageOutcome {
        let Some(index) = &self.index else {
            return MessageOutcome::text(match &self.settings.answer {
                AnswerSource::Echo => &ask.question.message,
                AnswerSource::Fixed(reply) => reply,
                AnswerSource::Webhook(_) | AnswerSource::Site => "",
            });
        };
        let Ok(mut reply) = index.answer(&ask.question.message, base_url).await else {
            return MessageOutcome::failed("The concierge could not search the site.");
        };
        let items = reply.quotes.iter().filter(|_| ask.accepts_items);
        reply.items =
            items.map(|quote| json!({ "type": "article", "title": quote.title, "url": quote.url })).collect();
        MessageOutcome::Done(reply)
    }

    async fn answer_by_webhook(
        &self,
        call: WebhookCall,
        ask: &Ask,
        login: Option<Login>,
        base_url: &str,
    ) -> MessageOutcome {
        let mut outcome = match call.make(&self.client, &self.settings).await {
            WebhookAnswer::Ended(outcome) => outcome,
            WebhookAnswer::Held(reply, action) => self.hold(reply, action, login, base_url).await,
            WebhookAnswer::NoReply(_) => self.answer_unaided(ask, base_url).await,
        };
        if let (MessageOutcome::Done(reply), false) = (&mut outcome, ask.accepts_items) {
            reply.items.clear();
        }
        outcome
    }

    async fn hold(
        &self,
        reply: Reply,
        action: ProposedAction,
        login: Option<Login>,
        base_url: &str,
    ) -> MessageOutcome {
        let Login { account, caller, .. } = match login {
            _ if self.settings.login.is_none() => {
                tracing::warn!("the webhook asks for a confirmation, which needs [site.concierge.login]");
                return MessageOutcome::failed(
                    "That needs a confirmation, which this concierge cannot take.",
                );
            }
            None => return MessageOutcome::login_required(),
            Some(Login { may_write: false, .. }) => {
                let message = "This login may only read. Log in again with the scope write.".into();
                return MessageOutcome::Failed { code: "write_required".into(), message };
            }
            Some(login) => login,
        };
        let ProposedAction { summary, authorization_details } = action;
        let action = HeldAction { account, caller, summary, authorization_details };
        let Ok(id) =
            self.database.confirmations.hold(&action, Timestamp::now()).await.map_err(ConciergeError::from)
        else {
            return MessageOutcome::failed("The concierge could not keep that for a confirmation.");
        };
        let lead = if reply.text.is_empty() { &action.summary } else { &reply.text };
        let text = format!(
            "{lead}\n\nIt is done only once the account's holder approves it at {base_url}{}{id}",
            paths::CONFIRMATION
        );
        MessageOutcome::Done(Reply { text, confirmation: Some(id), ..reply })
    }

    async fn replay(&self, owner: &Owner, ask: &Ask) -> Result<Option<Message>, ConciergeError> {
        let Some(key) = &ask.idempotency_key else { return Ok(None) };
        let Some(first) = self.database.messages.find_by_key(owner, key).await? else { return Ok(None) };
        self.fail_if_abandoned(owner, first).await.map(Some)
    }

    async fn next_turn(&self, owner: &Owner, ask: &Ask) -> Result<i64, ConciergeError> {
        let Some(previous) = &ask.previous_id else { return Ok(0) };
        let previous = self.read(owner, previous).await?;
        if previous.outcome.is_none() {
            return Err(ConciergeError::Conflict("The previous message is still being answered."));
        }
        if previous.turn >= MAX_EARLIER_TURNS {
            return Err(ConciergeError::Conflict("This thread is too long. Start a new one."));
        }
        Ok(previous.turn + 1)
    }

    /// A message whose answerer has gone quiet was left by a process that died.
    async fn fail_if_abandoned(&self, owner: &Owner, message: Message) -> Result<Message, ConciergeError> {
        let (messages, now) = (&self.database.messages, Timestamp::now());
        if message.outcome.is_some() || now.duration_since(message.touched) < ABANDONED_AFTER {
            return Ok(message);
        }
        let interrupted = MessageOutcome::failed("The concierge was interrupted before it had an answer.");
        messages.update(&message.id, Some(&interrupted), now).await?;
        messages.find(owner, &message.id).await?.ok_or(NO_SUCH_MESSAGE)
    }

    /// Gives signs of life for a message while it is being answered.
    async fn with_heartbeat(
        &self,
        id: &str,
        answering: impl Future<Output = MessageOutcome>,
    ) -> MessageOutcome {
        let heartbeat = async {
            loop {
                sleep(HEARTBEAT).await;
                let _ = self.database.messages.update(id, None, Timestamp::now()).await;
            }
        };
        tokio::select! {
            outcome = answering => outcome,
            never = heartbeat => never,
        }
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

const NO_SUCH_MESSAGE: ConciergeError = ConciergeError::NotFound("There is no such message.");
pub const MAX_EARLIER_TURNS: i64 = 20;
const MAX_WEBHOOK_CALLS: usize = 256;
const BYTES_PER_WEBHOOK_CALL: usize = 128 << 10;
const HEARTBEAT: Duration = Duration::from_secs(1);
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_secs(5);
const STORE_ATTEMPTS: usize = 10;
const LAST_LOOK: Duration = Duration::from_secs(2);
const SWEEP_INTERVAL: Duration = Duration::from_secs(300);
