//! The text of the files that `init` writes.

use std::collections::HashSet;

use jiff::Timestamp;
use serde_json::json;
use url::Url;

use super::agents_json::agents_json;
use super::api::Apis;
use super::observed::ObservedSite;
use super::profile::{agenticweb, llms_txt};
use super::rules::{ProposedRule, per_minute};
use crate::audit::site::{ObservedForm, ProposedRoute};
use crate::diagnostic::Source;
use crate::policy::Policy;

pub const NAMES: [&str; 5] = [
    "agent-permissions.json",
    "doorward.toml",
    "public/agenticweb.md",
    "public/agents.json",
    "public/llms.txt",
];

/// In the order of [`NAMES`]; `None` for a file that the site has already.
pub fn compose(
    site: &ObservedSite,
    proposals: &[ProposedRule<'_>],
    apis: &Apis,
    now: Timestamp,
) -> anyhow::Result<[Option<String>; 5]> {
    let (text, policy) = policy(site, proposals, apis, now)?;
    Ok([
        Some(text),
        Some(config(site, proposals, &policy)),
        Some(agenticweb(site, &apis.listed, now)),
        Some(format!("{:#}\n", agents_json(site, proposals, &apis.tools))),
        (!site.has_llms_txt).then(|| llms_txt(site, &apis.listed)),
    ])
}

/// As text, and parsed.
pub fn policy(
    site: &ObservedSite,
    proposals: &[ProposedRule<'_>],
    apis: &Apis,
    now: Timestamp,
) -> anyhow::Result<(String, Policy)> {
    let mut rules = vec![
        json!({ "verb": "read_content", "selector": "*", "allowed": true, "modifiers": per_minute(PAGES_PER_MINUTE) }),
    ];
    rules.extend(proposals.iter().map(ProposedRule::rule));
    if site.upstream.is_none() {
        rules.push(
            json!({ "verb": "submit_form", "selector": "form:has(input[type=password])", "allowed": false }),
        );
    }
    let mut api = apis.listed.clone();
    api.iter_mut().for_each(|api| api.endpoint = site.link(&api.endpoint));
    let policy = json!({
        "metadata": { "schema_version": "1.0.0", "last_updated": format!("{now:.0}") },
        "strict": false,
        "resource_rules": rules,
        "api": api,
    });
    let text = format!("{policy:#}\n");
    let policy = Policy::parse(&Source::new(NAMES[0], &text))?;
    Ok((text, policy))
}

fn config(site: &ObservedSite, proposals: &[ProposedRule<'_>], policy: &Policy) -> String {
    let address = |url: &Url| toml::Value::from(url.as_str().trim_end_matches('/'));
    let mut lines = vec![
        "listen = \"0.0.0.0:8080\"".to_owned(),
        "# What doorward learns and counts is kept here, so that a restart forgets no rule's pages."
            .to_owned(),
        "state_dir = \"state\"".to_owned(),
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
fn routes(proposals: &[ProposedRule<'_>], policy: &Policy) -> Vec<ProposedRoute> {
    let path_of = |form: &ObservedForm| form.posts_to.as_ref().map(|url| url.path().to_owned());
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
            examples
                .take(ProposedRoute::MAX_PER_RULE)
                .filter_map(|example| Some((id, example.route(policy, id)?))),
        );
    }
    let mut routes: Vec<ProposedRoute> = Vec::new();
    for (id, route) in &claimed {
        let is_disputed =
            claimed.iter().any(|(other, rival)| other != id && rival.takes_same_requests(route));
        if !is_disputed && !routes.iter().any(|known| known.takes_same_requests(route)) {
            routes.push(route.clone());
        }
    }
    routes
}

const PAGES_PER_MINUTE: u32 = 120;
