//! The least markup that a selector matches, for judging a flow's step without its page.

use crate::policy::{Selector, Verb};

/// The markup, and what doing `verb` to its innermost element comes to. Ancestors without a name are `container`s.
pub fn least_markup(selector: &Selector, verb: Verb, container: &str) -> Option<(String, Verb)> {
    let mut lineage = selector.minimal_lineage();
    let (subject, ancestors) = lineage.split_first_mut()?;
    let kind = subject.get("type").map(str::to_ascii_lowercase);
    if subject.name.is_empty() {
        subject.name = match (verb, kind.as_deref()) {
            (Verb::SetInputValue, _) => "input",
            (Verb::ClickElement, Some("submit")) => "button",
            _ => "div",
        }
        .to_owned();
    }
    let verb = match (verb, subject.name.as_str(), kind.as_deref()) {
        (Verb::ClickElement, "a", _) => Verb::FollowLink,
        (Verb::ClickElement, _, Some("submit")) => Verb::SubmitForm,
        (Verb::ClickElement, "button", None) if !ancestors.is_empty() => Verb::SubmitForm,
        _ => verb,
    };
    ancestors.iter_mut().filter(|tag| tag.name.is_empty()).for_each(|tag| tag.name = container.to_owned());
    Some((lineage.iter().rev().map(ToString::to_string).collect(), verb))
}
