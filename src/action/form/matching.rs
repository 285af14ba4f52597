//! Which known form a request submits, and what it does to that form's controls.

use std::sync::Arc;

use smallvec::SmallVec;

use super::envelope;
use super::fit::{Evidence, Fit, best};
use super::query::Overlap;
use super::shape::{FormSignature, Input, LearnedForm, Role, Value};
use crate::action::digest::Digest;
use crate::action::table::Table;
use crate::action::url_key::UrlIndex;
use crate::action::{Field, FieldKind, Target};
use crate::policy::{Decision, Verb};

/// The forms of a site.
#[derive(Debug)]
pub struct Forms {
    shapes: Table<Arc<FormSignature>>,
    large_shapes: Table<Arc<FormSignature>>,
    /// The shapes that lead to each URL.
    places: UrlIndex<Digest>,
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
            places: UrlIndex::new(MAX_FORM_URLS),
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

    pub fn learn(&mut self, LearnedForm { shape, place, values }: &LearnedForm, now: i64) {
        let (rules, own, variant) = (shape.group(), shape.id.short(), shape.variant());
        let shapes =
            if shape.inputs.len() > LARGE_FORM_INPUTS { &mut self.large_shapes } else { &mut self.shapes };
        shapes.insert(variant, shape.clone(), rules, now);
        // Unrestricted forms share one group, so that no number of them crowds out a restricted one.
        let group = if shape.restricts() { own } else { rules };
        self.places.insert(place, variant, group, now);
        values.iter().for_each(|&(key, value)| self.values.insert(key, value, group, now));
        if shape.restricts() {
            for input in shape.telling_inputs() {
                self.by_field.insert(Digest::of(&input.key), variant, rules, now);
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
        let fits = self.fits_at_url(target, &fields, now);
        let here: SmallVec<[&Fit<'_>; 2]> = best(&fits).collect();
        let certain = here.iter().any(|fit| fit.shape.writes && (fit.exact || fit.has_all(body)));

        // Sign-in shares most of its fields with sign-up: only a field that the form at this URL
        // lacks makes the request that other form.
        let foreign = |field: &Field| !here.iter().any(|fit| fit.has(field));
        let telling = fields.iter().copied().filter(|field| !certain || foreign(field));
        let elsewhere = self.fits_elsewhere(telling, &fits, &fields, now);
        let explained = elsewhere.iter().any(|fit| fit.has_all(body));
        let mut found = self.conclude(certain, here.iter().copied().chain(&elsewhere), &fields, now);
        if !certain {
            envelope::contents(body).for_each(|inner| self.match_wrapped(&inner, body, now, &mut found));
        }
        FormMatch { explained, ..found }
    }

    /// Adds the restricted forms that have every field of `inner`, an object within `body`.
    fn match_wrapped<'f>(&self, inner: &[Field], body: &'f [Field], now: i64, found: &mut FormMatch<'f>) {
        let fields: Vec<_> = inner.iter().collect();
        let fits = self.fits_elsewhere(inner.iter(), &[], &fields, now);
        let wrapped = self.conclude(false, fits.iter().filter(|fit| fit.has_all(inner)), &fields, now);
        let as_sent = |field: &Field| body.iter().find(|sent| sent.name == field.name);
        for Activation { verb, decision, field } in &wrapped.activations {
            found.add(*verb, decision, field.and_then(as_sent));
        }
        found.passwords.extend(wrapped.passwords.iter().copied().filter_map(as_sent));
    }

    /// The restricted POST forms whose fields a read's query carries. Short of pressing a form's
    /// button, a URL that the site itself links to is only a link.
    pub fn match_query<'f>(
        &self,
        target: &'f Target<'_>,
        is_linked: impl Fn() -> bool,
        now: i64,
    ) -> FormMatch<'f> {
        if self.len() == 0 {
            return FormMatch::default();
        }
        let fields: Vec<_> = target.parameters.iter().collect();
        let fits = self.fits_at_url(target, &fields, now);
        let of_get_form = |field: &Field| fits.iter().any(|fit| !fit.shape.writes && fit.has(field));
        let foreign = |field: &Field| !fits.iter().any(|fit| fit.has(field));
        let elsewhere =
            self.fits_elsewhere(fields.iter().copied().filter(|field| foreign(field)), &fits, &fields, now);

        let here = best(&fits).filter(|fit| fit.shape.restricts()).map(|fit| (fit, true));
        let sent = here.chain(elsewhere.iter().map(|fit| (fit, false))).filter(|&(fit, at_its_url)| {
            let overlap = Overlap::new(fit, &fields, of_get_form);
            let sends = if at_its_url { overlap.sends_at_its_url() } else { overlap.sends_elsewhere() };
            // Without `in_url`, the form's own page could be taken for the form.
            let is_comparable = fit.shape.writes && fit.shape.in_url.is_some();
            is_comparable && sends && (overlap.presses_button() || !is_linked())
        });
        self.conclude(false, sent.map(|(fit, _)| fit), &fields, now)
    }

    /// The restricted forms, other than those `here`, that have a `telling` field and are mostly carried.
    fn fits_elsewhere<'f>(
        &self,
        telling: impl Iterator<Item = &'f Field>,
        here: &[Fit<'_>],
        fields: &[&Field],
        now: i64,
    ) -> Vec<Fit<'_>> {
        let mut ids: Vec<Digest> =
            telling.flat_map(|field| self.by_field.get(Digest::of(&field.key), now).copied()).collect();
        ids.sort_unstable();
        ids.dedup();
        ids.retain(|id| !here.iter().any(|fit| fit.variant == *id));
        let fits = ids.into_iter().filter_map(|id| self.fit(id, false, fields, now));
        fits.filter(|fit| fit.is_mostly_carried(fields)).collect()
    }

    /// The POST forms that lead to this URL, and the GET forms there whose fields are carried.
    fn fits_at_url(&self, target: &Target<'_>, fields: &[&Field], now: i64) -> Vec<Fit<'_>> {
        let mut fits = self.fits_at(target, &target.parameters, fields, now);
        fits.retain(|fit| fit.shape.writes || fit.is_carried(fields));
        fits
    }

    fn fits_at(&self, target: &Target<'_>, query: &[Field], fields: &[&Field], now: i64) -> Vec<Fit<'_>> {
        let mut fits: Vec<Fit<'_>> = Vec::new();
        for found in target.normal_paths().flat_map(|path| self.places.find(path, query, now)) {
            for &id in found.values {
                if !fits.iter().any(|fit| fit.variant == id) {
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
        Some(Fit {
            shape,
            variant: id,
            exact,
            lacks_nothing,
            evidence: fields.iter().map(evidence).collect(),
        })
    }

    fn values_of(
        &self,
        shape: &FormSignature,
        field: &Field,
        now: i64,
    ) -> impl Iterator<Item = Value> + Clone {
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
    fn press_button(&self, shape: &FormSignature, fields: &[&Field], now: i64, found: &mut FormMatch<'_>) {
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

    fn fill_in<'f>(&self, shape: &FormSignature, field: &'f Field, now: i64, found: &mut FormMatch<'f>) {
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
        shape: &'s FormSignature,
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

/// Different forms; one form on any number of pages counts once.
const MAX_FORMS: usize = 4_096;
const MAX_LARGE_FORMS: usize = 256;
const LARGE_FORM_INPUTS: usize = 64;
const MAX_FORM_URLS: usize = 50_000;
const MAX_SERVED_VALUES: usize = 100_000;
const MAX_FIELD_NAMES: usize = 50_000;
