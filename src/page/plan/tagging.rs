//! The `data-agent-*` attributes.

use std::fmt::Write;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::dom::ElementRef;
use crate::policy::{Decision, Decisions, Match, Policy, Verb};

pub(super) const NAMES: [&str; 4] =
    ["data-agent-allow", "data-agent-deny", "data-agent-confirm", "data-agent-limits"];

/// Whether the origin wrote an attribute that poses as one of ours.
#[inline]
pub(super) fn is_imitated_by(element: ElementRef) -> bool {
    element.has(NAMES[0]) || element.has(NAMES[1]) || element.has(NAMES[2]) || element.has(NAMES[3])
}

/// What activating an element does besides clicking it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Activation {
    Link,
    Submit,
    Other,
}

impl Activation {
    pub fn of(tag: ElementRef) -> Self {
        match tag.link_target() {
            Some(_) => Self::Link,
            None if tag.is_submit_button() => Self::Submit,
            None => Self::Other,
        }
    }

    /// The decision that a request from this element meets.
    pub fn decide(
        self,
        policy: &Policy,
        own: &Decisions,
        verb: Verb,
        tied_form: Option<&Decisions>,
    ) -> Decision {
        let through_form = matches!(verb, Verb::SubmitForm | Verb::SetInputValue | Verb::UploadFile);
        let decision = match tied_form {
            Some(form) if through_form => own[verb].stricter(&form[verb]),
            _ => own[verb].clone(),
        };
        match (self, verb) {
            (Self::Link, Verb::FollowLink) | (Self::Submit, Verb::SubmitForm) => {
                decision.with_click(policy, &own[Verb::ClickElement])
            }
            _ => decision,
        }
    }
}

/// The verbs of the rules that match an element. `*` counts on the root, which inherits nothing, and
/// elsewhere only if it changes the decision.
pub(super) fn verbs(
    policy: &Policy,
    matches: &[Match],
    inherited: Option<&Arc<Decisions>>,
    own: &Decisions,
) -> SmallVec<[Verb; 4]> {
    let changed = |verb: Verb| {
        inherited.is_none_or(|inherited| {
            let (before, after) = (&inherited[verb], &own[verb]);
            after.rule.is_some_and(|rule| policy[rule].verb == verb)
                && (before.allowed, &before.modifiers) != (after.allowed, &after.modifiers)
        })
    };
    let telling = matches.iter().filter(|found| !found.universal || changed(policy[found.rule].verb));
    let mut verbs: SmallVec<[Verb; 4]> = telling.map(|found| policy[found.rule].verb).collect();
    verbs.extend((inherited.is_none() && policy.strict()).then_some(Verb::All));
    verbs
}

/// The attributes, each with a space before it.
pub(super) fn tags(
    policy: &Policy,
    own: &Decisions,
    verbs: &[Verb],
    role: Activation,
    tied_form: Option<&Decisions>,
) -> Arc<str> {
    let mut lists: [Vec<String>; 4] = Default::default();
    let all = verbs.contains(&Verb::All).then_some(&own[Verb::All]);
    for verb in Verb::EVERY.into_iter().filter(|verb| all.is_some() || verbs.contains(verb)) {
        let decision = role.decide(policy, own, verb, tied_form);
        // Beside `all`, a verb is listed only as an exception to it.
        let like_all =
            all.is_some_and(|all| (all.allowed, &all.modifiers) == (decision.allowed, &decision.modifiers));
        if like_all && !verbs.contains(&verb) {
            continue;
        }
        let list = match decision.allowed {
            true if decision.needs_approval(policy) => 2,
            true => 0,
            false => 1,
        };
        lists[list].push(verb.name().to_owned());
        let limits: String = decision.modifiers.iter().map(|&rule| policy[rule].modifiers.limits()).collect();
        lists[3].extend((!limits.is_empty()).then(|| format!("{verb}{limits}")));
    }
    let mut tags = String::new();
    for ((name, list), separator) in NAMES.iter().zip(lists).zip([" ", " ", " ", "; "]) {
        if !list.is_empty() {
            let _ = write!(tags, " {name}=\"{}\"", list.join(separator));
        }
    }
    tags.into()
}
