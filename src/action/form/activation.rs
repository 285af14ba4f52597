//! What a request does to the forms that it submits: the button it presses, and the controls it changes.

use smallvec::SmallVec;

use super::sent::{CandidateForm, SentFields};
use super::signature::{InputRole, StoredInput};
use crate::action::digest::Digest;
use crate::action::field::key_of;
use crate::action::provenance::StoredDecision;
use crate::action::{Field, FieldKind};
use crate::policy::{Decision, Verb};

/// The known forms that a request is, or may be.
#[derive(Debug, Default)]
pub struct FormMatch<'f> {
    pub certainty: Certainty,
    /// All must be allowed.
    pub activations: SmallVec<[FormActivation<'f>; 2]>,
    /// The fields that go into password inputs.
    pub passwords: SmallVec<[&'f Field; 1]>,
}

/// How surely a request is tied to an element.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Certainty {
    #[default]
    Unknown,
    /// The element's restrictions apply, and the request is otherwise unknown.
    Possible,
    /// The element's allows count too.
    Exact,
}

/// Something that a request does to a form or one of its controls.
#[derive(Debug)]
pub struct FormActivation<'f> {
    pub verb: Verb,
    pub decision: Decision,
    pub field: Option<&'f Field>,
}

impl<'f> FormMatch<'f> {
    pub(super) fn of(exact: bool, forms: &[&CandidateForm<'_>], sent: &SentFields<'f, '_>) -> Self {
        let certainty = match (exact, forms) {
            (true, _) => Certainty::Exact,
            (false, []) => Certainty::Unknown,
            (false, _) => Certainty::Possible,
        };
        let mut found = Self { certainty, ..Self::default() };
        let uploads: Vec<_> =
            sent.fields().map(|(_, field)| field).filter(|field| field.is_upload()).collect();
        for form in forms {
            submitters(form, sent)
                .into_iter()
                .for_each(|decision| found.add(form, Verb::SubmitForm, decision, None));
            form.names.iter().for_each(|&name| found.fill_in(form, name, sent));
            // A file under a name that the form lacks could be for any of its file inputs.
            let is_file = |input: &&StoredInput| input.role == InputRole::File;
            let inputs_for =
                |field: &Field| form.signature.named(Digest::of(&field.key)).iter().filter(is_file);
            if let Some(stray) = uploads.iter().copied().find(|field| inputs_for(field).next().is_none()) {
                let inputs = form.signature.inputs.iter().filter(is_file);
                for decision in inputs.flat_map(|input| &input.decision).chain([&form.signature.upload]) {
                    found.add(form, Verb::UploadFile, decision, Some(stray));
                }
            }
        }
        found
    }

    fn fill_in(&mut self, form: &CandidateForm<'_>, name: Digest, sent: &SentFields<'f, '_>) {
        let (inputs, guarded) = (form.signature.named(name), form.signature.guards(name));
        for (at, field) in sent.named(name) {
            let is_noted = self.passwords.iter().any(|password| password.key == field.key);
            if !is_noted && inputs.iter().any(|input| input.role == InputRole::Password) {
                self.passwords.push(field);
            }
            let files = inputs.iter().filter(|input| input.role == InputRole::File && field.is_upload());
            for decision in files.flat_map(|input| &input.decision) {
                self.add(form, Verb::UploadFile, decision, Some(field));
            }
            if guarded && (field.is_upload() || !sent.is_as_served(form, at)) {
                let changed = narrowed(inputs, sent.owners(form, at), StoredInput::takes_value);
                for decision in changed.into_iter().flat_map(|input| &input.decision) {
                    self.add(form, Verb::SetInputValue, decision, Some(field));
                }
            }
        }
    }

    fn add(
        &mut self,
        form: &CandidateForm<'_>,
        verb: Verb,
        decision: &StoredDecision,
        field: Option<&'f Field>,
    ) {
        let Some(decision) = form.rules.load(decision) else { return };
        if !self.activations.iter().any(|known| known.verb == verb && known.decision == decision) {
            self.activations.push(FormActivation { verb, decision, field });
        }
    }
}

/// The decisions on what submitted the form. Where the request does not say, all that could have are judged.
fn submitters<'k>(form: &CandidateForm<'k>, sent: &SentFields<'_, '_>) -> Vec<&'k StoredDecision> {
    let (signature, is_button) = (form.signature, |input: &StoredInput| input.role == InputRole::Button);
    let (mut pressed, mut sure) = (Vec::new(), false);
    for (at, field) in form.names.iter().flat_map(|&name| sent.named(name)) {
        let buttons = narrowed(signature.named(Digest::of(&field.key)), sent.owners(form, at), is_button);
        sure |= !buttons.is_empty() && field.kind == FieldKind::Text;
        pressed.extend(buttons);
    }

    // ASP.NET Web Forms has one form for the whole page, and a script names the control that submits it.
    let [target, argument] = ["__eventtarget", "__eventargument"].map(Digest::of);
    let is_web_form = form.names.binary_search(&target).is_ok();
    let submits = |input: &StoredInput| matches!(input.role, InputRole::Button | InputRole::Postback);
    let argument = sent.named(argument).next().map_or(&[][..], |(_, field)| &field.value);
    for (_, field) in sent.named(target).filter(|(_, field)| is_web_form && !field.value.is_empty()) {
        let name = Digest::of(key_of(&field.value));
        // An option in a list of radio buttons is the list's name and its number.
        let list = field.value.rsplitn(2, |&byte| byte == b'$').nth(1).map(|list| Digest::of(key_of(list)));
        match signature.named(name) {
            [] if list.is_some_and(|list| signature.named(list).iter().any(StoredInput::takes_value)) => {}
            [] => pressed.extend(signature.inputs.iter().filter(|input| submits(input))),
            named => {
                pressed.extend(narrowed(named, sent.postbacks(form, name, argument).into_iter(), submits))
            }
        }
        sure = true;
    }

    if !sure {
        let unnamed = signature.named(Digest::of(""));
        pressed.extend(
            if unnamed.is_empty() { &signature.inputs } else { unnamed }.iter().filter(|i| is_button(i)),
        );
    }
    let buttons = pressed.iter().flat_map(|button| &button.decision);
    buttons.chain(pressed.is_empty().then_some(&signature.submit)).collect()
}

/// The wanted inputs of one name: those that own the value that was sent, or else all.
fn narrowed<'k>(
    named: &'k [StoredInput],
    owners: impl Iterator<Item = &'k StoredInput>,
    wanted: impl Fn(&StoredInput) -> bool,
) -> SmallVec<[&'k StoredInput; 2]> {
    let owners: SmallVec<[_; 2]> = owners.filter(|input| wanted(input)).collect();
    if owners.is_empty() { named.iter().filter(|input| wanted(input)).collect() } else { owners }
}
