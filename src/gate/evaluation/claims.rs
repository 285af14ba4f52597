//! What the guard says that a request does, and what becomes of a write that nothing speaks for.

use super::Evaluation;
use super::routes::needs;
use crate::gate::snippet::SnippetKind;
use crate::gate::{Basis, Gate, Request, UnknownWrites};
use crate::guard::{ELEMENT_HEADER, ElementClaim, ElementUse};
use crate::policy::{Decision, Decisions, Policy, Verb};

impl Gate {
    /// The guard's word on a request, if it gave any.
    pub(super) fn claim(&self, request: &Request<'_>) -> Option<ElementClaim> {
        self.guard.as_ref()?.claim(&self.policy, request.head)
    }

    /// What the elements that the guard names need for a write.
    pub(super) fn needs_of(&self, claim: &ElementClaim) -> impl Iterator<Item = (Verb, Decision)> {
        claim.elements.iter().flat_map(|(usage, on)| write_needs(&self.policy, *usage, on))
    }

    /// A person approves all of a write, and a query is not charged to the element.
    pub(in crate::gate) fn claim_needs_fields(&self, request: &Request<'_>) -> bool {
        let matters = |(verb, decision): (Verb, Decision)| {
            decision.needs_approval(&self.policy)
                || self.singles_out(verb, &decision) && request.may_be_graphql()
        };
        self.claim(request).is_some_and(|claim| self.needs_of(&claim).any(matters))
    }

    /// Whether it restricts an element that a rule picks out, rather than every link or form.
    pub(super) fn singles_out(&self, verb: Verb, decision: &Decision) -> bool {
        decision.restricts() && !self.is_blanket(verb, decision)
    }
}

impl Evaluation<'_> {
    /// Requires what the elements behind a write need, and returns the lowest-ranking decision that let it be sent.
    pub(super) fn take_claim(&mut self, claim: &ElementClaim) -> Option<Decision> {
        let (gate, mut sending) = (self.gate, Vec::new());
        for (verb, decision) in gate.needs_of(claim) {
            self.require(verb, &decision, || Basis::Guard);
            sending.extend(matches!(verb, Verb::SubmitForm | Verb::ClickElement).then_some(decision));
        }
        sending.into_iter().min_by_key(|decision| (decision.rank, decision.rule))
    }

    /// Whether the named elements are all that there is to judge, short of a file that none of them picked.
    pub(super) fn is_accounted_for_by(&mut self, claim: &ElementClaim) -> bool {
        let gate = self.gate;
        let never_arrives = gate.guard.as_ref().is_some_and(|guard| guard.is_elsewhere(self.target.path));
        let accounted = !claim.elements.is_empty()
            && (gate.forms.unknown_writes != UnknownWrites::Refuse || never_arrives);
        if accounted && claim.elements.iter().all(|(usage, _)| *usage != ElementUse::File) {
            self.upload_bare();
        }
        accounted
    }

    /// Frameworks send all of a page's actions to its own URL, which therefore tells none from another.
    pub(super) fn is_to_own_page(&self) -> bool {
        self.request.referring_page(&self.gate.hosts) == Some(self.target.as_sent())
    }

    /// The detail of a `page_required`.
    pub(super) fn how_to_proceed(&self) -> String {
        let gate = self.gate;
        let page = self.request.referring_page(&gate.hosts).filter(|page| page.len() <= MAX_NAMED_PAGE);
        let page = page.map_or("the page that sends this".to_owned(), |page| format!("the page {page}"));
        let scripts = if gate.guard.is_some() {
            ", or use its controls in a browser that runs its scripts"
        } else {
            ""
        };
        let apis: Vec<_> = gate.policy.api.iter().map(|api| api.endpoint.as_str()).collect();
        let apis =
            if apis.is_empty() { String::new() } else { format!(" Or use an API: {}", apis.join(", ")) };
        format!(
            "It is not known what this request does. Load {page}, then submit its form with the fields that it has{scripts}.{apis}"
        )
    }

    /// A search box sends its form by a GET, or by a GraphQL query.
    pub(super) fn take_claim_on_read(&mut self) {
        if !self.request.head.headers.contains_key(&ELEMENT_HEADER) {
            return;
        }
        let Some(claim) = self.gate.claim(self.request).filter(|claim| claim.carries_fields) else { return };
        for (_, on) in claim.elements.iter().filter(|(usage, _)| *usage == ElementUse::Form) {
            self.require(Verb::SubmitForm, &on.on_doing(&self.gate.policy, Verb::SubmitForm), || {
                Basis::Guard
            });
        }
    }
}

fn write_needs(policy: &Policy, usage: ElementUse, on: &Decisions) -> Vec<(Verb, Decision)> {
    let of = |kind| needs(policy, on, kind, None, true);
    match usage {
        ElementUse::Form => of(SnippetKind::Form),
        ElementUse::Button => of(SnippetKind::Button),
        ElementUse::Link => of(SnippetKind::Link { download: false }),
        ElementUse::File => of(SnippetKind::FileInput),
        // Typing may send a form that is denied. It does not spend the form's limits, or every keystroke would.
        ElementUse::Input => {
            let denial = of(SnippetKind::Button).into_iter().filter(|(_, decision)| !decision.allowed);
            of(SnippetKind::Input).into_iter().chain(denial).collect()
        }
    }
}

/// The refusal also travels in a header.
const MAX_NAMED_PAGE: usize = 512;
