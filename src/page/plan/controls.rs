//! What a form's control would send, as a browser reads it from its start tag.

use std::sync::Arc;

use super::values::sanitised;
use crate::action::elements::{ControlKind, FormControl};
use crate::dom::ElementRef;
use crate::policy::Decisions;

/// `None` for a button that sends nothing.
pub fn control(element: ElementRef, decisions: &Arc<Decisions>) -> Option<FormControl> {
    // A submit button with a name sends that, whatever its script does.
    if !(element.is_submit_button() && element.has("name"))
        && (element.name() == "button" || element.attr("type") == Some("button"))
        && let Some(control) = element.attr("onclick").and_then(|script| postback(script, element, decisions))
    {
        return Some(control);
    }
    let owned = |name| element.attr(name).map(str::to_owned);
    let value = element.attr("value").unwrap_or_default();
    let input_type = element.attr("type").unwrap_or_default().to_ascii_lowercase();
    let mut choice = None;
    let (kind, served) = match (element.name(), input_type.as_str()) {
        _ if element.is_submit_button() => {
            let image = element.name() == "input" && input_type == "image";
            let kind =
                ControlKind::Submit { action: owned("formaction"), method: owned("formmethod"), image };
            (kind, Some(value.to_owned()))
        }
        ("select", _) => (ControlKind::Value, None),
        ("textarea", _) => (ControlKind::Value, Some(String::new())),
        (_, "button" | "reset") => return None,
        (_, "file") => (ControlKind::File, None),
        (_, "hidden") => (ControlKind::Hidden, Some(value.to_owned())),
        (_, "password") => (ControlKind::Password, Some(value.replace(['\r', '\n'], ""))),
        (_, "checkbox" | "radio") => {
            choice = Some(element.attr("value").unwrap_or("on").to_owned());
            (ControlKind::Value, choice.clone().filter(|_| element.has("checked")))
        }
        (_, input_type) => (ControlKind::Value, Some(sanitised(element, input_type, value))),
    };
    let (served, decisions) = (served.into_iter().collect(), Arc::clone(decisions));
    Some(FormControl {
        name: owned("name"),
        kind,
        served,
        choice,
        disabled: element.has("disabled"),
        tied: is_tied(element),
        decisions,
    })
}

/// A link or button whose script submits an ASP.NET Web Forms page: `__doPostBack('target','argument')`,
/// or the same two strings in `WebForm_PostBackOptions(…)`.
pub fn postback(script: &str, element: ElementRef, decisions: &Arc<Decisions>) -> Option<FormControl> {
    let (_, arguments) =
        script.split_once("__doPostBack(").or_else(|| script.split_once("PostBackOptions("))?;
    let mut strings = arguments.split(['\'', '"']).skip(1).step_by(2).map(str::to_owned);
    Some(FormControl {
        name: Some(strings.next()?),
        kind: ControlKind::Postback { is_link: !element.is_control() },
        served: vec![strings.next()?],
        choice: None,
        disabled: false,
        tied: is_tied(element),
        decisions: Arc::clone(decisions),
    })
}

/// By `form=`, or by the parser: in `<table><form><tr>` the form is empty, yet owns the controls after it.
pub fn is_tied(control: ElementRef) -> bool {
    control.has("form")
        || control.form().is_some_and(|form| control.ancestors().all(|outer| outer.id != form))
}
