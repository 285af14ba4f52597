//! A request's fields, and what known forms have of them.

use std::cell::OnceCell;

use foldhash::HashMap;

use super::signature::{FormSignature, InputRole, SERVED, StoredInput, value_key};
use crate::action::Field;
use crate::action::digest::Digest;
use crate::action::facts::FactSubject;
use crate::action::learned::SiteTables;
use crate::action::provenance::RulesInForce;

/// The named fields of a request's query and body.
pub struct SentFields<'f, 't> {
    /// Sorted by name.
    fields: Vec<(Digest, &'f Field)>,
    tables: &'t SiteTables,
    /// By form: which of the fields have a value that it was served with, or that one of its inputs owns.
    values: OnceCell<HashMap<Digest, Vec<(usize, u16)>>>,
}

/// A known form beside a request.
pub struct CandidateForm<'k> {
    pub id: Digest,
    pub signature: &'k FormSignature,
    pub rules: &'k RulesInForce,
    pub restricts: bool,
    /// The request's field names that it has, sorted.
    pub names: Vec<Digest>,
    /// The positions of the request's fields that have one of its hidden or button values, sorted.
    pub values: Vec<usize>,
}

impl<'f, 't> SentFields<'f, 't> {
    pub(in crate::action) fn new(tables: &'t SiteTables, fields: impl Iterator<Item = &'f Field>) -> Self {
        let named = fields.filter(|field| !field.key.is_empty());
        let mut fields: Vec<_> = named.map(|field| (Digest::of(&field.key), field)).collect();
        fields.sort_by(|(a, one), (b, other)| (a, &one.value).cmp(&(b, &other.value)));
        fields.dedup_by(|(_, one), (_, other)| one == other);
        Self { fields, tables, values: OnceCell::new() }
    }

    /// The names in a body, apart from tokens, which scripts add to any request.
    pub fn names_of(body: &[Field]) -> Vec<Digest> {
        let names = body.iter().filter(|field| !field.is_token()).map(|field| Digest::of(&field.key));
        let mut names: Vec<_> = names.collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    pub fn names(&self) -> impl Iterator<Item = Digest> {
        self.fields.chunk_by(|a, b| a.0 == b.0).map(|named| named[0].0)
    }

    pub fn has(&self, name: Digest) -> bool {
        self.named(name).next().is_some()
    }

    /// With their positions.
    pub fn fields(&self) -> impl Iterator<Item = (usize, &'f Field)> {
        self.fields.iter().map(|&(_, field)| field).enumerate()
    }

    pub fn named(&self, name: Digest) -> impl Iterator<Item = (usize, &'f Field)> {
        let start = self.fields.partition_point(|field| field.0 < name);
        let named = self.fields[start..].iter().take_while(move |field| field.0 == name);
        (start..).zip(named.map(|&(_, field)| field))
    }

    /// Whether `input` is sent with a value that the form could send.
    pub fn gives(&self, form: &CandidateForm<'_>, input: &StoredInput) -> bool {
        self.named(input.name).any(|(at, field)| match input.role {
            InputRole::Hidden | InputRole::Button => form.values.binary_search(&at).is_ok(),
            _ => !field.value.is_empty(),
        })
    }

    /// Whether the form has this field with this value, or lets a visitor choose one.
    pub fn could_come_from(&self, form: &CandidateForm<'_>, field: &Field) -> bool {
        let name = Digest::of(&field.key);
        form.signature.named(name).iter().any(StoredInput::takes_value)
            || self.named(name).any(|(at, sent)| sent == field && form.values.binary_search(&at).is_ok())
    }

    pub fn presses_button(&self, form: &CandidateForm<'_>) -> bool {
        form.signature.inputs.iter().any(|input| input.role == InputRole::Button && self.gives(form, input))
    }

    pub fn is_as_served(&self, form: &CandidateForm<'_>, at: usize) -> bool {
        self.details(form.id, at).any(|detail| detail == SERVED)
    }

    /// The buttons, checkboxes and radio buttons that the value of the field at this position belongs to.
    pub fn owners<'k>(&self, form: &CandidateForm<'k>, at: usize) -> impl Iterator<Item = &'k StoredInput> {
        let inputs = &form.signature.inputs;
        self.details(form.id, at)
            .filter(|&detail| detail != SERVED)
            .filter_map(|at| inputs.get(usize::from(at)))
    }

    /// The postback links named `target` that send `argument`.
    pub fn postbacks<'k>(
        &self,
        form: &CandidateForm<'k>,
        target: Digest,
        argument: &[u8],
    ) -> Vec<&'k StoredInput> {
        let known =
            self.tables.get(value_key(target, argument, false)).filter(|known| known.subject.id == form.id);
        known.filter_map(|known| form.signature.inputs.get(usize::from(known.detail))).collect()
    }

    fn details(&self, form: Digest, at: usize) -> impl Iterator<Item = u16> {
        let known = self.values_of(form);
        let known = &known[known.partition_point(|value| value.0 < at)..];
        known.iter().take_while(move |value| value.0 == at).map(|value| value.1)
    }

    /// Each value is looked up once, however many forms share its URL.
    fn values_of(&self, form: Digest) -> &[(usize, u16)] {
        let by_form = self.values.get_or_init(|| {
            let mut by_form = HashMap::<_, Vec<_>>::default();
            for (at, &(name, field)) in self.fields.iter().enumerate() {
                let keys = [false, true].map(|guarded| value_key(name, &field.value, guarded));
                for known in keys.into_iter().flat_map(|key| self.tables.get(key)) {
                    by_form.entry(known.subject.id).or_default().push((at, known.detail));
                }
            }
            by_form
        });
        by_form.get(&form).map_or(&[], Vec::as_slice)
    }
}

impl<'k> CandidateForm<'k> {
    pub(in crate::action) fn new(
        subject: &FactSubject,
        signature: &'k FormSignature,
        rules: &'k RulesInForce,
        sent: &SentFields<'_, '_>,
    ) -> Self {
        let fields = signature
            .inputs
            .iter()
            .filter(|input| !matches!(input.role, InputRole::Token | InputRole::Postback));
        let mut names: Vec<_> = fields.map(|input| input.name).filter(|&name| sent.has(name)).collect();
        names.dedup();
        let is_fixed = |at: &usize| {
            signature
                .named(sent.fields[*at].0)
                .iter()
                .any(|input| matches!(input.role, InputRole::Hidden | InputRole::Button))
        };
        let mut values: Vec<_> =
            sent.values_of(subject.id).iter().map(|value| value.0).filter(is_fixed).collect();
        values.dedup();
        Self { id: subject.id, signature, rules, restricts: subject.restricts, names, values }
    }
}
