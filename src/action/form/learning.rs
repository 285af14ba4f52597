//! From a form on a page to the facts by which its submissions are recognised.

use std::borrow::Cow;
use std::sync::Arc;

use super::signature::{FormSignature, InputRole, SERVED, StoredInput, name_key, value_key};
use crate::action::digest::Digest;
use crate::action::elements::{ControlKind, FormControl, PageForm};
use crate::action::facts::{FactSubject, Facts, SubjectKind};
use crate::action::field::{is_token_name, key_of};
use crate::action::provenance::StoredDecision;
use crate::action::resolver::Resolver;
use crate::action::url_key::{UrlKey, UrlRole};
use crate::action::{Interest, Target};
use crate::policy::{Policy, Verb};

pub(in crate::action) struct FormLearner<'p> {
    pub resolver: &'p Resolver<'p>,
    pub policy: &'p Policy,
    pub interest: &'p Interest,
}

impl FormLearner<'_> {
    /// Adds the form once for each URL and method that it can be sent with. Returns the paths where it
    /// is a restricted POST form.
    pub fn add(&self, facts: &mut Facts, form: &PageForm) -> Vec<Digest> {
        let is_web_form =
            form.controls.iter().any(|control| control.name.as_deref() == Some("__EVENTTARGET"));
        let mut posted_to = Vec::new();
        for destination in Destination::all(form).into_iter().filter(|_| self.interest.forms || is_web_form) {
            let Some(writes) = destination.writes else { continue };
            let controls = form.controls.iter().filter(|control| match control.kind {
                ControlKind::Submit { .. } => Destination::of(form, Some(control)) == destination,
                ControlKind::Postback { .. } => is_web_form && Destination::of(form, None) == destination,
                _ => true,
            });
            let mut subject = None;
            for action in self.resolver.action(destination.action) {
                let subject =
                    subject.get_or_insert_with(|| self.add_fields(facts, form, controls.clone(), writes));
                // A GET form replaces the query of its action.
                let url = if writes { &action } else { action.split('?').next().unwrap_or_default() };
                let url = UrlKey::new(&Target::new(url));
                url.add_to(facts, UrlRole::FormAction, subject);
                posted_to.extend((writes && subject.restricts).then_some(url.path));
            }
        }
        posted_to
    }

    fn add_fields<'f>(
        &self,
        facts: &mut Facts,
        form: &PageForm,
        controls: impl Iterator<Item = &'f FormControl>,
        writes: bool,
    ) -> Arc<FactSubject> {
        let described: Vec<_> = controls
            .flat_map(|control| self.inputs(form, control).map(move |input| (control, input)))
            .collect();
        let mut inputs: Vec<_> = described.iter().map(|(_, input)| input.clone()).collect();
        inputs.sort_unstable();
        inputs.dedup();
        let (on_form, rules) = (&form.decisions, &self.interest.rules.all);
        let submit = rules.store(&on_form.on_doing(self.policy, Verb::SubmitForm));
        let signature =
            FormSignature { writes, submit, upload: rules.store(&on_form[Verb::UploadFile]), inputs };
        let (restricts, rules) =
            (signature.decisions().any(StoredDecision::restricts), signature.rules(self.interest));
        let subject = FactSubject::new(SubjectKind::Form(signature), restricts, Some(rules));
        let SubjectKind::Form(signature) = &subject.kind else { return subject };

        if signature.data_fields().nth(1).is_some() {
            facts.add(&subject, signature.layout_key(), 0);
        }
        for input in signature.data_fields().filter(|_| restricts) {
            facts.add(&subject, name_key(input.name), 0);
        }
        for (control, input) in
            described.iter().filter(|(_, input)| !matches!(input.role, InputRole::Token | InputRole::File))
        {
            let guarded = signature.guards(input.name);
            let position = signature.inputs.binary_search(input).ok().and_then(|at| u16::try_from(at).ok());
            let mut note = |texts: &[String], detail: Option<u16>| {
                for value in texts.iter().flat_map(|text| self.as_submitted(text)) {
                    // A long hidden value is the page's state, which differs on every page.
                    if let Some(detail) = detail.filter(|_| guarded || value.len() <= MAX_TELLING_BYTES) {
                        facts.add(&subject, value_key(input.name, &value, guarded), detail);
                    }
                }
            };
            if matches!(input.role, InputRole::Button | InputRole::Postback) {
                note(&control.served, position);
            } else if guarded || input.role == InputRole::Hidden {
                note(&control.served, Some(SERVED));
                note(control.choice.as_slice(), position);
            }
        }
        subject
    }

    /// One for each name that the control can be sent under.
    fn inputs(&self, form: &PageForm, control: &FormControl) -> impl Iterator<Item = StoredInput> + use<> {
        let own = |verb| match control.tied {
            true => control.decisions[verb].stricter(&form.decisions[verb]),
            false => control.decisions[verb].clone(),
        };
        let clicked = |verb| own(verb).with_click(self.policy, &control.decisions[Verb::ClickElement]);
        let name = control.name.as_deref().unwrap_or_default();
        let (role, decision) = match control.kind {
            ControlKind::Submit { .. } => (InputRole::Button, Some(clicked(Verb::SubmitForm))),
            ControlKind::Postback { is_link: false } => {
                (InputRole::Postback, Some(clicked(Verb::SubmitForm)))
            }
            ControlKind::Postback { is_link: true } => {
                (InputRole::Postback, Some(clicked(Verb::SubmitForm).stricter(&clicked(Verb::FollowLink))))
            }
            ControlKind::Hidden if is_token_name(name) => (InputRole::Token, None),
            ControlKind::Hidden => (InputRole::Hidden, None),
            ControlKind::Value => (InputRole::Value, Some(own(Verb::SetInputValue))),
            ControlKind::Password => (InputRole::Password, Some(own(Verb::SetInputValue))),
            ControlKind::File => (InputRole::File, Some(own(Verb::UploadFile))),
        };
        let is_sent = role == InputRole::Button || !name.is_empty();
        let mut names: Vec<_> =
            self.as_submitted(name).filter(|_| is_sent).map(|name| key_of(&name)).collect();
        if matches!(control.kind, ControlKind::Submit { image: true, .. }) && !name.is_empty() {
            names.extend([".x", ".y"].map(|axis| key_of([name, axis].concat().as_bytes())));
        }
        let always_sent = matches!(role, InputRole::Hidden | InputRole::Value | InputRole::Password)
            && !control.disabled
            && control.choice.is_none()
            && !control.served.is_empty()
            && names.len() == 1;
        let decision = decision.map(|decision| self.interest.rules.all.store(&decision));
        let input =
            move |key| StoredInput { name: Digest::of(key), role, always_sent, decision: decision.clone() };
        names.into_iter().map(input)
    }

    /// A browser submits text in the page's charset, and most other clients in UTF-8.
    fn as_submitted<'t>(&self, text: &'t str) -> impl Iterator<Item = Cow<'t, [u8]>> + use<'t> {
        let legacy = self.resolver.legacy_encoding.map(|encoding| encoding.encode(text).0);
        [text.as_bytes().into()].into_iter().chain(legacy.filter(|bytes| **bytes != *text.as_bytes()))
    }
}

/// Where a form goes when a given button sends it.
#[derive(Clone, Copy, PartialEq)]
struct Destination<'f> {
    action: &'f str,
    /// `None` for `method=dialog`, which sends nothing.
    writes: Option<bool>,
}

impl<'f> Destination<'f> {
    fn all(form: &'f PageForm) -> Vec<Self> {
        let mut destinations = vec![Self::of(form, None)];
        for destination in form.controls.iter().map(|control| Self::of(form, Some(control))) {
            if destinations.len() < MAX_DESTINATIONS && !destinations.contains(&destination) {
                destinations.push(destination);
            }
        }
        destinations
    }

    fn of(form: &'f PageForm, button: Option<&'f FormControl>) -> Self {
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
const MAX_TELLING_BYTES: usize = 128;
