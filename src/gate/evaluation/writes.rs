//! What any other method does: it submits a form, with the values and files that it carries.

use http::Method;

use super::Evaluation;
use crate::action::{BodyFormat, Certainty, FormMatch, MatchedRoutes, Target};
use crate::gate::bare::BareElements;
use crate::gate::{Basis, Reason, Refusal, Settings, UnknownWrites};
use crate::policy::{Decision, Policy, Rule, RuleId, Verb};

/// What a policy's rules on forms add up to.
#[derive(Debug)]
pub(in crate::gate) struct FormRules {
    pub depend_on_body: bool,
    pub unknown_writes: UnknownWrites,
    /// A rule that restricts forms, and cannot be applied to one that has not been seen.
    needs_page: Option<RuleId>,
    /// Whether some form may be allowed by a rule that needs its page.
    page_may_allow: bool,
    /// Pages go without the guard, which would have vouched for what their scripts send.
    shadowed: bool,
}

impl FormRules {
    pub fn new(policy: &Policy, bare: &BareElements, settings: &Settings) -> Self {
        let unknown_writes = settings.unknown_writes;
        let rules = || policy.rules().filter(|(_, rule)| rule.governs_forms());
        // Only the page says which values a control was served with.
        let guards_values =
            |rule: &Rule| rule.verb == Verb::SetInputValue || rule.verb == Verb::All && !rule.allowed;
        let unlifted = |id| bare.any_form[Verb::SetInputValue].rule == Some(id);
        let needs_page = rules().find(|&(id, rule)| {
            rule.restricts()
                && (rule.needs_page_for_forms()
                    || guards_values(rule) && (unlifted(id) || rule.verb != Verb::All))
        });
        // A script can write for a link too.
        let guards_clicks = |rule: &Rule| rule.verb.covers(Verb::ClickElement) && rule.restricts();
        let guarded = || policy.rules().filter(|_| unknown_writes == UnknownWrites::Guarded);
        let needs_page = needs_page
            .or_else(|| guarded().find(|(_, rule)| guards_clicks(rule) && rule.needs_page_for_links()));
        let page_may_allow = rules().any(|(_, rule)| {
            rule.allowed
                && rule.needs_page_for_forms()
                && !matches!(rule.verb, Verb::SetInputValue | Verb::UploadFile)
        });

        let tells_forms_apart = |rule: &Rule| {
            rule.needs_page_for_forms() || rule.selector.attribute_tests("action").next().is_some()
        };
        let anything_restricted = policy.strict() || rules().any(|(_, rule)| rule.restricts());
        let submit = bare.any_form.on_doing(policy, Verb::SubmitForm);
        let fields_add_to_it = [Verb::SetInputValue, Verb::UploadFile]
            .iter()
            .any(|&verb| submit.stricter(&bare.any_form[verb]) != submit);
        let depend_on_body = anything_restricted && rules().any(|(_, rule)| tells_forms_apart(rule))
            || fields_add_to_it
            || needs_page.is_some()
            || submit.needs_approval(policy)
            || unknown_writes == UnknownWrites::Refuse;
        Self {
            depend_on_body,
            unknown_writes,
            needs_page: needs_page.filter(|_| !settings.blind).map(|(id, _)| id),
            page_may_allow,
            shadowed: settings.shadowed && !settings.unguarded,
        }
    }
}

impl<'t> Evaluation<'t> {
    pub(super) fn write(&mut self, method: &Method, routed: &MatchedRoutes) {
        let is_query = method == Method::POST && self.is_graphql_query();
        let claim = self.gate.claim(self.request).filter(|_| !is_query);
        let form =
            self.known().form_write_at(self.target, self.body, claim.is_some() && self.is_to_own_page());
        let (certainty, exact) = (form.certainty, form.certainty == Certainty::Exact);
        let submit = form.activations.iter().filter(|activation| activation.verb == Verb::SubmitForm);
        let weakest =
            submit.map(|activation| activation.decision.clone()).min_by_key(|own| (own.rank, own.rule));
        let claimed = claim.as_ref().and_then(|claim| self.take_claim(claim));
        self.take_routes(routed, true, exact);
        self.take_form(form);
        if routed.certain && routed.by_path {
            return;
        }
        if let Some(page) = self.page {
            self.submit_bare(page, method, claimed.as_ref());
        }
        if routed.certain || exact {
            return self.submit_bare(self.target, method, weakest.as_ref().filter(|_| exact));
        }
        if is_query && certainty == Certainty::Unknown {
            self.submit_bare(self.target, method, None);
            return self.read(&MatchedRoutes::default(), false, false);
        }
        if claim.as_ref().is_some_and(|claim| self.is_accounted_for_by(claim)) {
            self.submit_bare(self.target, method, claimed.as_ref());
        } else {
            self.unmatched = certainty == Certainty::Unknown && routed.routes.is_empty();
            self.submit_unknown(method, claim.is_some());
        }
        self.act_through_query();
    }

    pub(super) fn take_form(&mut self, form: FormMatch<'t>) {
        for activation in &form.activations {
            let field = || activation.field.map(|field| String::from_utf8_lossy(&field.name).into_owned());
            self.require(activation.verb, &activation.decision, || Basis::LearnedForm { field: field() });
        }
        self.passwords.extend(form.passwords);
    }

    /// For a write that is accounted for, a rule on its URL still holds unless `own` outranks it.
    /// The page may have spelt the URL in a way that the selector does not match.
    fn submit_bare(&mut self, target: &Target<'_>, method: &Method, own: Option<&Decision>) {
        let gate = self.gate;
        let submit = gate.bare.submit(target, "post");
        if gate.singles_out(Verb::SubmitForm, &submit) && !own.is_some_and(|own| own.outranks(&submit)) {
            self.require(Verb::SubmitForm, &submit, || bare_form(target, method));
        }
    }

    /// For a write that is not exactly any known form or route. The guard may have `vouched` that no element sent it.
    fn submit_unknown(&mut self, method: &Method, vouched: bool) {
        let (gate, target, rules) = (self.gate, self.target, &self.gate.forms);
        let mut submit = gate.bare.submit(target, "post");
        if method != Method::POST {
            let as_named = gate.bare.submit(target, &method.as_str().to_ascii_lowercase());
            submit = if gate.bare.forms.is_blanket(&as_named) { submit } else { submit.stricter(&as_named) };
        }
        // A deny for all forms is not the last word while the page may hold an allow.
        let liftable = !submit.allowed && rules.page_may_allow && gate.bare.forms.is_blanket(&submit);
        let needs_page = || match rules.unknown_writes {
            _ if vouched || rules.shadowed && self.request.is_from_script() => false,
            UnknownWrites::Guarded => submit.allowed || liftable,
            _ => self.looks_like_a_form() && !self.is_from_known_script(),
        };

        let refusal = |reason, rule| Refusal::new(reason, Verb::SubmitForm, rule);
        if rules.unknown_writes == UnknownWrites::Refuse {
            if submit.allowed {
                self.verdict.refuse(refusal(Reason::Denied, None).detail(UNKNOWN));
            }
        } else if rules.needs_page.is_some() && needs_page() {
            let refusal = refusal(Reason::PageRequired, rules.needs_page).detail(self.how_to_proceed());
            self.verdict.refuse(Refusal { unmatched_fields: self.unmatched_fields(), ..refusal });
            if liftable {
                return;
            }
        }
        if liftable && submit.rule.is_none_or(|rule| gate.policy[rule].verb.covers(Verb::SubmitForm)) {
            self.verdict.refuse(refusal(Reason::Denied, submit.rule).detail(MAY_BE_ALLOWED));
        }
        self.require(Verb::SubmitForm, &submit, || bare_form(target, method));
        self.upload_bare();
    }

    /// Judges each file as an input of a form that is not known.
    pub(super) fn upload_bare(&mut self) {
        let files = self.body.iter().filter(|field| field.is_upload());
        for (name, upload) in self.gate.bare.uploads(self.target, files) {
            self.require(Verb::UploadFile, &upload, || {
                Basis::bare("input", &[("type", "file"), ("name", &name)])
            });
        }
    }

    /// By its type or, where that says nothing, by its content.
    fn looks_like_a_form(&self) -> bool {
        match BodyFormat::of(&self.request.head.headers) {
            BodyFormat::Urlencoded | BodyFormat::Multipart => true,
            BodyFormat::Json => false,
            BodyFormat::Plain | BodyFormat::Other => self.request.body.is_like_a_form(),
        }
    }

    fn is_from_known_script(&self) -> bool {
        let page = self.request.referring_page(&self.gate.hosts).filter(|_| self.request.is_from_script());
        page.is_some_and(|page| self.learned.knows_page(&self.gate.interest, page))
    }
}

fn bare_form(target: &Target<'_>, method: &Method) -> Basis {
    Basis::bare("form", &[("action", target.as_sent()), ("method", &method.as_str().to_ascii_lowercase())])
}

const UNKNOWN: &str = "This site takes only the forms on its pages. Load the page that holds the form first.";
const MAY_BE_ALLOWED: &str = "If this is a form that the policy allows, load its page first.";
