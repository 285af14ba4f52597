//! The rule that each of a site's forms should have.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use serde_json::{Value, json};

use crate::audit::site::{FormPurpose, ObservedForm};
use crate::diagnostic::quote;
use crate::policy::Selector;

pub struct ProposedRule<'a> {
    pub selector: &'a str,
    /// The first that the selector names.
    pub form: &'a ObservedForm,
    pub all_forms: Vec<&'a ObservedForm>,
}

impl ProposedRule<'_> {
    pub fn is_allowed(&self) -> bool {
        !self.form.purpose.is_sensitive()
    }

    /// Whether its selector depends on what follows the form, which a streamed page cannot wait for.
    pub fn is_costly(&self) -> bool {
        Selector::parse(self.selector).is_ok_and(|selector| selector.looks_ahead())
    }

    pub fn rule(&self) -> Value {
        let mut rule =
            json!({ "verb": "submit_form", "selector": self.selector, "allowed": self.is_allowed() });
        match self.form.purpose {
            FormPurpose::Message => rule["modifiers"] = json!({ "human_in_the_loop": true }),
            FormPurpose::Change | FormPurpose::Query => {
                rule["modifiers"] = per_minute(SUBMISSIONS_PER_MINUTE)
            }
            FormPurpose::Payment | FormPurpose::SignUp | FormPurpose::Login => {}
        }
        rule
    }
}

impl fmt::Display for ProposedRule<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} form {}: ", self.form.purpose.name(), quote(self.selector))?;
        match self.form.purpose {
            FormPurpose::Message => f.write_str("needs a person's approval"),
            FormPurpose::Change | FormPurpose::Query => {
                write!(f, "allowed {SUBMISSIONS_PER_MINUTE} times a minute")
            }
            FormPurpose::Payment | FormPurpose::SignUp | FormPurpose::Login => f.write_str("denied"),
        }
    }
}

/// One proposal per selector, the denies last so that they win ties.
pub fn propose(forms: &[ObservedForm]) -> Vec<ProposedRule<'_>> {
    let treatment =
        |form: &ObservedForm| if form.purpose.is_sensitive() { FormPurpose::Login } else { form.purpose };
    let mut treatments = HashMap::<_, HashSet<_>>::new();
    for form in forms {
        for selector in &form.selectors {
            treatments.entry(selector).or_default().insert(treatment(form));
        }
    }
    let mut proposals = BTreeMap::new();
    // A search that is sent to another site is none of this one's business.
    for form in forms.iter().filter(|form| form.example.is_some() || form.purpose != FormPurpose::Query) {
        let mut usable = form.selectors.iter().filter(|selector| Selector::parse(selector).is_ok());
        // Better to deny a neighbour too than to leave a sensitive form open.
        let fallback = usable.clone().next().filter(|_| form.purpose.is_sensitive());
        let Some(selector) = usable.find(|selector| treatments[selector].len() == 1).or(fallback) else {
            continue;
        };
        proposals
            .entry(selector)
            .or_insert(ProposedRule { selector, form, all_forms: Vec::new() })
            .all_forms
            .push(form);
    }
    let mut proposals: Vec<_> = proposals.into_values().collect();
    proposals.sort_by_key(|proposal| proposal.form.purpose);
    proposals.truncate(MAX_RULES);
    proposals.sort_by_key(|proposal| !proposal.is_allowed());
    proposals
}

pub fn per_minute(requests: u32) -> Value {
    json!({ "rate_limit": { "max_requests": requests, "window_seconds": 60 } })
}

const SUBMISSIONS_PER_MINUTE: u32 = 20;
/// The sensitive forms come first.
const MAX_RULES: usize = 100;
