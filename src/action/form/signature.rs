//! What is remembered of a form. It leaves out the URL and the values, so a form that is repeated on
//! every page of a site is held once.

use serde::{Deserialize, Serialize};

use crate::action::Interest;
use crate::action::digest::Digest;
use crate::action::provenance::{RulesInForce, StoredDecision};

#[derive(Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct FormSignature {
    /// Whether its method is other than GET.
    pub writes: bool,
    /// For submitting it without a button.
    pub submit: StoredDecision,
    /// For a file that belongs to none of its inputs.
    pub upload: StoredDecision,
    /// Sorted by name. Buttons without a name have the empty one.
    pub inputs: Vec<StoredInput>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StoredInput {
    /// Of the key that all spellings of its name share.
    pub name: Digest,
    pub role: InputRole,
    /// Whether a browser sends it every time.
    pub always_sent: bool,
    /// For what the role does: setting a value, uploading or submitting. Hidden inputs have none.
    pub decision: Option<StoredDecision>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum InputRole {
    Token,
    Hidden,
    Value,
    Password,
    File,
    Button,
    /// Not a field: its name is sent as the value of `__EVENTTARGET`.
    Postback,
}

impl FormSignature {
    pub fn named(&self, name: Digest) -> &[StoredInput] {
        let rest = &self.inputs[self.inputs.partition_point(|input| input.name < name)..];
        &rest[..rest.partition_point(|input| input.name == name)]
    }

    /// One input for each name under which a visitor's or the page's data is sent.
    pub fn data_fields(&self) -> impl Iterator<Item = &StoredInput> {
        let is_data = |input: &&StoredInput| {
            !matches!(input.role, InputRole::Token | InputRole::Button | InputRole::Postback)
        };
        // A checkbox often stands behind a hidden input of its name.
        self.inputs.chunk_by(|a, b| a.name == b.name).filter_map(move |named| named.iter().rfind(is_data))
    }

    /// The key under which forms with these very fields are found, whatever the policy says of them.
    pub fn layout_key(&self) -> Digest {
        self.data_fields().fold(Digest::of("layout"), |key, input| key.with(input.name))
    }

    /// Whether the policy has a say in changing this field. Then its served values are kept.
    pub fn guards(&self, name: Digest) -> bool {
        let is_ruled = |input: &StoredInput| input.decision.as_ref().is_some_and(StoredDecision::is_ruled);
        self.named(name).iter().any(|input| input.takes_value() && is_ruled(input))
    }

    pub fn decisions(&self) -> impl Iterator<Item = &StoredDecision> {
        [&self.submit].into_iter().chain(self.inputs.iter().filter_map(|input| input.decision.as_ref()))
    }

    /// The rules that its decisions depend on.
    pub fn rules<'i>(&self, interest: &'i Interest) -> &'i RulesInForce {
        let has_postbacks = self.inputs.iter().any(|input| input.role == InputRole::Postback);
        if has_postbacks { &interest.rules.all } else { &interest.rules.forms }
    }
}

impl StoredInput {
    pub fn takes_value(&self) -> bool {
        matches!(self.role, InputRole::Value | InputRole::Password)
    }
}

/// The key under which forms are found by the name of a field.
pub fn name_key(name: Digest) -> Digest {
    name.and("name")
}

/// The key of a value that a page gave a field. A guarded value must be exact. Any other only tells
/// forms and buttons apart, as loosely as an origin might.
pub fn value_key(name: Digest, value: &[u8], guarded: bool) -> Digest {
    let value: Vec<_> = match guarded {
        // Browsers rewrite line ends.
        true => value.iter().copied().filter(|&byte| byte != b'\r').collect(),
        false => value.trim_ascii().to_ascii_lowercase(),
    };
    name.and([u8::from(guarded)]).and(value)
}

/// The detail of a value that the field was served with. Any other detail is the position of the
/// button, checkbox or radio button that the value belongs to.
pub const SERVED: u16 = u16::MAX;
