//! A write to a listed API, which is open unless it is also a form that a rule restricts.

use super::Evaluation;
use crate::gate::Basis;
use crate::policy::{Decision, Verb};

impl Evaluation<'_> {
    /// Requires what rules say of this form in particular, and tells whether any does. `strict` and rules
    /// on every form are what listing the API lifts.
    pub(super) fn call_listed_api(&mut self) -> bool {
        let (gate, target) = (self.gate, self.target);
        let singles_out = |decision: &Decision| decision.restricts() && !gate.bare.forms.is_blanket(decision);
        let mut form = self.known().form_write(target, self.body);
        form.activations.retain(|activation| singles_out(&activation.decision));
        let known = !form.activations.is_empty();
        self.take_form(form);
        let by_url = gate.bare.submit(target, "post");
        if singles_out(&by_url) {
            self.require(Verb::SubmitForm, &by_url, || Basis::bare("form", &[("action", target.as_sent())]));
        }
        known || singles_out(&by_url)
    }
}
