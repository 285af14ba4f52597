//! The site's own code, which answers questions and carries out approved actions.

use anyhow::{anyhow, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::message::{Ask, Login, MessageOutcome, Question, Reply, ThreadTurn};
use super::settings::ConciergeSettings;
use super::storage::HeldAction;
use crate::fetch::read_body;

/// One call of the webhook. It is never repeated: answering may have done something.
pub struct WebhookCall {
    url: Url,
    body: Vec<u8>,
}

/// What the webhook made of a call.
pub enum WebhookAnswer {
    Ended(MessageOutcome),
    /// The reply, and an action that the person must approve first.
    Held(Reply, ProposedAction),
    /// It sent no reply, error or action. Holds its `message`, which is how it reports on an approved action.
    NoReply(Option<String>),
}

#[derive(Deserialize)]
pub struct ProposedAction {
    pub summary: String,
    #[serde(default)]
    pub authorization_details: Vec<Value>,
}

impl WebhookCall {
    pub fn asking(
        url: &Url,
        ask: &Ask,
        history: &[ThreadTurn],
        login: Option<&Login>,
    ) -> serde_json::Result<Self> {
        let history = history.iter().map(|ThreadTurn { question, outcome }| {
            let reply =
                if let Some(MessageOutcome::Done(reply)) = outcome { Some(reply.whole_text()) } else { None };
            EarlierTurn { question, reply }
        });
        let request = WebhookRequest {
            question: &ask.question,
            history: history.collect(),
            account: login.map(|login| login.account.as_str()),
            scope: login.map(|login| if login.may_write { "write" } else { "read" }),
            accept: ask.accepts_items.then_some(["items"]),
        };
        Ok(Self { url: url.clone(), body: serde_json::to_vec(&request)? })
    }

    pub fn confirming(url: &Url, action: &HeldAction) -> Self {
        let HeldAction { account, authorization_details, caller, .. } = action;
        let confirmed =
            json!({ "account": account, "authorization_details": authorization_details, "caller": caller });
        Self { url: url.clone(), body: json!({ "confirmed": confirmed }).to_string().into() }
    }

    pub fn bytes(&self) -> usize {
        self.body.len()
    }

    pub async fn make(self, client: &reqwest::Client, settings: &ConciergeSettings) -> WebhookAnswer {
        let secret = settings.webhook_secret.as_ref().map(|secret| secret.0.as_str());
        let mut request = client
            .post(self.url)
            .header("content-type", "application/json")
            .body(self.body)
            .timeout(settings.webhook_timeout);
        if let Some(secret) = secret {
            request = request.header("x-cap-secret", secret);
        }
        let reply = fetch_json(request).await.and_then(|mut reply: Value| {
            secret.into_iter().for_each(|secret| redact(&mut reply, secret));
            serde_json::from_value(reply).map_err(|_| anyhow!(WRONG_SHAPE))
        });
        reply.map(WebhookReply::answer).unwrap_or_else(|cause| {
            tracing::warn!(cause = format!("{cause:#}"), "the concierge's webhook failed");
            WebhookAnswer::Ended(MessageOutcome::failed(NO_ANSWER))
        })
    }
}

#[derive(Serialize)]
struct WebhookRequest<'a> {
    #[serde(flatten)]
    question: &'a Question,
    history: Vec<EarlierTurn<'a>>,
    account: Option<&'a str>,
    scope: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    accept: Option<[&'static str; 1]>,
}

#[derive(Serialize)]
struct EarlierTurn<'a> {
    #[serde(flatten)]
    question: &'a Question,
    reply: Option<String>,
}

#[derive(Deserialize)]
struct WebhookReply {
    reply: Option<String>,
    message: Option<Value>,
    error: Option<WebhookError>,
    confirm: Option<ProposedAction>,
    items: Option<Vec<Value>>,
    as_of: Option<String>,
}

#[derive(Deserialize)]
struct WebhookError {
    code: Option<String>,
    message: Option<String>,
}

impl WebhookReply {
    fn answer(self) -> WebhookAnswer {
        if let Some(error) = self.error {
            let code = error.code.unwrap_or("failed".into());
            return WebhookAnswer::Ended(MessageOutcome::Failed {
                code,
                message: error.message.unwrap_or(NO_ANSWER.into()),
            });
        }
        let is_item = |item: &Value| {
            item["type"].as_str().is_some_and(|kind| ITEM_TYPES.contains(&kind))
                && item["title"].is_string()
                && item["url"]
                    .as_str()
                    .is_some_and(|url| url.starts_with("https://") || url.starts_with("http://"))
        };
        let items = self.items.into_iter().flatten().filter(is_item).take(MAX_ITEMS).collect();
        let reply = |text| Reply { text, items, as_of: self.as_of, ..Reply::default() };
        match (self.reply, self.confirm) {
            (text, Some(action)) => WebhookAnswer::Held(reply(text.unwrap_or_default()), action),
            (Some(text), None) => WebhookAnswer::Ended(MessageOutcome::Done(reply(text))),
            (None, None) => {
                WebhookAnswer::NoReply(self.message.and_then(|text| text.as_str().map(str::to_owned)))
            }
        }
    }
}

/// A webhook may quote the request it got, headers and all.
fn redact(value: &mut Value, secret: &str) {
    match value {
        Value::String(text) => *text = text.replace(secret, "[secret]"),
        Value::Array(items) => items.iter_mut().for_each(|item| redact(item, secret)),
        Value::Object(members) => members.values_mut().for_each(|member| redact(member, secret)),
        _ => {}
    }
}

/// The JSON body of a 2xx answer; an empty body is an empty object. The error quotes neither the
/// address nor the answer, since both may hold secrets.
pub async fn fetch_json<T: DeserializeOwned>(request: reqwest::RequestBuilder) -> anyhow::Result<T> {
    let response = request.header("accept", "application/json").send().await;
    let response = response.map_err(reqwest::Error::without_url)?;
    ensure!(response.status().is_success(), "it answered {}", response.status());
    let body = read_body(response, MAX_ANSWER_BYTES).await?;
    serde_json::from_slice(if body.is_empty() { b"{}" } else { &body }).map_err(|_| anyhow!(WRONG_SHAPE))
}

const NO_ANSWER: &str = "The concierge could not answer.";
const WRONG_SHAPE: &str = "its answer is not JSON of the expected shape";
const MAX_ANSWER_BYTES: usize = 1 << 20;
const ITEM_TYPES: [&str; 5] = ["product", "offer", "listing", "article", "action"];
const MAX_ITEMS: usize = 20;
