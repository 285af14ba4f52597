//! Login, payment and sign-up forms that the policy leaves to agents without saying so.

use std::collections::BTreeMap;

use http::Method;

use super::finding::{Finding, FindingKind};
use crate::audit::check::verdict;
use crate::audit::site::{FormIdentity, ObservedForm};
use crate::audit::words::counted;
use crate::diagnostic::{Diagnostic, quote};
use crate::gate::{Gate, Reason};
use crate::page::DocumentElement;
use crate::policy::{Decision, Decisions, Policy, Verb};

/// Whether the policy stops the form or was written with it in mind. A blanket allow was not.
pub fn is_covered<'a>(
    policy: &Policy,
    submit: &Decision,
    controls: &mut impl Iterator<Item = (DocumentElement<'a>, &'a Decisions)>,
) -> bool {
    let is_aimed = submit.rule.is_some_and(|rule| !policy.is_page_wide(rule));
    let is_locked = |(control, decisions): (DocumentElement<'_>, &Decisions)| {
        control.name() == "input" && !decisions[Verb::SetInputValue].allowed
    };
    !submit.allowed || submit.needs_approval(policy) || is_aimed || controls.any(is_locked)
}

/// Each form once, with the number of pages it is on.
#[derive(Default)]
pub struct UncoveredForms(BTreeMap<FormIdentity, (ObservedForm, usize)>);

impl UncoveredForms {
    pub fn add(&mut self, forms: Vec<ObservedForm>) {
        for form in forms {
            self.0.entry(form.identity()).or_insert((form, 0)).1 += 1;
        }
    }

    /// Leaves out the forms that a route, a preset or `agenticweb.md` stops.
    pub fn findings(self, gate: &Gate) -> impl Iterator<Item = Finding> {
        let is_stopped = move |form: &ObservedForm| {
            let names: Vec<_> = form.inputs.iter().map(|input| input.name.clone()).collect();
            match form.posts_to.as_ref().and_then(|url| verdict(gate, &Method::POST, url, &names)) {
                Some(Ok(pass)) => pass.approval.is_some(),
                Some(Err(refusal)) => refusal.reason == Reason::Denied,
                None => false,
            }
        };
        self.0.into_values().filter(move |(form, _)| !is_stopped(form)).map(|(form, pages)| {
            let selector = form.selectors.first().map_or("form", String::as_str);
            let message = format!(
                "no rule covers the {} form {}, on {}",
                form.purpose.name(),
                quote(selector),
                counted(pages, "page")
            );
            let rule = serde_json::json!({ "verb": "submit_form", "selector": selector, "allowed": false });
            let warning =
                Diagnostic::warning(message).help(format!("to keep agents out of it, add `{rule}`"));
            Finding::new(FindingKind::UncoveredForm, warning, form.page.as_str())
        })
    }
}
