//! `agents.json`: a flow for each form that agents may use, and a tool for each operation of the site's API.

use std::collections::HashSet;

use serde_json::{Map, Value, json};
use url::{Position, Url};

use super::observed::{ObservedSite, one_line};
use super::rules::ProposedRule;
use crate::audit::site::{ObservedForm, is_this_machine};
use crate::discovery::OpenApi;

pub fn agents_json(site: &ObservedSite, proposals: &[ProposedRule<'_>], tools: &[Value]) -> Value {
    let mut names = HashSet::new();
    let has_steps = |form: &ObservedForm| {
        form.submit.is_some() || form.inputs.iter().any(|input| input.selector.is_some())
    };
    let usable = proposals.iter().filter(|proposal| proposal.is_allowed() && has_steps(proposal.form));
    let mut flows: Vec<_> = usable.map(|proposal| flow(site, proposal, &mut names)).collect();
    if flows.is_empty() {
        let steps = json!([
            { "action": "navigate", "target": site.link(&site.first_page) },
            read_output(site),
        ]);
        flows.push(
            json!({ "name": "read_site", "description": "Read the site's first page.", "steps": steps }),
        );
    }
    let mut file = json!({ "version": "0.1.0", "name": site.name(), "description": "What an agent may do on this site, step by step." });
    if site.public_url.is_some() {
        file["url"] = site.link("").into();
    }
    file["flows"] = flows.into();
    if !tools.is_empty() {
        file["tools"] = tools.into();
    }
    file
}

fn flow(site: &ObservedSite, proposal: &ProposedRule<'_>, names: &mut HashSet<String>) -> Value {
    let ProposedRule { selector, form, .. } = proposal;
    let mut steps =
        vec![json!({ "action": "navigate", "target": site.link(&form.page[Position::BeforePath..]) })];
    let mut seen = HashSet::new();
    for input in &form.inputs {
        let Some(below) = input.selector.as_ref().filter(|below| seen.insert(*below)) else { continue };
        steps.push(json!({
            "action": "set_input",
            "selector": format!("{selector} {below}"),
            "description": format!("Fill in {}", if input.name.is_empty() { "the field" } else { &input.name }),
            "input_type": input.kind,
            "required": input.required,
        }));
    }
    steps.extend(form.submit.map(|button| {
        json!({ "action": "click", "selector": format!("{selector} {button}"), "description": "Send the form" })
    }));
    steps.push(read_output(site));
    let words =
        words(selector).filter(|word| !["form", "action", "has", "name", "role"].contains(&word.as_str()));
    let name = unique(["submit".to_owned()].into_iter().chain(words).collect::<Vec<_>>().join("_"), names);
    json!({ "name": name, "description": format!("Use the {proposal}."), "steps": steps })
}

/// The step that reads a page, or the answer to a form.
fn read_output(site: &ObservedSite) -> Value {
    let has_main = !site.pages.is_empty() && site.pages.iter().all(|page| page.has_main);
    json!({ "action": "read_output", "selector": if has_main { "main" } else { "body" }, "output_format": "text/html" })
}

/// For the operations that are on the site, whose document is at `location`.
pub fn tools(api: &OpenApi, location: &Url) -> Vec<Value> {
    let mut names = HashSet::new();
    let current = api.operations().filter(|operation| operation.definition["deprecated"] != true);
    let tools = current.filter_map(|operation| {
        let mut urls = operation.urls.iter().filter_map(|url| location.join(url).ok());
        let url = urls.find(|url| url.host() == location.host() || is_this_machine(url))?;
        let endpoint = url.path().replace("%7B", "{").replace("%7D", "}");
        let stem = || words(&format!("{} {endpoint}", operation.method)).collect::<Vec<_>>().join("_");
        let name = unique(operation.id().map_or_else(stem, str::to_owned), &mut names);
        let mut tool = json!({ "name": name });
        let mut texts =
            ["summary", "description"].into_iter().filter_map(|key| operation.definition[key].as_str());
        texts.find_map(one_line).into_iter().for_each(|text| tool["description"] = text.into());
        // What is nested, or refers to the rest of the document, is left to the document.
        let fragment = |schema: &Value| {
            let kept = ["type", "format", "description", "enum", "default", "minimum", "maximum"].into_iter();
            Value::from_iter(kept.filter_map(|key| Some((key, schema.get(key)?.clone()))))
        };
        let parameters = api.parameters(&operation).into_iter();
        let parameters: Map<_, _> =
            parameters.map(|(name, schema)| (name.to_owned(), fragment(schema))).collect();
        (tool["endpoint"], tool["method"]) = (endpoint.into(), operation.method.as_str().into());
        tool["parameters"] = parameters.into();
        (!["TRACE", "QUERY"].contains(&operation.method.as_str())).then_some(tool)
    });
    tools.take(MAX_TOOLS).collect()
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase)
}

fn unique(stem: String, taken: &mut HashSet<String>) -> String {
    let mut candidates = (1..).map(|n| if n == 1 { stem.clone() } else { format!("{stem}_{n}") });
    candidates.find(|name| taken.insert(name.clone())).unwrap_or_default()
}

const MAX_TOOLS: usize = 200;
