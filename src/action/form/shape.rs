//! What is remembered of a form. Its shape leaves out the URL and the values, so a form that is
//! repeated on every page of a site is held once.

use std::collections::BTreeSet;
use std::sync::Arc;

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use crate::action::digest::Digest;
use crate::action::elements::{Control, ControlKind, Form};
use crate::action::field::{is_token_name, key_of};
use crate::action::link::group_of;
use crate::action::url_key::{UrlKey, path_digest};
use crate::action::{Field, Target};
use crate::policy::{Decision, Policy, Verb};

/// A form as one page served it, for one of the URLs its buttons lead to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LearnedForm {
    pub(super) shape: Arc<FormSignature>,
    pub(super) place: UrlKey,
    pub(super) values: Vec<(Digest, Value)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct FormSignature {
    /// Of all but `in_url`, so that a value served on one page counts for the same form on another.
    pub id: Digest,
    pub writes: bool,
    /// For submitting it without a button.
    pub submit: Decision,
    /// For a file that belongs to none of its inputs.
    pub upload: Decision,
    /// Sorted by key. Buttons without a name have an empty one.
    pub inputs: Vec<Input>,
    /// The keys that the URL which shows the form, or takes it, has too: they say which page is meant.
    /// `None` in a lesson that version 0.1 stored.
    pub in_url: Option<BTreeSet<Vec<u8>>>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Input {
    pub key: Vec<u8>,
    pub role: Role,
    /// Whether a browser sends it every time.
    pub always_sent: bool,
    /// For what the role does: setting a value, uploading or submitting.
    pub decision: Decision,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Role {
    Token,
    Hidden,
    Value,
    Password,
    File,
    Button,
}

/// What the page says about one value of one field. The numbers index [`FormSignature::inputs`].
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Value {
    /// It was served with this value.
    Served,
    /// This value belongs to a particular button, checkbox or radio button.
    Of(usize),
}

impl LearnedForm {
    /// One sighting for each URL and method that the form can be sent with. `resolve` gives the
    /// path and query of an action that stays on the site.
    pub fn all(
        form: &Form,
        page: &Target<'_>,
        policy: &Policy,
        encoding: Option<&'static Encoding>,
        resolve: impl Fn(&str) -> Option<String>,
    ) -> Vec<Self> {
        let mut destinations = vec![Destination::of(form, None)];
        for control in &form.controls {
            let destination = Destination::of(form, Some(control));
            if destinations.len() < MAX_DESTINATIONS && !destinations.contains(&destination) {
                destinations.push(destination);
            }
        }
        let sighting = |destination: Destination<'_>| {
            let (writes, url) = (destination.writes?, resolve(destination.action)?);
            let target = Target::new(&url);
            let place = if writes { UrlKey::new(&target) } else { UrlKey::without_query(&target) };
            let controls = form.controls.iter().filter(|control| {
                !matches!(control.kind, ControlKind::Submit { .. })
                    || Destination::of(form, Some(control)) == destination
            });
            let shown_there = !page.parameters.is_empty()
                && path_digest(page.normal_path()) == path_digest(target.normal_path());
            let in_url = || target.parameters.iter().chain(page.parameters.iter().filter(|_| shown_there));
            let inputs = |control| Input::all(form, control, policy, encoding).into_iter();
            let described: Vec<_> =
                controls.flat_map(|control| inputs(control).map(move |input| (control, input))).collect();
            let repeated = (described.iter())
                .filter(|(control, input)| writes && in_url().any(|field| input.repeats(field, control)));
            let keys: BTreeSet<_> = repeated.map(|(_, input)| input.key.clone()).collect();
            Some(Self::new(form, &described, keys, writes, place, policy, encoding))
        };
        destinations.into_iter().filter_map(sighting).collect()
    }

    fn new(
        form: &Form,
        described: &[(&Control, Input)],
        in_url: BTreeSet<Vec<u8>>,
        writes: bool,
        place: UrlKey,
        policy: &Policy,
        encoding: Option<&'static Encoding>,
    ) -> Self {
        let mut inputs: Vec<_> = described.iter().map(|(_, input)| input.clone()).collect();
        inputs.sort_unstable();
        inputs.dedup();
        let submit = form.decisions[Verb::SubmitForm].with_click(policy, &form.decisions[Verb::ClickElement]);
        let upload = form.decisions[Verb::UploadFile].clone();
        let id = Digest::of_value(&(writes, &submit, &upload, &inputs));
        let shape = FormSignature { id, writes, submit, upload, inputs, in_url: Some(in_url) };

        let mut values = Vec::new();
        for (control, input) in described {
            let index = shape.inputs.binary_search(input).unwrap_or_default();
            let mut note = |texts: &[String], value| {
                let spellings = texts.iter().flat_map(|text| as_submitted(text, encoding));
                values.extend(spellings.map(|text| (shape.value_key(&input.key, &text), value)));
            };
            match input.role {
                Role::Token | Role::File => {}
                Role::Button => note(&control.served, Value::Of(index)),
                _ if shape.guards(&input.key) => {
                    note(&control.served, Value::Served);
                    note(control.choice.as_slice(), Value::Of(index));
                }
                Role::Hidden => note(&control.served, Value::Served),
                Role::Value | Role::Password => {}
            }
        }
        Self { shape: Arc::new(shape), place, values }
    }

    /// The same for every page that carries the form, if the policy restricts it at all.
    pub fn restricted_id(&self) -> Option<Digest> {
        self.shape.restricts().then_some(self.shape.id)
    }

    /// Appends bytes that differ for any other sighting.
    pub fn identify(&self, content: &mut Vec<u8>) {
        content.extend(self.shape.variant().bytes());
        self.place.identify(content);
        for (key, value) in &self.values {
            content.extend(key.bytes());
            let owner = if let Value::Of(index) = value { *index as u64 } else { u64::MAX };
            content.extend(owner.to_le_bytes());
        }
    }

    /// Roughly the bytes it takes in memory.
    pub fn weight(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.shape.inputs) + size_of_val(&*self.values)
    }
}

impl FormSignature {
    /// Tells it from the same form on a page with other parameters.
    pub fn variant(&self) -> Digest {
        let Some(keys) = &self.in_url else { return self.id };
        keys.iter().fold(Digest::of(&self.id.bytes()), |variant, key| variant.and(Digest::of(key)))
    }

    pub fn has_in_url(&self, input: &Input) -> bool {
        self.in_url.as_ref().is_some_and(|keys| keys.contains(&input.key))
    }

    /// The inputs that send a field with this key.
    pub fn named(&self, key: &[u8]) -> &[Input] {
        let rest = &self.inputs[self.inputs.partition_point(|input| *input.key < *key)..];
        &rest[..rest.partition_point(|input| input.key == key)]
    }

    /// One input for each field name that says something about which form this is.
    pub fn telling_inputs(&self) -> impl Iterator<Item = &Input> {
        let named = self.inputs.chunk_by(|a, b| a.key == b.key).filter_map(<[Input]>::first);
        named.filter(|input| !input.key.is_empty() && input.role != Role::Token)
    }

    /// Whether the policy restricts changing this field.
    pub fn guards(&self, key: &[u8]) -> bool {
        self.named(key).iter().any(|input| input.takes_value() && input.decision.restricts())
    }

    /// A guarded value must be exact. Any other only tells forms and buttons apart, as loosely as an origin might.
    pub fn value_key(&self, key: &[u8], value: &[u8]) -> Digest {
        let value = match self.guards(key) {
            // Browsers rewrite line ends.
            true => value.iter().copied().filter(|&byte| byte != b'\r').collect(),
            false => value.trim_ascii().to_ascii_lowercase(),
        };
        Digest::of_parts([&self.id.bytes(), key, &value])
    }

    pub fn restricts(&self) -> bool {
        self.decisions().any(Decision::restricts)
    }

    pub fn group(&self) -> u64 {
        group_of(self.decisions())
    }

    fn decisions(&self) -> impl Iterator<Item = &Decision> {
        let judged = self.inputs.iter().filter(|input| !matches!(input.role, Role::Token | Role::Hidden));
        judged.map(|input| &input.decision).chain([&self.submit])
    }
}

impl PartialEq for FormSignature {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id && self.in_url == other.in_url
    }
}

impl Input {
    /// One for each name that the control can be sent under.
    fn all(
        form: &Form,
        control: &Control,
        policy: &Policy,
        encoding: Option<&'static Encoding>,
    ) -> Vec<Self> {
        let inherited = |verb| match control.tied {
            true => control.decisions[verb].stricter(&form.decisions[verb]),
            false => control.decisions[verb].clone(),
        };
        let name = control.name.as_deref().unwrap_or_default();
        let (role, decision) = match control.kind {
            ControlKind::Submit { .. } => {
                let click = &control.decisions[Verb::ClickElement];
                (Role::Button, inherited(Verb::SubmitForm).with_click(policy, click))
            }
            _ if name.is_empty() => return Vec::new(),
            ControlKind::Hidden if is_token_name(name) => (Role::Token, Decision::above_root(policy)),
            ControlKind::Hidden => (Role::Hidden, Decision::above_root(policy)),
            ControlKind::Value => (Role::Value, inherited(Verb::SetInputValue)),
            ControlKind::Password => (Role::Password, inherited(Verb::SetInputValue)),
            ControlKind::File => (Role::File, inherited(Verb::UploadFile)),
        };
        let mut names = as_submitted(name, encoding);
        if matches!(control.kind, ControlKind::Submit { image: true, .. }) && !name.is_empty() {
            names.extend([format!("{name}.x").into_bytes(), format!("{name}.y").into_bytes()]);
        }
        let always_sent = matches!(role, Role::Hidden | Role::Value | Role::Password)
            && control.choice.is_none()
            && !control.served.is_empty()
            && names.len() == 1;
        names
            .iter()
            .map(|name| Self { key: key_of(name), role, always_sent, decision: decision.clone() })
            .collect()
    }

    fn repeats(&self, field: &Field, control: &Control) -> bool {
        field.key == self.key
            && match self.role {
                Role::Hidden => control.served.iter().any(|value| field.says(value)),
                Role::Value => true,
                Role::Token | Role::Password | Role::File | Role::Button => false,
            }
    }

    pub fn takes_value(&self) -> bool {
        matches!(self.role, Role::Value | Role::Password)
    }
}

/// A browser submits text in the page's charset, and most other clients in UTF-8.
fn as_submitted(text: &str, encoding: Option<&'static Encoding>) -> Vec<Vec<u8>> {
    let legacy = encoding.map(|encoding| encoding.encode(text).0).filter(|bytes| **bytes != *text.as_bytes());
    std::iter::once(text.as_bytes().to_vec()).chain(legacy.map(Vec::from)).collect()
}

/// Where a form goes when a given button sends it.
#[derive(Clone, Copy, PartialEq)]
struct Destination<'f> {
    action: &'f str,
    /// `None` for `method=dialog`, which sends nothing.
    writes: Option<bool>,
}

impl<'f> Destination<'f> {
    fn of(form: &'f Form, button: Option<&'f Control>) -> Self {
        let (action, method) = match button.map(|button| &button.kind) {
            Some(ControlKind::Submit { action, method, .. }) => (action.as_deref(), method.as_deref()),
            _ => (None, None),
        };
        let method = method.or(form.method.as_deref()).unwrap_or_default();
        // A browser reads `put` or `delete` as GET, but only a script that sends a write would put it there.
        let reads = method.is_empty() || method.eq_ignore_ascii_case("get");
        Self {
            action: action.or(form.action.as_deref()).unwrap_or_default(),
            writes: (!method.eq_ignore_ascii_case("dialog")).then_some(!reads),
        }
    }
}

/// Of one form, through `formaction` and `formmethod`. A request to any further one is an unknown write.
const MAX_DESTINATIONS: usize = 256;
