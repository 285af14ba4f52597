//! The text of the files that `init` writes.

use std::collections::HashSet;

use jiff::Timestamp;
use serde_json::{Value, json};
use url::{Position, Url};

use super::Observed;
use super::rules::{Proposal, per_minute};
use crate::audit::site::{Form, Route};
use crate::diagnostic::Source;
use crate::policy::Policy;

pub const NAMES: [&str; 4] =
    ["agent-permissions.json", "doorward.toml", "public/agenticweb.md", "public/agents.json"];

/// In the order of [`NAMES`].
pub fn compose(site: &Observed, proposals: &[Proposal<'_>], now: Timestamp) -> anyhow::Result<[String; 4]> {
    let policy = format!("{:#}\n", policy(site, proposals, now));
    let config = config(site, proposals, &Policy::parse(&Source::new(NAMES[0], &policy))?);
    Ok([policy, config, agenticweb(site, now), format!("{:#}\n", agents_json(site, proposals))])
}

impl Observed {
    fn name(&self) -> &str {
        self.title.as_deref().unwrap_or("My site")
    }

    /// In full where the public address is known. A path holds wherever the site is served.
    fn link(&self, target: &str) -> String {
        format!("{}{target}", self.public_url.as_ref().map_or("", |url| url.as_str().trim_end_matches('/')))
    }
}

fn policy(site: &Observed, proposals: &[Proposal<'_>], now: Timestamp) -> Value {
    let mut rules = vec![
        json!({ "verb": "read_content", "selector": "*", "allowed": true, "modifiers": per_minute(PAGES_PER_MINUTE) }),
    ];
    rules.extend(proposals.iter().map(Proposal::rule));
    if site.upstream.is_none() {
        rules.push(
            json!({ "verb": "submit_form", "selector": "form:has(input[type=password])", "allowed": false }),
        );
    }
    let mut api = site.api.clone();
    api.iter_mut().for_each(|api| api.endpoint = site.link(&api.endpoint));
    json!({
        "metadata": { "schema_version": "1.0.0", "last_updated": format!("{now:.0}") },
        "strict": false,
        "resource_rules": rules,
        "api": api,
    })
}

fn config(site: &Observed, proposals: &[Proposal<'_>], policy: &Policy) -> String {
    let address = |url: &Url| toml::Value::from(url.as_str().trim_end_matches('/'));
    let mut lines = vec![
        "listen = \"0.0.0.0:8080\"".to_owned(),
        "# Behind a load balancer or CDN, name it, so that limits count each agent's own address:".to_owned(),
        "# trusted_proxies = [\"private\"]\n\n[[site]]\n# The server that doorward stands in front of."
            .to_owned(),
        format!("upstream = {}", site.upstream.as_ref().map_or("http://127.0.0.1:3000".into(), address)),
        format!("policy = \"{}\"\ndiscovery_dir = \"public\"", NAMES[0]),
    ];
    lines.extend(site.public_url.iter().map(|url| format!("public_url = {}", address(url))));
    if !site.presets.is_empty() {
        lines.push(format!("presets = {}", toml::Value::from(Vec::from_iter(site.presets.iter().copied()))));
    }
    lines.push("# To see what would be refused before anything is:\n# mode = \"shadow\"\n".to_owned());
    let routes = routes(proposals, policy);
    if !routes.is_empty() {
        lines.push(
            "# With its route, the rule on a form holds even for an agent that never loads the page."
                .to_owned(),
        );
    }
    lines.extend(routes.iter().map(ToString::to_string));
    lines.join("\n")
}

/// Leaves out requests that two rules claim: only the page can tell those forms apart.
fn routes(proposals: &[Proposal<'_>], policy: &Policy) -> Vec<Route> {
    let path_of = |form: &Form| form.posts_to.as_ref().map(|url| url.path().to_owned());
    let denied =
        proposals.iter().filter(|proposal| !proposal.is_allowed()).flat_map(|proposal| &proposal.all_forms);
    let guarded: HashSet<_> = denied.filter_map(|form| path_of(form)).collect();
    let mut claimed = Vec::new();
    for (id, rule) in policy.rules() {
        let forms = proposals.iter().filter(|proposal| proposal.selector == rule.selector.text());
        let forms = forms.flat_map(|proposal| &proposal.all_forms);
        // An allowing route would let a denied form at the same path through until its page is seen.
        let forms =
            forms.filter(|form| !rule.allowed || path_of(form).is_none_or(|path| !guarded.contains(&path)));
        let examples = forms.filter_map(|form| form.example.as_ref());
        claimed.extend(
            examples.take(Route::MAX_PER_RULE).filter_map(|example| Some((id, example.route(policy, id)?))),
        );
    }
    let mut routes: Vec<Route> = Vec::new();
    for (id, route) in &claimed {
        let is_disputed =
            claimed.iter().any(|(other, rival)| other != id && rival.takes_same_requests(route));
        if !is_disputed && !routes.iter().any(|known| known.takes_same_requests(route)) {
            routes.push(route.clone());
        }
    }
    routes
}

fn agenticweb(site: &Observed, now: Timestamp) -> String {
    // A JSON string is a YAML string.
    let string = |text: &str| Value::from(text);
    let description =
        site.description.clone().unwrap_or_else(|| format!("What AI agents can use on {}.", site.name()));
    let mut lines = vec![
        "---\nagenticweb: \"1\"".to_owned(),
        format!("description: {}\nupdated: \"{}\"", string(&description), now.strftime("%F")),
        format!("organization:\n  name: {}", string(site.name())),
    ];
    if site.link("").starts_with("https://") {
        lines.push(format!("  website: {}", string(&site.link(""))));
    }
    // An MCP capability needs a full `mcp://` URL; the policy lists the server either way.
    for (place, api) in site.api.iter().filter(|api| api.kind != "mcp").enumerate() {
        lines.extend((place == 0).then(|| "capabilities:".to_owned()));
        let kind = if api.kind == "openapi" { "api" } else { &api.kind };
        lines.push(format!("  - kind: {kind}\n    id: {}", api.kind));
        lines.push(format!(
            "    description: {}\n    url: {}",
            string(&api.description),
            string(&site.link(&api.endpoint))
        ));
    }
    lines
        .push(format!("---\n\nThe rules for agents are in {}.\n", site.link(crate::policy::WELL_KNOWN_PATH)));
    lines.join("\n")
}

fn agents_json(site: &Observed, proposals: &[Proposal<'_>]) -> Value {
    let mut names = HashSet::new();
    let has_steps =
        |form: &Form| form.submit.is_some() || form.inputs.iter().any(|input| input.selector.is_some());
    let usable = proposals.iter().filter(|proposal| proposal.is_allowed() && has_steps(proposal.form));
    let mut flows: Vec<_> = usable.map(|proposal| flow(site, proposal, &mut names)).collect();
    if flows.is_empty() {
        let steps = json!([
            { "action": "navigate", "target": site.link(&site.first_page) },
            { "action": "read_output", "selector": "body", "output_format": "text/html" },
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
    file
}

fn flow(site: &Observed, proposal: &Proposal<'_>, names: &mut HashSet<String>) -> Value {
    let Proposal { selector, form, .. } = proposal;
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
    let words = selector
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !["", "form", "action", "has", "name", "role"].contains(word));
    let stem = ["submit"].into_iter().chain(words).collect::<Vec<_>>().join("_").to_lowercase();
    let name = (1..)
        .map(|n| if n == 1 { stem.clone() } else { format!("{stem}_{n}") })
        .find(|name| names.insert(name.clone()));
    json!({ "name": name, "description": format!("Use the {proposal}."), "steps": steps })
}

const PAGES_PER_MINUTE: u32 = 120;
