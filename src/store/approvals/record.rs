//! One request that needs approval, as it is kept and shown.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::SLOT_BYTES;
use crate::identity::Trust;
use crate::store::random_token;

/// A request that needs approval. It holds none of its secrets: a later one is recognised by digests.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Approval {
    pub(crate) id: ApprovalId,
    pub(crate) site: String,
    pub(crate) agent: String,
    pub(crate) trust: Trust,
    pub(crate) address: Option<IpAddr>,
    /// The rule that asks for approval, in words.
    pub(crate) rule: Option<String>,
    pub(crate) method: String,
    /// Where the request goes.
    pub url: String,
    pub(super) fields: Vec<KeptField>,
    /// Whether anything was shortened or left out.
    pub(crate) incomplete: bool,
    /// Whether a person declined the same request a moment before.
    #[serde(default)]
    pub(crate) declined_before: bool,
    pub(crate) asked: Timestamp,
    /// The time to decide by or, once approved, to send by.
    pub(crate) expires: Timestamp,
    /// Known only to whoever has opened the page.
    pub(crate) form_token: String,
    pub(in crate::store) state: ApprovalState,
    /// Whose share of the limit it takes up.
    pub(in crate::store) instance: String,
    pub(in crate::store) lookup: Lookup,
}

impl Approval {
    /// Where it stands at `now`.
    pub fn state(&self, now: Timestamp) -> ApprovalState {
        match self.state {
            ApprovalState::Pending | ApprovalState::Approved if now >= self.expires => ApprovalState::Expired,
            state => state,
        }
    }

    /// An approval can be withdrawn until it is spent.
    pub(super) fn decided(self, choice: Choice, now: Timestamp) -> Option<Self> {
        match (self.state(now), choice) {
            (ApprovalState::Pending, Choice::Approve) => {
                Some(Self { state: ApprovalState::Approved, expires: deadline(now), ..self })
            }
            (ApprovalState::Pending | ApprovalState::Approved, Choice::Decline) => {
                Some(self.with_state(ApprovalState::Declined))
            }
            _ => None,
        }
    }

    pub(super) fn with_state(self, state: ApprovalState) -> Self {
        Self { state, ..self }
    }

    pub(in crate::store) fn is_kept(&self, now: Timestamp) -> bool {
        self.asked.checked_add(KEPT).is_ok_and(|end| now < end)
    }

    pub(in crate::store) fn slots(&self) -> usize {
        let field_bytes = |field: &KeptField| {
            size_of::<KeptField>() + field.name.len() + field.value.as_ref().map_or(0, String::len)
        };
        (FIXED_BYTES + self.url.len() + self.fields.iter().map(field_bytes).sum::<usize>())
            .div_ceil(SLOT_BYTES)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KeptField {
    pub name: String,
    /// `None` for a secret.
    pub value: Option<String>,
    pub shortened: bool,
}

/// Where an approval stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ApprovalState {
    /// Nobody has decided.
    Pending,
    /// The request may be sent, once.
    Approved,
    /// The request may not be sent.
    Declined,
    /// The request has been sent.
    Spent,
    /// It was not decided, or not sent, in time.
    Expired,
}

impl ApprovalState {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Approved => "approved",
            Self::Declined => "declined",
            Self::Spent => "spent",
            Self::Expired => "expired",
        }
    }
}

/// A person's decision.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    /// Let the request through, once.
    Approve,
    /// Keep refusing it.
    Decline,
}

/// 192 random bits, which are all that protects the page.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ApprovalId(Box<str>);

impl ApprovalId {
    pub(super) fn random() -> Self {
        Self(random_token::<ID_BYTES>().into())
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for ApprovalId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_base64 = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_');
        (is_base64 && text.len() == ID_BYTES / 3 * 4).then(|| Self(text.into())).ok_or("not an approval's id")
    }
}

impl fmt::Display for ApprovalId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// The digest of a request and its sender, by which a repeat finds its approval again.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Lookup {
    #[serde(rename = "by_cookies")]
    pub digest: String,
}

pub(super) fn deadline(now: Timestamp) -> Timestamp {
    now.checked_add(LIFETIME).unwrap_or(Timestamp::MAX)
}

/// The time to decide, and again the time to send.
const LIFETIME: Duration = Duration::from_secs(600);
pub const KEPT: Duration = LIFETIME.saturating_mul(2);
const ID_BYTES: usize = 24;
/// About what an approval takes besides its URL and fields.
const FIXED_BYTES: usize = 1024;
