//! Where replies come from.

use anyhow::{anyhow, ensure};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use url::Url;

use super::message::{Login, Outcome, Question, Turn};
use super::settings::{Answer, Settings};
use crate::fetch::read_body;

/// How a question gets its outcome.
pub enum Answerer<'a> {
    Instant(Outcome),
    Webhook(&'a Url),
}

impl<'a> Answerer<'a> {
    pub fn choose(settings: &'a Settings, question: &Question, login: Option<&Login>) -> Self {
        if login.is_none() && settings.oauth.as_ref().is_some_and(|oauth| oauth.required) {
            return Self::Instant(Outcome::login_required());
        }
        match &settings.answer {
            Answer::Echo => Self::Instant(Outcome::Done(question.message.clone())),
            Answer::Fixed(reply) => Self::Instant(Outcome::Done(reply.clone())),
            Answer::Webhook(url) => Self::Webhook(url),
        }
    }
}

/// One call of the webhook. It is never repeated: answering may have done something.
pub struct WebhookCall {
    url: Url,
    body: Vec<u8>,
}

impl WebhookCall {
    pub fn new(
        url: &Url,
        question: &Question,
        history: &[Turn],
        login: Option<&Login>,
    ) -> serde_json::Result<Self> {
        let account = login.map(|login| login.account.as_str());
        let scope = login.map(|login| if login.may_write { "write" } else { "read" });
        let body = serde_json::to_vec(&WebhookRequest { question, history, account, scope })?;
        Ok(Self { url: url.clone(), body })
    }

    pub fn bytes(&self) -> usize {
        self.body.len()
    }

    pub async fn make(self, client: &reqwest::Client, settings: &Settings) -> Outcome {
        let secret = settings.webhook_secret.as_ref().map(|secret| secret.0.as_str());
        let mut request = client
            .post(self.url)
            .header("content-type", "application/json")
            .body(self.body)
            .timeout(settings.webhook_timeout);
        if let Some(secret) = secret {
            request = request.header("x-cap-secret", secret);
        }
        match fetch_json::<WebhookReply>(request).await {
            Ok(reply) => reply.outcome(secret),
            Err(cause) => {
                tracing::warn!(cause = format!("{cause:#}"), "the concierge's webhook failed");
                Outcome::failed(NO_ANSWER)
            }
        }
    }
}

#[derive(Serialize)]
struct WebhookRequest<'a> {
    #[serde(flatten)]
    question: &'a Question,
    history: &'a [Turn],
    account: Option<&'a str>,
    scope: Option<&'static str>,
}

#[derive(Deserialize)]
struct WebhookReply {
    reply: Option<String>,
    error: Option<WebhookError>,
    confirm: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct WebhookError {
    code: Option<String>,
    message: Option<String>,
}

impl WebhookReply {
    fn outcome(self, secret: Option<&str>) -> Outcome {
        // A webhook may quote the request it got, headers and all.
        let public = |text: Option<String>, default: &str| match (text, secret) {
            (Some(text), Some(secret)) => text.replace(secret, "[secret]"),
            (text, _) => text.unwrap_or_else(|| default.to_owned()),
        };
        match (self.error, self.confirm) {
            (Some(error), _) => Outcome::Failed {
                code: public(error.code, "failed"),
                message: public(error.message, NO_ANSWER),
            },
            (None, Some(_)) => {
                Outcome::failed("That needs a confirmation, which this concierge cannot take.")
            }
            (None, None) => Outcome::Done(public(self.reply, "")),
        }
    }
}

/// The JSON body of a 2xx answer; an empty body is an empty object. The error quotes neither the
/// address nor the answer, since both may hold secrets.
pub async fn fetch_json<T: DeserializeOwned>(request: reqwest::RequestBuilder) -> anyhow::Result<T> {
    let response = request.header("accept", "application/json").send().await;
    let response = response.map_err(reqwest::Error::without_url)?;
    ensure!(response.status().is_success(), "it answered {}", response.status());
    let body = read_body(response, MAX_ANSWER_BYTES).await?;
    serde_json::from_slice(if body.is_empty() { b"{}" } else { &body })
        .map_err(|_| anyhow!("its answer is not JSON of the expected shape"))
}

const NO_ANSWER: &str = "The concierge could not answer.";
const MAX_ANSWER_BYTES: usize = 1 << 20;
