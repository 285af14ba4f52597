//! The browser-flow dialect: steps that an agent takes on the site's pages.

use std::ops::Range;

use crate::diagnostic::OtherKeys::Tolerated;
use crate::diagnostic::Schema::{Bool, NonEmptyList, Object, OneOf, Text};
use crate::diagnostic::{Diagnostic, Field, Node, Schema, quote};
use crate::discovery::checks::{name_of, warn_of_repeats};
use crate::policy::{Selector, Verb};

#[derive(Debug)]
pub struct Flow {
    pub name: String,
    pub steps: Vec<(Step, Range<usize>)>,
}

#[derive(Debug)]
pub enum Step {
    Navigate(String),
    Act(Verb, Selector),
}

pub fn check(root: &Node, found: &mut Vec<Diagnostic>) -> Vec<Flow> {
    FILE.check(root, found);
    warn_of_repeats(root.list("flows"), "name", found);
    let read = |flow: &Node| Flow {
        name: name_of(flow),
        steps: flow.list("steps").iter().filter_map(|node| step(node, found)).collect(),
    };
    root.list("flows").iter().map(read).collect()
}

fn step(node: &Node, found: &mut Vec<Diagnostic>) -> Option<(Step, Range<usize>)> {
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
    let Some(verb) = verb else { return Some((Step::Navigate(text.to_owned()), span)) };
    match Selector::parse(text) {
        Ok(selector) => Some((Step::Act(verb, selector), span)),
        Err(error) => {
            let message = format!("the selector {} cannot be checked: {error}", quote(text));
            found.push(Diagnostic::warning(message).at(span));
            None
        }
    }
}

const FILE: Schema = Object(
    &[
        Field::optional("version", Text),
        Field::optional("name", Text),
        Field::optional("description", Text),
        Field::optional("url", Text),
        Field::required("flows", NonEmptyList(&FLOW)),
    ],
    Tolerated,
);

const FLOW: Schema = Object(
    &[
        Field::required("name", Text),
        Field::optional("description", Text),
        Field::required("steps", NonEmptyList(&STEP)),
    ],
    Tolerated,
);

const STEP: Schema = Object(
    &[
        Field::required("action", OneOf(&["navigate", "set_input", "click", "read_output"])),
        Field::optional("target", Text),
        Field::optional("selector", Text),
        Field::optional("description", Text),
        Field::optional("input_type", Text),
        Field::optional("required", Bool),
        Field::optional("output_format", Text),
    ],
    Tolerated,
);
