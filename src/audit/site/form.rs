//! A form as an auditor sees it: what it is for, and how a rule could name it for good.

use url::Url;

use super::input::{ObservedInput, css_name, css_string};
use super::page::ParsedPage;
use super::purpose::{FormPurpose, wording};
use super::route::ExampleRequest;
use crate::page::DocumentElement;

#[derive(Debug, Clone)]
pub struct ObservedForm {
    pub page: Url,
    pub purpose: FormPurpose,
    /// Where it posts to, if it does.
    pub posts_to: Option<Url>,
    /// Selectors that match it and should outlast a redeploy, best first.
    pub selectors: Vec<String>,
    pub inputs: Vec<ObservedInput>,
    /// A selector for its submit button, below the form.
    pub submit: Option<&'static str>,
    /// What submitting it sends; `None` if that goes to another site.
    pub example: Option<ExampleRequest>,
}

impl ObservedForm {
    pub fn all_in(page: &ParsedPage) -> Vec<Self> {
        page.document.forms().iter().map(|(form, controls)| Self::read(page, *form, controls)).collect()
    }

    pub fn read(page: &ParsedPage, form: DocumentElement<'_>, controls: &[DocumentElement<'_>]) -> Self {
        let inputs: Vec<_> =
            controls.iter().filter_map(|control| ObservedInput::read(form, *control)).collect();
        let button = controls.iter().copied().find(|control| control.is_submit_button());
        let is_post = form.attr("method").is_some_and(|method| method.trim().eq_ignore_ascii_case("post"));
        let action = form.attr("action").filter(|action| !action.trim().is_empty());
        let target = action.map_or_else(|| Some(page.url.clone()), |action| page.resolve(action));
        let wording = wording(form, button, target.as_ref().filter(|_| is_post || action.is_some()));
        let activated = button.filter(|button| button.is_inside(form)).unwrap_or(form);
        let names = inputs.iter().map(|input| input.name.as_str());
        Self {
            page: page.url.clone(),
            purpose: FormPurpose::of(&inputs, &wording, is_post),
            posts_to: target.clone().filter(|_| is_post),
            selectors: selectors(form, controls),
            submit: button.filter(|button| button.is_inside(form)).map(submit_selector),
            example: target
                .and_then(|target| ExampleRequest::of_form(page, activated, is_post, &target, names)),
            inputs,
        }
    }

    /// The same for the copies of one form on many pages.
    pub fn identity(&self) -> FormIdentity {
        (
            self.purpose,
            self.selectors.first().cloned(),
            self.inputs.iter().map(|input| input.name.clone()).collect(),
        )
    }
}

pub type FormIdentity = (FormPurpose, Option<String>, Vec<String>);

fn selectors(form: DocumentElement<'_>, controls: &[DocumentElement<'_>]) -> Vec<String> {
    let stable = |name| form.attr(name).filter(|value| is_stable(value));
    let mut selectors = Vec::from_iter(stable("id").map(|id| format!("form#{}", css_name(id))));
    // An application that routes by query, as `/index.php?title=Login` does, has one path for all its forms.
    let (shared_path, own_path): (Vec<_>, Vec<_>) =
        form.attr("action").into_iter().partition(|action| action.contains('?'));
    selectors.extend(own_path.into_iter().filter_map(action_selector));
    selectors.extend(stable("name").map(|name| format!("form[name={}]", css_string(name))));
    // Ahead of `:has()`, which a streamed page cannot wait for.
    selectors
        .extend(stable("role").filter(|role| *role == "search").map(|_| "form[role='search']".to_owned()));
    // In `<table><form><tr>` the form is empty, and its controls follow it in its parent.
    let holder = form.ancestors().next().filter(|_| !controls.iter().any(|control| control.is_inside(form)));
    let having = |inner: &str| match holder {
        Some(parent) => format!("{}:has({inner}) > form", css_name(parent.name())),
        None => format!("form:has({inner})"),
    };
    let inside = controls.iter().filter(|control| control.is_inside(holder.unwrap_or(form)));
    if inside.clone().any(|control| control.control_type() == "password") {
        selectors.push(having("input[type=password]"));
    }
    let mut names: Vec<_> =
        inside.filter_map(|control| Some((!control.is_editable(), control.attr("name")?))).collect();
    names.sort_by_key(|(is_fixed, _)| *is_fixed);
    let names = names.into_iter().filter(|(_, name)| is_stable(name));
    selectors.extend(names.map(|(_, name)| having(&format!("[name={}]", css_string(name)))));
    let classes = form.attr("class").unwrap_or_default().split_ascii_whitespace();
    selectors
        .extend(classes.filter(|class| is_stable(class)).map(|class| format!("form.{}", css_name(class))));
    selectors.extend(shared_path.into_iter().filter_map(action_selector));
    selectors
}

/// Leaves out what differs from page to page: a query, and a record's number.
fn action_selector(action: &str) -> Option<String> {
    let path = action.split(['?', '#']).next().filter(|path| path.len() > 1 && !path.starts_with('.'))?;
    let is_digit = |c: char| c.is_ascii_digit();
    let local =
        path.split_once("//").map_or(path, |(_, rest)| rest.find('/').map_or("", |slash| &rest[slash..]));
    let tests = match (local.split_once(is_digit), local.rsplit_once(is_digit)) {
        _ if local.len() <= 1 => return None,
        (Some((before, _)), Some((_, after))) => {
            let after = after.find('/').map_or("", |slash| &after[slash..]);
            let before = before.rfind('/').map_or("", |slash| &before[..=slash]);
            let fixed = [before, after].into_iter().filter(|part| part.len() > 1);
            fixed.map(|part| format!("[action*={}]", css_string(part))).collect()
        }
        _ if local == action => format!("[action={}]", css_string(action)),
        _ => format!("[action*={}]", css_string(local)),
    };
    (!tests.is_empty()).then(|| format!("form{tests}"))
}

fn submit_selector(button: DocumentElement<'_>) -> &'static str {
    match (button.name(), button.attr("type")) {
        ("button", None) => "button:not([type])",
        _ if button.control_type() == "image" => "[type=image]",
        _ => "[type=submit]",
    }
}

/// Frameworks number and hash the names that they generate, differently on each build or page.
fn is_stable(name: &str) -> bool {
    let is_plain = |c: char| c.is_alphabetic() || "-_[]".contains(c);
    let generated = ["css-", "sc-", "jsx-"].iter().any(|prefix| name.starts_with(prefix));
    !name.is_empty() && name.len() <= 48 && name.chars().all(is_plain) && !generated
}
