//! Rules that are valid, but will not do what their author probably meant.

use foldhash::HashMap;

use super::Gate;
use crate::diagnostic::{Diagnostic, quote};
use crate::policy::{Policy, Rule, Verb};

impl Gate {
    /// Warnings and notes, located in the policy's file.
    pub(crate) fn lint(&self) -> Vec<Diagnostic> {
        let policy = &*self.policy;
        let key = |rule: &Rule| (rule.verb, rule.selector.canonical());
        let last: HashMap<_, _> = policy.rules().map(|(id, rule)| (key(rule), id)).collect();

        let mut found = Vec::new();
        for (id, rule) in policy.rules() {
            let later =
                last.get(&key(rule)).filter(|&&last| last != id).map(|&last| overridden(rule, &policy[last]));
            let problems = [
                later.or_else(|| without_effect(policy, rule)),
                outranked(policy, rule),
                modifiers_on_deny(rule),
                unfillable(policy, rule),
            ];
            found.extend(problems.into_iter().flatten().map(|problem| problem.at(rule.span.clone())));
        }
        if !self.read_rules.page.allowed
            && !self.read_rules.has_exceptions
            && policy.rules().any(|(_, rule)| rule.allowed)
        {
            let warning =
                Diagnostic::warning("agents cannot read any page, so they cannot reach what is allowed");
            found.push(warning.help("allow `read_content` on `*`, or on the parts that they may read"));
        }
        found
    }
}

fn overridden(rule: &Rule, later: &Rule) -> Diagnostic {
    let message = match rule.allowed == later.allowed {
        true => format!("this rule is shadowed by a later {}", shown(later)),
        false => format!("this rule is contradicted by a later {}", shown(later)),
    };
    Diagnostic::warning(message).help("of two rules with the same verb and selector, only the later applies")
}

fn without_effect(policy: &Policy, rule: &Rule) -> Option<Diagnostic> {
    let needed = match rule.verb {
        Verb::FollowLink | Verb::DownloadFile if !rule.governs_links() => Some("a link"),
        Verb::SubmitForm | Verb::SetInputValue | Verb::UploadFile if !rule.governs_forms() => {
            Some("a form or a control")
        }
        Verb::PlayMedia if !rule.governs_media() => Some("a video or audio element"),
        _ => None,
    };
    if let Some(needed) = needed {
        let help = format!("`{}` applies to {needed}, and to what contains one", rule.verb);
        return Some(
            Diagnostic::warning("this rule has no effect on any request: its selector cannot apply")
                .help(help),
        );
    }
    if rule.restricts() {
        return None;
    }
    let allows_its_own = |verb| policy.rules().any(|(_, other)| other.allowed && other.verb.covers(verb));
    if rule.verb == Verb::ClickElement && rule.selector.is_universal() && policy.strict() {
        let help = "allow `follow_link` or `submit_form`, or name the elements that may be clicked";
        let warning = Diagnostic::warning("allowing `click_element` on `*` allows no link and no form");
        return (!allows_its_own(Verb::FollowLink) && !allows_its_own(Verb::SubmitForm))
            .then(|| warning.help(help));
    }
    let clicked = |verb| matches!(verb, Verb::ClickElement | Verb::FollowLink | Verb::SubmitForm);
    let related = |other: &Rule| {
        rule.verb.covers(other.verb)
            || other.verb.covers(rule.verb)
            || clicked(rule.verb) && clicked(other.verb)
    };
    let lifts_something =
        policy.strict() || policy.rules().any(|(_, other)| other.restricts() && related(other));
    // Allowing a verb everywhere is a common way to state the default.
    (!lifts_something && !rule.selector.is_universal()).then(|| {
        let note = Diagnostic::note("this rule has no effect: nothing denies what it allows");
        note.help("to allow only this, deny the verb on `*` or set `strict`")
    })
}

/// A named verb beats `all` whatever their selectors, which surprises when `all` has the narrower one.
fn outranked(policy: &Policy, rule: &Rule) -> Option<Diagnostic> {
    if rule.verb != Verb::All || !rule.restricts() {
        return None;
    }
    let specificity = rule.selector.specificities().max()?;
    let (_, winner) = policy.rules().find(|(_, other)| {
        let restated = |(_, third): (_, &Rule)| {
            third.verb == other.verb && third.selector.canonical() == rule.selector.canonical()
        };
        other.allowed
            && other.verb != Verb::All
            && other.selector.specificities().any(|theirs| theirs < specificity)
            && TAGS.split(' ').any(|tag| rule.selector.can_match(tag) && other.selector.can_match(tag))
            && !policy.rules().any(restated)
    })?;
    let message = format!("{} outranks this rule, because a named verb beats `all`", shown(winner));
    let help = format!("add a `{}` rule for {}", winner.verb, quote(rule.selector.text()));
    Some(Diagnostic::warning(message).help(help))
}

fn modifiers_on_deny(rule: &Rule) -> Option<Diagnostic> {
    (!rule.allowed && !rule.modifiers.is_empty()).then(|| {
        let help = "they are conditions on an allow; to limit rather than forbid, set `allowed` to true";
        Diagnostic::warning("modifiers on a deny have no effect").help(help)
    })
}

fn unfillable(policy: &Policy, rule: &Rule) -> Option<Diagnostic> {
    let allows_a_form = policy.strict() && rule.allowed && rule.verb == Verb::SubmitForm;
    let fillable =
        || policy.rules().any(|(_, other)| other.allowed && other.verb.covers(Verb::SetInputValue));
    (allows_a_form && !fillable()).then(|| {
        let help = format!("also allow `set_input_value` on {}", quote(rule.selector.text()));
        Diagnostic::warning("under `strict`, this form may be submitted but not filled in").help(help)
    })
}

fn shown(rule: &Rule) -> String {
    quote(&rule.to_string())
}

/// Enough names to tell whether two selectors can meet on one element.
const TAGS: &str = "a article aside audio body button div form img input li main nav p section select span table \
                    textarea video";
