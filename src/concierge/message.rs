//! A question, and what became of it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

#[derive(Debug, Clone)]
pub struct Message {
    pub id: String,
    /// How many messages came before it in its thread.
    pub turn: i64,
    /// `None` while it is being answered.
    pub outcome: Option<Outcome>,
    pub created: Timestamp,
    /// When it finished or, until then, when its answerer last gave a sign of life.
    pub touched: Timestamp,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Question {
    pub message: String,
    /// An object, left unparsed: as a tree it could take thirty times the memory.
    pub context: Box<RawValue>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Done(String),
    Failed { code: String, message: String },
}

impl Outcome {
    pub fn failed(message: &str) -> Self {
        Self::Failed { code: "failed".into(), message: message.into() }
    }

    pub fn login_required() -> Self {
        let message = "Log in at the OAuth server named in agent.txt, then ask again.".into();
        Self::Failed { code: "login_required".into(), message }
    }
}

/// An earlier exchange in a thread, as the webhook gets it.
#[derive(Debug, Serialize)]
pub struct Turn {
    #[serde(flatten)]
    pub question: Question,
    pub reply: Option<String>,
}

/// Whom a message belongs to.
#[derive(Debug, Clone)]
pub struct Owner {
    pub caller: String,
    pub login: Option<Login>,
}

/// What a valid token stands for.
#[derive(Debug, Clone)]
pub struct Login {
    pub account: String,
    pub may_write: bool,
}
