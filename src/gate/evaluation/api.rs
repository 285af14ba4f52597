//! A write to a listed API, which is open unless it is also a form or an element that a rule restricts.

use super::Evaluation;
use crate::gate::Basis;
use crate::policy::Verb;

impl Evaluation<'_> {
    /// Requires what rules say of this form or element in particular, and tells whether any does. `strict` and rules
    /// on every form are what listing the API lifts.
    pub(super) fn call_listed_api(&mut self) -> bool {
        let (gate, target) = (self.gate, self.target);
        let mut form = self.known().form_write(target, self.body);
        form.activations.retain(|activation| gate.singles_out(activation.verb, &activation.decision));
        let mut is_restricted = !form.activations.is_empty();
        self.take_form(form);

        let claim = gate.claim(self.request).filter(|_| !self.is_graphql_query()).unwrap_or_default();
        for (verb, decision) in
            gate.needs_of(&claim).filter(|(verb, decision)| gate.singles_out(*verb, decision))
        {
            self.require(verb, &decision, || Basis::Guard);
            is_restricted = true;
        }

        let by_url = gate.bare.submit(target, "post");
        if gate.singles_out(Verb::SubmitForm, &by_url) {
            self.require(Verb::SubmitForm, &by_url, || Basis::bare("form", &[("action", target.as_sent())]));
            is_restricted = true;
        }
        is_restricted
    }
}
