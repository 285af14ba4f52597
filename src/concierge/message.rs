//! A question, and what became of it.

use std::fmt::Write;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::error::ConciergeError;

/// A question as a channel hands it in.
pub struct Ask {
    pub channel: Channel,
    pub question: Question,
    pub previous_id: Option<String>,
    pub idempotency_key: Option<String>,
    /// A2A's name for the thread.
    pub context_id: Option<String>,
    pub accepts_items: bool,
    /// Whether the caller is held for the configured `wait`, rather than left to poll at once.
    pub waits: bool,
}

impl Ask {
    pub fn new(channel: Channel, question: Question) -> Self {
        let (previous_id, idempotency_key, context_id) = (None, None, None);
        Self {
            channel,
            question,
            previous_id,
            idempotency_key,
            context_id,
            accepts_items: false,
            waits: true,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Channel {
    Cap,
    Chat,
    Mcp,
    A2a,
}

impl Channel {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cap => "cap",
            Self::Chat => "chat",
            Self::Mcp => "mcp",
            Self::A2a => "a2a",
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Question {
    pub message: String,
    /// An object, left unparsed: as a tree it could take thirty times the memory.
    pub context: Box<RawValue>,
}

impl Question {
    pub fn new(message: &str, context: &str) -> Result<Self, ConciergeError> {
        let message = message.trim();
        if !(1..=MAX_MESSAGE_CHARS).contains(&message.chars().count()) {
            return Err(ConciergeError::Invalid("message must be text of 1 to 8000 characters."));
        }
        let context =
            RawValue::from_string(context.to_owned()).ok().filter(|context| context.get().starts_with('{'));
        let context = context.ok_or(ConciergeError::Invalid("context must be an object."))?;
        Ok(Self { message: message.to_owned(), context })
    }
}

#[derive(Debug, Clone)]
pub struct Message {
    pub id: String,
    /// How many messages came before it in its thread.
    pub turn: i64,
    pub context_id: Option<String>,
    /// `None` while it is being answered.
    pub outcome: Option<MessageOutcome>,
    pub created: Timestamp,
    /// When it finished or, until then, when its answerer last gave a sign of life.
    pub touched: Timestamp,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MessageOutcome {
    #[serde(deserialize_with = "reply_or_text")]
    Done(Reply),
    Failed {
        code: String,
        message: String,
    },
}

impl MessageOutcome {
    /// Nothing is no answer.
    pub fn text(text: &str) -> Self {
        Self::Done(Reply { text: text.into(), unanswered: text.is_empty(), ..Reply::default() })
    }

    pub fn failed(message: &str) -> Self {
        Self::Failed { code: "failed".into(), message: message.into() }
    }

    pub fn login_required() -> Self {
        let message = "Log in at the OAuth server named in agent.txt, then ask again.".into();
        Self::Failed { code: LOGIN_REQUIRED.into(), message }
    }

    pub fn resolution(&self) -> Resolution {
        match self {
            Self::Done(reply) if reply.unanswered => Resolution::Unanswered,
            Self::Done(_) => Resolution::Answered,
            Self::Failed { code, .. } if code == LOGIN_REQUIRED => Resolution::LoginRequired,
            Self::Failed { .. } => Resolution::Failed,
        }
    }
}

/// How a question ended, for the site's owner.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resolution {
    Answered,
    /// The reply says that there is no answer.
    Unanswered,
    LoginRequired,
    Failed,
}

impl Resolution {
    pub fn name(self) -> &'static str {
        match self {
            Self::Answered => "answered",
            Self::Unanswered => "unanswered",
            Self::LoginRequired => LOGIN_REQUIRED,
            Self::Failed => "failed",
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    pub text: String,
    /// Passages of the site's pages, which follow the text.
    pub quotes: Vec<Quote>,
    /// CAP's typed results, if the caller accepts them.
    pub items: Vec<Value>,
    /// When the items were true.
    pub as_of: Option<String>,
    /// The id of an action that waits for the person's approval.
    pub confirmation: Option<String>,
    pub unanswered: bool,
}

impl Reply {
    /// With the quotes, as Markdown.
    pub fn whole_text(&self) -> String {
        let mut text = self.text.clone();
        for Quote { title, url, text: passage } in &self.quotes {
            let _ = write!(text, "\n\n> {passage}\n\n{title}: {url}");
        }
        text
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Quote {
    pub title: String,
    pub url: String,
    pub text: String,
}

/// Version 1 of the database holds a reply as its text alone.
fn reply_or_text<'de, D: Deserializer<'de>>(stored: D) -> Result<Reply, D::Error> {
    match Value::deserialize(stored)? {
        Value::String(text) => Ok(Reply { text, ..Reply::default() }),
        reply => serde_json::from_value(reply).map_err(serde::de::Error::custom),
    }
}

/// One exchange in a thread.
#[derive(Debug, Serialize)]
pub struct ThreadTurn {
    pub question: Question,
    pub outcome: Option<MessageOutcome>,
}

/// Whom a message belongs to.
#[derive(Debug, Clone)]
pub struct Owner {
    /// CAP's `agent:{id}`, or the name of another channel: a label, not proof.
    pub caller: String,
    pub login: Option<Login>,
}

/// What a valid token or a person's own session stands for.
#[derive(Debug, Clone)]
pub struct Login {
    pub account: String,
    /// The caller that it was issued to.
    pub caller: String,
    pub may_write: bool,
}

/// Whether `text` is an `agent:{id}`.
pub fn is_caller_id(text: &str) -> bool {
    text.strip_prefix("agent:").is_some_and(|id| is_word(id, MAX_CALLER_BYTES, b"_.-"))
}

/// Whether `text` could be the id of something stored.
pub fn is_id(text: &str) -> bool {
    is_word(text, MAX_ID_BYTES, b"_.:-")
}

fn is_word(text: &str, longest: usize, punctuation: &[u8]) -> bool {
    (1..=longest).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || punctuation.contains(&byte))
}

const LOGIN_REQUIRED: &str = "login_required";
const MAX_MESSAGE_CHARS: usize = 8000;
const MAX_CALLER_BYTES: usize = 64;
const MAX_ID_BYTES: usize = 128;
