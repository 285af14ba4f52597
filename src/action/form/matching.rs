//! Which known forms a request submits.
//!
//! A request is *exactly* a form if it goes to the form's URL with only the form's fields, or with all
//! of them, and names no action that the form does not offer. It is *possibly* any other form at that URL
//! which an exact one does not fit better, and any restricted form of which it has most fields.

use foldhash::HashSet;

use super::activation::FormMatch;
use super::sent::{CandidateForm, SentFields};
use super::signature::{InputRole, StoredInput, name_key};
use crate::action::facts::SubjectKind;
use crate::action::learned::{FoundFact, LearnedView, SUPERSEDED_AFTER_SECONDS};
use crate::action::url_key::{UrlKey, UrlRole, find};
use crate::action::{Field, Target};

impl LearnedView<'_> {
    /// The forms that a request with a body, or with a method that writes, submits.
    pub fn form_write<'f>(&self, target: &'f Target<'_>, body: &'f [Field]) -> FormMatch<'f> {
        self.form_write_at(target, body, false)
    }

    /// The same. Where the URL `is_shared` with other actions, a form at it counts only for one of its fields.
    pub fn form_write_at<'f>(
        &self,
        target: &'f Target<'_>,
        body: &'f [Field],
        is_shared: bool,
    ) -> FormMatch<'f> {
        let sent = SentFields::new(&self.tables, target.parameters.iter().chain(body));
        let mut fits = self.fits_at(target, &target.parameters, &sent);
        fits.retain(|fit| fit.form.signature.writes || fit.is_searched(&sent));
        let actions: Vec<_> = body.iter().filter(|field| field.names_an_action()).collect();
        let body = SentFields::names_of(body);
        for fit in &mut fits {
            let has_only_its_fields = match body.is_empty() {
                true => fit.complete,
                false => body.iter().all(|&name| fit.form.names.binary_search(&name).is_ok()),
            };
            // A parameter that its URL lacks may send the request to other code.
            let has_all_its_fields = fit.at_its_url && fit.complete && !fit.form.names.is_empty();
            fit.exact = fit.current
                && fit.form.signature.writes
                && actions.iter().all(|action| sent.could_come_from(&fit.form, action))
                && (has_only_its_fields && (fit.at_its_url || !body.is_empty()) || has_all_its_fields);
        }
        fits.retain(|fit| !is_shared || fit.exact || !fit.form.names.is_empty());
        let (exact, mut forms) = best(&fits);

        // Sign-in shares most fields with sign-up, so only a field that it lacks suggests that other form.
        let foreign =
            sent.names().filter(|name| exact.iter().all(|fit| fit.form.names.binary_search(name).is_err()));
        let mut seen: HashSet<_> = fits.iter().map(|fit| fit.form.id).collect();
        let elsewhere: Vec<_> = (foreign.flat_map(|name| self.tables.get(name_key(name))))
            .filter(|known| seen.insert(known.subject.id))
            .filter_map(|known| self.fit(&known, false, &sent))
            .filter(|fit| fit.has_most(2, |input| sent.has(input.name)))
            .filter(|fit| {
                let alike = self.tables.get(fit.form.signature.layout_key());
                !alike.filter_map(|known| self.fit(&known, false, &sent)).any(|other| other.supersedes(fit))
            })
            .collect();
        forms.extend(elsewhere.iter().map(|fit| &fit.form));
        FormMatch::of(!exact.is_empty(), &forms, &sent)
    }

    /// The GET forms that a read submits.
    pub fn form_read<'f>(&self, target: &'f Target<'_>) -> FormMatch<'f> {
        if target.query.is_none() {
            return FormMatch::default();
        }
        let sent = SentFields::new(&self.tables, target.parameters.iter());
        let mut fits = self.fits_at(target, &[], &sent);
        fits.retain(|fit| !fit.form.signature.writes && fit.is_searched(&sent));
        fits.iter_mut().for_each(|fit| fit.exact = fit.current);
        let (exact, forms) = best(&fits);
        FormMatch::of(!exact.is_empty(), &forms, &sent)
    }

    /// The restricted POST forms at a read's URL that its query amounts to. Many origins take fields
    /// from there as readily as from a body.
    pub fn form_in_query<'f>(&self, target: &'f Target<'_>) -> FormMatch<'f> {
        let sent = SentFields::new(&self.tables, target.parameters.iter());
        let mut fits = self.fits_at(target, &target.parameters, &sent);
        let is_readable = || self.tables.get(UrlKey::new(target).key(UrlRole::Readable)).next().is_some();
        fits.retain(|fit| match fit.form.signature.writes {
            true => {
                let is_given = |input: &StoredInput| sent.gives(&fit.form, input);
                sent.presses_button(&fit.form) || fit.has_most(1, is_given) && !is_readable()
            }
            false => fit.is_searched(&sent),
        });
        // Here an exact fit only rules others out: a query is never proof that a POST form was sent.
        fits.iter_mut().for_each(|fit| fit.exact = fit.current);
        let searches: Vec<_> =
            fits.iter().filter(|fit| !fit.form.signature.writes).map(|fit| &fit.form).collect();
        let (_, mut forms) = best(&fits);
        forms.retain(|form| {
            form.restricts && !searches.iter().any(|search| is_subset(&form.names, &search.names))
        });
        FormMatch::of(false, &forms, &sent)
    }

    fn fits_at(&self, target: &Target<'_>, query: &[Field], sent: &SentFields<'_, '_>) -> Vec<FormFit<'_>> {
        let (mut fits, mut seen) = (Vec::new(), HashSet::default());
        let paths = target.normal_paths().filter(|_| self.interest.postbacks());
        for found in paths.flat_map(|path| find(&self.tables, UrlRole::FormAction, path, query)) {
            let forms = found.values.iter().filter(|known| seen.insert(known.subject.id));
            fits.extend(forms.filter_map(|known| self.fit(known, found.exact, sent)));
        }
        fits
    }

    fn fit<'k>(
        &'k self,
        known: &FoundFact<'k>,
        at_its_url: bool,
        sent: &SentFields<'_, '_>,
    ) -> Option<FormFit<'k>> {
        let SubjectKind::Form(signature) = &known.subject.kind else { return None };
        let form = CandidateForm::new(known.subject, signature, signature.rules(self.interest), sent);
        Some(FormFit {
            at_its_url,
            complete: signature.inputs.iter().all(|input| !input.always_sent || sent.has(input.name)),
            current: form.rules.upholds(&known.subject.provenance, signature.decisions()),
            exact: false,
            seen: known.seen,
            form,
        })
    }
}

/// The exact fits, and the forms that none of those fits better. Padding a request with a second form's
/// fields leaves both in.
fn best<'a, 'k>(fits: &'a [FormFit<'k>]) -> (Vec<&'a FormFit<'k>>, Vec<&'a CandidateForm<'k>>) {
    let exact: Vec<_> = fits.iter().filter(|fit| fit.exact).collect();
    let unbeaten = fits.iter().filter(|fit| !exact.iter().any(|other| other.beats(fit)));
    let unbeaten = unbeaten.map(|fit| &fit.form).collect();
    (exact, unbeaten)
}

/// How well one form accounts for a request.
struct FormFit<'k> {
    form: CandidateForm<'k>,
    /// Whether the request has no parameter that the form's URL lacks.
    at_its_url: bool,
    /// Whether the request has every field that a browser would send.
    complete: bool,
    /// Whether the form is not outdated.
    current: bool,
    exact: bool,
    seen: u32,
}

impl FormFit<'_> {
    /// Whether it accounts for all that `other` does, and for more or more recently.
    fn beats(&self, other: &Self) -> bool {
        let (own, theirs) = (&self.form, &other.form);
        let at_least = self.complete >= other.complete
            && is_subset(&theirs.names, &own.names)
            && is_subset(&theirs.values, &own.values);
        let more =
            self.complete != other.complete || own.names != theirs.names || own.values != theirs.values;
        at_least && (more || self.supersedes(other))
    }

    /// Whether `other`, if it has the same fields, is this form before a change of the policy or the site.
    fn supersedes(&self, other: &Self) -> bool {
        self.current && (!other.current || self.seen.saturating_sub(other.seen) > SUPERSEDED_AFTER_SECONDS)
    }

    /// Whether over half of its fields are given, and at least `minimum`.
    fn has_most(&self, minimum: usize, is_given: impl Fn(&StoredInput) -> bool) -> bool {
        let given = self.form.signature.data_fields().filter(|input| is_given(input)).count();
        given >= minimum && given * 2 > self.form.signature.data_fields().count()
    }

    /// Whether a query is this GET form's. Ordinary links share its hidden fields, so those count
    /// only if it has no others.
    fn is_searched(&self, sent: &SentFields<'_, '_>) -> bool {
        let (signature, is_visible) =
            (self.form.signature, |input: &StoredInput| input.role > InputRole::Hidden);
        if signature.inputs.iter().any(|input| is_visible(input) && sent.has(input.name)) {
            return true;
        }
        let mut hidden = signature.data_fields().filter(|input| !is_visible(input)).peekable();
        match hidden.peek() {
            None => {
                signature.data_fields().next().is_none() && sent.fields().all(|(_, field)| field.is_token())
            }
            Some(_) => self.complete && hidden.all(|input| sent.gives(&self.form, input)),
        }
    }
}

/// Both are sorted.
fn is_subset<T: Ord>(some: &[T], all: &[T]) -> bool {
    some.len() <= all.len() && some.iter().all(|one| all.binary_search(one).is_ok())
}
