//! Which known form a request submits, and what it does to that form's controls.

use std::sync::Arc;

use smallvec::SmallVec;

use super::shape::{Input, Role, Shape, Sighting, Value};
use crate::action::digest::Digest;
use crate::action::place::Places;
use crate::action::table::Table;
use crate::action::{Field, FieldKind, Target};
use crate::policy::{Decision, Verb};

/// The forms of a site.
#[derive(Debug)]
pub struct Forms {
    shapes: Table<Arc<Shape>>,
    large_shapes: Table<Arc<Shape>>,
    /// The shapes that lead to each URL.
    places: Places<Digest>,
    values: Table<Value>,
    /// The restricted shapes that have each field name.
    by_field: Table<Digest>,
}

/// The known forms that a request is, or may be.
#[derive(Debug, Default)]
pub struct FormMatch<'f> {
    /// Whether a form at this very URL accounts for the request, so that its allows count too.
    pub certain: bool,
    /// Whether a restricted form at another URL has every one of its fields.
    pub explained: bool,
    pub activations: SmallVec<[Activation<'f>; 2]>,
    /// The fields that go into password inputs.
    pub passwords: SmallVec<[&'f Field; 1]>,
}

/// Something that a request does to a form or one of its controls.
#[derive(Debug)]
pub struct Activation<'f> {
    pub verb: Verb,
    pub decision: Decision,
    pub field: Option<&'f Field>,
}

impl Forms {
    pub fn new() -> Self {
        Self {
            shapes: Table::new(MAX_FORMS),
            large_shapes: Table::new(MAX_LARGE_FORMS),
            places: Places::new(MAX_FORM_URLS),
            values: Table::new(MAX_SERVED_VALUES),
            by_field: Table::new(MAX_FIELD_NAMES),
        }
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn evicted(&self) -> u64 {
        self.shapes.evicted
            + self.large_shapes.evicted
            + self.places.evicted()
            + self.values.evicted
            + self.by_field.evicted
    }

    pub fn learn(&mut self, Sighting { shape, place, values }: &Sighting, now: i64) {
        let (rules, own) = (shape.group(), shape.id.short());
        let shapes =
            if shape.inputs.len() > LARGE_FORM_INPUTS { &mut self.large_shapes } else { &mut self.shapes };
        shapes.insert(shape.id, shape.clone(), rules, now);
        // Unrestricted forms share one group, so that no number of them crowds out a restricted one.
        let group = if shape.restricts() { own } else { rules };
        self.places.insert(place, shape.id, group, now);
        values.iter().for_each(|&(key, value)| self.values.insert(key, value, group, now));
        if shape.restricts() {
            for input in shape.telling_inputs() {
                self.by_field.insert(Digest::of(&input.key), shape.id, rules, now);
            }
        }
    }

    /// The GET forms whose fields the query carries.
    pub fn match_read<'f>(&self, target: &'f Target<'_>, now: i64) -> FormMatch<'f> {
        let fields: Vec<_> = target.parameters.iter().collect();
        let mut fits = self.fits_at(target, &[], &fields, now);
        fits.retain(|fit| !fit.shape.writes && fit.is_carried(&fields));
        self.conclude(!fits.is_empty(), best(&fits), &fields, now)
    }

    /// The forms that lead to the URL of a write, and restricted ones whose fields it carries.
    pub fn match_write<'f>(&self, target: &'f Target<'_>, body: &'f [Field], now: i64) -> FormMatch<'f> {
        let fields: Vec<_> = target.parameters.iter().chain(body).collect();
        let mut fits = self.fits_at(target, &target.parameters, &fields, now);
        fits.retain(|fit| fit.shape.writes || fit.is_carried(&fields));
        let here: SmallVec<[&Fit<'_>; 2]> = best(&fits).collect();
        let certain = here.iter().any(|fit| fit.shape.writes && (fit.exact || fit.has_all(body)));

        // Sign-in shares most of its fields with sign-up: only a field that the form at this URL
        // lacks makes the request that other form.
        let foreign = |field: &Field| !here.iter().any(|fit| !fit.shape.named(&field.key).is_empty());
        let mut strays: Vec<Digest> = (fields.iter().filter(|field| !certain || foreign(field)))
            .flat_map(|field| self.by_field.get(Digest::of(&field.key), now).copied())
            .collect();
        strays.sort_unstable();
        strays.dedup();
        let elsewhere: Vec<_> = (strays.into_iter())
            .filter(|id| !fits.iter().any(|fit| fit.shape.id == *id))
            .filter_map(|id| self.fit(id, false, &fields, now))
            .filter(|fit| fit.is_mostly_carried(&fields))
            .collect();
        let explained = elsewhere.iter().any(|fit| fit.has_all(body));
        let found = self.conclude(certain, here.iter().copied().chain(&elsewhere), &fields, now);
        FormMatch { explained, ..found }
    }

    fn fits_at(&self, target: &Target<'_>, query: &[Field], fields: &[&Field], now: i64) -> Vec<Fit<'_>> {
        let mut fits: Vec<Fit<'_>> = Vec::new();
        for found in target.normal_paths().flat_map(|path| self.places.find(path, query, now)) {
            for &id in found.values {
                if !fits.iter().any(|fit| fit.shape.id == id) {
                    fits.extend(self.fit(id, found.exact, fields, now));
                }
            }
        }
        fits
    }

    fn fit(&self, id: Digest, exact: bool, fields: &[&Field], now: i64) -> Option<Fit<'_>> {
        let shape = self.shapes.get(id, now).chain(self.large_shapes.get(id, now)).next()?;
        let evidence = |field: &&Field| {
            let inputs = shape.named(&field.key);
            let fixed = inputs.iter().any(|input| matches!(input.role, Role::Hidden | Role::Button));
            match inputs {
                [] => Evidence::None,
                _ if field.is_token() => Evidence::None,
                _ if fixed && self.values_of(shape, field, now).next().is_some() => Evidence::Value,
                _ => Evidence::Name,
            }
        };
        let mut keys: Vec<_> = fields.iter().map(|field| &field.key).collect();
        keys.sort_unstable();
        let lacks_nothing =
            shape.inputs.iter().all(|input| !input.always_sent || keys.binary_search(&&input.key).is_ok());
        Some(Fit { shape, exact, lacks_nothing, evidence: fields.iter().map(evidence).collect() })
    }

    fn values_of(&self, shape: &Shape, field: &Field, now: i64) -> impl Iterator<Item = Value> + Clone {
        self.values.get(shape.value_key(&field.key, &field.value), now).copied()
    }

    fn conclude<'s, 'f>(
        &self,
        certain: bool,
        fits: impl Iterator<Item = &'s Fit<'s>>,
        fields: &[&'f Field],
        now: i64,
    ) -> FormMatch<'f> {
        let mut found = FormMatch { certain, ..FormMatch::default() };
        for Fit { shape, .. } in fits {
            self.press_button(shape, fields, now, &mut found);
            fields.iter().for_each(|field| self.fill_in(shape, field, now, &mut found));
        }
        found
    }

    /// Where the request does not say which button sent it, all that could have are judged.
    fn press_button(&self, shape: &Shape, fields: &[&Field], now: i64, found: &mut FormMatch<'_>) {
        let is_button = |input: &&Input| input.role == Role::Button;
        let mut pressed: SmallVec<[&Input; 2]> = SmallVec::new();
        let mut sure = false;
        for field in fields.iter().filter(|field| !field.key.is_empty()) {
            let named = self.inputs_for(shape, field, |input| input.role == Role::Button, now);
            sure |= !named.is_empty() && field.kind == FieldKind::Text;
            pressed.extend(named);
        }
        if !sure {
            let unnamed = shape.named(b"");
            pressed.extend(if unnamed.is_empty() { &shape.inputs } else { unnamed }.iter().filter(is_button));
        }
        let decisions = pressed.iter().map(|button| &button.decision);
        for decision in decisions.chain(pressed.is_empty().then_some(&shape.submit)) {
            found.add(Verb::SubmitForm, decision, None);
        }
    }

    fn fill_in<'f>(&self, shape: &Shape, field: &'f Field, now: i64, found: &mut FormMatch<'f>) {
        let inputs = shape.named(&field.key);
        let noted = found.passwords.iter().any(|password| password.key == field.key);
        if !noted && inputs.iter().any(|input| input.role == Role::Password) {
            found.passwords.push(field);
        }
        if field.is_upload() {
            let is_file = |input: &&Input| input.role == Role::File;
            let known = inputs.iter().any(|input| is_file(&input));
            let candidates = if known { inputs } else { &shape.inputs }.iter().filter(is_file);
            for decision in candidates.map(|input| &input.decision).chain((!known).then_some(&shape.upload)) {
                found.add(Verb::UploadFile, decision, Some(field));
            }
        }
        let is_served = || self.values_of(shape, field, now).any(|value| value == Value::Served);
        if shape.guards(&field.key) && (field.is_upload() || !is_served()) {
            for input in self.inputs_for(shape, field, Input::takes_value, now) {
                found.add(Verb::SetInputValue, &input.decision, Some(field));
            }
        }
    }

    /// The wanted inputs with the field's name: those that own its value, or else all.
    fn inputs_for<'s>(
        &self,
        shape: &'s Shape,
        field: &Field,
        wanted: impl Fn(&Input) -> bool,
        now: i64,
    ) -> SmallVec<[&'s Input; 2]> {
        let named: SmallVec<_> = shape.named(&field.key).iter().filter(|input| wanted(input)).collect();
        if named.len() < 2 {
            return named;
        }
        let owners: SmallVec<_> = (self.values_of(shape, field, now))
            .filter_map(|value| match value {
                Value::Of(index) => shape.inputs.get(index).filter(|input| wanted(input)),
                Value::Served => None,
            })
            .collect();
        if owners.is_empty() { named } else { owners }
    }
}

impl<'f> FormMatch<'f> {
    fn add(&mut self, verb: Verb, decision: &Decision, field: Option<&'f Field>) {
        if !self.activations.iter().any(|known| known.verb == verb && known.decision == *decision) {
            self.activations.push(Activation { verb, decision: decision.clone(), field });
        }
    }
}

/// How well one form accounts for a request.
struct Fit<'s> {
    shape: &'s Shape,
    /// Whether the form leads to exactly the request's URL.
    exact: bool,
    /// Whether the request has every field that a browser would send.
    lacks_nothing: bool,
    /// For each field of the request.
    evidence: Vec<Evidence>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Evidence {
    None,
    /// The form has a field of this name.
    Name,
    /// And it was served with this value.
    Value,
}

/// The forms that no other accounts for better. Padding a request with a second form's fields leaves both in.
fn best<'a, 's>(fits: &'a [Fit<'s>]) -> impl Iterator<Item = &'a Fit<'s>> {
    fits.iter().filter(|fit| !fits.iter().any(|other| other.beats(fit)))
}

impl Fit<'_> {
    fn beats(&self, other: &Self) -> bool {
        let at_least = self.evidence.iter().zip(&other.evidence).all(|(own, theirs)| own >= theirs);
        let more = self.evidence != other.evidence;
        let tells_anything = self.evidence.iter().any(|&evidence| evidence != Evidence::None);
        // A form that the request only partly fills in cannot explain away one that it fills in whole.
        at_least
            && (self.lacks_nothing || !other.lacks_nothing)
            && (more || tells_anything && self.lacks_nothing && !other.lacks_nothing)
    }

    fn has_all(&self, body: &[Field]) -> bool {
        let own = |field: &Field| field.is_token() || !self.shape.named(&field.key).is_empty();
        !body.is_empty() && body.iter().all(own)
    }

    /// Whether a query is this GET form's. Ordinary links share its hidden fields, so those count
    /// only if it has no others.
    fn is_carried(&self, fields: &[&Field]) -> bool {
        let visible = |input: &Input| !matches!(input.role, Role::Hidden | Role::Token);
        if fields
            .iter()
            .any(|field| !field.key.is_empty() && self.shape.named(&field.key).iter().any(visible))
        {
            return true;
        }
        let served = self.evidence.iter().filter(|&&evidence| evidence == Evidence::Value).count();
        match self.shape.telling_inputs().count() {
            0 => fields.iter().all(|field| field.is_token()),
            hidden => served >= hidden && !self.shape.inputs.iter().any(|i| visible(i) && i.always_sent),
        }
    }

    /// At least two of its fields, and over half.
    fn is_mostly_carried(&self, fields: &[&Field]) -> bool {
        let known = fields.iter().zip(&self.evidence).filter(|(_, evidence)| **evidence != Evidence::None);
        let mut keys: Vec<_> = known.map(|(field, _)| &field.key).collect();
        keys.sort_unstable();
        keys.dedup();
        keys.len() >= 2 && keys.len() * 2 > self.shape.telling_inputs().count()
    }
}

/// Different forms; one form on any number of pages counts once.
const MAX_FORMS: usize = 4_096;
const MAX_LARGE_FORMS: usize = 256;
const LARGE_FORM_INPUTS: usize = 64;
const MAX_FORM_URLS: usize = 50_000;
const MAX_SERVED_VALUES: usize = 100_000;
const MAX_FIELD_NAMES: usize = 50_000;
