//! The browser-flow dialect: steps that an agent takes on the site's pages.

use std::ops::Range;

use crate::diagnostic::OtherKeys::Tolerated;
use crate::diagnostic::Schema::{Bool, NonEmptyList, Object, OneOf, Text};
use crate::diagnostic::{Diagnostic, Property, Schema, SpannedNode, quote};
use crate::discovery::checks::{name_of, warn_of_repeats};
use crate::policy::{Selector, Verb};

#[derive(Debug)]
pub struct Flow {
    pub name: String,
    pub steps: Vec<(FlowStep, Range<usize>)>,
}

#[derive(Debug)]
pub enum FlowStep {
    Navigate(String),
    Act(Verb, Selector),
}

pub fn check(root: &SpannedNode, found: &mut Vec<Diagnostic>) -> Vec<Flow> {
    FILE.check(root, found);
    warn_of_repeats(root.list("flows"), "name", found);
    let read = |flow: &SpannedNode| Flow {
        name: name_of(flow),
        steps: flow.list("steps").iter().filter_map(|node| step(node, found)).collect(),
    };
    root.list("flows").iter().map(read).collect()
}

fn step(node: &SpannedNode, found: &mut Vec<Diagnostic>) -> Option<(FlowStep, Range<usize>)> {
    let (action, action_span) = node.text("action")?;
    let (key, verb) = match action {
        "navigate" => ("target", None),
        "set_input" => ("selector", Some(Verb::SetInputValue)),
        "click" => ("selector", Some(Verb::ClickElement)),
        "read_output" => ("selector", Some(Verb::ReadContent)),
        _ => return None,
    };
    let Some((text, span)) = node.text(key) else {
        found.push(Diagnostic::warning(format!("a `{action}` step needs a `{key}`")).at(action_span));
        return None;
    };
    let Some(verb) = verb else { return Some((FlowStep::Navigate(text.to_owned()), span)) };
    match Selector::parse(text) {
        Ok(selector) => Some((FlowStep::Act(verb, selector), span)),
        Err(error) => {
            let message = format!("the selector {} cannot be checked: {error}", quote(text));
            found.push(Diagnostic::warning(message).at(span));
            None
        }
    }
}

const FILE: Schema = Object(
    &[
        Property::optional("version", Text),
        Property::optional("name", Text),
        Property::optional("description", Text),
        Property::optional("url", Text),
        Property::required("flows", NonEmptyList(&FLOW)),
    ],
    Tolerated,
);

const FLOW: Schema = Object(
    &[
        Property::required("name", Text),
        Property::optional("description", Text),
        Property::required("steps", NonEmptyList(&STEP)),
    ],
    Tolerated,
);

const STEP: Schema = Object(
    &[
        Property::required("action", OneOf(&["navigate", "set_input", "click", "read_output"])),
        Property::optional("target", Text),
        Property::optional("selector", Text),
        Property::optional("description", Text),
        Property::optional("input_type", Text),
        Property::optional("required", Bool),
        Property::optional("output_format", Text),
    ],
    Tolerated,
);
