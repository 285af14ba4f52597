//! Takes questions, sees them answered once, and hands out the results.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::{ABANDONED_AFTER, ConciergeService, HEARTBEAT, MAX_EARLIER_TURNS, persist};
use crate::concierge::error::ConciergeError;
use crate::concierge::message::{Ask, Login, Message, MessageOutcome, Owner, is_id};
use crate::concierge::settings::AnswerSource;
use crate::concierge::webhook::{WebhookAnswer, WebhookCall};
use crate::concierge::website::Requester;
use crate::store::random_token;

impl ConciergeService {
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
}

const NO_SUCH_MESSAGE: ConciergeError = ConciergeError::NotFound("There is no such message.");
const LAST_LOOK: Duration = Duration::from_secs(2);
